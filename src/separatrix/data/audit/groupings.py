"""The groupings of rows that might be dependent: by a column, a part of a name, or two columns."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.audit.decisions import DecisionKind
from separatrix.data.parsing.categories import encode_categories
from separatrix.data.parsing.dates import are_dates
from separatrix.data.parsing.numbers import NUMERIC_MISSING_MARKERS, parse_numbers
from separatrix.data.table import RawTable
from separatrix.utils.typing import Array

MIN_GROUP_COUNT = 5  # fewer could not fill the default number of folds
_EDGE_COLUMN_COUNT = 15  # identifiers are not in the middle of genes or pixels
_MAX_COLUMN_COUNT = 100
_MAX_PAIRED_COLUMN_COUNT = 6
_MAX_PAIRED_VALUE_COUNT = 30
_MAX_NAME_TOKEN_COUNT = 6
_NAME_TOKEN = r"(?:[^\W\d_]+\d*|\d+)"  # P01, v2, rep or 17


@dataclass(frozen=True)
class Grouping:
    """A partition of the rows.

    Attributes
    ----------
    kind : DecisionKind
    columns : tuple of str
        The columns that define it.
    codes : ndarray of shape (row_count,)
        Consecutive codes from 0, or -1 for a missing value. Numbers are coded in ascending order.
    numbers : ndarray of shape (group_count,) or None
        The value of each group, if the column is numeric.
    is_free_text, is_date : bool
    """

    kind: DecisionKind
    columns: tuple[str, ...]
    codes: Array
    numbers: Array | None = None
    is_free_text: bool = False
    is_date: bool = False

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0])

    @property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def groups(self) -> Array:
        """The codes, with each row that has a missing value as its own group."""
        is_missing = self.codes < 0
        return np.where(is_missing, self.count - 1 + np.cumsum(is_missing), self.codes)

    @property
    def can_split_rows(self) -> bool:
        """Whether some groups have several rows, and there are enough groups for folds."""
        return self.count >= MIN_GROUP_COUNT and 1 < self.sizes.max() <= len(self.codes) / 3

    @property
    def has_code_values(self) -> bool:
        """Whether the values could be identifiers, as opposed to measurements, dates or text."""
        is_fractional = self.numbers is not None and (self.numbers % 1).any()
        is_negative = self.numbers is not None and self.numbers[0] < 0
        return not (is_fractional or is_negative or self.is_free_text or self.is_date)

    @cached_property
    def is_contiguous(self) -> bool:
        return bool(np.count_nonzero(np.diff(self.codes[self.codes >= 0])) < 1.1 * self.count)

    @property
    def is_balanced(self) -> bool:
        """Whether the sizes vary far less than they would if each row drew its value at random."""
        return bool(self.sizes.var() < self.sizes.mean() * 0.4 * min(1, self.count / 25) ** 2)

    @property
    def is_closed_set(self) -> bool:
        """Whether the values look like independent draws from a set that new rows will share."""
        has_rare_values = np.mean(self.sizes <= 2) > 0.1
        return not (self.is_contiguous or self.is_balanced or has_rare_values)


def list_groupings(
    table: RawTable, skipped_columns: Collection[int], missing_markers: Collection[str]
) -> list[Grouping]:
    """List the groupings by one column, by a part of a column of names, and by two columns."""
    indices = [index for index in range(len(table.names)) if index not in skipped_columns]
    if len(indices) > _MAX_COLUMN_COUNT:
        indices = indices[:_EDGE_COLUMN_COUNT] + indices[-_EDGE_COLUMN_COUNT:]
    markers = (NUMERIC_MISSING_MARKERS - {"none"}) | set(missing_markers)
    by_column: list[Grouping] = []
    by_name_part: list[Grouping] = []
    for index in indices:
        grouping = _group_by_column(table, index, markers)
        by_column.append(grouping)
        is_name = grouping.numbers is None and grouping.has_code_values
        if is_name and grouping.count > len(table) / 2:
            by_name_part += _group_by_name_parts(table.names[index], table.get_text(index))
    groupings = [*by_column, *by_name_part, *_group_by_column_pairs(by_column)]
    return [grouping for grouping in groupings if grouping.can_split_rows]


def _group_by_column(table: RawTable, index: int, markers: Collection[str]) -> Grouping:
    columns = (table.names[index],)
    parsed = parse_numbers(table.columns[index], table.read_options.decimal or ".", markers)
    if not parsed.is_non_numeric.any():
        is_missing = np.isnan(parsed.values)
        codes = np.full(len(table), -1)
        numbers, codes[~is_missing] = np.unique(parsed.values[~is_missing], return_inverse=True)
        is_eight_digits = len(numbers) > 0 and 1e7 <= numbers[0] <= numbers[-1] < 1e8
        is_date = is_eight_digits and are_dates(table.get_text(index).unique())
        return Grouping(DecisionKind.GROUP, columns, codes, numbers, is_date=is_date)
    categories = encode_categories(table.get_text(index), markers)
    names = categories.names[:200]
    is_free_text = bool(np.mean([len(name.split()) for name in names]) > 3)
    is_date = are_dates(pa.array(names))
    return Grouping(DecisionKind.GROUP, columns, categories.codes, None, is_free_text, is_date)


def _group_by_name_parts(column: str, names: pa.ChunkedArray) -> Iterator[Grouping]:
    """Group by each token of names such as P01_visit2.png, and by each prefix of tokens."""
    token_count = np.median([len(re.findall(_NAME_TOKEN, name)) for name in names[:50].to_pylist()])
    token = _NAME_TOKEN.replace(r"[^\W\d_]", r"\pL")  # RE2 spells a letter differently
    preceding = rf"(?:{token}[^\pL\d]*)"
    for position in range(min(int(token_count), _MAX_NAME_TOKEN_COUNT) if token_count > 1 else 0):
        pattern = rf"^[^\pL\d]*(?P<prefix>{preceding}{{{position}}}(?P<token>{token}))"
        matches = pc.extract_regex(names, pattern)
        for part in ("prefix", "token") if position else ("token",):
            encoded = pc.struct_field(matches, part).combine_chunks().dictionary_encode()
            codes = encoded.indices.fill_null(-1).to_numpy().astype(int)
            yield Grouping(DecisionKind.NAME_PART, (column,), codes)


def _group_by_column_pairs(by_column: list[Grouping]) -> Iterator[Grouping]:
    """Group by nested identifiers, such as a site and a patient number within that site."""
    few_valued = [
        grouping
        for grouping in by_column
        if 1 < grouping.count <= _MAX_PAIRED_VALUE_COUNT
        and grouping.has_code_values
        and grouping.codes.min() >= 0
    ]
    for first, second in combinations(few_valued[:_MAX_PAIRED_COLUMN_COUNT], 2):
        pair_codes = first.codes * second.count + second.codes
        codes = (np.cumsum(np.bincount(pair_codes) > 0) - 1)[pair_codes]
        pair = Grouping(DecisionKind.GROUP, first.columns + second.columns, codes)
        # Two categorical predictors also form pairs, but those are drawn at random.
        if pair.count > max(first.count, second.count) and (pair.is_contiguous or pair.is_balanced):
            yield pair
