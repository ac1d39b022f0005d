"""Parses numbers that are followed by a unit, such as "71.3 kg", and converts between units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from separatrix.data.config import DecimalSeparator
from separatrix.data.parsing.durations import DURATION_NOTATIONS, parse_minutes
from separatrix.data.parsing.numbers import (
    NUMERIC_MISSING_MARKERS,
    ParsedNumbers,
    match_markers,
    parse_numbers,
)

_NUMBER_AND_UNIT = re.compile(
    r"(?P<number>[<>≤≥=\s]*[-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?)"
    r"(?P<space>\s*)(?P<unit>(?:[^\W\d_]|°)[\w°/^.%]*)?"
)
# For each dimension, the spellings of a unit and its size. Other units are never converted.
_UNIT_SIZES = frozendict(
    mass={
        "μg mcg ug": 1e-6,
        "mg": 1e-3,
        "g gram": 1.0,
        "kg kilo kilogram": 1e3,
        "oz ounce": 28.349523125,
        "lb pound": 453.59237,
    },
    length={
        "nm": 1e-9,
        "μm um": 1e-6,
        "mm": 1e-3,
        "cm": 1e-2,
        "m meter metre": 1.0,
        "km": 1e3,
        "in inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "mi mile": 1609.344,
    },
    volume={"μl ul": 1e-6, "ml": 1e-3, "cl": 1e-2, "dl": 0.1, "l liter litre": 1.0},
    time={
        "ms": 1e-3,
        "s sec second": 1.0,
        "min minute": 60.0,
        "h hr hour": 3600.0,
        "d day": 86400.0,
        "wk week": 7 * 86400.0,
        "mo month": 365.25 / 12 * 86400.0,
        "y yr year": 365.25 * 86400.0,
    },
)
_SAMPLE_SIZE = 1000
_MIN_QUANTITY_FRACTION = 0.9
_MAX_UNIT_COUNT = 6


def detect_unit(distinct_cells: pa.Array) -> str | None:
    """Return the most frequent unit if nearly all cells are numbers, and most have a unit."""
    sample = distinct_cells[:_SAMPLE_SIZE].to_pylist()
    matches = [match for cell in sample if (match := _NUMBER_AND_UNIT.fullmatch(cell))]
    unit_counts = Counter(match["unit"] for match in matches if match["unit"])
    if (
        len(matches) <= _MIN_QUANTITY_FRACTION * len(sample)
        or unit_counts.total() <= len(sample) / 2
    ):
        return None
    unit = unit_counts.most_common(1)[0][0]
    unit_count = len(set(map(_make_unit_key, unit_counts)))
    has_fractions = any(re.search(r"[.,]", match["number"]) for match in matches)
    if unit_count == 1 and (has_fractions or any(match["space"] for match in matches)):
        return unit
    # The suffix of a code, as in 101M or 17b, is not a unit.
    is_code_letter = len(unit) == 1 and unit.isupper() and not has_fractions
    is_recognized = _make_unit_key(unit) in _KNOWN_UNITS or "/" in unit or "°" in unit
    return unit if is_recognized and not is_code_letter and unit_count <= _MAX_UNIT_COUNT else None


def parse_quantities(
    column: pa.ChunkedArray,
    unit: str,
    decimal: DecimalSeparator,
    missing_markers: Collection[str],
    allow_nondetects: bool = False,
) -> ParsedNumbers:
    """Parse a text column as numbers in `unit`, or as minutes if that is a duration notation.

    A cell is non-numeric if its unit does not convert to `unit`, or if it has no unit and other
    cells needed conversion.
    """
    encoded = column.combine_chunks().dictionary_encode()
    cells, row_codes = encoded.dictionary, encoded.indices.to_numpy()
    is_missing = match_markers(cells, NUMERIC_MISSING_MARKERS | set(missing_markers))
    if unit in DURATION_NOTATIONS:
        values = np.where(is_missing, np.nan, parse_minutes(cells, unit))
        parsed = ParsedNumbers(values, np.isnan(values), np.zeros(len(cells), bool), decimal)
    else:
        numbers, units = _split_units(np.where(is_missing, "", np.asarray(cells)).tolist())
        number_column = pa.chunked_array([numbers], pa.string())
        parsed = parse_numbers(number_column, decimal, missing_markers, allow_nondetects)
        factor_by_unit = {name: _get_conversion_factor(name, unit) for name in set(units) - {""}}
        is_mixed = any(factor > 0 and factor != 1 for factor in factor_by_unit.values())
        factor_by_unit[""] = np.nan if is_mixed else 1.0
        factors = np.array([factor_by_unit[name] for name in units])
        factors[(parsed.values == 0) & (np.array(units, str) == "")] = 1.0
        is_unconvertible = np.isnan(factors) & ~np.isnan(parsed.values)
        parsed.values = parsed.values * factors
        parsed.is_non_numeric = parsed.is_non_numeric | is_unconvertible
    return replace(
        parsed,
        values=parsed.values[row_codes],
        is_non_numeric=(parsed.is_non_numeric & ~is_missing)[row_codes],
        is_censored=parsed.is_censored[row_codes],
    )


def remove_units(cells: pa.Array) -> pa.ChunkedArray:
    return pa.chunked_array([_split_units(cells.to_pylist())[0]], pa.string())


def _split_units(cells: list[str]) -> tuple[list[str], list[str]]:
    """Return each cell without its unit, and that unit or ""."""
    numbers, units = [], []
    for cell in cells:
        match = _NUMBER_AND_UNIT.fullmatch(cell)
        numbers.append(match["number"] if match else cell)
        units.append((match and match["unit"]) or "")
    return numbers, units


def _make_unit_key(unit: str) -> str:
    """Ignore letter case, a final full stop and a plural s."""
    key = unicodedata.normalize("NFKC", unit).lower().removesuffix(".")
    return key.removesuffix("s") if len(key) > 2 else key


_KNOWN_UNITS = frozendict(
    (_make_unit_key(spelling), (dimension, size))
    for dimension, sizes in _UNIT_SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
)


def _get_conversion_factor(source_unit: str, target_unit: str) -> float:
    """Return NaN if there is no conversion. An unknown unit is a dimension of its own."""
    (source_dimension, source_size), (target_dimension, target_size) = (
        _KNOWN_UNITS.get(key, (key, 1.0)) for key in map(_make_unit_key, (source_unit, target_unit))
    )
    return source_size / target_size if source_dimension == target_dimension else np.nan
