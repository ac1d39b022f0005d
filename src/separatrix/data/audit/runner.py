"""Runs the leakage audit on a training table."""

from dataclasses import dataclass, field

import numpy as np

from separatrix.data.audit.decisions import AuditDecision, DecisionKind
from separatrix.data.audit.group_audit import GroupAudit, measure_agreements
from separatrix.data.audit.groupings import list_groupings
from separatrix.data.audit.label_proxies import find_label_proxies
from separatrix.data.audit.row_metric import RowMetric
from separatrix.data.audit.time_audit import audit_time
from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.duplicate_rows import find_duplicate_rows
from separatrix.data.features import ExtractedFeatures
from separatrix.data.sparse_features import make_feature_matrix
from separatrix.data.split_columns import SplitColumns, SplitValues
from separatrix.data.table import RawTable
from separatrix.utils.typing import Array

_MIN_ROW_COUNT = 10
_EXCLUSION_REASONS = frozendict(
    {
        DecisionKind.RECODED_TARGET: "a recoding of the target",
        DecisionKind.ROW_ORDER: "follows the row order of a file that is sorted by label",
    }
)


@dataclass
class AuditResult:
    """The changes to make. `groups` and `times` have shape (row_count,)."""

    decisions: list[AuditDecision] = field(default_factory=list)
    exclusion_reasons: dict[str, str] = field(default_factory=dict)  # by column name
    groups: Array | None = None
    times: Array | None = None


def audit_table(
    table: RawTable,
    features: ExtractedFeatures,
    classes: Array,
    options: ReadOptions,
    config: ColumnConfig,
    split_columns: SplitColumns,
    split_values: SplitValues,
) -> AuditResult:
    """Find what would inflate the scores of randomly drawn splits.

    The audit only makes validation stricter, and never changes a split that the study gives. It
    has its own fixed seed, so its decisions depend on the data alone.

    Parameters
    ----------
    table : RawTable
        The labelled rows, with all columns, including those that are not features.
    features : ExtractedFeatures
    classes : ndarray of shape (row_count,)
    options, config, split_columns
        The study's settings.
    split_values : SplitValues
        The groups, folds and times that the study gives.

    Raises
    ------
    AmbiguousInputError
        If two plausible readings of the data give different scores.
    """
    if config.image or len(classes) < _MIN_ROW_COUNT:
        return AuditResult()
    rng = np.random.default_rng(0)
    requested = table.resolve_columns(
        [*(config.columns or []), *config.keep, *config.categorical], "keep"
    )
    requested_names = {table.names[index] for index in requested}
    metric = RowMetric.from_features(features, rng)
    result = AuditResult()

    # The test rows of a given split must not influence which features are used.
    folds = split_values.folds
    is_development = np.ones(len(classes), bool) if folds is None else folds != "test"
    result.decisions = find_label_proxies(
        features.select_rows(is_development),
        classes[is_development],
        requested_names,
        metric.select_rows(is_development),
        rng,
    )
    for decision in result.decisions:
        result.exclusion_reasons |= dict.fromkeys(
            decision.columns, _EXCLUSION_REASONS[decision.kind]
        )
    metric = metric.drop_columns(result.exclusion_reasons)

    duplicate_codes = None
    if split_columns.leaves_split_open:
        values = make_feature_matrix(features.dense_values, features.sparse_features)
        duplicate_codes = find_duplicate_rows(values, classes)
    audit = GroupAudit(metric, classes, duplicate_codes, rng)
    if split_columns.group is None:
        skipped_names = [*table.sparse_features, *(config.text or []), *result.exclusion_reasons]
        skipped = {*split_values.reserved_columns} - {table.sample_column_index}
        skipped |= requested | table.resolve_columns(skipped_names, "text")
        groupings = list_groupings(table, skipped, options.missing)
        if not split_columns.leaves_split_open:
            groupings = [grouping for grouping in groupings if grouping.kind is DecisionKind.GROUP]
        candidates = measure_agreements(groupings, metric, classes, rng)
        audit.add_subjects(candidates)
        if split_columns.leaves_split_open:
            audit.add_measured_leaks(candidates, split_columns.group_copies)
    result.decisions += audit.decisions
    result.exclusion_reasons |= dict.fromkeys(audit.identifier_columns, "the subject of each row")
    result.groups = audit.groups

    if split_columns.leaves_split_open and split_columns.time is None:
        skipped_columns = {*requested_names, *result.exclusion_reasons}
        if time_result := audit_time(table, features, options, skipped_columns, audit):
            decision, result.times = time_result
            result.decisions.append(decision)
            if decision.columns[0] not in requested_names:
                result.exclusion_reasons[decision.columns[0]] = "the time of each row"
    return result
