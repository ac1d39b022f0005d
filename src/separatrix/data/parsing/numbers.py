"""Parses formatted numbers: decimal commas, thousands separators, currency and percent signs."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import DecimalSeparator
from separatrix.data.schema import Schema
from separatrix.data.table import RawTable
from separatrix.errors import AmbiguousInputError
from separatrix.utils.typing import Array

MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# The additional markers can be real categories, but not real numbers.
NUMERIC_MISSING_MARKERS = (
    MISSING_MARKERS
    | {"none", "missing", "-", "--", "–", "—", ".", "..", "n.a.", "\\n"}
    | {"#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"}
)

_SAMPLE_CELL_COUNT = 200_000
_MIN_SAMPLE_ROW_COUNT = 20
_USUAL_DECIMAL_BY_SEPARATOR: frozendict[str | None, DecimalSeparator] = frozendict(
    {",": ".", ";": ","}
)
_CENSORING_PREFIX = r"^[<>≤≥]=?\s*"
_NONDETECT = (
    r"^([<≤]=?\s*(l?lo[dq]|m?dl|[lm]?ql|(detection )?limit)|b(dl|l?o?q|ql|lo?d)|undetect(ed|able)|"
    r"not detect(ed|able)|below (the )?(l?lo[dq]|detection( limit)?|limit of \w+))$"
)
_AFFIX = "[$€£¥ \xa0\u202f\u2009'’%]"


@dataclass
class ParsedNumbers:
    """A column parsed as numbers. All arrays have shape (row_count,)."""

    values: Array  # NaN where a cell is missing or non-numeric
    is_non_numeric: Array  # neither a number nor a missing value
    is_censored: Array  # a cell such as "<0.3", which was read as its limit
    decimal: DecimalSeparator = "."  # the separator that the column uses


def parse_numbers(
    column: pa.ChunkedArray,
    decimal: DecimalSeparator,
    missing_markers: Collection[str],
    allow_nondetects: bool = False,
) -> ParsedNumbers:
    """Parse a column, using `decimal` unless the other separator parses more distinct values.

    With `allow_nondetects`, a cell such as "<LOD" is a censored 0. A substitute that was estimated
    from the column, such as half its minimum, would depend on held-out rows.
    """
    is_non_numeric = is_censored = np.zeros(len(column), bool)
    if not pa.types.is_string(column.type):
        values = column.to_numpy().astype(float)
    elif decimal == "." and (plain_values := _try_cast_to_float(column)) is not None:
        values = plain_values
    else:
        encoded = column.combine_chunks().dictionary_encode()
        distinct_cells, row_codes = encoded.dictionary, encoded.indices.to_numpy()
        is_missing = match_markers(distinct_cells, NUMERIC_MISSING_MARKERS | set(missing_markers))
        # A column may come from a different source than the rest of its file.
        candidates = {
            separator: _parse_formatted_numbers(distinct_cells, separator)
            for separator in (decimal, _get_other_separator(decimal))
        }
        decimal = min(candidates, key=lambda separator: np.isnan(candidates[separator]).sum())
        distinct_values = np.where(is_missing, np.nan, candidates[decimal])
        has_prefix = np.asarray(pc.match_substring_regex(distinct_cells, _CENSORING_PREFIX))
        if allow_nondetects:
            is_nondetect = match_nondetects(distinct_cells) & ~is_missing
            distinct_values[is_nondetect] = 0.0
            has_prefix = has_prefix | is_nondetect
        values = distinct_values[row_codes]
        is_non_numeric = (np.isnan(distinct_values) & ~is_missing)[row_codes]
        is_censored = (has_prefix & ~np.isnan(distinct_values))[row_codes]
    if missing_markers:  # numeric markers, such as -999, are matched by value
        marker_values = _parse_formatted_numbers(pa.array(list(missing_markers), pa.string()), ".")
        # The marker "<0.3" must not match the value 0.3.
        marker_values[[marker.startswith(tuple("<>≤≥")) for marker in missing_markers]] = np.nan
        is_marker = np.isin(values, marker_values) & ~(is_censored & (values == 0))
        values = np.where(is_marker, np.nan, values)
    return ParsedNumbers(values, is_non_numeric, is_censored, decimal)


def match_markers(cells: pa.Array, markers: Collection[str]) -> Array:
    """Return a mask of the cells that equal one of `markers`, ignoring case."""
    lowercase_markers = pa.array([marker.strip().lower() for marker in markers], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(cells), lowercase_markers))


def match_nondetects(cells: pa.Array) -> Array:
    """Return a mask of the cells that report a value below an unstated detection limit."""
    return np.asarray(pc.match_substring_regex(cells, _NONDETECT, ignore_case=True))


def detect_decimal_separator(
    table: RawTable, configured: DecimalSeparator | None, training_schema: Schema | None = None
) -> DecimalSeparator | None:
    """Return the separator that most numbers use, or None if no number has one.

    If the cells allow both, the separator of the training file applies. Raises
    AmbiguousInputError if a cell such as "1,234" remains ambiguous.
    """
    if declared := configured or table.read_options.decimal:
        return declared
    cells = _sample_distinct_cells(table)
    dot_values = _parse_formatted_numbers(cells, ".")
    comma_values = _parse_formatted_numbers(cells, ",")
    dot_only_count = (np.isfinite(dot_values) & np.isnan(comma_values)).sum()
    comma_only_count = (np.isfinite(comma_values) & np.isnan(dot_values)).sum()
    if dot_only_count or comma_only_count:
        return "," if comma_only_count > dot_only_count else "."

    ambiguous = cells.filter(np.isfinite(dot_values) & (dot_values != comma_values)).to_pylist()
    field_separator = table.read_options.separator
    unresolved = []
    if training_schema and training_schema.decimal:
        decimal = training_schema.decimal
        # A different field separator suggests a different program, with its own convention.
        usual_decimal = _USUAL_DECIMAL_BY_SEPARATOR.get(field_separator, decimal)
        if field_separator != training_schema.separator and usual_decimal != decimal:
            unresolved = [cell for cell in ambiguous if usual_decimal in cell]
    elif not ambiguous:
        return None
    else:
        decimal = "."
        if field_separator == ";":
            unresolved = ambiguous
        elif field_separator not in (",", None):
            unresolved = [cell for cell in ambiguous if "," in cell]
    if unresolved:
        raise AmbiguousInputError(
            f"'{unresolved[0]}' could have a decimal or a thousands separator. "
            'Set `decimal: "."` or `decimal: ","`.'
        )
    return decimal


def _sample_distinct_cells(table: RawTable) -> pa.Array:
    row_count = max(_MIN_SAMPLE_ROW_COUNT, _SAMPLE_CELL_COUNT // len(table.columns))
    text_columns = [column for column in table.columns if pa.types.is_string(column.type)]
    chunks = [*column[:row_count].chunks for column in text_columns]
    return pa.chunked_array(chunks, pa.string()).unique()


def _try_cast_to_float(column: pa.ChunkedArray) -> Array | None:
    try:
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _get_other_separator(decimal: str) -> DecimalSeparator:
    return "," if decimal == "." else "."


def _parse_formatted_numbers(cells: pa.Array, decimal: str) -> Array:
    """Return the value of each cell under the separator `decimal`, or NaN."""
    is_percentage = np.asarray(pc.ends_with(cells, "%"))
    cells = pc.replace_substring_regex(cells, _CENSORING_PREFIX, "")
    cells = pc.replace_substring(cells, "−", "-")
    # Symbols are allowed only at the ends and between digit groups, so "12 5" is not a number.
    cells = pc.replace_substring_regex(cells, rf"^([-+(]?){_AFFIX}+|{_AFFIX}+(\)?)$", r"\1\2")
    # Accounting notation for negative numbers: (5) and 5-.
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
    cells = pc.replace_substring_regex(cells, r"^([\d.,]+)-$", r"-\1")

    thousands = f"[{_get_other_separator(decimal)} \xa0\u202f\u2009'’]"
    integer = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    number = rf"({integer}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?"
    is_valid = pc.match_substring_regex(cells, rf"^[-+]?({number}|inf|infinity)$", ignore_case=True)
    cells = pc.replace_substring_regex(cells, thousands, "")
    cells = pc.replace_substring(cells, decimal, ".")
    values = np.asarray(pc.if_else(is_valid, cells, "nan").cast(pa.float64()))
    return np.where(is_percentage, values / 100, values)
