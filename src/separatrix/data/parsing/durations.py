"""Parses durations, such as 36:06, 1:02:11 or "1 day, 0:24:28", into minutes."""

import numpy as np
import pandas as pd
import pyarrow as pa

from separatrix.utils.typing import Array

# The notations of a column. Saved models store these strings.
TWO_FIELDS, THREE_FIELDS, MIXED_FIELDS = "m:ss", "h:mm:ss", "[h:]m:ss"
DURATION_NOTATIONS = frozenset({TWO_FIELDS, THREE_FIELDS, MIXED_FIELDS})

_DURATION = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?$"
)
_SAMPLE_SIZE = 1000
_MIN_DURATION_FRACTION = 0.9
_MINUTES_PER_DAY = 24 * 60


def detect_duration_notation(distinct_cells: pa.Array) -> str | None:
    """Return the notation if nearly all cells are durations or times of day, or else None."""
    if (
        _split_fields(distinct_cells[:_SAMPLE_SIZE])["first"].notna().mean()
        <= _MIN_DURATION_FRACTION
    ):
        return None
    seconds = _split_fields(distinct_cells).dropna(subset="first")["third"]
    if seconds.notna().all():
        return THREE_FIELDS
    # A spreadsheet rewrites 36:06 as 36:06:00 but keeps 23:10. Such a mix must not be accepted.
    return MIXED_FIELDS if (seconds.dropna() != "00").any() else TWO_FIELDS


def parse_minutes(cells: pa.Array, notation: str) -> Array:
    """Return the minutes of each cell, with NaN for a cell that is not in `notation`.

    Two fields could also be hours and minutes, which only scales a column of them. In a column of
    another notation they are ambiguous. A cell with days is never ambiguous.
    """
    fields = _split_fields(cells)
    days, first, second, third = fields[["days", "first", "second", "third"]].astype(float).T.values
    fraction = ("0." + fields["fraction"].fillna("0")).to_numpy(float)
    has_days, has_third = ~np.isnan(days), ~np.isnan(third)
    minutes = np.where(
        has_third, 60 * first + second + (third + fraction) / 60, first + (second + fraction) / 60
    )
    is_valid = np.where(
        has_third, has_days | (notation != TWO_FIELDS), ~has_days & (notation != THREE_FIELDS)
    )
    minutes = np.where(fields["sign"].notna(), -minutes, minutes)
    return np.where(is_valid, minutes + _MINUTES_PER_DAY * np.nan_to_num(days), np.nan)


def _split_fields(cells: pa.Array) -> pd.DataFrame:
    return pd.Series(cells.to_pylist(), dtype=object).str.extract(_DURATION)
