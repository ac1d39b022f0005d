"""Locates the table in a grid of text: below titles, above footers, with or without a header."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import ReadOptions
from separatrix.data.detection.orange_header import ORANGE_HEADER_ROW_COUNT, parse_orange_header
from separatrix.data.detection.row_similarity import (
    CellGrid,
    ColumnTypeProfile,
    is_mostly_numeric,
    is_word,
)
from separatrix.data.table import (
    RawTable,
    find_repeated_names,
    get_nonempty_mask,
    make_unique_names,
    normalize_name,
    to_text_column,
)
from separatrix.errors import AmbiguousInputError, require
from separatrix.utils.typing import Array

_SAMPLE_ROW_COUNT = 200
_MAX_HEADER_ROWS = 5
_NAME_SEARCH_ROW_COUNT = 30  # rows that are searched for the expected column names
_WORD_SEARCH_ROW_COUNT = 5  # rows that are searched for words above numeric columns
_COMPARED_HEADER_CELLS = 20  # cells that identify a repetition of the header


def extract_table(
    columns: list[pa.ChunkedArray],
    options: ReadOptions,
    expected_names: Collection[str],
    describe_record: Callable[[int], str],
) -> RawTable:
    """Detect the orientation, header and data rows. `expected_names` help to find the header."""
    has_content = any(get_nonempty_mask(column).any() for column in columns)
    require(has_content, "the file is empty. Add the data.")
    normalized_names = set(map(normalize_name, expected_names))
    sample = _sample_rows(columns)
    if options.samples is None and _is_header_in_first_column(columns[0], sample, normalized_names):
        options = replace(options, samples="columns")
    if options.samples == "columns":
        cells = np.array([column.to_numpy() for column in columns])
        columns = [to_text_column(row) for row in cells.T]
        sample = _sample_rows(columns)
        describe_record = _describe_sample

    first_row, has_header = _find_first_row(sample, options, normalized_names)
    header, header_row_count, orange_header = [], 0, None
    if has_header:
        header = sample[first_row]
        rows_below = sample[first_row + 1 :]
        if options.header_rows in (None, ORANGE_HEADER_ROW_COUNT):
            orange_header = parse_orange_header(rows_below)
        declared_row_count = ORANGE_HEADER_ROW_COUNT if orange_header else options.header_rows
        header_row_count = declared_row_count or _count_header_rows(rows_below, options.missing)
    data_start = first_row + header_row_count
    table = RawTable(
        names=make_unique_names(header) or [f"column {index}" for index in range(len(columns))],
        columns=[column[data_start:] for column in columns],
        record_indices=np.arange(data_start, len(columns[0])),
        describe_record=describe_record,
        read_options=replace(
            options,
            header=has_header,
            skip_rows=first_row,
            header_rows=header_row_count if header_row_count > 1 else None,
        ),
        repeated_names=find_repeated_names(header),
    )
    if orange_header:
        table.declared_categories = {table.names[i] for i in orange_header.categorical_indices}
        table.ignored_names = {table.names[i] for i in orange_header.ignored_indices}
    return table.filter_rows(_get_data_row_mask(table, header))


def _describe_sample(record_index: int) -> str:
    return f"sample {record_index + 1}"


def _sample_rows(columns: list[pa.ChunkedArray]) -> CellGrid:
    return np.array([column[:_SAMPLE_ROW_COUNT].to_numpy() for column in columns]).T.tolist()


def _count_matches(cells: Iterable[str], expected_names: set[str]) -> int:
    return len(expected_names.intersection(map(normalize_name, cells)))


def _is_header_in_first_column(
    first_column: pa.ChunkedArray, sample: CellGrid, expected_names: set[str]
) -> bool:
    """Whether the first column holds the names, so that every further column is a sample."""
    first_cells = [normalize_name(row[0]) for row in sample if row[0]]
    has_repeats = len(set(first_cells)) < len(first_cells)
    if not expected_names or has_repeats or is_mostly_numeric(first_cells):
        return False
    column_match_count = _count_matches(first_column.to_pylist(), expected_names)
    best_row = max(
        sample[:_NAME_SEARCH_ROW_COUNT], key=lambda row: _count_matches(row, expected_names)
    )
    row_match_count = _count_matches(best_row, expected_names)
    # The target's name also starts its own row. Labels repeat, but column names do not.
    if column_match_count == row_match_count == 1 and normalize_name(best_row[0]) in expected_names:
        other_cells = list(filter(None, best_row))[1:]
        return bool(other_cells) and len(set(other_cells)) <= len(other_cells) / 2
    return column_match_count > row_match_count


def _count_header_rows(rows_below: CellGrid, missing_markers: list[str]) -> int:
    """Count the row of names and any rows of questions, units or types under it.

    Such rows differ from the data in every cell.
    """
    rows = [["" if cell in missing_markers else cell for cell in row] for row in rows_below]
    count = 1
    for row in rows[: _MAX_HEADER_ROWS - 1]:
        matches = ColumnTypeProfile(rows[count:]).match_cells(row)
        # The first extra row needs two comparable cells. A later one needs one, or data below it.
        has_data_below = len(rows) > count + 4
        has_evidence = len(matches) >= 2 if count == 1 else bool(matches) or has_data_below
        if any(matches) or not has_evidence:
            break
        count += 1
    return count


def _find_first_row(
    sample: CellGrid, options: ReadOptions, expected_names: set[str]
) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    cell_counts = [sum(map(bool, row)) for row in sample]
    median_count = median(count for count in cell_counts if count) if any(cell_counts) else 0
    table_rows = [
        index
        for index, count in enumerate(cell_counts)
        if index >= (options.skip_rows or 0) and count > median_count / 2
    ]
    require(
        table_rows,
        "no rows of data were found. Check `skip_rows` and `separator`.",
        AmbiguousInputError,
    )
    if options.header is False:
        return table_rows[0], False

    candidates = table_rows[: _NAME_SEARCH_ROW_COUNT if options.skip_rows is None else 1]
    match_counts = {index: _count_matches(sample[index], expected_names) for index in candidates}
    if best_count := max(match_counts.values()):
        best_row = next(index for index, count in match_counts.items() if count == best_count)
        # A name in a cell that is merged over two rows occurs in both. Take the fuller row.
        next_row = best_row + 1
        is_tied = match_counts.get(next_row) == best_count
        if is_tied and cell_counts[next_row] > cell_counts[best_row]:
            best_row = next_row
        return best_row, True

    body = [sample[index] for index in table_rows[1:]]
    numeric_columns = [
        index for index, cells in enumerate(zip(*body, strict=True)) if is_mostly_numeric(cells)
    ]
    # Of several rows with words above the numbers, the header has the most distinct names.
    word_rows = []
    for index in candidates[:_WORD_SEARCH_ROW_COUNT]:
        word_count = sum(is_word(sample[index][column]) for column in numeric_columns)
        if word_count > len(numeric_columns) / 2:
            word_rows.append(index)
        elif word_rows or index != candidates[0]:
            break
    if word_rows:
        return max(word_rows, key=lambda index: len(set(sample[index]) - {""})), True
    first_row = candidates[0]
    return first_row, options.header or _is_header(sample[first_row], body, numeric_columns)


def _is_header(row: list[str], body: CellGrid, numeric_columns: list[int]) -> bool:
    """Whether a row is a header although it has no words above the numeric columns."""
    numeric_cells = [row[index] for index in numeric_columns]
    is_numbering = len(numeric_cells) > 2 and any(
        numeric_cells == [str(start + offset) for offset in range(len(numeric_cells))]
        for start in (0, 1)
    )
    if is_numbering and len({body_row[numeric_columns[0]] for body_row in body}) > 1:
        return True
    # Otherwise, every categorical column must start with a word that is none of its categories.
    is_new_word = [
        is_word(cell) and cell.lower() not in {value.lower() for value in column}
        for cell, column in zip(row, zip(*body, strict=True), strict=False)
        if any(column) and len(set(column)) <= len(column) / 2 and not is_mostly_numeric(column)
    ]
    has_unique_cells = len(set(row)) == len(row)
    return bool(is_new_word) and all(is_new_word) and (not numeric_columns or has_unique_cells)


def _get_data_row_mask(table: RawTable, header: list[str]) -> Array:
    """Exclude trailing empty rows, a footer and repetitions of the header.

    Empty rows inside the table stay, so that predictions line up with the rows of the file.
    """
    cell_counts = sum(map(get_nonempty_mask, table.columns), np.zeros(len(table), np.int32))
    is_data = np.zeros(len(table), bool)
    nonempty_rows = np.flatnonzero(cell_counts)
    if not len(nonempty_rows):
        return is_data
    is_data[: nonempty_rows[-1] + 1] = True
    # A footer is a run of single cells that an empty row separates from a wider table.
    multi_cell_rows = np.flatnonzero(cell_counts > 1)
    if len(multi_cell_rows) and np.median(cell_counts[nonempty_rows]) > 2:
        table_end = multi_cell_rows[-1] + 1
        if table_end < len(table) and not cell_counts[table_end]:
            is_data[table_end:] = False
    if header:
        repeats_header = is_data.copy()
        for cell, column in zip(header[:_COMPARED_HEADER_CELLS], table.columns, strict=False):
            repeats_header &= pc.equal(column, cell).to_numpy()
        is_data &= ~repeats_header
    return is_data
