"""Tests whether a row resembles the other rows of its table."""

import re
from collections.abc import Sequence

from separatrix.data.parsing.numbers import NUMERIC_MISSING_MARKERS

type CellGrid = list[list[str]]  # by row

_NUMBER_OR_DATE = re.compile(r"[-+−($€£<>≤≥= ]*[.,]?\d[\d.,:/'\seE+-]*[%)$€£]?")
_SAMPLE_SIZE = 40


def is_word(cell: str) -> bool:
    """Whether a cell is neither missing, a number nor a date."""
    return cell.lower() not in NUMERIC_MISSING_MARKERS and not _NUMBER_OR_DATE.fullmatch(cell)


def is_mostly_numeric(cells: Sequence[str]) -> bool:
    """Judge by the last cells, which are the least likely to belong to a header."""
    present = [
        cell for cell in cells[-_SAMPLE_SIZE:] if cell.lower() not in NUMERIC_MISSING_MARKERS
    ]
    return sum(not is_word(cell) for cell in present) > len(present) / 2


class ColumnTypeProfile:
    """The columns of some rows that are numeric, and those with a few repeating categories."""

    def __init__(self, rows: CellGrid) -> None:
        self._numeric_indices: set[int] = set()
        self._categories: dict[int, set[str]] = {}
        for index, cells in enumerate(zip(*rows, strict=True)):
            present = [cell.strip().lower() for cell in cells if cell.strip()]
            if is_mostly_numeric(present):
                self._numeric_indices.add(index)
            elif 0 < len(set(present)) <= len(present) / 4:
                self._categories[index] = set(present)

    def match_cells(self, row: Sequence[str]) -> list[bool]:
        """For each non-missing cell in a profiled column, return whether it matches the column."""
        matches = []
        for index, raw_cell in enumerate(row):
            cell = raw_cell.strip().lower()
            if cell in NUMERIC_MISSING_MARKERS:
                continue
            if index in self._numeric_indices:
                matches.append(not is_word(cell))
            elif index in self._categories:
                matches.append(cell in self._categories[index])
        return matches
