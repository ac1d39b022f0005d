"""Reads delimited text, such as CSV and TSV."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from separatrix.data.config import ReadOptions
from separatrix.data.detection.header import extract_table
from separatrix.data.readers.delimited_records import (
    SAMPLE_ROW_COUNT,
    RecordReader,
    find_modal_width,
)
from separatrix.data.table import RawTable, get_nonempty_mask, make_unique_names, to_text_column
from separatrix.errors import AmbiguousInputError, require
from separatrix.utils.limits import check_cell_count

# In order of preference: commas also occur in numbers, and spaces in any text.
_SEPARATORS = ("tab", ";", "|", ",", "spaces")
_SPACES_SCORE_FACTOR = 0.7
_SINGLE_COLUMN_SEPARATOR = "\x1f"  # a control character that text does not contain
_DECIMAL_COMMA_LINE = re.compile(r"[-\d.]*(,\d+)?\s*")
_CHUNK_CELL_COUNT = 1_000_000


def read_delimited(
    lines: list[str], options: ReadOptions, expected_names: Collection[str]
) -> RawTable:
    separator = options.separator or _detect_separator(lines[: 20 * SAMPLE_ROW_COUNT])
    reader = RecordReader(lines, separator or _SINGLE_COLUMN_SEPARATOR, options.multiline)
    widths = reader.sample_widths()
    require(widths, "the file is empty. Add the data.")
    check_cell_count(len(lines), max(widths))
    columns, line_numbers = _read_columns(reader, max(widths) + 1)
    options = replace(options, format="text", separator=separator)
    table = extract_table(
        columns, options, expected_names, lambda index: f"line {line_numbers[index]}"
    )
    is_transposed = table.read_options.samples == "columns"
    if is_transposed and widths[0] == find_modal_width(widths[1:]) - 1 > 0:
        # R writes no name above the row names, which would shift every sample name by one.
        options = replace(options, samples="columns")
        columns = _shift_first_row_right(columns)
        table = extract_table(columns, options, expected_names, table.describe_record)
    if options.multiline is None:
        table.stray_quote_lines = sorted(reader.stray_quote_lines)
    if not is_transposed:
        _truncate_extra_columns(table, widths)
    return table


def _detect_separator(lines: list[str]) -> str | None:
    """Return the separator, or None if the file has a single column."""
    if "," not in lines[0] and all(_DECIMAL_COMMA_LINE.fullmatch(line) for line in lines[1:]):
        return None
    scores: dict[str, float] = {}
    for separator in _SEPARATORS:
        widths = RecordReader(lines, separator, None).sample_widths()
        modal_width = find_modal_width(widths)
        if modal_width > 1:
            # Reward both rows that are split consistently, and rows that are split at all.
            score = widths.count(modal_width) + sum(width > 1 for width in widths)
            scores[separator] = score * _SPACES_SCORE_FACTOR if separator == "spaces" else score
    return max(scores, key=lambda separator: scores[separator], default=None)


def _read_columns(
    reader: RecordReader, column_count: int
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Return the columns, and the number of the line on which each row starts."""
    column_chunks: list[list[pa.Array]] = [[] for _ in range(column_count)]
    line_numbers: list[int] = []
    records = iter(reader)
    chunk_row_count = max(SAMPLE_ROW_COUNT, _CHUNK_CELL_COUNT // column_count)
    while True:
        cells: list[str] = []
        for line_number, row in islice(records, chunk_row_count):
            if len(row) > column_count and "".join(row[column_count:]).strip():
                modal_width = find_modal_width(reader.sample_widths())
                raise _make_field_count_error(f"line {line_number}", modal_width)
            line_numbers.append(line_number)
            cells += row[:column_count]
            cells += [""] * (column_count - len(row))
        if not cells:
            return [pa.chunked_array(chunks, pa.string()) for chunks in column_chunks], line_numbers
        text = to_text_column(cells)
        indices_by_column = np.arange(len(cells)).reshape(-1, column_count).T
        for chunks, indices in zip(column_chunks, indices_by_column, strict=True):
            chunks.extend(text.take(indices).chunks)


def _shift_first_row_right(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    first_row = to_text_column(["", *(column[0].as_py() for column in columns[:-1])])
    return [
        pa.chunked_array([*first_row[index : index + 1].chunks, *column[1:].chunks])
        for index, column in enumerate(columns)
    ]


def _truncate_extra_columns(table: RawTable, widths: list[int]) -> None:
    """Cut the table to its real width in place. Raise if a row has cells beyond it."""
    first_row, has_header = table.read_options.skip_rows or 0, bool(table.read_options.header)
    data_width = find_modal_width(widths[first_row + has_header :] or widths)
    header_width = widths[first_row] if has_header and first_row < len(widths) else data_width
    if header_width == data_width - 1 and get_nonempty_mask(table.columns[data_width - 1]).any():
        # R writes no name above the row names.
        shifted_names = make_unique_names(["", *table.names[:header_width]])
        table.names = shifted_names + table.names[data_width:]
    width = max(data_width, header_width)
    for column in table.columns[width:]:
        if (has_extra_cell := get_nonempty_mask(column)).any():
            record_index = int(table.record_indices[has_extra_cell.argmax()])
            raise _make_field_count_error(table.describe_record(record_index), width)
    del table.names[width:], table.columns[width:]


def _make_field_count_error(location: str, expected_count: int) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"{location} has more than the {expected_count} cells of the other rows. Close any open "
        "quote and quote cells that contain the separator, or set `separator`."
    )
