"""The readers' diagnostics carry the affected columns and values as typed fields."""

import pytest
from support import make_mixed_frame, read_test_dataset
from tables import write_table_file

from separatrix.data.diagnostics import diagnose_dataset
from separatrix.diagnostics.base import DiagnosticKind

FRAME = make_mixed_frame(row_count=60)


def diagnose_frame(directory, frame, split_columns=None):
    dataset = read_test_dataset(write_table_file(directory, frame), "label", split_columns)
    return {diagnostic.kind: diagnostic for diagnostic in diagnose_dataset(dataset)}


def test_clean_file_has_no_diagnostics(tmp_path):
    assert diagnose_frame(tmp_path, FRAME) == {}


@pytest.mark.parametrize(
    "column, cells, kind, expected_values",
    [
        ("note", [f"a long note on row {n}" for n in range(60)], DiagnosticKind.TEXT_COLUMNS, ()),
        ("patient_id", [n // 4 for n in range(60)], DiagnosticKind.GROUP_COLUMN, ()),
        ("sex", ["Male", "male", "Female"] * 20, DiagnosticKind.MERGED_VALUES, ()),
        ("label", ["Yes", "yes", "no"] * 20, DiagnosticKind.MERGED_LABELS, ()),
        ("crp", ["<0.3", 1.5, 2.5] * 20, DiagnosticKind.CENSORED_VALUES, ()),
        ("label", ["NA", "EU", "AS"] * 20, DiagnosticKind.MISSING_MARKER_AS_CLASS, ("NA",)),
        ("label", ["NA", "yes", "no"] * 20, DiagnosticKind.STRAY_LABELS, ("NA",)),
        ("na", ["null", "EU", ""] * 20, DiagnosticKind.MISSING_MARKER_AS_CATEGORY, ("null",)),
    ],
)
def test_diagnostic_has_its_column_and_values(column, cells, kind, expected_values, tmp_path):
    diagnostic = diagnose_frame(tmp_path, FRAME.assign(**{column: cells}))[kind]
    assert diagnostic.columns == (column,)
    assert diagnostic.values == expected_values


def test_columns_are_complete_when_the_message_is_abbreviated(tmp_path):
    empty_columns = {f"empty {number}": "" for number in range(15)}
    diagnostics = diagnose_frame(tmp_path, FRAME.assign(**empty_columns))
    diagnostic = diagnostics[DiagnosticKind.EXCLUDED_COLUMNS]
    assert "empty 14" not in diagnostic.message
    assert diagnostic.columns == tuple(empty_columns)


def test_test_file_diagnostic_keeps_the_unseen_values(tmp_path):
    test_frame = FRAME.head(3).assign(colour=["pink", "red", "teal"])
    test_file = write_table_file(tmp_path, test_frame, "test.csv")
    diagnostic = diagnose_frame(tmp_path, FRAME, {"test_file": test_file})[DiagnosticKind.TEST_FILE]
    assert diagnostic.columns == ("colour",)
    assert diagnostic.values == ("pink", "teal")
