"""A record of the decisions made while a file was read."""

from dataclasses import dataclass, field
from typing import Any

from separatrix.data.audit.decisions import AuditDecision, DecisionKind
from separatrix.data.detection.stray_labels import StrayLabel
from separatrix.diagnostics.base import Diagnostic

DATE_EXCLUSION_REASON = "a date or time"


@dataclass(frozen=True)
class ColumnReport:
    """How one column of the file was interpreted.

    Attributes
    ----------
    name : str
    kind : str or None
        `FeatureSpec.kind`, or None if the column is not a feature.
    missing_count, level_count : int
    exclusion_reason : str or None
        Why the column is not a feature.
    is_auto_excluded : bool
        Whether detection excluded the column, as opposed to the study file.
    merged_variants : list of list of str
        The string variants of each category that has several.
    censored_count : int
        The number of cells such as "<0.3" that were read as their limit.
    """

    name: str
    kind: str | None = None
    missing_count: int = 0
    level_count: int = 0
    exclusion_reason: str | None = None
    is_auto_excluded: bool = False
    merged_variants: list[list[str]] = field(default_factory=list)
    censored_count: int = 0


@dataclass(frozen=True)
class ParseReport:
    """How a dataset's files were interpreted.

    Attributes
    ----------
    detected_options : dict
        The read options in effect, by the study key that overrides each.
    columns : list of ColumnReport
        One entry for every column of the file.
    unlabelled_row_count, unlabelled_test_row_count : int
        Rows dropped for a missing label, in the training file and in the test file.
    unselected_row_count, unselected_test_row_count : int
        Rows dropped because their label is not in `classes`, or is a stray label.
    stray_labels, stray_test_labels : list of StrayLabel
        The labels that were detected as no class, in the training file and in the test file.
    nonresponse_labels : dict of str to list of str
        By feature, the value labels that were read as missing values.
    merged_labels : list of list of str
        The string variants of each class that has several.
    raw_label_codes : dict of str to int
        The class index of each label, as the file spells it.
    audit_decisions : list of AuditDecision
        The changes that the leakage audit made to the splits and the features.
    stray_quote_lines : list of int
        The numbers of the lines on which a quote was read as a literal character.
    test_file_diagnostics : list of Diagnostic
    samples_without_labels, labels_without_samples : list of str
        Sample names that occur only in the data, and only in the `labels` file.
    """

    detected_options: dict[str, Any] = field(default_factory=dict)
    columns: list[ColumnReport] = field(default_factory=list)
    unlabelled_row_count: int = 0
    unselected_row_count: int = 0
    stray_labels: list[StrayLabel] = field(default_factory=list)
    stray_test_labels: list[StrayLabel] = field(default_factory=list)
    nonresponse_labels: dict[str, list[str]] = field(default_factory=dict)
    merged_labels: list[list[str]] = field(default_factory=list)
    raw_label_codes: dict[str, int] = field(default_factory=dict)
    audit_decisions: list[AuditDecision] = field(default_factory=list)
    unlabelled_test_row_count: int = 0
    unselected_test_row_count: int = 0
    stray_quote_lines: list[int] = field(default_factory=list)
    test_file_diagnostics: list[Diagnostic] = field(default_factory=list)
    samples_without_labels: list[str] = field(default_factory=list)
    labels_without_samples: list[str] = field(default_factory=list)

    @property
    def detected_group_column(self) -> str | None:
        """The first column by which the audit grouped the rows."""
        decisions = (
            decision for decision in self.audit_decisions if decision.kind is DecisionKind.GROUP
        )
        return next((decision.columns[0] for decision in decisions), None)
