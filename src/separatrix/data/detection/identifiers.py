"""Tells identifiers and row counters from ranks, measurements and short texts.

The rules use a column's values, name and position, and never the target. A name only counts
together with values that fit it.
"""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.tokenization import CJK_RANGES
from separatrix.utils.typing import Array

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])id($|[\W_])|^(index|idx|key|row|no\.?|#|[psu]id)$)|[a-z](ID|Id)$"
)
# These words also end the names of measurements, such as "cell number".
_POSSIBLE_IDENTIFIER_NAME = re.compile(
    r"(?i)((^|[\W_])(no|nr|num|tel|row|case|key)|number|code|index|id|phone|mobile|fax|ssn|mrn|"
    r"account|serial|accession|record|sample|subject|patient|participant|respondent)\W*$|^Unnamed: "
)
_RANK_NAME = re.compile(r"(?i)rank|rang\b|position|place")
_MIN_ROW_COUNT = 5
_MIN_UNIQUE_FRACTION = 0.9
_MIN_ORDERED_FRACTION = 0.8  # of consecutive rows; 0.5 in a shuffled column
_MIN_NAMED_CODE_DIGITS = 6
_MIN_UNNAMED_CODE_DIGITS = 9
_MIN_UNNAMED_CODE_ROWS = 20
# The range of uniform values is 2 interquartile ranges, and that of 50 normal values about 3.3.
_MAX_UNIFORM_RANGE_TO_IQR = 2.6

_WORD = re.compile(rf"[{CJK_RANGES}]|[^\s{CJK_RANGES}]+")
_PERSONAL_NAME_LENGTHS = range(2, 4)
_TEXT_SAMPLE_SIZE = 2000
_MIN_MEAN_WORD_COUNT = 1.5
_MIN_RECURRING_WORDS = 10
_MIN_RECURRING_FRACTION = 0.4


def is_row_counter(name: str, numbers: Array, column_index: int) -> bool:
    """Whether distinct integers number the rows. A shuffled permutation is a rank instead."""
    if not _are_integers(numbers) or not _has_distinct_count(numbers, len(numbers)):
        return False
    if name == "Unnamed: 0":  # the index that pandas and R write
        return True
    span, is_first_column = np.ptp(numbers) + 1, column_index == 0
    if span > len(numbers):
        return bool(is_first_column and span <= 2 * len(numbers) and is_in_row_order(numbers, 1))
    # A counter stays mostly ordered if the rows are sorted by a label. If they were shuffled, only
    # its name or position remains.
    return is_in_row_order(numbers) or (
        not _RANK_NAME.search(name) and (is_first_column or _is_possible_identifier_name(name))
    )


def is_numeric_identifier(name: str, numbers: Array, column: pa.ChunkedArray) -> bool:
    """Whether integers are arbitrary codes. `numbers` are the non-missing values of `column`."""
    if not _are_integers(numbers) or not _has_distinct_count(numbers, len(numbers) // 2 + 1):
        return False
    lower_quartile, upper_quartile = np.percentile(numbers, [25, 75])
    span = np.ptp(numbers)
    has_tails = span > _MAX_UNIFORM_RANGE_TO_IQR * (upper_quartile - lower_quartile)
    if len(np.unique(numbers)) <= _MIN_UNIQUE_FRACTION * len(numbers):
        # A measurement repeats by chance, because its values crowd around a centre.
        is_measurement = has_tails and span < 2 * len(numbers)
        return bool(_IDENTIFIER_NAME.search(name) and not is_measurement)
    is_unnamed_code = name == "column 0" and numbers.min() >= 1000 and len(numbers) > 55
    if is_unnamed_code or _IDENTIFIER_NAME.search(name):
        return True
    digit_count, is_zero_padded = _get_fixed_digit_count(numbers, column)
    if digit_count >= _MIN_NAMED_CODE_DIGITS and (
        is_zero_padded or _is_possible_identifier_name(name)
    ):
        return True
    # A measurement that is spread evenly over a wide range would also vary in its digit count.
    return bool(
        digit_count >= _MIN_UNNAMED_CODE_DIGITS
        and len(numbers) >= _MIN_UNNAMED_CODE_ROWS
        and numbers.max() > 3 * numbers.min()
        and not has_tails
    )


def has_recurring_words(distinct_cells: pa.Array) -> bool:
    """Whether distinct cells are phrases from a shared vocabulary, other than personal names."""
    phrases = [_WORD.findall(cell) for cell in distinct_cells[:_TEXT_SAMPLE_SIZE].to_pylist()]
    word_count = sum(map(len, phrases))
    if word_count < _MIN_MEAN_WORD_COUNT * len(phrases):
        return False
    if np.mean([_is_personal_name(words) for words in phrases]) > _MIN_UNIQUE_FRACTION:
        return False
    phrase_counts = Counter(
        word for words in phrases for word in {word.strip(".,;:!?()\"'").lower() for word in words}
    )
    recurring = [count for word, count in phrase_counts.items() if count > 1 and word.isalpha()]
    has_vocabulary = len(recurring) >= _MIN_RECURRING_WORDS
    return has_vocabulary and sum(recurring) >= _MIN_RECURRING_FRACTION * word_count


def is_in_row_order(numbers: Array, min_fraction: float = _MIN_ORDERED_FRACTION) -> bool:
    """Whether `min_fraction` of the steps between consecutive values have the same direction."""
    differences = np.diff(numbers)
    step_count = max((differences > 0).sum(), (differences < 0).sum())
    return bool(step_count >= min_fraction * len(differences))


def _are_integers(numbers: Array) -> bool:
    # Testing a prefix first rules out most measurements cheaply.
    return len(numbers) >= _MIN_ROW_COUNT and not ((numbers[:100] % 1).any() or (numbers % 1).any())


def _has_distinct_count(integers: Array, min_count: int) -> bool:
    # The range rules out pixels and counts without sorting them.
    return bool(np.ptp(integers) + 1 >= min_count and len(np.unique(integers)) >= min_count)


def _is_possible_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name) or _POSSIBLE_IDENTIFIER_NAME.search(name))


def _get_fixed_digit_count(numbers: Array, column: pa.ChunkedArray) -> tuple[int, bool]:
    """Return the digit count that all values share, or 0, and whether zeros pad them to it."""
    if numbers.min() < 0:
        return 0, False
    if pa.types.is_string(column.type):
        cells = column.filter(pc.utf8_is_digit(column))
        lengths = pc.utf8_length(cells).unique().to_pylist()
        if len(cells) == len(numbers) and len(lengths) == 1:
            return lengths[0], pc.any(pc.starts_with(cells, "0")).as_py()
    shortest, longest = (len(f"{number:.0f}") for number in (numbers.min(), numbers.max()))
    return (longest if shortest == longest else 0), False


def _is_personal_name(words: list[str]) -> bool:
    return len(words) in _PERSONAL_NAME_LENGTHS and not any(word.islower() for word in words)
