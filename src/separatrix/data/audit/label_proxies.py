"""Finds features that restate the label, or that follow the row order of a file sorted by it."""

from collections.abc import Collection

import numpy as np

from separatrix.data.audit.decisions import AuditDecision, DecisionKind, LeakScores
from separatrix.data.audit.neighbor_test import MAX_SAMPLE_SIZE, score_nearest_neighbor
from separatrix.data.audit.row_metric import RowMetric
from separatrix.data.features import ExtractedFeatures
from separatrix.errors import AmbiguousInputError
from separatrix.utils.formatting import format_yaml_string
from separatrix.utils.typing import Array

_MIN_ROW_COUNT = 30  # in a smaller table, such patterns arise by chance or by design
_MAX_CHANCE_PROBABILITY = 1e-6  # for all columns together
_MAX_MISMATCH_FRACTION = 0.01  # a copy of the label may have a few typing errors
_SCREENED_ROW_COUNT = 400
_MAX_SCREENED_CHANGE_RATE = 0.1  # between rows of one class


def find_label_proxies(
    features: ExtractedFeatures,
    classes: Array,
    kept_columns: Collection[str],
    metric: RowMetric,
    rng: np.random.Generator,
) -> list[AuditDecision]:
    """Return one decision for each kind of proxy that occurs outside `kept_columns`.

    Raises
    ------
    AmbiguousInputError
        If the file is sorted both by the label and by a column that may be a measurement.
    """
    if len(classes) < _MIN_ROW_COUNT:
        return []
    values = features.dense_values
    indices = {
        spec.name: index
        for index, spec in enumerate(features.specs)
        if spec.name not in kept_columns and index not in features.sparse_features
    }
    recodings = _find_recodings(values, indices, classes, rng)
    ordered = []
    if is_sorted_by_label(classes):
        ordered = [
            name
            for name, index in indices.items()
            if features.specs[index].is_numeric and follows_row_order(values[:, index])
        ]
    proxies = {DecisionKind.RECODED_TARGET: recodings, DecisionKind.ROW_ORDER: ordered}
    decisions = []
    for kind, names in proxies.items():
        if not names:
            continue
        remaining = metric.drop_columns([*recodings, *ordered])
        proxy = values[:, indices[names[0]]]
        scores = _score_proxy(proxy, remaining, classes, rng)
        if kind is DecisionKind.ROW_ORDER and not _grows_like_a_counter(proxy):
            raise _make_ambiguous_order_error(names[0], scores)
        decisions.append(AuditDecision(kind, tuple(names), scores))
    return decisions


def is_sorted_by_label(classes: Array) -> bool:
    """Whether the classes come in a few contiguous blocks, apart from scattered exceptions.

    Exceptions that concentrate at the boundaries mean that the file is sorted by a predictor.
    """
    row_count, class_count = len(classes), int(classes.max()) + 1
    proportions = np.bincount(classes) / row_count
    change_count = np.count_nonzero(np.diff(classes))
    expected_change_count = row_count * (1 - proportions @ proportions)
    if change_count > 0.5 * expected_change_count:
        return False
    if change_count <= 2 * class_count:
        return True
    width = 2 * max(3, row_count // 50) + 1
    votes = [_sum_windows(classes == index, width) for index in range(class_count)]
    block_classes = np.argmax(votes, axis=0)
    is_boundary = np.diff(block_classes, prepend=block_classes[0]) != 0
    is_near_boundary = _sum_windows(is_boundary, row_count // 5) > 0
    if is_boundary.sum() > 3 * class_count or is_near_boundary.all():
        return False
    is_exception = classes != block_classes
    near_rate, far_rate = (
        is_exception[mask].mean() for mask in (is_near_boundary, ~is_near_boundary)
    )
    return bool(near_rate <= 2.5 * far_rate)


def _sum_windows(mask: Array, width: int) -> Array:
    """Count the true values in a window around each position."""
    totals = np.cumsum(np.pad(mask, (width // 2 + 1, width - width // 2 - 1)))
    return totals[width:] - totals[:-width]


def follows_row_order(values: Array) -> bool:
    """Whether mostly distinct values rise, or fall, through nearly the whole file."""
    for prefix in (values[:_MIN_ROW_COUNT], values):  # the prefix rules out most columns cheaply
        steps = np.diff(prefix[~np.isnan(prefix)])
        rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(rising, falling) > 1 + len(steps) / 50:
            return False
    return bool(max(rising, falling) >= len(values) / 2)


def _grows_like_a_counter(values: Array) -> bool:
    """Whether integers grow at an even rate, as serial numbers and timestamps do."""
    values = values[~np.isnan(values)]
    if (values % 1).any():
        return False
    # Sorted measurements have long steps in their tails. A few gaps between batches are normal.
    steps = np.array_split(np.abs(np.diff(values)), 10)
    typical_steps = np.array([np.median(part) for part in steps])
    return bool(typical_steps[[0, -1]].mean() <= 2 * np.median(typical_steps))


def _find_recodings(
    values: Array, indices: dict[str, int], classes: Array, rng: np.random.Generator
) -> list[str]:
    """List the columns that are constant in each class, if together they identify the class.

    That covers a copy of the target under other codes, and its one-hot columns.
    """
    rows = rng.permutation(len(classes))[:_SCREENED_ROW_COUNT]
    rows = rows[np.argsort(classes[rows], kind="stable")]
    is_same_class = np.diff(classes[rows]) == 0
    sample = values[rows]
    change_rates = (np.abs(np.diff(sample, axis=0))[is_same_class] > 0).mean(axis=0)
    presence_change_rates = np.diff(np.isnan(sample), axis=0)[is_same_class].mean(axis=0)
    classes = np.unique(classes, return_inverse=True)[1]
    max_log_probability = np.log(_MAX_CHANCE_PROBABILITY / values.shape[1])
    class_codes = {}
    for name, index in indices.items():
        column, codes = values[:, index], None
        if change_rates[index] < _MAX_SCREENED_CHANGE_RATE:
            codes = _get_class_codes(column, classes, max_log_probability)
        # A tick box, or any column that is filled in for some classes only.
        is_missing = np.isnan(column)
        if (
            codes is None
            and is_missing.any()
            and presence_change_rates[index] < _MAX_SCREENED_CHANGE_RATE
        ):
            codes = _get_class_codes(is_missing.astype(float), classes, max_log_probability)
        if codes is not None:
            class_codes[name] = codes
    signatures = set(zip(*class_codes.values(), strict=True))
    return list(class_codes) if len(signatures) == classes.max() + 1 else []


def _get_class_codes(column: Array, classes: Array, max_log_probability: float) -> list[int] | None:
    """Return each class's value as a code, or None unless the class determines the value."""
    is_present = ~np.isnan(column)
    distinct_values, codes = np.unique(column[is_present], return_inverse=True)
    class_count, value_count = int(classes.max()) + 1, len(distinct_values)
    if not 1 < value_count <= 2 * class_count:
        return None
    pair_codes = classes[is_present] * value_count + codes
    counts = np.bincount(pair_codes, minlength=class_count * value_count).reshape(class_count, -1)
    class_sizes, value_sizes = counts.sum(axis=1), counts.sum(axis=0)
    is_constant = counts.max(axis=1) >= (1 - _MAX_MISMATCH_FRACTION) * class_sizes
    class_codes = np.where(class_sizes > 0, counts.argmax(axis=1), -1)
    log_probability = value_sizes @ np.log(value_sizes / len(codes))
    varies = len(set(class_codes[class_sizes > 0])) > 1
    if is_constant.all() and varies and log_probability < max_log_probability:
        return class_codes.tolist()
    return None


def _score_proxy(
    proxy: Array, remaining: RowMetric, classes: Array, rng: np.random.Generator
) -> LeakScores:
    rows = rng.permutation(len(classes))[:MAX_SAMPLE_SIZE]
    distances = remaining.compute_distances(rows)
    ranks = np.unique(proxy[rows], return_inverse=True)[1]  # missing values share the last rank
    proxy_distances = np.abs(ranks[:, None] - ranks).astype(float)
    np.fill_diagonal(proxy_distances, np.inf)
    return LeakScores(
        score_nearest_neighbor(proxy_distances, classes[rows]),
        score_nearest_neighbor(distances, classes[rows]),
    )


def _make_ambiguous_order_error(name: str, scores: LeakScores) -> AmbiguousInputError:
    quoted = format_yaml_string(name)
    return AmbiguousInputError(
        f"the file is sorted by label, and '{name}' follows the row order, which may be a leak: "
        f"{scores}. If it only records when or where a row was entered, write `drop: [{quoted}]`. "
        f"If it is a measurement that is known before the label, write `keep: [{quoted}]`."
    )
