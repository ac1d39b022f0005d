"""Encodes a column as its `FeatureSpec` describes. Training and prediction share this code."""

import numpy as np
import pyarrow as pa
lazy from PIL import Image

from separatrix.data.config import DecimalSeparator, ReadOptions
from separatrix.data.parsing.dates import infer_day_first, parse_epoch_days
from separatrix.data.parsing.durations import DURATION_NOTATIONS
from separatrix.data.parsing.normalization import CategoryMatcher, make_category_key
from separatrix.data.parsing.numbers import (
    MISSING_MARKERS,
    NUMERIC_MISSING_MARKERS,
    ParsedNumbers,
    match_markers,
    parse_numbers,
)
from separatrix.data.parsing.units import parse_quantities
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.data.sparse_features import FeatureMatrix, SparseFeature, make_feature_matrix
from separatrix.data.table import RawTable
from separatrix.errors import AmbiguousInputError, error_context
from separatrix.utils.typing import Array

UNSEEN_CATEGORY_CODE = -1


def encode_column(
    table: RawTable,
    column_index: int,
    spec: FeatureSpec,
    options: ReadOptions,
    decimal: DecimalSeparator = ".",
) -> Array:
    """Return (row_count,) numbers, epoch days or category codes, with NaN for a missing value."""
    if spec.kind == "number":
        return _encode_numbers(table, column_index, spec, options, decimal)
    if spec.kind == "date":
        return _encode_dates(table, column_index, spec, options)
    return _encode_known_categories(table, column_index, spec, options)


def parse_numeric_column(
    table: RawTable,
    column_index: int,
    spec: FeatureSpec,
    options: ReadOptions,
    decimal: DecimalSeparator,
) -> ParsedNumbers:
    """Parse a column with the unit and the non-detects that `spec` declares."""
    column, markers = table.columns[column_index], options.missing
    if spec.unit is None:
        return parse_numbers(column, decimal, markers, spec.has_nondetects)
    if not pa.types.is_string(column.type):
        column, decimal = table.get_text(column_index), "."
    return parse_quantities(column, spec.unit, decimal, markers, spec.has_nondetects)


def describe_expected_number(spec: FeatureSpec) -> str:
    if spec.unit in DURATION_NOTATIONS:
        return f"duration written as {spec.unit}"
    return f"number in {spec.unit}, or with a unit that converts to it" if spec.unit else "number"


def _encode_numbers(
    table: RawTable,
    column_index: int,
    spec: FeatureSpec,
    options: ReadOptions,
    decimal: DecimalSeparator,
) -> Array:
    parsed = parse_numeric_column(table, column_index, spec, options, decimal)
    values, is_invalid = parsed.values, parsed.is_non_numeric
    if is_invalid.any() and np.isnan(values).all():  # 1 and 0 may have been saved as booleans
        cells = table.get_text(column_index)
        is_true, is_false = match_markers(cells, ["true"]), match_markers(cells, ["false"])
        values = np.select([is_true, is_false], [1.0, 0.0], np.nan)
        is_invalid = is_invalid & ~is_true & ~is_false
    check_finite(table, column_index, values, is_invalid, describe_expected_number(spec))
    return values


def _encode_dates(
    table: RawTable, column_index: int, spec: FeatureSpec, options: ReadOptions
) -> Array:
    encoded = table.get_text(column_index).combine_chunks().dictionary_encode()
    distinct_cells, row_codes = encoded.dictionary, encoded.indices.to_numpy()
    is_missing = match_markers(distinct_cells, NUMERIC_MISSING_MARKERS | set(options.missing))
    with error_context(f"column '{spec.name}'"):
        present_cells = distinct_cells.filter(~is_missing)
        day_first = infer_day_first(present_cells, options.day_first, spec.day_first)
    days = np.where(is_missing, np.nan, parse_epoch_days(distinct_cells, day_first))
    is_invalid = np.isnan(days) & ~is_missing
    values = days[row_codes]
    check_finite(table, column_index, values, is_invalid[row_codes], "date")
    return values


def _encode_known_categories(
    table: RawTable, column_index: int, spec: FeatureSpec, options: ReadOptions
) -> Array:
    level_codes = {level: code for code, level in enumerate(spec.levels)}
    matcher = CategoryMatcher(level_codes, spec.case_sensitive)
    configured_markers = set(map(make_category_key, options.missing))

    def encode_cell(cell: str) -> float:
        key, code = make_category_key(cell), matcher.find_code(cell)
        if key in configured_markers or (code is None and key in MISSING_MARKERS):
            return np.nan
        return UNSEEN_CATEGORY_CODE if code is None else code

    encoded = table.get_text(column_index).combine_chunks().dictionary_encode()
    codes = np.array([encode_cell(cell) for cell in encoded.dictionary.to_pylist()], float)
    return codes[encoded.indices.to_numpy()]


def check_finite(
    table: RawTable,
    column_index: int,
    values: Array,
    is_invalid: Array,
    expected_type: str = "number",
) -> None:
    """Raise for the first cell that could not be parsed, or else the first that is infinite."""

    def reject_cells(mask: Array, cause: str, fix: str) -> None:
        if not mask.any():
            return
        row_index = int(mask.argmax())
        location = table.describe_cell(column_index, row_index)
        cell = table.get_text(column_index)[row_index].as_py()
        total = f" (the first of {mask.sum()} such cells)" if mask.sum() > 1 else ""
        raise AmbiguousInputError(f"{location}: '{cell}' {cause}{total}. {fix}.")

    reject_cells(
        is_invalid,
        f"is not a {expected_type}",
        "Correct it, list it under `missing` if it marks a missing value, or list the column "
        "under `categorical` or `drop`",
    )
    reject_cells(np.isinf(values), "is infinite", "Replace it with a number, or leave it blank")


def rescale_features(
    values: Array, sparse_features: dict[int, SparseFeature], schema: Schema
) -> FeatureMatrix:
    """Apply `divide_by`, in place, and `resize`. Both work row by row, so nothing can leak."""
    if schema.divide_by != 1:
        values[:, [spec.kind == "number" for spec in schema.fields]] /= schema.divide_by
        for feature_index, feature in sparse_features.items():
            if schema.fields[feature_index].kind == "sparse":
                feature.matrix.data /= schema.divide_by
    if schema.image is None or schema.resize is None:
        return make_feature_matrix(values, sparse_features)
    vertical, horizontal = map(_build_resampling_matrix, schema.image, schema.resize, strict=True)
    images = vertical @ values.reshape(-1, *schema.image) @ horizontal.T
    return np.asfortranarray(images.reshape(len(values), -1))


def _build_resampling_matrix(old_size: int, new_size: int) -> Array:
    """Return the (new_size, old_size) matrix of antialiased bicubic resampling along one axis."""
    identity = Image.fromarray(np.eye(old_size, dtype=np.float32))
    return np.asarray(identity.resize((old_size, new_size), Image.Resampling.BICUBIC), dtype=float)
