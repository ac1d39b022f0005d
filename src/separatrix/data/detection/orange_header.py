"""Parses the two rows under the column names in Orange's .tab files: the types and the flags."""

import re
from dataclasses import dataclass

from separatrix.data.detection.row_similarity import CellGrid, is_mostly_numeric
from separatrix.data.parsing.numbers import NUMERIC_MISSING_MARKERS

ORANGE_HEADER_ROW_COUNT = 3
_CONTINUOUS_TYPES = frozenset({"c", "continuous"})
_DISCRETE_TYPES = frozenset({"d", "discrete"})
_STRING_TYPES = frozenset({"s", "string", "text"})
_TYPES = _CONTINUOUS_TYPES | _DISCRETE_TYPES | _STRING_TYPES | {"t", "time", ""}
_META_FLAGS = frozenset({"m", "meta"})
_IGNORE_FLAGS = frozenset({"i", "ignore", "w", "weight"})
_FLAGS = _META_FLAGS | _IGNORE_FLAGS | {"c", "class"}
_UNESCAPED_SPACE = re.compile(r"(?<!\\) +")


@dataclass(frozen=True)
class OrangeHeader:
    categorical_indices: list[int]
    ignored_indices: list[int]  # the columns that are flagged as no features


def parse_orange_header(rows_below: CellGrid) -> OrangeHeader | None:
    """Return None unless the rows under the names declare types that the data agrees with."""
    if len(rows_below) < ORANGE_HEADER_ROW_COUNT:
        return None
    header, has_evidence = OrangeHeader([], []), False
    for index, (type_cell, flag_cell, *cells) in enumerate(zip(*rows_below, strict=True)):
        flags = {flag for flag in _split_items(flag_cell) if "=" not in flag}  # key=value is free
        values = {cell for cell in cells if cell.lower() not in NUMERIC_MISSING_MARKERS}
        categories = _split_items(type_cell)
        lists_categories = len(categories) > 1 and values <= categories
        if not flags <= _FLAGS or not (type_cell in _TYPES or lists_categories):
            return None
        # A single letter could be data, unless it is above numbers.
        has_evidence |= type_cell in _CONTINUOUS_TYPES and is_mostly_numeric(cells)
        has_evidence |= len(type_cell) > 1 and bool(values) and type_cell not in values
        has_evidence |= "class" in flags - values
        if lists_categories or type_cell in _DISCRETE_TYPES:
            header.categorical_indices.append(index)
        # Orange flags every string as meta, even the text of a corpus.
        if flags & _IGNORE_FLAGS or (flags & _META_FLAGS and type_cell not in _STRING_TYPES):
            header.ignored_indices.append(index)
    return header if has_evidence else None


def _split_items(cell: str) -> set[str]:
    return {item.replace("\\ ", " ") for item in _UNESCAPED_SPACE.split(cell) if item}
