"""Reads the columns that determine the splits: group, fold and time."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from separatrix.data.config import ColumnConfig, ColumnRef, ReadOptions, is_column
from separatrix.data.detection.column_types import ColumnOverrides, infer_column
from separatrix.data.parsing.categories import encode_categories
from separatrix.data.parsing.normalization import make_category_key
from separatrix.data.table import RawTable
from separatrix.data.target import MISSING_LABEL_MARKERS
from separatrix.errors import StudyError, require
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class SplitColumns:
    """The columns and the file that determine the splits, and are not features."""

    group: ColumnRef | Literal[False] | None = None  # None: detect; False: rows are independent
    fold_column: ColumnRef | None = None
    test_file: str | None = None
    time: ColumnRef | Literal[False] | None = None  # None: detect; False: order does not matter
    group_copies: bool | None = None  # for near-duplicate rows. None: detect
    has_split_seed: bool = False

    @property
    def leaves_split_open(self) -> bool:
        """Whether the study neither gives its splits, nor reproduces published ones."""
        gives_folds = self.fold_column is not None or self.test_file is not None
        names_column = is_column(self.group) or is_column(self.time)
        return not (gives_folds or names_column or self.has_split_seed)


@dataclass
class SplitValues:
    """The values of the split columns. Each array has shape (row_count,)."""

    groups: Array | None = None
    folds: Array | None = None
    times: Array | None = None
    # The role of each column that is not a feature, by column index.
    reserved_columns: dict[int, str] = field(default_factory=dict)


def read_split_values(
    table: RawTable,
    target_index: int,
    options: ReadOptions,
    config: ColumnConfig,
    split_columns: SplitColumns,
) -> SplitValues:
    """Read the split columns that the study names."""
    reserved = {target_index: "the target"}
    if table.sample_column_index is not None:
        reserved.setdefault(table.sample_column_index, "the name of each sample")
    result = SplitValues(reserved_columns=reserved)
    if is_column(split_columns.group):
        index = table.resolve_column(split_columns.group, "group")
        reserved[index] = "the group of each row"
        result.groups = _read_membership(table, index, "group")
    if split_columns.fold_column is not None:
        index = table.resolve_column(split_columns.fold_column, "fold_column")
        reserved[index] = "the fold of each row"
        result.folds = _read_membership(table, index, "fold_column")
    if is_column(split_columns.time):
        index = table.resolve_column(split_columns.time, "time")
        result.times = _read_times(table, index, options)
        if index not in table.resolve_columns([*config.keep, *(config.columns or [])], "keep"):
            reserved[index] = "the time of each row"
    return result


def _read_membership(table: RawTable, column_index: int, key: str) -> Array:
    """Return the normalized name of each row's group or fold."""
    categories = encode_categories(table.get_text(column_index), MISSING_LABEL_MARKERS)
    _check_no_missing(table, column_index, categories.codes < 0, key)
    return np.array([make_category_key(name) for name in categories.names])[categories.codes]


def _read_times(table: RawTable, column_index: int, options: ReadOptions) -> Array:
    column = infer_column(table, column_index, options, ColumnOverrides(keep=True))
    require(
        column.spec.is_numeric,
        f"`time` needs dates or numbers, and '{column.spec.name}' has words.",
    )
    _check_no_missing(table, column_index, np.isnan(column.values), "time")
    return column.values


def _check_no_missing(table: RawTable, column_index: int, is_missing: Array, key: str) -> None:
    if is_missing.any():
        location = table.describe_cell(column_index, int(is_missing.argmax()))
        raise StudyError(
            f"{location} is empty, but `{key}` needs a value in every row. Fill it in."
        )
