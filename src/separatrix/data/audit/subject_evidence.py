"""Evidence that a grouping identifies subjects: its name, and how its rows agree."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.audit.decisions import DecisionKind
from separatrix.data.audit.groupings import Grouping
from separatrix.data.audit.row_metric import RowMetric
from separatrix.utils.typing import Array

_ID_SUFFIXES = "id|ids|identifier|no|nr|num|number|code|key|name"
_SUBJECT_NAME = re.compile(
    r"(?:(?:unique|anon\w*|study|hashed) ?)?"
    r"(?:patient|pat|pt(?=.)|subject|subj|participant|person|individual|respondent|volunteer|donor|"
    r"animal|mouse|rat|child|student|customer|client|user|speaker|proband)"
    rf"(?: ?(?:{_ID_SUFFIXES}|nbr))?"
    r"|pid|id|uid|qid|mrn|usubjid|id (?:patient|subject|participant|person)"
)
# Types, locations, times and amounts. Their rows are similar too, but new rows share their values.
_FEATURE_NAME = re.compile(
    r"\b(site|cent(er|re)|hospital|clinic|country|nation\w*|state|county|province|city|town|"
    r"region|district|area|neighbou?rhood|location|zip\w*|post\w*|type|kind|class|category|"
    r"brand|make|model|product|species|department|occupation|job|diagnosis|icd\w*|"
    r"year|month|week|day|date|time|hour|age|dose|count|score|size|weight|height|income|price)s?\b"
)
_MANY_GROUPS = 20
_MAX_MEAN_GROUP_SIZE = 50
_MIN_PAIR_COUNT = 20
_MAX_PAIR_COUNT = 1500


@dataclass(frozen=True)
class Agreement:
    """Mean differences between rows of one group, relative to those between rows of two groups.

    A ratio is 1 if the grouping does not matter, or if there is too little data to tell.

    Attributes
    ----------
    label_ratio : float
    column_ratios : ndarray of shape (column_count,)
        For each feature outside the grouping.
    """

    label_ratio: float
    column_ratios: Array

    @classmethod
    def measure(
        cls,
        grouping: Grouping,
        metric: RowMetric,
        classes: Array,
        is_ordinal: bool,
        rng: np.random.Generator,
    ) -> Self:
        """If `is_ordinal`, compare with adjacent values: rows of adjacent ages are similar too."""
        codes, group_count = grouping.codes, grouping.count
        rows = rng.permutation(np.flatnonzero(codes >= 0))
        ranks = np.arange(group_count) if is_ordinal else rng.permutation(group_count)
        rows = rows[np.argsort(ranks[codes[rows]], kind="stable")]
        is_compared = [name not in grouping.columns for name in metric.column_names]

        def compute_differences(offset: int, is_within: bool) -> Array:
            first, second = rows[:-offset], rows[offset:]
            pairs = np.flatnonzero((codes[first] == codes[second]) == is_within)
            pairs = pairs[:: 1 + len(pairs) // _MAX_PAIR_COUNT]
            first, second = first[pairs], second[pairs]
            features = metric.compute_column_differences(first, second)[:, is_compared]
            return np.column_stack([classes[first] != classes[second], features])

        within = compute_differences(1, is_within=True)
        if within.shape[1] > 1:
            within = within[within.any(axis=1)]  # duplicate rows are no evidence of a subject
        between = compute_differences(-(-len(rows) // group_count), is_within=False)
        ratios = np.ones(within.shape[1])
        if min(len(within), len(between)) >= _MIN_PAIR_COUNT:
            mean_within, mean_between = within.mean(axis=0), between.mean(axis=0)
            variance = within.var(axis=0) / len(within) + between.var(axis=0) / len(between)
            is_significant = mean_between - mean_within > 3 * np.sqrt(variance)
            # Ignore a difference that rests on a few groups, such as those next to a threshold.
            differing_group_count = (between > 0).mean(axis=0) * min(group_count, len(within))
            is_significant &= differing_group_count >= min(6, group_count / 2)
            np.divide(mean_within, mean_between, out=ratios, where=is_significant)
        return cls(float(ratios[0]), ratios[1:])

    @property
    def determines_label(self) -> bool:
        return self.label_ratio <= 0.25

    @property
    def determines_features(self) -> bool:
        similar_count = np.count_nonzero(self.column_ratios < 0.6)
        return bool(similar_count >= max(2, len(self.column_ratios) / 3))

    @property
    def feature_similarity(self) -> float:
        """From 0, if no other feature agrees within groups, to 1, if all are constant in them."""
        return float(1 - self.column_ratios.mean()) if len(self.column_ratios) else 0.0


def may_be_ordinal(grouping: Grouping) -> bool:
    """Whether the values are numbers whose order may be meaningful."""
    if (numbers := grouping.numbers) is None:
        return False
    is_numbered_from_one = numbers[0] == 1 and numbers[-1] == len(numbers)
    return not (is_numbered_from_one and grouping.is_contiguous and grouping.is_balanced)


def has_subject_name(grouping: Grouping) -> bool:
    is_one_column = grouping.kind is DecisionKind.GROUP and len(grouping.columns) == 1
    return is_one_column and bool(_SUBJECT_NAME.fullmatch(_split_name(grouping.columns[0])))


def identifies_subjects(grouping: Grouping, agreement: Agreement) -> bool:
    """Whether a grouping is one of subjects, even if no nearest neighbour profits from it.

    A model could still memorize the identifier, and confidence intervals need independent units.
    """
    if not grouping.has_code_values or len(grouping.columns) > 1:
        return False
    has_many_groups = grouping.count >= _MANY_GROUPS
    if has_subject_name(grouping):
        # The name may also mean a party, a school subject, a diameter or a number of children.
        is_by_design = grouping.is_contiguous or grouping.is_balanced
        if is_by_design or agreement.determines_features:
            return True
        return has_many_groups and (agreement.label_ratio < 1 or _has_mostly_rare_values(grouping))
    mean_size = grouping.sizes.mean()
    if not (has_many_groups and mean_size <= _MAX_MEAN_GROUP_SIZE and _has_id_values(grouping)):
        return False
    if agreement.determines_label and not grouping.is_closed_set:
        return True
    has_feature_name = _FEATURE_NAME.search(_split_name(grouping.columns[0]))
    return agreement.determines_features and not has_feature_name


def _has_mostly_rare_values(grouping: Grouping) -> bool:
    return bool(np.median(grouping.sizes) <= 3 and grouping.count >= len(grouping.codes) / 4)


def _has_id_values(grouping: Grouping) -> bool:
    sizes, row_count = grouping.sizes, len(grouping.codes)
    is_skewed = sizes.max() > min(12 * np.median(sizes), row_count / 5)
    if is_skewed or grouping.count > 0.9 * row_count:
        return False
    if (numbers := grouping.numbers) is None:
        return True
    is_nearly_consecutive = np.ptp(numbers) < 1.25 * len(numbers)
    is_long_code = numbers[0] >= 10_000
    has_id_suffix = re.search(rf"\b({_ID_SUFFIXES})$", _split_name(grouping.columns[0]))
    return bool(is_nearly_consecutive or is_long_code or grouping.is_contiguous or has_id_suffix)


def _split_name(name: str) -> str:
    """Return the lower-case words of a name such as PatientID or patient_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
