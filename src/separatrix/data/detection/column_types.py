"""Infers whether a column is numeric, categorical, a date or text, or should be excluded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import ReadOptions
from separatrix.data.detection.identifiers import (
    has_recurring_words,
    is_in_row_order,
    is_numeric_identifier,
    is_row_counter,
)
from separatrix.data.encoding import (
    check_finite,
    describe_expected_number,
    encode_column,
    parse_numeric_column,
)
from separatrix.data.parse_report import DATE_EXCLUSION_REASON
from separatrix.data.parsing.categories import encode_categories
from separatrix.data.parsing.dates import are_dates, infer_day_first
from separatrix.data.parsing.durations import MIXED_FIELDS, detect_duration_notation, parse_minutes
from separatrix.data.parsing.normalization import AMBIGUOUS_MISSING_MARKERS
from separatrix.data.parsing.numbers import (
    MISSING_MARKERS,
    NUMERIC_MISSING_MARKERS,
    ParsedNumbers,
    detect_decimal_separator,
    match_markers,
    match_nondetects,
    parse_numbers,
)
from separatrix.data.parsing.units import detect_unit, remove_units
from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import MIN_DOCUMENT_FREQUENCY, SparseFeature
from separatrix.data.table import RawTable, get_nonempty_mask
from separatrix.data.tokenization import count_terms
from separatrix.errors import error_context
from separatrix.utils.typing import Array

_DURATION_NAME = re.compile(
    r"(?i)duration|elapsed|length|dauer|dur[eé]e|(^|[\W_])(pace|lap|wait(ing)?)($|[\W_])|"
    r"(run|running|response|reaction|finish|total|travel|sleep)[\W_]?time"
)
_BEYOND_CLOCK_TIME = r"^(2[5-9]|[3-9]\d|\d{3,}):"
_EARLY_CLOCK_TIME = r"^0?[0-5]:"
_IDENTIFIER_REASON = "an identifier: most values occur once"
_MAX_DISCRETE_VALUES = 12  # a column with more distinct numbers is a measurement


class ColumnExcluded(Exception):
    """The column is not useful as a feature. The message is the reason, for tables/columns.csv."""


@dataclass(frozen=True)
class ColumnOverrides:
    """The study's settings for one column."""

    keep: bool = False  # disables automatic exclusion
    categorical: bool = False
    as_written: bool = False
    text: bool | None = False  # None: detect


@dataclass(frozen=True)
class ParsedColumn:
    spec: FeatureSpec
    values: Array  # (row_count,), with NaN for a missing value
    merged_variants: Sequence[list[str]] = ()
    censored_count: int = 0
    sparse_feature: SparseFeature | None = None


def infer_column(
    table: RawTable, column_index: int, options: ReadOptions, overrides: ColumnOverrides
) -> ParsedColumn:
    """Infer a column's type and encode it, or raise ColumnExcluded."""
    name, column = table.names[column_index], table.columns[column_index]
    if sparse_feature := table.sparse_features.get(name):
        spec = FeatureSpec(name, "sparse", column_count=len(sparse_feature.keys))
        return ParsedColumn(spec, column.to_numpy().astype(float), sparse_feature=sparse_feature)
    if overrides.text:
        return _parse_text_column(table, column_index, options, keep=True)
    is_requested = overrides.keep or overrides.categorical
    if name in table.joined_names and not is_requested:
        raise ColumnExcluded("from the `labels` file")
    if name in table.ignored_names and not is_requested:
        raise ColumnExcluded("flagged as no feature in the header")
    if name in table.index_names and not is_requested:
        raise ColumnExcluded("the index of the rows")
    if not overrides.keep and not get_nonempty_mask(column).any():
        raise ColumnExcluded("empty")
    if overrides.categorical or name in table.declared_categories:
        return _parse_categorical_column(table, column_index, options, overrides)
    return _infer_from_values(table, column_index, options, overrides)


def _infer_from_values(
    table: RawTable, column_index: int, options: ReadOptions, overrides: ColumnOverrides
) -> ParsedColumn:
    name, file_decimal = table.names[column_index], table.read_options.decimal or "."
    spec = FeatureSpec(name, "number")
    parsed = parse_numbers(table.columns[column_index], file_decimal, options.missing)
    numbers = parsed.values[~np.isnan(parsed.values)]
    has_non_numeric = parsed.is_non_numeric.any()
    if not len(numbers) and not has_non_numeric:
        if not overrides.keep:
            raise ColumnExcluded("empty")
    elif has_non_numeric or parsed.is_censored.any() or _are_in_yyyymmdd_range(numbers):
        cells = table.get_text(column_index)
        distinct_cells = cells.unique()
        is_missing = match_markers(distinct_cells, NUMERIC_MISSING_MARKERS | set(options.missing))
        distinct_cells = distinct_cells.filter(~is_missing)
        present_count = len(numbers) + int(parsed.is_non_numeric.sum())
        spec = _infer_number_format(name, distinct_cells, present_count)
        if spec.unit or spec.has_nondetects:
            # The file's separator was detected from cells without a unit, if there were any.
            number_table = replace(table, columns=[remove_units(distinct_cells)])
            decimal = detect_decimal_separator(number_table, options.decimal) or "."
            parsed = parse_numeric_column(table, column_index, spec, options, decimal)
        elif are_dates(distinct_cells):
            return _parse_date_column(table, column_index, options, distinct_cells, overrides.keep)
        if not spec.unit and not _is_numeric(parsed, cells):
            is_free_text = _is_free_text(distinct_cells, present_count)
            if is_free_text and overrides.text is None:
                return _parse_text_column(table, column_index, options, overrides.keep)
            if is_free_text and not overrides.keep:
                raise ColumnExcluded("free text that is not under `text`")
            if _is_mostly_unique(distinct_cells, present_count) and not overrides.keep:
                raise ColumnExcluded(_IDENTIFIER_REASON)
            return _parse_categorical_column(table, column_index, options, overrides)
    if spec.has_nondetects and (parsed.values < 0).any():  # 0 is not below this column's values
        spec = replace(spec, has_nondetects=False)
        parsed = parse_numeric_column(table, column_index, spec, options, file_decimal)
    expected_type = describe_expected_number(spec)
    check_finite(table, column_index, parsed.values, parsed.is_non_numeric, expected_type)
    if not (overrides.keep or spec.unit or spec.has_nondetects):
        if is_row_counter(name, numbers, column_index):
            raise ColumnExcluded("a row counter")
        if is_numeric_identifier(name, numbers, table.columns[column_index]):
            raise ColumnExcluded(_IDENTIFIER_REASON)
    spec = replace(spec, decimal=parsed.decimal if parsed.decimal != file_decimal else None)
    return ParsedColumn(spec, parsed.values, censored_count=int(parsed.is_censored.sum()))


def _infer_number_format(name: str, distinct_cells: pa.Array, row_count: int) -> FeatureSpec:
    """Return the spec that the column has if it is numeric: its unit, and any non-detects."""
    is_nondetect = match_nondetects(distinct_cells)
    cells = distinct_cells.filter(~is_nondetect)
    # A few values, such as "36 months" and "60 months", lose nothing as categories.
    has_many_values = len(cells) > _MAX_DISCRETE_VALUES or _is_mostly_unique(cells, row_count)
    unit = detect_unit(cells) if has_many_values else None
    if not unit and len(cells) and (notation := detect_duration_notation(cells)):
        is_duration = not _are_times_of_day(name, cells) if are_dates(cells) else has_many_values
        unit = notation if is_duration else None
    return FeatureSpec(name, "number", unit=unit, has_nondetects=bool(is_nondetect.any()))


def _are_times_of_day(name: str, distinct_cells: pa.Array) -> bool:
    """Tell times of day from durations, among cells such as 3:45 that could be either."""
    exceeds_clock = pc.match_substring_regex(distinct_cells, _BEYOND_CLOCK_TIME)
    if pc.any(exceeds_clock).as_py() or _DURATION_NAME.search(name):
        return False
    # Most events do not happen before 6:00, unless they are the timestamps of one recording.
    is_early = np.mean(pc.match_substring_regex(distinct_cells, _EARLY_CLOCK_TIME)) > 0.5
    minutes = parse_minutes(distinct_cells, MIXED_FIELDS)
    return not is_early or is_in_row_order(minutes)


def _is_numeric(parsed: ParsedNumbers, cells: pa.ChunkedArray) -> bool:
    """Distinguish numbers with censored values or a stray word from categories like 0, 1, 2, 3+."""
    is_number = ~np.isnan(parsed.values)
    exact_numbers = parsed.values[is_number & ~parsed.is_censored]
    distinct_number_count = len(np.unique(exact_numbers))
    has_many_values = distinct_number_count > _MAX_DISCRETE_VALUES
    is_measurement = has_many_values or (exact_numbers != exact_numbers.round()).any()
    is_word = parsed.is_non_numeric
    if not is_measurement:
        is_word = is_word | parsed.is_censored
    word_count = int(is_word.sum())
    if not word_count:
        return True
    if word_count >= (is_number & ~is_word).sum():
        return False
    distinct_word_count = len(cells.filter(is_word).unique())
    if distinct_word_count > max(5, 0.05 * distinct_number_count):
        return False
    return has_many_values or word_count <= max(1, 0.005 * len(exact_numbers))


def _are_in_yyyymmdd_range(numbers: Array) -> bool:
    return bool(numbers.min() >= 1900_01_01 and numbers.max() <= 2099_12_31)


def _parse_categorical_column(
    table: RawTable, column_index: int, options: ReadOptions, overrides: ColumnOverrides
) -> ParsedColumn:
    cells = table.get_text(column_index)
    markers = MISSING_MARKERS
    # If a column leaves missing values blank, NA means something else, such as North America.
    if overrides.as_written or not get_nonempty_mask(cells).all():
        markers = markers - AMBIGUOUS_MISSING_MARKERS
    categories = encode_categories(cells, markers | set(options.missing), overrides.as_written)
    spec = FeatureSpec(
        table.names[column_index],
        "category",
        categories.names,
        case_sensitive=categories.case_sensitive,
    )
    values = np.where(categories.codes < 0, np.nan, categories.codes)
    return ParsedColumn(spec, values, categories.merged_variants)


def _parse_date_column(
    table: RawTable, column_index: int, options: ReadOptions, distinct_cells: pa.Array, keep: bool
) -> ParsedColumn:
    if not keep:
        raise ColumnExcluded(DATE_EXCLUSION_REASON)
    name = table.names[column_index]
    with error_context(f"column '{name}'"):
        day_first = infer_day_first(distinct_cells, options.day_first, from_training=None)
    spec = FeatureSpec(name, "date", day_first=day_first)
    return ParsedColumn(spec, encode_column(table, column_index, spec, options))


def _parse_text_column(
    table: RawTable, column_index: int, options: ReadOptions, keep: bool
) -> ParsedColumn:
    # A term that is too rare in the whole file is too rare in every training set, so nothing leaks.
    cells = table.get_text(column_index)
    codes, term_counts = count_terms(cells, options.missing, MIN_DOCUMENT_FREQUENCY)
    if not len(term_counts.keys) and not keep:
        raise ColumnExcluded("free text in which no word repeats")
    spec = FeatureSpec(table.names[column_index], "text", column_count=len(term_counts.keys))
    return ParsedColumn(spec, codes, sparse_feature=term_counts)


def _is_mostly_unique(distinct_cells: pa.Array, row_count: int) -> bool:
    distinct_count = len(distinct_cells)
    is_all_unique = distinct_count == row_count and row_count > 4
    return is_all_unique or distinct_count > max(_MAX_DISCRETE_VALUES, row_count / 2)


def _is_free_text(distinct_cells: pa.Array, row_count: int) -> bool:
    is_mostly_unique = _is_mostly_unique(distinct_cells, row_count)
    if len(distinct_cells) <= 100 and not is_mostly_unique:
        return False
    mean_word_count = np.mean([len(cell.split()) for cell in distinct_cells[:500].to_pylist()])
    return bool(mean_word_count > 4) or (is_mostly_unique and has_recurring_words(distinct_cells))
