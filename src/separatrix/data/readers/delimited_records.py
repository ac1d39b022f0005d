"""Splits lines of text into records. A quote that would enclose other rows is read literally."""

import csv
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from separatrix.data.detection.row_similarity import ColumnTypeProfile

SAMPLE_ROW_COUNT = 200
_PROFILE_ROW_COUNT = 2000
_MIN_MATCH_FRACTION = 0.8  # of its cells, for a line to count as a row
_NAMED_DELIMITERS = frozendict(tab="\t", spaces=" ")


def find_modal_width(widths: list[int]) -> int:
    """Return the most frequent width, preferring the larger on a tie, or 0 if there is none."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


class RecordReader:
    """Iterates over the (line number, cells) of each record, skipping blank lines."""

    def __init__(self, lines: list[str], separator: str, multiline: bool | None) -> None:
        csv.field_size_limit(2**31 - 1)
        self._lines = lines
        self._separator = separator
        self._multiline = multiline
        self._delimiter = _NAMED_DELIMITERS.get(separator, separator)
        self.stray_quote_lines: set[int] = set()

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        stop, line_count = 0, len(self._lines)
        while stop < line_count:
            offset, reader = stop, self._make_csv_reader(stop)
            for cells in reader:
                start, stop = stop, offset + reader.line_num  # the record is lines[start:stop]
                if stop > start + 1 and (stop > line_count or self._are_separate_rows(start, stop)):
                    # Read the first line on its own, and restart the parser after it.
                    stop = start + 1
                    self.stray_quote_lines.add(start + 1)
                    yield start + 1, self._parse_single_line(start)[0]
                    break
                if len(cells) > 1 or "".join(cells).strip():
                    yield start + 1, cells

    def sample_widths(self) -> list[int]:
        """Return the cell counts of the first records."""
        return [len(cells) for _, cells in islice(self, SAMPLE_ROW_COUNT)]

    def _make_csv_reader(self, start: int, stop: int | None = None) -> Any:
        def iter_lines() -> Iterator[str]:
            for index in range(start, stop or len(self._lines)):
                line = self._lines[index]
                yield " ".join(line.split()) + "\n" if self._separator == "spaces" else line
            yield "\n"  # an unclosed quote consumes this extra line, which reveals it

        return csv.reader(iter_lines(), delimiter=self._delimiter, skipinitialspace=True)

    def _parse_single_line(self, line_index: int) -> tuple[list[str], int]:
        """Return a line's cells with an unclosed quote read literally, and its cell index or -1."""
        reader = self._make_csv_reader(line_index, line_index + 1)
        cells = next(reader)
        if reader.line_num == 1:
            return cells, -1
        remainder = f'"{cells[-1]}'.rstrip("\n")
        return cells[:-1] + remainder.split(self._delimiter), len(cells) - 1

    def _are_separate_rows(self, start: int, stop: int) -> bool:
        """Whether the lines that one pair of quotes spans are rows of the table."""
        if self._multiline is not None:
            return not self._multiline
        first_row, quote_index = self._parse_single_line(start)
        if len(first_row) < self._modal_width:
            return False
        line_indices = range(start, min(stop, start + SAMPLE_ROW_COUNT))
        rows = [row for index in line_indices if (row := self._parse_single_line(index)[0])]
        matching_row_count = 0
        for row in rows:
            if len(row) == self._modal_width:
                without_quoted_cell = [*row[:quote_index], "", *row[quote_index + 1 :]]
                matches = self._column_profile.match_cells(without_quoted_cell)
                matching_row_count += sum(matches) >= _MIN_MATCH_FRACTION * len(matches)
        return matching_row_count > len(rows) / 2

    @cached_property
    def _modal_width(self) -> int:
        rows = islice(filter(None, self._make_csv_reader(0)), SAMPLE_ROW_COUNT)
        return find_modal_width([len(row) for row in rows])

    @cached_property
    def _column_profile(self) -> ColumnTypeProfile:
        stride = 1 + len(self._lines) // _PROFILE_ROW_COUNT
        rows = islice(self._make_csv_reader(0), 1, None, stride)
        return ColumnTypeProfile([row for row in rows if len(row) == self._modal_width])
