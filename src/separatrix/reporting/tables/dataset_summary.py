"""Summarizes a dataset, so that the report and the manuscript need not load its values."""

from dataclasses import dataclass
from typing import Any

from separatrix.data.audit.decisions import AuditDecision
from separatrix.data.dataset import Dataset
from separatrix.data.detection.stray_labels import StrayLabel
from separatrix.data.diagnostics import diagnose_dataset
from separatrix.diagnostics.base import Diagnostic
from separatrix.reporting.tables.data_profile import build_profile_tables
from separatrix.utils.io import Tables


@dataclass(frozen=True)
class DatasetSummary:
    class_counts: dict[str, int]  # by class label
    detected_options: dict[str, Any]  # by the study key that overrides each
    audit_decisions: list[AuditDecision]
    unlabelled_test_row_count: int
    unselected_test_row_count: int
    stray_labels: list[StrayLabel]
    stray_test_labels: list[StrayLabel]
    tables: Tables
    diagnostics: list[Diagnostic]


def summarize_dataset(dataset: Dataset) -> DatasetSummary:
    """Summarize a dataset and how its file was read.

    Parameters
    ----------
    dataset : Dataset
        The dataset, with its parse report.

    Returns
    -------
    DatasetSummary
        Its `tables` are `datasets`, of one row, and `columns`, of one row per column of the file.
    """
    report = dataset.parse_report
    return DatasetSummary(
        class_counts=dict(zip(dataset.schema.classes, dataset.class_counts.tolist(), strict=True)),
        detected_options=report.detected_options,
        audit_decisions=report.audit_decisions,
        unlabelled_test_row_count=report.unlabelled_test_row_count,
        unselected_test_row_count=report.unselected_test_row_count,
        stray_labels=report.stray_labels,
        stray_test_labels=report.stray_test_labels,
        tables=build_profile_tables(dataset),
        diagnostics=diagnose_dataset(dataset),
    )
