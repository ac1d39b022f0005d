"""The cells of a file, by column, before any type inference."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import ColumnRef, ReadOptions
from separatrix.data.sparse_features import SparseFeature
from separatrix.data.value_coding import Code, ValueCoding
from separatrix.errors import AmbiguousInputError, StudyError, make_unknown_name_error
from separatrix.utils.typing import Array

_PADDING_CHARACTERS = " \t\r\n\0\xa0\u202f\u200b\ufeff"
_WIDE_TABLE_COLUMN_COUNT = 30  # wider tables, such as gene expression, often have a label file


def describe_row(record_index: int) -> str:
    return f"row {record_index + 1}"


@dataclass
class RawTable:
    """The output of every reader.

    Attributes
    ----------
    names : list of str
        Unique column names.
    columns : list of pyarrow.ChunkedArray
        Numbers, or trimmed text without nulls.
    record_indices : ndarray of shape (row_count,)
        The index of each row among the records of the file.
    describe_record : callable
        Maps a record index to its location for messages, such as "line 7".
    read_options : ReadOptions
        The options in effect, including the detected ones.
    declared_categories : set of str
        The columns that the file declares as categorical.
    index_names : set of str
        The columns that hold row labels.
    ignored_names : set of str
        The columns that the file flags as no features.
    value_labels : dict of int to dict
        By column index, the label of each code. Empty once the table is decoded.
    missing_ranges : dict of int to list
        By column index, the [lower, upper] ranges that the file declares as missing.
    value_codings : dict of str to ValueCoding
        By column name, how the codes were decoded.
    nonresponse_labels : dict of str to list of str
        By column name, the value labels that occur and mean no answer.
    repeated_names : set of str
        Names that occurred more than once in the header.
    stray_quote_lines : list of int
        The numbers of the lines on which a quote was read as a literal character.
    sparse_features : dict of str to SparseFeature
        By the name of the column that holds their row indices.
    sample_column_index : int or None
        The column of sample names on which a `labels` file was joined.
    joined_names : set of str
        The columns that came from the `labels` file.
    samples_without_labels, labels_without_samples : list of str
        Sample names that occur only in this table, and only in the `labels` file.
    """

    names: list[str]
    columns: list[pa.ChunkedArray]
    record_indices: Array
    describe_record: Callable[[int], str] = describe_row
    read_options: ReadOptions = field(default_factory=ReadOptions)
    declared_categories: set[str] = field(default_factory=set)
    index_names: set[str] = field(default_factory=set)
    ignored_names: set[str] = field(default_factory=set)
    value_labels: dict[int, dict[Code, str]] = field(default_factory=dict)
    missing_ranges: dict[int, list[list[float]]] = field(default_factory=dict)
    value_codings: dict[str, ValueCoding] = field(default_factory=dict)
    nonresponse_labels: dict[str, list[str]] = field(default_factory=dict)
    repeated_names: set[str] = field(default_factory=set)
    stray_quote_lines: list[int] = field(default_factory=list)
    sparse_features: dict[str, SparseFeature] = field(default_factory=dict)
    sample_column_index: int | None = None
    joined_names: set[str] = field(default_factory=set)
    samples_without_labels: list[str] = field(default_factory=list)
    labels_without_samples: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.record_indices)

    @property
    def column_count(self) -> int:
        """The number of columns, without the empty ones that trailing separators create."""
        count = len(self.names)
        while count > 1 and self._is_padding_column(count - 1):
            count -= 1
        return count

    def describe_cell(self, column_index: int, row_index: int) -> str:
        location = self.describe_record(int(self.record_indices[row_index]))
        return f"column '{self.names[column_index]}', {location}"

    def filter_rows(self, mask: Array) -> Self:
        if mask.all():
            return self
        arrow_mask = pa.array(mask)
        columns = [column.filter(arrow_mask) for column in self.columns]
        return replace(self, columns=columns, record_indices=self.record_indices[mask])

    def get_text(self, column_index: int) -> pa.ChunkedArray:
        """Return a column as text, with "" for null and NaN."""
        column = self.columns[column_index]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        return to_text_column(column)

    def find_column(self, name: str) -> int | None:
        """Return the index of the exact match, or else of the only match after normalization."""
        if name in self.names:
            return self.names.index(name)
        normalized_name = normalize_name(name)
        matches = [
            index
            for index, candidate in enumerate(self.names)
            if normalize_name(candidate) == normalized_name
        ]
        return matches[0] if len(matches) == 1 else None

    def resolve_column(self, column: ColumnRef, key: str) -> int:
        """Return the index of the column that the study key `key` refers to, or raise."""
        if isinstance(column, str):
            if (index := self.find_column(column)) is not None:
                return index
            if not column.removeprefix("-").isdecimal():
                raise self._make_unknown_column_error(column, key)
        index = int(column)
        count = self.column_count if index < 0 else len(self.names)
        if -count <= index < count:
            return index % count
        if str(column) in self.names:  # a numeric name, such as a year
            return self.names.index(str(column))
        raise StudyError(f"{key} is {column}, but column indices run from 0 to {count - 1}.")

    def resolve_columns(self, columns: Sequence[ColumnRef], key: str) -> set[int]:
        return {self.resolve_column(column, key) for column in columns}

    def _make_unknown_column_error(self, name: str, key: str) -> StudyError:
        error = make_unknown_name_error(f"{key} column", name, self.names)
        if self.read_options.header is False:
            return AmbiguousInputError(
                f"{error} No header was found: give a column index, or `header: true`."
            )
        if key == "target" and len(self.names) > _WIDE_TABLE_COLUMN_COUNT:
            return StudyError(f"{error} For labels in another file, set `labels` in a study.")
        return error

    def _is_padding_column(self, index: int) -> bool:
        is_unnamed = self.names[index] in (f"Unnamed: {index}", f"column {index}")
        return is_unnamed and not get_nonempty_mask(self.columns[index]).any()


def normalize_name(name: str) -> str:
    return " ".join(name.lower().replace("_", " ").split())


def to_text_column(cells: Any) -> pa.ChunkedArray:
    """Convert cells to text, and strip whitespace and invisible characters."""
    if not isinstance(cells, pa.ChunkedArray):
        cells = pa.chunked_array([pa.array(cells, pa.string())])
    return pc.utf8_trim(cells.cast(pa.string()).fill_null(""), _PADDING_CHARACTERS)


def get_nonempty_mask(column: pa.ChunkedArray) -> Array:
    is_text = pa.types.is_string(column.type)
    return (pc.not_equal(column, "") if is_text else column.is_valid()).to_numpy()


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Complete blank and repeated names as pandas does, since users know that convention."""
    names: dict[str, None] = {}
    for index, cell in enumerate(header):
        base_name = name = " ".join(cell.split()) or f"Unnamed: {index}"
        suffix = 0
        while name in names:
            suffix += 1
            name = f"{base_name}.{suffix}"
        names[name] = None
    return list(names)


def find_repeated_names(header: Sequence[str]) -> set[str]:
    counts = Counter(" ".join(cell.split()) for cell in header)
    return {name for name, count in counts.items() if name and count > 1}


def make_typed_table(
    names: Sequence[str],
    columns: list[pa.ChunkedArray],
    read_options: ReadOptions,
    is_categorical: Sequence[bool] = (),
) -> RawTable:
    """Build the table of a format that names its columns and may declare them categorical."""
    unique_names = make_unique_names(names)
    return RawTable(
        unique_names,
        columns,
        np.arange(len(columns[0]) if columns else 0),
        read_options=read_options,
        declared_categories=set(compress(unique_names, is_categorical)),
        repeated_names=find_repeated_names(names),
    )
