"""Reads Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from separatrix.data.config import ReadOptions
from separatrix.data.detection.header import extract_table
from separatrix.data.table import RawTable, describe_row, normalize_name, to_text_column
from separatrix.errors import (
    AmbiguousInputError,
    format_quoted_names,
    make_unknown_name_error,
    require,
)
from separatrix.utils.limits import check_cell_count

# A trailing column is ignored if it is this far from the previous one and has this few cells.
_STRAY_COLUMN_DISTANCE = 5
_MAX_STRAY_CELLS = 2
_PREVIEW_ROW_COUNT = 30


def read_workbook(
    content: bytes, options: ReadOptions, expected_names: Collection[str]
) -> RawTable:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if options.sheet is None:
        sheet_name = _detect_sheet(workbook, set(map(normalize_name, expected_names)))
    else:
        sheet_name = _resolve_sheet(workbook.sheet_names, options.sheet)
    columns = _read_columns(workbook, sheet_name)
    text_columns = [to_text_column([_format_cell(cell) for cell in column]) for column in columns]
    # If some cells are stored as fractional numbers, "1.125" has a decimal point too.
    has_fractions = any(
        isinstance(cell, float) and cell % 1 for column in columns for cell in column
    )
    options = replace(
        options, format="excel", sheet=sheet_name, decimal="." if has_fractions else None
    )
    return extract_table(text_columns, options, expected_names, describe_row)


def _read_columns(workbook: CalamineWorkbook, sheet_name: str) -> list[list[Any]]:
    """Return the cells by column. A cell that is merged over several rows is repeated in each."""
    try:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged_ranges = _load_sheet(workbook, sheet_name), []
    last_row, last_column = sheet.end or (0, 0)
    check_cell_count(last_row + 1, last_column + 1)
    rows = sheet.to_python(skip_empty_area=False)
    columns = [[row[index] for row in rows] for index in range(_count_table_columns(rows))]
    for (top, left), (bottom, _) in merged_ranges:
        if left < len(columns):
            merged_cells = columns[left][top : bottom + 1]
            columns[left][top : bottom + 1] = merged_cells[:1] * len(merged_cells)
    return columns


def _count_table_columns(rows: list[list[Any]]) -> int:
    """Count the columns up to the last non-empty one, ignoring stray cells far to the right."""
    cell_counts = {
        index: count
        for index, column in enumerate(zip(*rows, strict=True))
        if (count := len(column) - column.count(""))
    }
    indices = list(cell_counts)
    while (
        len(indices) > 1
        and indices[-1] - indices[-2] > _STRAY_COLUMN_DISTANCE
        and cell_counts[indices[-1]] <= _MAX_STRAY_CELLS
    ):
        indices.pop()
    return max(indices, default=-1) + 1


def _resolve_sheet(sheet_names: list[str], sheet: str | int) -> str:
    for name in sheet_names:
        if normalize_name(name) == normalize_name(str(sheet)):
            return name
    if isinstance(sheet, int) and -len(sheet_names) <= sheet < len(sheet_names):
        return sheet_names[sheet]
    raise make_unknown_name_error("sheet", sheet, sheet_names)


def _detect_sheet(workbook: CalamineWorkbook, expected_names: set[str]) -> str:
    """Return the only sheet with a table, preferring those that contain an expected name."""
    if len(workbook.sheet_names) == 1:
        return workbook.sheet_names[0]
    previews = {
        name: _load_sheet(workbook, name).to_python(nrows=_PREVIEW_ROW_COUNT)
        for name in workbook.sheet_names
    }

    def contains_expected_name(sheet_name: str) -> bool:
        cells = (*row for row in previews[sheet_name])
        return any(normalize_name(_format_cell(cell)) in expected_names for cell in cells)

    candidates = [name for name, rows in previews.items() if len(rows) > 1 and len(rows[0]) > 1]
    candidates = candidates or [name for name, rows in previews.items() if rows]
    require(candidates, "the workbook is empty. Add the data.")
    candidates = list(filter(contains_expected_name, candidates)) or candidates
    require(
        len(candidates) == 1,
        f"the table could be on any of {format_quoted_names(candidates)}. Name one as `sheet`.",
        AmbiguousInputError,
    )
    return candidates[0]


def _load_sheet(workbook: CalamineWorkbook, sheet_name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)


def _format_cell(cell: Any) -> str:
    """Format a cell as Excel would write it to a CSV file."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, timedelta):  # "0 days 07:30:00" cannot be taken for a time of day
        return str(pd.Timedelta(cell))
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
