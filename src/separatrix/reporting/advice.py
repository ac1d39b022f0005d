"""Explains each kind of diagnostic: its effect on the answer, and its suggested fix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum

from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.reporting import suggested_fixes
from separatrix.reporting.study_summary import StudyResults
from separatrix.reporting.suggested_fixes import ConfigPatch, DiagnosticContext
from separatrix.reporting.yaml_formatting import format_yaml


class Severity(Enum):
    """The effect of a diagnostic on the answer, in descending order. The report shows the value."""

    CRITICAL = "The answer is in doubt until you have checked this."
    INCOMPLETE = "The answer holds for what finished."
    UNKNOWN = "Check this before you rely on the answer."
    PARSING = "The answer holds if the file was read as you meant."
    MISCALIBRATED = "The scores hold, but do not read these probabilities as risks."
    SUBOPTIMAL = "The answer holds, but this model may be able to do better."
    INFO = "The answer holds."


@dataclass(frozen=True)
class DiagnosticGuidance:
    """How one kind of diagnostic is presented.

    Parameters
    ----------
    severity : Severity
        Its effect on the answer.
    purpose : str
        The clause that introduces the patch, as in "To leave it out, put this in study.yaml:".
    suggest_fix : callable, optional
        Returns the patch to the study file, which is empty if no setting helps.
    fallback : str
        The advice if there is no patch. It may contain {study}, {source} and {test_file}.
    warns_in_terminal : bool, default=False
        Whether the message is also among the warnings of answers.json, which the terminal shows.
    """

    severity: Severity
    purpose: str = ""
    suggest_fix: Callable[[DiagnosticContext], ConfigPatch] | None = None
    fallback: str = "The settings are in {study}."
    warns_in_terminal: bool = False


@dataclass(frozen=True)
class Advice:
    """A diagnostic as the report shows it."""

    dataset: str
    message: str
    severity: Severity
    action: str
    patch_yaml: str  # empty if no setting helps

    @property
    def is_serious(self) -> bool:
        return self.severity in (Severity.CRITICAL, Severity.INCOMPLETE)


_KEEP_ONLY = "To go on without it, keep only these entries"
_IF_SO = "If so, put this"
_EDIT_SOURCE = "No setting fixes this: edit {source}."

GUIDANCE: Mapping[DiagnosticKind, DiagnosticGuidance] = frozendict(
    {
        DiagnosticKind.TARGET_LEAKAGE: DiagnosticGuidance(
            Severity.CRITICAL,
            "To leave it out, put this",
            suggested_fixes.drop_columns,
            warns_in_terminal=True,
        ),
        DiagnosticKind.DUPLICATE_ROWS: DiagnosticGuidance(
            Severity.CRITICAL,
            "To keep them together, put this",
            suggested_fixes.group_duplicate_rows,
            fallback=_EDIT_SOURCE,
        ),
        DiagnosticKind.FAILED: DiagnosticGuidance(
            Severity.INCOMPLETE,
            _KEEP_ONLY,
            suggested_fixes.remove_failed_entries,
            warns_in_terminal=True,
        ),
        DiagnosticKind.DIVERGED: DiagnosticGuidance(
            Severity.INCOMPLETE, "For a safer step, put this", suggested_fixes.reduce_step_size
        ),
        DiagnosticKind.NOT_RANKED: DiagnosticGuidance(
            Severity.INCOMPLETE,
            "To rank all, put this",
            lambda context: context.make_validation_patch(metric="accuracy"),
        ),
        DiagnosticKind.NOT_CONVERGED: DiagnosticGuidance(
            Severity.SUBOPTIMAL, "To allow more, put this", suggested_fixes.raise_iteration_limit
        ),
        DiagnosticKind.SUBSAMPLED: DiagnosticGuidance(
            Severity.SUBOPTIMAL, "To use all rows, put this", suggested_fixes.raise_row_limit
        ),
        DiagnosticKind.GRID_EDGE: DiagnosticGuidance(
            Severity.SUBOPTIMAL, "To widen the search, put this", suggested_fixes.extend_grid
        ),
        DiagnosticKind.GRID_FAILED: DiagnosticGuidance(
            Severity.SUBOPTIMAL,
            "To search the rest, put this",
            suggested_fixes.remove_failed_candidates,
        ),
        DiagnosticKind.OVERFITTING: DiagnosticGuidance(
            Severity.SUBOPTIMAL,
            "To tune a penalty, put this",
            lambda context: context.make_models_patch(tune={"l2": [10, 1, 0.1, 0.01]}),
        ),
        DiagnosticKind.MISCALIBRATION: DiagnosticGuidance(
            Severity.MISCALIBRATED,
            "To recalibrate on the training rows, put this",
            suggested_fixes.enable_recalibration,
            fallback="Recalibrate the model on new rows from the population in which it will be "
            "used. The training rows cannot correct a difference between populations.",
        ),
        DiagnosticKind.DIMENSIONALITY_REDUCED: DiagnosticGuidance(
            Severity.SUBOPTIMAL,
            fallback="A model's `select` sets how many columns it gets, in {study}.",
        ),
        DiagnosticKind.TUNING_METRIC_FALLBACK: DiagnosticGuidance(
            Severity.INFO,
            "To ask for that, put this",
            lambda context: context.make_models_patch(metric="accuracy"),
        ),
        DiagnosticKind.NOT_SAVED: DiagnosticGuidance(
            Severity.INFO, _KEEP_ONLY, suggested_fixes.remove_models
        ),
        DiagnosticKind.NO_BETTER_THAN_BASELINE: DiagnosticGuidance(
            Severity.INFO, "As a next step, put this", suggested_fixes.remove_weak_models
        ),
        DiagnosticKind.NO_THRESHOLD: DiagnosticGuidance(
            Severity.INFO,
            "To include them, put this",
            lambda context: context.make_validation_patch(recalibrate=True),
        ),
        DiagnosticKind.POOLED_SCORES: DiagnosticGuidance(
            Severity.INFO, "For fuller folds, put this", suggested_fixes.reduce_fold_count
        ),
        DiagnosticKind.RARE_CLASS: DiagnosticGuidance(
            Severity.INFO,
            "To leave them out, put this",
            suggested_fixes.exclude_rare_classes,
            fallback=_EDIT_SOURCE,
        ),
        DiagnosticKind.SEPARATION: DiagnosticGuidance(
            Severity.INFO,
            "For a small penalty, put this",
            lambda context: context.make_models_patch(l2=0.001),
        ),
        DiagnosticKind.EXCLUDED_COLUMNS: DiagnosticGuidance(
            Severity.PARSING,
            "To use them, put this",
            suggested_fixes.include_columns,
            warns_in_terminal=True,
        ),
        DiagnosticKind.LEAK_PREVENTED: DiagnosticGuidance(Severity.PARSING),
        DiagnosticKind.GROUP_COLUMN: DiagnosticGuidance(
            Severity.PARSING,
            "If its rows are unrelated, put this",
            lambda context: context.make_validation_patch(group=False),
        ),
        DiagnosticKind.MISSING_LABEL: DiagnosticGuidance(
            Severity.PARSING, fallback="To use them, fill in their labels in {source}."
        ),
        DiagnosticKind.STRAY_LABELS: DiagnosticGuidance(
            Severity.PARSING,
            "To use them as classes, put this",
            suggested_fixes.include_stray_labels,
            fallback="If a label is a mistake, correct it in {test_file}.",
            warns_in_terminal=True,
        ),
        DiagnosticKind.NONRESPONSE_CODES: DiagnosticGuidance(
            Severity.PARSING, "For that, put this", suggested_fixes.disable_normalization
        ),
        DiagnosticKind.HEADER_ROWS: DiagnosticGuidance(
            Severity.PARSING, _IF_SO, lambda context: context.make_dataset_patch(header_rows=1)
        ),
        DiagnosticKind.STRAY_QUOTE: DiagnosticGuidance(
            Severity.PARSING, _IF_SO, lambda context: context.make_dataset_patch(multiline=True)
        ),
        DiagnosticKind.MERGED_LABELS: DiagnosticGuidance(
            Severity.PARSING, "For that, put this", suggested_fixes.disable_normalization
        ),
        DiagnosticKind.MERGED_VALUES: DiagnosticGuidance(
            Severity.PARSING, "For that, put this", suggested_fixes.disable_normalization
        ),
        DiagnosticKind.UNITS: DiagnosticGuidance(
            Severity.PARSING, "For categories, put this", suggested_fixes.mark_categorical
        ),
        DiagnosticKind.CENSORED_VALUES: DiagnosticGuidance(
            Severity.PARSING, "For categories, put this", suggested_fixes.mark_categorical
        ),
        DiagnosticKind.MISSING_MARKER_AS_CLASS: DiagnosticGuidance(
            Severity.PARSING, _IF_SO, suggested_fixes.add_missing_markers
        ),
        DiagnosticKind.MISSING_MARKER_AS_CATEGORY: DiagnosticGuidance(
            Severity.PARSING, _IF_SO, suggested_fixes.add_missing_markers
        ),
        DiagnosticKind.TEXT_COLUMNS: DiagnosticGuidance(
            Severity.PARSING, _IF_SO, suggested_fixes.drop_columns
        ),
        DiagnosticKind.UNMATCHED_SAMPLES: DiagnosticGuidance(
            Severity.PARSING, fallback="To use them, give them the same names in both files."
        ),
        DiagnosticKind.TEST_FILE: DiagnosticGuidance(
            Severity.PARSING, fallback="If it is a mistake, edit {test_file}."
        ),
    }
)


def get_guidance(kind: DiagnosticKind) -> DiagnosticGuidance:
    """Return the guidance for `kind`. One without an entry is still shown, with no fix."""
    return GUIDANCE.get(kind, DiagnosticGuidance(Severity.UNKNOWN))


def build_advice(study: StudyResults, study_file: str | None) -> list[Advice]:
    """Explain every diagnostic of a study.

    Parameters
    ----------
    study : StudyResults
        The results of all datasets.
    study_file : str or None
        The file that the fixes refer to. None for a study defined in Python.

    Returns
    -------
    list of Advice
        One for each diagnostic, the most severe first.
    """
    location = study_file or "the settings that you pass to separatrix.run"
    advice_items = [
        _explain_diagnostic(study, dataset, diagnostic, location)
        for dataset, results in study.datasets.items()
        for diagnostic in results.diagnostics
    ]
    severity_order = list(Severity)
    return sorted(advice_items, key=lambda advice: severity_order.index(advice.severity))


def _explain_diagnostic(
    study: StudyResults, dataset: str, diagnostic: Diagnostic, location: str
) -> Advice:
    guidance = get_guidance(diagnostic.kind)
    context = DiagnosticContext(study, dataset, diagnostic)
    patch = guidance.suggest_fix(context) if guidance.suggest_fix else {}
    if patch:
        action = f"{guidance.purpose} in {location}:"
    else:
        config = context.config
        action = guidance.fallback.format(
            study=location, source=config.source.source, test_file=config.validation.test_file
        )
    return Advice(dataset, diagnostic.message, guidance.severity, action, format_yaml(patch))
