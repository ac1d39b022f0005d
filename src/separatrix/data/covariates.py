"""Reads the columns that divide the rows into subgroups, whether or not they are features."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from separatrix.data.config import ColumnConfig, ColumnRef, ReadOptions
from separatrix.data.dataset import Covariate, Dataset
from separatrix.data.detection.column_types import ColumnOverrides, infer_column
from separatrix.data.encoding import encode_column
from separatrix.data.source_tables import open_test_table, open_training_table
from separatrix.data.table import RawTable
from separatrix.errors import error_context, require
from separatrix.utils.typing import Array

_MAX_UNBINNED_VALUES = 12  # a numeric column with more distinct values is binned at its quartiles
_MAX_SUBGROUPS = 200


def read_covariates(
    dataset: Dataset,
    path: Path,
    test_file: Path | None,
    options: ReadOptions,
    config: ColumnConfig,
    columns: list[ColumnRef],
) -> list[Covariate]:
    """Read subgroup columns. This is a separate stage, so that changing them retrains nothing.

    Parameters
    ----------
    dataset : Dataset
    path, test_file : Path
        The files from which `dataset` was read. `test_file` may be None.
    options : ReadOptions
    config : ColumnConfig
    columns : list of str or int
        The study's `subgroups`.

    Returns
    -------
    list of Covariate
        One for each distinct column, with `codes` of shape (len(dataset.classes),).
    """
    with error_context(path):
        table = open_training_table(path, options, config)
        names = [table.names[table.resolve_column(column, "subgroups")] for column in columns]
    if test_file:
        with error_context(test_file):
            test_table = open_test_table(test_file, options, config, dataset.schema)
            test_table.resolve_columns(names, "subgroups")  # raises if one is absent
        tables = [
            _select_rows(table, dataset.source_rows[dataset.folds == "train"]),
            _select_rows(test_table, dataset.source_rows[dataset.folds == "test"]),
        ]
    else:
        tables = [_select_rows(table, dataset.source_rows)]
    with error_context(path):
        return [_read_covariate(tables, name, options, config) for name in dict.fromkeys(names)]


def _select_rows(table: RawTable, row_indices: Array) -> RawTable:
    return table.filter_rows(np.isin(np.arange(len(table)), row_indices))


def _read_covariate(
    tables: list[RawTable], name: str, options: ReadOptions, config: ColumnConfig
) -> Covariate:
    """`tables` holds the training table, followed by any test table."""
    sources = [(table, table.resolve_column(name, "subgroups")) for table in tables]
    (training_table, training_index), *test_sources = sources
    categorical_indices = training_table.resolve_columns(config.categorical, "categorical")
    as_written_indices = training_table.resolve_columns(config.as_written, "as_written")
    overrides = ColumnOverrides(
        keep=True,
        categorical=training_index in categorical_indices,
        as_written=training_index in as_written_indices,
    )
    column = infer_column(training_table, training_index, options, overrides)
    if column.spec.kind != "category":
        test_values = [
            encode_column(table, index, column.spec, options, table.read_options.decimal or ".")
            for table, index in test_sources
        ]
        values = np.concatenate([column.values, *test_values])
        return _bin_values(name, values, is_date=column.spec.kind == "date")

    # Encode both files together, since a test file may have new categories, such as other sites.
    chunks = [*table.get_text(index).chunks for table, index in sources]
    cells = pa.chunked_array(chunks, pa.string())
    combined_table = replace(
        training_table, names=[name], columns=[cells], record_indices=np.arange(len(cells))
    )
    column = infer_column(combined_table, 0, options, replace(overrides, categorical=True))
    require(
        len(column.spec.levels) <= _MAX_SUBGROUPS,
        f"'{name}' has over {_MAX_SUBGROUPS} values, too many for `subgroups`. Choose another.",
    )
    return Covariate(name, column.spec.levels, np.nan_to_num(column.values, nan=-1).astype(int))


def _bin_values(name: str, values: Array, is_date: bool) -> Covariate:
    def format_value(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if is_date else f"{value:.10g}"

    is_missing = np.isnan(values)
    upper_edges = np.unique(values[~is_missing])
    if len(upper_edges) <= _MAX_UNBINNED_VALUES:
        levels = list(map(format_value, upper_edges))
    else:
        quartiles = np.quantile(values[~is_missing], [0.25, 0.5, 0.75], method="lower")
        upper_edges = np.unique(quartiles)
        edge_labels = list(map(format_value, upper_edges))
        inner_levels = (f"over {lower} to {upper}" for lower, upper in pairwise(edge_labels))
        levels = [f"up to {edge_labels[0]}", *inner_levels, f"over {edge_labels[-1]}"]
    return Covariate(name, levels, np.where(is_missing, -1, np.searchsorted(upper_edges, values)))
