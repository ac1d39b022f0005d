"""Reads MATLAB's .mat files. The variables with one entry per sample become the columns."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.io import loadmat

from separatrix.data.config import ReadOptions
from separatrix.data.readers.parquet_and_dataframe import read_dataframe
from separatrix.data.table import RawTable
from separatrix.errors import (
    AmbiguousInputError,
    format_quoted_names,
    make_unknown_name_error,
    require,
)
from separatrix.utils.limits import check_cell_count
from separatrix.utils.typing import Array


def read_matlab(content: bytes, options: ReadOptions) -> RawTable:
    variables = _load_variables(content, options.sheet)
    largest = max(variables.values(), key=np.size)
    if options.samples is None:
        vector_lengths = {len(array) for array in variables.values() if array.ndim == 1}
        is_transposed = len(largest) not in vector_lengths and largest.shape[-1] in vector_lengths
    else:
        is_transposed = options.samples == "columns"
    if is_transposed:
        variables = {name: array.T for name, array in variables.items()}
    row_count = largest.shape[-1 if is_transposed else 0]

    # A vector of another length names features or classes. Such a matrix could be a second table.
    selected = {name: array for name, array in variables.items() if len(array) == row_count}
    require(
        all(name in selected or array.ndim == 1 for name, array in variables.items()),
        f"{format_quoted_names(variables)} differ in their rows. Name those to use, as in "
        "`sheet: X, y`.",
        AmbiguousInputError,
    )
    columns = {}
    # Matrices come first, so that a vector of labels is the last column.
    for name, array in sorted(selected.items(), key=lambda item: item[1].ndim == 1):
        if array.ndim == 1:
            columns[name] = array
        else:
            columns |= {f"{name}{number}": column for number, column in enumerate(array.T, 1)}
    detected_options = ReadOptions(
        "matlab", sheet=", ".join(selected), samples="columns" if is_transposed else None
    )
    return read_dataframe(pd.DataFrame(columns), detected_options)


def _load_variables(content: bytes, sheet: str | int | None) -> dict[str, Array]:
    """Return the variables that `sheet` lists, separated by commas, or else all of them."""
    require(
        not content.startswith(b"MATLAB 7.3"),
        "this is a MATLAB file of version 7.3. Save it with save(..., '-v7'), or as CSV.",
    )
    workspace = loadmat(io.BytesIO(content), simplify_cells=True, spmatrix=False)
    variables = dict(_iter_arrays(workspace))
    require(variables, "it holds no matrix. Export a MATLAB table as CSV, with writetable.")
    if sheet is None:
        return variables
    names = [name.strip() for name in str(sheet).split(",")]
    if unknown_names := [name for name in names if name not in variables]:
        raise make_unknown_name_error("variable in `sheet`", unknown_names[0], variables)
    return {name: variables[name] for name in names}


def _iter_arrays(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Yield the vectors and matrices, including those in nested structs, in native byte order."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _iter_arrays(value, f"{prefix}{name}.")
        elif getattr(value, "ndim", 0) in (1, 2) and value.dtype.names is None:
            check_cell_count(value.shape[0], value.shape[1] if value.ndim == 2 else 1)
            array = value.toarray() if hasattr(value, "toarray") else value
            if array.size > 1:
                yield prefix + name, array.astype(array.dtype.newbyteorder("="))
