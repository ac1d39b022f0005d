"""Reports the decisions made while reading a file, and the study key that overrides each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from separatrix.data.audit.decisions import DecisionKind
from separatrix.data.dataset import Dataset
from separatrix.data.parse_report import DATE_EXCLUSION_REASON, ParseReport
from separatrix.data.parsing.durations import DURATION_NOTATIONS
from separatrix.data.parsing.normalization import AMBIGUOUS_MISSING_MARKERS
from separatrix.data.schema import Schema
from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.errors import format_quoted_names
from separatrix.utils.formatting import format_count, format_list, quote_names

_MAX_LISTED_ITEMS = 5
_MAX_LISTED_SAMPLES = 30
_SUSPICIOUS_CLASS_NAMES = frozenset({"na", "n/a", "nan"})


def diagnose_dataset(dataset: Dataset) -> list[Diagnostic]:
    """List what the user should review about how a dataset's files were read.

    Parameters
    ----------
    dataset : Dataset

    Returns
    -------
    list of Diagnostic
        About columns, rows, cell values and the test file, in that order. `columns` and `values`
        are complete even where the message abbreviates them.
    """
    report, schema = dataset.parse_report, dataset.schema
    test_file_diagnostics = (
        replace(
            diagnostic, kind=DiagnosticKind.TEST_FILE, message=f"In the test file: {diagnostic}"
        )
        for diagnostic in report.test_file_diagnostics
    )
    return [
        *_diagnose_excluded_columns(report, has_times=dataset.times is not None),
        *_diagnose_text_columns(schema),
        *_diagnose_audit_decisions(dataset),
        *_diagnose_labels(report),
        *_diagnose_stray_labels(report, schema),
        *_diagnose_nonresponse_codes(report),
        *diagnose_layout(report.detected_options.get("header_rows"), report.stray_quote_lines),
        *_diagnose_merged_variants(report, schema),
        *_diagnose_censored_values(report),
        *_diagnose_units(schema),
        *_diagnose_missing_markers(schema),
        *test_file_diagnostics,
    ]


def diagnose_layout(header_rows: int | None, stray_quote_lines: list[int]) -> Iterator[Diagnostic]:
    """Report the decisions that changed which rows were read."""
    if header_rows:
        yield Diagnostic(
            DiagnosticKind.HEADER_ROWS,
            f"Skipped {format_count(header_rows - 1, 'row')} under the column names as more of the "
            "header. If that is data, set `header_rows: 1`.",
        )
    if stray_quote_lines:
        line_numbers = format_list(map(str, stray_quote_lines), _MAX_LISTED_ITEMS)
        yield Diagnostic(
            DiagnosticKind.STRAY_QUOTE,
            f"A quote on line {line_numbers} would enclose the rows after it, and was "
            "read as a literal character. If it opens a cell of several lines, set "
            "`multiline: true`.",
        )


def diagnose_test_labels(
    unlabelled_row_count: int, samples_without_labels: list[str]
) -> Iterator[Diagnostic]:
    if unlabelled_row_count:
        yield _make_missing_label_diagnostic(unlabelled_row_count)
    if samples_without_labels:
        sample_names = format_quoted_names(samples_without_labels, _MAX_LISTED_SAMPLES)
        yield Diagnostic(
            DiagnosticKind.UNMATCHED_SAMPLES,
            f"The `labels` file lacks {sample_names}.",
            values=tuple(samples_without_labels),
        )


def _make_missing_label_diagnostic(row_count: int) -> Diagnostic:
    message = f"Dropped {format_count(row_count, 'row')} without a label."
    return Diagnostic(DiagnosticKind.MISSING_LABEL, message)


def _diagnose_excluded_columns(report: ParseReport, has_times: bool) -> Iterator[Diagnostic]:
    excluded = [column for column in report.columns if column.is_auto_excluded]
    if not excluded:
        return
    names_by_reason = defaultdict(list)
    for column in excluded:
        names_by_reason[column.exclusion_reason].append(column.name)
    summary = "; ".join(
        f"{format_list(quote_names(names))} ({reason})" for reason, names in names_by_reason.items()
    )
    message = f"Left out: {summary}. To use a column, list it under `keep`."
    if DATE_EXCLUSION_REASON in names_by_reason and not has_times:
        message += " To test on later rows than were trained on, name a date as `validation.time`."
    columns = tuple(column.name for column in excluded)
    yield Diagnostic(DiagnosticKind.EXCLUDED_COLUMNS, message, columns=columns)


def _diagnose_text_columns(schema: Schema) -> Iterator[Diagnostic]:
    if text_columns := tuple(spec.name for spec in schema.fields if spec.kind == "text"):
        yield Diagnostic(
            DiagnosticKind.TEXT_COLUMNS,
            "Read as free text, by TF-IDF of words and pairs of words: "
            f"{format_list(quote_names(text_columns))}. If a text was written once the label was "
            "known, list it under `drop`.",
            columns=text_columns,
        )


def _diagnose_audit_decisions(dataset: Dataset) -> Iterator[Diagnostic]:
    for decision in dataset.parse_report.audit_decisions:
        is_group = decision.kind in (DecisionKind.GROUP, DecisionKind.NAME_PART)
        kind = DiagnosticKind.GROUP_COLUMN if is_group else DiagnosticKind.LEAK_PREVENTED
        message = decision.describe(has_fixed_split=dataset.folds is not None)
        yield Diagnostic(kind, message, columns=decision.columns)


def _diagnose_labels(report: ParseReport) -> Iterator[Diagnostic]:
    if report.unlabelled_row_count:
        yield _make_missing_label_diagnostic(report.unlabelled_row_count)
    for prefix, samples in (
        ("The `labels` file has no row for", report.samples_without_labels),
        ("Only the `labels` file has", report.labels_without_samples),
    ):
        if samples:
            message = f"{prefix} {format_list(quote_names(samples), _MAX_LISTED_SAMPLES)}."
            yield Diagnostic(DiagnosticKind.UNMATCHED_SAMPLES, message, values=tuple(samples))


def _diagnose_stray_labels(report: ParseReport, schema: Schema) -> Iterator[Diagnostic]:
    if report.stray_labels:
        yield Diagnostic(
            DiagnosticKind.STRAY_LABELS,
            f"Set aside, as no class of '{schema.target}': "
            f"{format_list(map(str, report.stray_labels))}. To use a label as a class, list all "
            "classes under `classes`.",
            columns=(schema.target,),
            values=tuple(stray.label for stray in report.stray_labels),
        )
    if report.stray_test_labels:  # no `values`: `classes` cannot name a label that training lacks
        yield Diagnostic(
            DiagnosticKind.STRAY_LABELS,
            f"Set aside in the test file: {format_list(map(str, report.stray_test_labels))}.",
            columns=(schema.target,),
        )


def _diagnose_nonresponse_codes(report: ParseReport) -> Iterator[Diagnostic]:
    if labels_by_column := report.nonresponse_labels:
        summary = format_list(
            f"'{name}' ({', '.join(quote_names(labels))})"
            for name, labels in labels_by_column.items()
        )
        yield Diagnostic(
            DiagnosticKind.NONRESPONSE_CODES,
            f"Codes whose value labels mean no answer were read as missing values in {summary}. "
            "To use the codes, list the column under `as_written`.",
            columns=tuple(labels_by_column),
        )


def _diagnose_merged_variants(report: ParseReport, schema: Schema) -> Iterator[Diagnostic]:
    if report.merged_labels:
        message = _describe_merged_variants(schema.target, report.merged_labels, "class")
        yield Diagnostic(DiagnosticKind.MERGED_LABELS, message, columns=(schema.target,))
    if merged_columns := [column for column in report.columns if column.merged_variants]:
        names = tuple(column.name for column in merged_columns)
        message = " ".join(
            _describe_merged_variants(column.name, column.merged_variants, "category")
            for column in merged_columns[:_MAX_LISTED_ITEMS]
        )
        if remaining := quote_names(names[_MAX_LISTED_ITEMS:]):
            message += f" The same goes for {format_list(remaining, len(remaining))}."
        yield Diagnostic(DiagnosticKind.MERGED_VALUES, message, columns=names)


def _describe_merged_variants(column_name: str, merged_variants: list[list[str]], noun: str) -> str:
    equations = (" = ".join(map(repr, variants)) for variants in merged_variants)
    return (
        f"In '{column_name}', spellings of one {noun} were merged: "
        f"{format_list(equations, _MAX_LISTED_ITEMS)}. To tell them apart, list the column under "
        "`as_written`."
    )


def _diagnose_censored_values(report: ParseReport) -> Iterator[Diagnostic]:
    if censored_columns := [column for column in report.columns if column.censored_count]:
        summary = format_list(
            f"'{column.name}' ({format_count(column.censored_count, 'cell')})"
            for column in censored_columns
        )
        yield Diagnostic(
            DiagnosticKind.CENSORED_VALUES,
            f"Values such as <0.3 or >100 were read as the limit itself, and any such as <LOD as "
            f"0, in {summary}. To treat them as missing values, list them under `missing`; or "
            "list the column under `categorical`.",
            columns=tuple(column.name for column in censored_columns),
        )


def _diagnose_units(schema: Schema) -> Iterator[Diagnostic]:
    if specs := [spec for spec in schema.fields if spec.unit]:
        summary = format_list(
            f"'{spec.name}' ({spec.unit}{', in minutes' * (spec.unit in DURATION_NOTATIONS)})"
            for spec in specs
        )
        yield Diagnostic(
            DiagnosticKind.UNITS,
            f"Read as numbers: {summary}. Any value in another unit was converted. If these are "
            "codes, list the column under `categorical`.",
            columns=tuple(spec.name for spec in specs),
        )


def _diagnose_missing_markers(schema: Schema) -> Iterator[Diagnostic]:
    """Report classes and categories that look like missing-value markers."""
    fix = "If it marks a missing value, list it under `missing`."
    if labels := [name for name in schema.classes if name.lower() in _SUSPICIOUS_CLASS_NAMES]:
        yield Diagnostic(
            DiagnosticKind.MISSING_MARKER_AS_CLASS,
            f"'{labels[0]}' is taken for a class. {fix}",
            columns=(schema.target,),
            values=tuple(labels),
        )
    occurrences = [
        (spec.name, level)
        for spec in schema.fields
        for level in spec.levels
        if level.lower() in AMBIGUOUS_MISSING_MARKERS
    ]
    if occurrences:
        summary = format_list(f"'{level}' in '{name}'" for name, level in occurrences)
        yield Diagnostic(
            DiagnosticKind.MISSING_MARKER_AS_CATEGORY,
            f"Taken for a category, apart from any blank cells: {summary}. {fix}",
            columns=tuple(dict.fromkeys(name for name, _ in occurrences)),
            values=tuple(dict.fromkeys(level for _, level in occurrences)),
        )
