"""Chooses the groups of rows that a split must keep together."""

from dataclasses import dataclass, field

import numpy as np

from separatrix.data.audit.decisions import AuditDecision, DecisionKind, LeakScores
from separatrix.data.audit.groupings import Grouping
from separatrix.data.audit.near_duplicates import (
    choose_radius,
    cluster_near_duplicates,
    exceed_coincidence,
    link_near_duplicates,
    partition_rows,
)
from separatrix.data.audit.neighbor_test import NeighborTest, sample_whole_groups
from separatrix.data.audit.row_metric import RowMetric
from separatrix.data.audit.subject_evidence import (
    Agreement,
    has_subject_name,
    identifies_subjects,
    may_be_ordinal,
)
from separatrix.errors import AmbiguousInputError
from separatrix.utils.components import merge_groupings
from separatrix.utils.formatting import format_list, format_yaml_string, quote_names
from separatrix.utils.typing import Array

_MIN_FEATURE_SIMILARITY = 0.05  # cheap to measure, and necessary for a neighbour to profit
_MAX_TESTED_GROUPING_COUNT = 6
_MAX_MERGED_GROUPING_COUNT = 3
_EQUIVALENT_DROP = 0.03
_MIN_MEASURED_GROUP_COUNT = 8
_MIN_AMBIGUOUS_RELATED_EXCESS = 0.75  # the other columns must nearly identify the group
_MIN_GROUPS_PER_CLASS = 3  # with fewer, the groups are subclasses, and cannot be held out
_MANY_GROUPS = 30  # with fewer, the groups may be the population's natural clusters


@dataclass(frozen=True)
class _Leak:
    """The evidence on one grouping."""

    grouping: Grouping
    agreement: Agreement
    test: NeighborTest

    @property
    def is_clear(self) -> bool:
        """Whether the groups are units of sampling, which new rows will not share."""
        grouping = self.grouping
        is_sampled_in_groups = grouping.is_contiguous or grouping.is_balanced
        is_sampled_by_label = self.agreement.determines_label and is_sampled_in_groups
        # No key could name a pair of columns, or a part of one.
        is_composite = grouping.kind is DecisionKind.NAME_PART or len(grouping.columns) > 1
        has_many_groups = grouping.count >= _MANY_GROUPS
        return has_subject_name(grouping) or has_many_groups or is_sampled_by_label or is_composite

    def is_plausible(self, classes: Array) -> bool:
        """Whether there is a leak, and not just a predictor that others correlate with."""
        if not self.test.shows_leak or self.is_clear:
            return self.test.shows_leak
        is_recognizable = self.test.related_excess >= _MIN_AMBIGUOUS_RELATED_EXCESS
        group_counts = _count_effective_groups(self.grouping.groups, classes)
        is_recognizable |= self.agreement.determines_label
        return is_recognizable and bool(np.median(group_counts) >= _MIN_GROUPS_PER_CLASS)


@dataclass
class GroupAudit:
    """Accumulates groupings until no candidate inflates a nearest neighbour's score.

    Attributes
    ----------
    metric : RowMetric
        Identifiers are removed from it as they are found.
    classes : ndarray of shape (row_count,)
    duplicate_codes : ndarray of shape (row_count,) or None
        Exact duplicates that the splitter keeps together anyway.
    groups : ndarray of shape (row_count,) or None
        The result.
    identifier_columns : list of str
        The columns that identify groups, and so must not be features.
    """

    metric: RowMetric
    classes: Array
    duplicate_codes: Array | None
    rng: np.random.Generator
    groups: Array | None = None
    identifier_columns: list[str] = field(default_factory=list)
    decisions: list[AuditDecision] = field(default_factory=list)

    def add_subjects(self, candidates: list[tuple[Grouping, Agreement]]) -> None:
        """Group by the identifier of subjects, if there is one."""
        subjects = [
            grouping
            for grouping, agreement in candidates
            if identifies_subjects(grouping, agreement)
        ]
        if named := list(filter(has_subject_name, subjects)):
            # Of a patient ID and a visit ID, the coarser one keeps both kinds of group together.
            chosen = min(named, key=lambda grouping: grouping.count)
        elif subjects:
            # Of a patient's ID and birth weight, the ID has more distinct values.
            chosen = max(subjects, key=lambda grouping: grouping.count)
        else:
            return
        test = self._test_grouping(chosen, uses_identifier=True)
        self._add_grouping(chosen, test.scores if test.is_drop_significant else None, True)

    def add_measured_leaks(
        self, candidates: list[tuple[Grouping, Agreement]], group_near_duplicates: bool | None
    ) -> None:
        """Add the grouping with the largest leak, until none is left.

        Raises
        ------
        AmbiguousInputError
            If new rows might belong to the known groups, in which case there is no leak.
        """
        similar = [
            (grouping, agreement)
            for grouping, agreement in candidates
            if agreement.feature_similarity >= _MIN_FEATURE_SIMILARITY
            and grouping.count >= _MIN_MEASURED_GROUP_COUNT
            and not set(grouping.columns) <= set(self.identifier_columns)
        ]
        similar.sort(key=lambda candidate: -candidate[1].feature_similarity)
        # A measurement that is constant in each group explains a leak, but is a poor name for it.
        self._add_leaking_groupings([entry for entry in similar if entry[0].has_code_values])
        if group_near_duplicates is not False:
            self._add_near_duplicates(is_requested=bool(group_near_duplicates))
            self._add_leaking_groupings(
                [entry for entry in similar if not entry[0].has_code_values]
            )

    def _add_leaking_groupings(self, candidates: list[tuple[Grouping, Agreement]]) -> None:
        remaining = candidates[:_MAX_TESTED_GROUPING_COUNT]
        for _ in range(_MAX_MERGED_GROUPING_COUNT):
            measured = (_Leak(*entry, self._test_grouping(entry[0])) for entry in remaining)
            leaks = [leak for leak in measured if leak.is_plausible(self.classes)]
            if not leaks:
                return
            min_drop = max(leak.test.drop for leak in leaks) - _EQUIVALENT_DROP
            chosen = max(
                (leak for leak in leaks if leak.test.drop >= min_drop),
                key=lambda leak: (leak.is_clear, leak.agreement.feature_similarity),
            )
            if not chosen.is_clear:
                raise _make_ambiguous_group_error(chosen.grouping, chosen.test.scores)
            self._add_grouping(chosen.grouping, chosen.test.scores, _is_identifier(chosen.grouping))
            remaining = [(leak.grouping, leak.agreement) for leak in leaks if leak is not chosen]

    def compute_distances(self, rows: Array, without_columns: tuple[str, ...] = ()) -> Array:
        """Return distances with inf for the pairs that are already kept together."""
        distances = self.metric.drop_columns(without_columns).compute_distances(rows)
        return self._forbid_grouped_pairs(distances, rows)

    def _forbid_grouped_pairs(self, distances: Array, rows: Array) -> Array:
        for codes in (self.groups, self.duplicate_codes):
            if codes is not None:
                distances[codes[rows, None] == codes[rows]] = np.inf
        return distances

    def _test_grouping(self, grouping: Grouping, uses_identifier: bool = False) -> NeighborTest:
        """With `uses_identifier`, measure what a model gains if the identifier is a feature."""
        rows = sample_whole_groups(grouping.groups, self.rng)
        is_related = grouping.groups[rows, None] == grouping.groups[rows]
        distances = self.compute_distances(rows, grouping.columns)
        if uses_identifier:
            distances[~is_related] += distances[np.isfinite(distances)].max(initial=0) + 1
        return NeighborTest.run(distances, self.classes[rows], is_related)

    def _add_near_duplicates(self, is_requested: bool) -> None:
        if self.metric.is_empty:
            return
        rows = next(partition_rows(self.metric, np.arange(len(self.classes)), self.rng))
        all_distances = self.metric.compute_distances(rows)
        links = link_near_duplicates(all_distances)
        distances = self._forbid_grouped_pairs(all_distances.copy(), rows)
        test = NeighborTest.run(distances, self.classes[rows], links)
        if not (test.shows_leak and exceed_coincidence(links, self.metric, rows, self.rng)):
            return
        clusters = cluster_near_duplicates(
            self.metric, choose_radius(all_distances, links), self.rng
        )
        grouping = Grouping(DecisionKind.NEAR_DUPLICATES, (), clusters)
        if not grouping.can_split_rows:
            return
        if grouping.count < _MANY_GROUPS and not is_requested:
            raise AmbiguousInputError(
                f"the rows form {grouping.count} tight clusters, and splitting them may be a leak: "
                f"{test.scores}. If new rows will form new clusters, as replicates of new samples "
                "do, write `validation: {group_copies: true}`. If they will fall into these "
                "clusters, write `validation: {group_copies: false}`."
            )
        self._add_grouping(grouping, test.scores, is_identifier=False)

    def _add_grouping(
        self, grouping: Grouping, scores: LeakScores | None, is_identifier: bool
    ) -> None:
        groups = grouping.groups
        if self.groups is not None:
            groups = merge_groupings(self.groups, groups)
            if not Grouping(grouping.kind, grouping.columns, groups).can_split_rows:
                raise _make_crossed_groups_error(self.decisions[0], grouping, scores)
        if groups.max() == grouping.groups.max():  # it contains the earlier groupings
            self.decisions.clear()
        self.groups = groups
        self.decisions.append(AuditDecision(grouping.kind, grouping.columns, scores))
        if is_identifier:
            self.identifier_columns += grouping.columns
            self.metric = self.metric.drop_columns(grouping.columns)


def measure_agreements(
    groupings: list[Grouping], metric: RowMetric, classes: Array, rng: np.random.Generator
) -> list[tuple[Grouping, Agreement]]:
    return [
        (grouping, Agreement.measure(grouping, metric, classes, may_be_ordinal(grouping), rng))
        for grouping in groupings
    ]


def _count_effective_groups(groups: Array, classes: Array) -> Array:
    """Return each class's inverse Simpson index, which discounts its small groups."""
    sizes = [np.bincount(groups[classes == index]) for index in np.unique(classes)]
    return np.array([size.sum() ** 2 / (size @ size) for size in sizes])


def _is_identifier(grouping: Grouping) -> bool:
    """Whether its column is useless for new groups, unlike a measurement of the group."""
    is_one_column = len(grouping.columns) == 1
    return is_one_column and grouping.has_code_values and grouping.numbers is None


def _make_ambiguous_group_error(grouping: Grouping, scores: LeakScores) -> AmbiguousInputError:
    (name,) = grouping.columns
    return AmbiguousInputError(
        f"rows with the same '{name}' are alike, and splitting them may be a leak: {scores}. If "
        f"the model is for new values of '{name}', write {_format_group_setting(name)}. If new "
        f"rows will have these {grouping.count} values, write `validation: {{group: false}}`."
    )


def _make_crossed_groups_error(
    first: AuditDecision, second: Grouping, scores: LeakScores | None
) -> AmbiguousInputError:
    columns = [*first.columns, *second.columns]
    sources = format_list([*quote_names(columns), *["near-duplicates"] * (not second.columns)])
    settings = " or ".join(map(_format_group_setting, columns))
    return AmbiguousInputError(
        f"rows are related through both {sources}, and no split can keep both together: {scores}. "
        f"Choose what will be new when the model is used, by writing {settings}."
    )


def _format_group_setting(name: str) -> str:
    return f"`validation: {{group: {format_yaml_string(name)}}}`"
