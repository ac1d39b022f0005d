"""Tests whether rows that are close in time predict each other's labels."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from separatrix.data.audit.decisions import AuditDecision, DecisionKind
from separatrix.data.audit.group_audit import GroupAudit
from separatrix.data.audit.label_proxies import follows_row_order, is_sorted_by_label
from separatrix.data.audit.neighbor_test import NeighborTest, sample_whole_groups
from separatrix.data.audit.serial_correlation import are_serially_correlated
from separatrix.data.config import ReadOptions
from separatrix.data.detection.column_types import ColumnOverrides, infer_column
from separatrix.data.features import ExtractedFeatures
from separatrix.data.parse_report import DATE_EXCLUSION_REASON
from separatrix.data.table import RawTable
from separatrix.errors import AmbiguousInputError, StudyError
from separatrix.utils.formatting import format_yaml_string
from separatrix.utils.typing import Array

_TIME_NAME = re.compile(r"(?i)(?<![a-z])date|timestamp")
_UNIX_TIME_RANGE = 6e8, 2.2e9  # 1989 to 2039, in seconds
_MAX_TESTED_COLUMN_COUNT = 2
_MIN_DISTINCT_TIME_COUNT = 12
_MAX_MISSING_FRACTION = 0.2
_WINDOW_FRACTION = 0.1  # of the rows, on either side: about one test period
_RUN_LENGTH = 12  # consecutive rows that are sampled together
_MIN_DRIFT_EXCESS = 0.4  # most nearest neighbours are then close in time
_MIN_UNEXPLAINED_DROP = 0.15  # for a column that may be a predictor by which the file is sorted


@dataclass(frozen=True)
class _TimeCandidate:
    name: str
    times: Array
    is_clearly_time: bool


def audit_time(
    table: RawTable,
    features: ExtractedFeatures,
    options: ReadOptions,
    skipped_columns: Collection[str],
    audit: GroupAudit,
) -> tuple[AuditDecision, Array] | None:
    """Return the decision and each row's time, if the splits must go forward in time.

    Raises
    ------
    AmbiguousInputError
        If the rows drift along a column that is either a time or a predictor.
    """
    candidates = [
        *_iter_date_columns(table, features, options),
        *_iter_numeric_times(features, skipped_columns),
    ]
    for candidate in candidates[:_MAX_TESTED_COLUMN_COUNT]:
        is_missing = np.isnan(candidate.times)
        if is_missing.mean() > _MAX_MISSING_FRACTION:
            continue
        # A row without a time is only trained on.
        times = np.where(is_missing, np.nanmin(candidate.times), candidate.times)
        test = _test_time(times, candidate.name, audit)
        if test is None:
            continue
        # With drifting features the honest score is so noisy that its drop may not be significant.
        do_features_and_labels_drift = (
            test.related_excess >= _MIN_DRIFT_EXCESS
            and are_serially_correlated(audit.classes[np.argsort(times, kind="stable")])
        )
        if candidate.is_clearly_time and (test.shows_leak or do_features_and_labels_drift):
            return AuditDecision(DecisionKind.TIME, (candidate.name,), test.scores), times
        if test.shows_leak and test.drop >= _MIN_UNEXPLAINED_DROP:
            raise AmbiguousInputError(
                f"rows with a similar '{candidate.name}' are alike, and random splits may leak: "
                f"{test.scores}. If it is a time, write "
                f"`validation: {{time: {format_yaml_string(candidate.name)}}}`. If it is an "
                "ordinary predictor, write `validation: {time: false}`."
            )
    return None


def _iter_date_columns(
    table: RawTable, features: ExtractedFeatures, options: ReadOptions
) -> Iterator[_TimeCandidate]:
    # If no day exceeds 12, the dates are usually monthly, and either reading gives their order.
    options = replace(options, day_first=bool(options.day_first))
    indices = [
        index
        for index, report in enumerate(features.column_reports)
        if report.exclusion_reason == DATE_EXCLUSION_REASON or report.kind == "date"
    ]
    for index in indices[:_MAX_TESTED_COLUMN_COUNT]:
        try:
            column = infer_column(table, index, options, ColumnOverrides(keep=True))
        except StudyError:  # a malformed column that the study does not use
            continue
        yield _TimeCandidate(table.names[index], column.values, is_clearly_time=True)


def _iter_numeric_times(
    features: ExtractedFeatures, skipped_columns: Collection[str]
) -> Iterator[_TimeCandidate]:
    for spec, values in zip(features.specs, features.dense_values.T, strict=True):
        if spec.kind != "number" or spec.name in skipped_columns:
            continue
        if _TIME_NAME.search(spec.name) or _is_unix_time(values):
            yield _TimeCandidate(spec.name, values, is_clearly_time=True)
        elif not (values[:20] % 1 > 0).any() and follows_row_order(values):
            yield _TimeCandidate(spec.name, values, is_clearly_time=False)


def _is_unix_time(values: Array) -> bool:
    low, high = _UNIX_TIME_RANGE
    earliest, latest = np.fmin.reduce(values), np.fmax.reduce(values)
    return any(low <= earliest / unit and latest / unit <= high for unit in (1, 1000))


def _test_time(times: Array, name: str, audit: GroupAudit) -> NeighborTest | None:
    order = np.argsort(times, kind="stable")
    sorted_times = times[order]
    has_few_times = np.count_nonzero(np.diff(sorted_times)) < _MIN_DISTINCT_TIME_COUNT
    # If the classes were collected one after another, no earlier period has them all.
    if has_few_times or is_sorted_by_label(audit.classes[order]):
        return None
    ranks = sorted_times.searchsorted(times)
    rows = sample_whole_groups(np.argsort(order) // _RUN_LENGTH, audit.rng)
    is_related = np.abs(ranks[rows, None] - ranks[rows]) <= _WINDOW_FRACTION * len(times)
    return NeighborTest.run(audit.compute_distances(rows, (name,)), audit.classes[rows], is_related)
