"""Decides which labels of a target column are not classes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

from separatrix.data.parsing.nonresponse import has_nonresponse_wording
from separatrix.data.parsing.normalization import (
    AMBIGUOUS_MISSING_MARKERS,
    make_category_key,
    parse_boolean_label,
    parse_numeric_label,
)
from separatrix.data.parsing.numbers import MISSING_MARKERS, NUMERIC_MISSING_MARKERS
from separatrix.utils.formatting import format_count

_MIN_CLASS_SIZE = 5  # one test row in each of the default folds
# A typo recurs in a large table, so the minimum grows with the row count, up to a limit.
_MIN_CLASS_FRACTION = 0.001
_ALWAYS_SUFFICIENT_CLASS_SIZE = 20
_MAX_STRAY_FRACTION = 0.1  # more rows than this are part of the task
_TWO_LETTER_CODE = re.compile(r"[A-Z]{2}")


class StrayReason(StrEnum):
    MISSING_MARKER = "a missing-value marker"
    NONRESPONSE = "a non-response"
    TOO_SMALL = "too few to validate"


@dataclass(frozen=True)
class StrayLabel:
    """A label whose rows are set aside."""

    label: str
    row_count: int
    reason: StrayReason

    def __str__(self) -> str:
        return f"'{self.label}' ({format_count(self.row_count, 'row')}, {self.reason})"


def find_missing_labels(
    row_counts: Mapping[str, int], coded_nonresponses: Collection[str], has_blanks: bool
) -> list[StrayLabel]:
    """Find the labels that stand for a missing value or a non-response.

    Parameters
    ----------
    row_counts : mapping of str to int
        The number of rows with each label.
    coded_nonresponses : collection of str
        The labels that the file's value labels identify as non-responses.
    has_blanks : bool
        Whether the column also leaves missing labels blank.

    Returns
    -------
    list of StrayLabel
        Empty if fewer than two other labels would remain.
    """
    reasons = {}
    for label in row_counts:
        if label in coded_nonresponses or has_nonresponse_wording(label):
            reasons[label] = StrayReason.NONRESPONSE
        elif label.lower() in NUMERIC_MISSING_MARKERS:
            reasons[label] = StrayReason.MISSING_MARKER
    small_labels = {stray.label for stray in find_small_classes(row_counts)}
    other_labels = [label for label in row_counts if label not in reasons]
    if len(other_labels) < 2:
        return []
    # A typo or a totals row must not hide the type of the column.
    answers = [label for label in other_labels if label not in small_labels]
    is_boolean = all(parse_boolean_label(label) is not None for label in answers)
    is_numeric = all(parse_numeric_label(label) is not None for label in answers)
    answer_words = {*make_category_key(label).split() for label in answers}
    total_count = sum(row_counts.values())

    def is_missing(label: str) -> bool:
        key = make_category_key(label)
        if label in coded_nonresponses or is_boolean:
            return True
        if is_numeric:
            return key != "none" or "0" in answer_words  # "none" beside 1, 2 and 3 is a count
        if reasons[label] is StrayReason.NONRESPONSE:
            # "No response" is an outcome beside "Partial response".
            is_rare = row_counts[label] <= _MAX_STRAY_FRACTION * total_count
            return is_rare and key.split()[-1] not in answer_words
        if label == "NA" and _may_be_code(
            row_counts[label], {answer: row_counts[answer] for answer in answers}
        ):
            return False
        return key in MISSING_MARKERS and not (has_blanks and key in AMBIGUOUS_MISSING_MARKERS)

    return [
        StrayLabel(label, row_counts[label], reason)
        for label, reason in reasons.items()
        if is_missing(label)
    ]


def _may_be_code(row_count: int, other_row_counts: Mapping[str, int]) -> bool:
    """Whether "NA" may stand for North America or Namibia, as one of several similar classes."""
    if all(map(_TWO_LETTER_CODE.fullmatch, other_row_counts)):
        return True
    is_of_typical_size = row_count >= median(other_row_counts.values()) / 2
    are_all_words = all(label.isalpha() and not label.isupper() for label in other_row_counts)
    return len(other_row_counts) >= 3 and is_of_typical_size and not are_all_words


def find_small_classes(
    row_counts: Mapping[str, int], known_classes: Collection[str] = ()
) -> list[StrayLabel]:
    """Find the labels with too few rows to validate, such as a typo or that of a totals row.

    The size limit is lowered until two classes and nine tenths of the rows remain, so a table of
    small classes stays whole. `known_classes` are never returned.
    """
    total_count, largest_count = sum(row_counts.values()), max(row_counts.values(), default=0)
    min_size = max(_MIN_CLASS_SIZE, int(_MIN_CLASS_FRACTION * total_count))
    # A class of half the size of the largest does not make the classes imbalanced.
    min_size = min(min_size, _ALWAYS_SUFFICIENT_CLASS_SIZE, (largest_count + 1) // 2)
    for size_limit in range(min_size, 1, -1):
        small_counts = {
            label: count
            for label, count in row_counts.items()
            if count < size_limit and label not in known_classes
        }
        is_minor = sum(small_counts.values()) <= _MAX_STRAY_FRACTION * total_count
        if is_minor and len(row_counts) - len(small_counts) >= 2:
            return [
                StrayLabel(label, count, StrayReason.TOO_SMALL)
                for label, count in small_counts.items()
            ]
    return []
