"""Detects dates and times, and converts them to days since the Unix epoch."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.errors import AmbiguousInputError, StudyError, require
from separatrix.utils.typing import Array

_MONTH_NAME = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_ORDINAL_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|[a-z]{3}|[-+]\d\d:?\d\d)?"
_MONTH = r"(0?[1-9]|1[0-2])"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_DATE_FORMATS = (
    rf"[12]\d{{3}}[-/.]{_MONTH}[-/.]{_DAY}",  # 2024-03-31
    r"[12]\d{3}[-/](0[1-9]|1[0-2])",  # 2024-03
    rf"({_DAY}[-/.] ?{_MONTH}|{_MONTH}[-/.] ?{_DAY})[-/.] ?(\d\d|\d{{4}})",  # 31.3.24, 3/31/24
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])",  # 20240331
    rf"{_ORDINAL_DAY}[-/ ]?{_MONTH_NAME}[-/ ,]*\d{{2,4}}",  # 31 Mar 2024
    rf"{_MONTH_NAME}[-/ ]+({_ORDINAL_DAY}[-/ ,]+)?\d{{2,4}}",  # March 31, 2024
)
_DATE_OR_TIME = rf"^(([a-z]{{3,9}},? )?({'|'.join(_DATE_FORMATS)})([t ,]+{_TIME})?|{_TIME})$"
_DAY_AND_MONTH = r"^(?:\D{3,12} )?(?P<first>\d{1,2})(?P<separator>[-/.]) ?(?P<second>\d{1,2})[-/.]"
_SAMPLE_SIZE = 1000
_MIN_DATE_FRACTION = 0.9


def are_dates(distinct_cells: pa.Array) -> bool:
    """Whether nearly all of a column's distinct, non-missing values are dates or times."""
    sample = distinct_cells[:_SAMPLE_SIZE]
    is_date = pc.match_substring_regex(sample, _DATE_OR_TIME, ignore_case=True)
    return bool(np.mean(is_date) > _MIN_DATE_FRACTION)


def infer_day_first(
    cells: pa.Array, configured: bool | None, from_training: bool | None
) -> bool | None:
    """Return whether a column's dates start with the day.

    The cells take precedence over the `configured` order, and that over the order of the training
    file. If no date has a format in which the order matters, the result is `configured`.
    """
    parts = pd.Series(cells).str.extract(_DAY_AND_MONTH).dropna()
    if parts.empty:
        return configured
    first_numbers, second_numbers = parts["first"].astype(int), parts["second"].astype(int)
    day_first_indices = parts.index[first_numbers > 12]
    month_first_indices = parts.index[second_numbers > 12]
    if len(day_first_indices) and len(month_first_indices):
        raise StudyError(
            f"'{cells[day_first_indices[0]]}' starts with the day, and "
            f"'{cells[month_first_indices[0]]}' with the month. Write all dates in one format."
        )
    if len(day_first_indices) or len(month_first_indices):
        return bool(len(day_first_indices))
    if configured is not None:
        return configured
    if from_training is not None:
        return from_training
    # By convention, dates with dots start with the day.
    require(
        (parts["separator"] == ".").all() or (first_numbers == second_numbers).all(),
        f"'{cells[parts.index[0]]}' could start with the day or the month. "
        "Set `day_first: true` or `day_first: false`.",
        AmbiguousInputError,
    )
    return True


def parse_epoch_days(cells: pa.Array, day_first: bool | None) -> Array:
    """Return the days since 1970-01-01, with NaN for a cell that is not a date or time."""
    time_only = rf"^(?:0 days )?(?i:({_TIME}))$"  # a spreadsheet may store a time as a duration
    text = pd.Series(cells).str.replace(time_only, r"1970-01-01 \1", regex=True)
    days = np.full(len(text), np.nan)
    is_year_first = text.str.match(r"\d{4}").to_numpy()
    for mask, is_day_first in ((is_year_first, False), (~is_year_first, bool(day_first))):
        dates = pd.to_datetime(
            text[mask], format="mixed", dayfirst=is_day_first, errors="coerce", utc=True
        )
        days[mask] = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days
