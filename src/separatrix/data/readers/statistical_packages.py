"""Reads the files of SPSS, Stata, SAS and R."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyreadstat
lazy import rdata

from separatrix.data.config import FileFormat, ReadOptions
from separatrix.data.readers.parquet_and_dataframe import read_dataframe
from separatrix.data.table import RawTable
from separatrix.errors import (
    AmbiguousInputError,
    format_quoted_names,
    make_unknown_name_error,
    require,
)
from separatrix.utils.limits import check_cell_count

_LABELS_KEY = "value_labels"  # in the `attrs` of a converted R object


def read_spss(content: bytes, options: ReadOptions) -> RawTable:
    table = _read_with_pyreadstat(pyreadstat.read_sav, content, options, "spss")
    # A new file that was exported from SPSS has these codes, but not their declaration.
    _, metadata = pyreadstat.read_sav(
        io.BytesIO(content), encoding=options.encoding, metadataonly=True, user_missing=True
    )
    for index, name in enumerate(metadata.column_names):
        ranges: Any = metadata.missing_ranges.get(name)
        if ranges and not pa.types.is_string(table.columns[index].type):
            # JSON has no infinity for the open ends LO and HI.
            bounds = [[entry["lo"], entry["hi"]] for entry in ranges]
            table.missing_ranges[index] = np.nan_to_num(bounds).tolist()
    return table


def read_stata(content: bytes, options: ReadOptions) -> RawTable:
    return _read_with_pyreadstat(pyreadstat.read_dta, content, options, "stata")


def read_sas(content: bytes, options: ReadOptions, catalog_path: Path) -> RawTable:
    """SAS stores value labels in a second file, the catalog, which is optional."""
    catalog_labels = {}
    if catalog_path.is_file():
        _, catalog_metadata = pyreadstat.read_sas7bcat(catalog_path)
        catalog_labels = catalog_metadata.value_labels
    is_transport_file = content.startswith(b"HEADER")
    reader = pyreadstat.read_xport if is_transport_file else pyreadstat.read_sas7bdat
    return _read_with_pyreadstat(reader, content, options, "sas", catalog_labels)


def _read_with_pyreadstat(
    reader: Callable[..., Any],
    content: bytes,
    options: ReadOptions,
    file_format: FileFormat,
    catalog_labels: dict[str, dict] | None = None,
) -> RawTable:
    """pyreadstat converts the values that the file declares as missing to NaN."""
    _, metadata = reader(io.BytesIO(content), encoding=options.encoding, metadataonly=True)
    check_cell_count(metadata.number_rows or 0, metadata.number_columns)
    frame, metadata = reader(io.BytesIO(content), encoding=options.encoding)
    label_sets = catalog_labels or metadata.value_labels
    labels_by_column = {
        name: label_sets.get(label_set_name, {})
        for name, label_set_name in metadata.variable_to_label.items()
    }
    return _read_labelled_frame(frame, ReadOptions(file_format), labels_by_column)


def _read_labelled_frame(
    frame: pd.DataFrame, options: ReadOptions, labels_by_column: dict[str, dict[Any, str]]
) -> RawTable:
    """The columns keep their codes, since a new file is decoded as the training file was."""
    table = read_dataframe(frame, options)
    for index, name in enumerate(frame.columns):
        is_text = pa.types.is_string(table.columns[index].type)
        # Stata also labels its missing values .a to .z, which have text codes.
        labels = {
            code if is_text else float(code): label.strip()
            for code, label in labels_by_column.get(name, {}).items()
            if isinstance(code, str) == is_text and label.strip()
        }
        if labels:
            table.value_labels[index] = labels
    return table


def read_r(content: bytes, options: ReadOptions) -> RawTable:
    """Read an .rds or .rda file. `options.sheet` selects one of several objects."""
    extension = ".rda" if content.startswith(b"RD") else ".rds"
    # rdata warns about classes it does not know, such as tibble, which do not affect the data.
    with warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(content, extension=extension)
        constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, **_R_CONSTRUCTORS}
        converted = rdata.conversion.convert(
            parsed, constructors, default_encoding=options.encoding or "utf-8"
        )
    objects = converted if isinstance(converted, dict) else {"": converted}
    frames = {
        str(name): value.to_pandas() if hasattr(value, "to_pandas") else pd.DataFrame(value)
        for name, value in objects.items()
        if getattr(value, "ndim", 0) == 2
    }
    require(frames, "it holds no data frame or matrix. Save one with saveRDS().")
    require(
        options.sheet is not None or len(frames) == 1,
        f"the table could be any of {format_quoted_names(frames)}. Name one as `sheet`.",
        AmbiguousInputError,
    )
    name = next(iter(frames)) if options.sheet is None else str(options.sheet)
    if name not in frames:
        raise make_unknown_name_error("sheet", name, frames)
    frame = frames[name].T if options.samples == "columns" else frames[name]
    labels_by_column = getattr(objects[name], "attrs", {}).get(_LABELS_KEY, {})
    options = ReadOptions("r", sheet=name or None)
    return _read_labelled_frame(frame.rename_axis(index=None), options, labels_by_column)


def _convert_haven_labelled(codes: Any, attributes: Any) -> Any:
    """Apply the missing values of a column that haven imported into R, and attach its labels."""
    column = pd.Series(codes)
    is_missing = column.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        lower, upper = attributes["na_range"]
        is_missing |= column.between(lower, upper)
    labels = {}
    if (codes_by_label := attributes.get("labels")) is not None:
        labels = {code: label for label, code in codes_by_label.to_series().items()}
    column = column.mask(is_missing)
    column.attrs[_LABELS_KEY] = labels
    return column


def _convert_data_frame(columns: Any, attributes: Any) -> pd.DataFrame:
    """Move the labels that `_convert_haven_labelled` attached from the columns to the frame."""
    labels_by_column = {}
    if isinstance(columns, dict):
        labelled = {name: cells for name, cells in columns.items() if isinstance(cells, pd.Series)}
        labels_by_column = {name: cells.attrs[_LABELS_KEY] for name, cells in labelled.items()}
        columns = columns | {name: cells.array for name, cells in labelled.items()}
    frame = rdata.conversion.dataframe_constructor(columns, attributes)
    frame.attrs[_LABELS_KEY] = labels_by_column
    return frame


_R_CONSTRUCTORS: dict[str | bytes, Callable[[Any, Any], Any]] = {
    "Date": lambda days, _: pd.to_datetime(days, unit="D").array,
    "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s").array,
    "haven_labelled": _convert_haven_labelled,
    "data.frame": _convert_data_frame,
}
