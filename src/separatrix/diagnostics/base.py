"""The `Diagnostic` record and its kinds.

To add a diagnostic, add a member to `DiagnosticKind`, emit it from the stage that detects the
condition, and give it an entry in `separatrix.reporting.advice.GUIDANCE`.
"""

from dataclasses import dataclass
from enum import StrEnum


class DiagnosticKind(StrEnum):
    """The condition that a diagnostic reports. Values are public: `kind` in tables/notices.csv."""

    # Reading a dataset
    EXCLUDED_COLUMNS = "left out"
    TEXT_COLUMNS = "text"
    GROUP_COLUMN = "subjects"
    LEAK_PREVENTED = "leak prevented"
    MISSING_LABEL = "no label"
    STRAY_LABELS = "stray labels"
    NONRESPONSE_CODES = "no answer"
    UNMATCHED_SAMPLES = "unmatched"
    HEADER_ROWS = "header"
    STRAY_QUOTE = "stray quote"
    MERGED_LABELS = "merged labels"
    MERGED_VALUES = "merged values"
    CENSORED_VALUES = "limits"
    UNITS = "units"
    MISSING_MARKER_AS_CLASS = "label"
    MISSING_MARKER_AS_CATEGORY = "category"
    TEST_FILE = "test file"

    # Reading rows to predict. In a test file, these are reported as TEST_FILE.
    UNSEEN_CATEGORY = "unseen category"
    BLANK_COLUMN = "blank column"

    # Training a model, or a run of the cost × optimizer grid
    FAILED = "failed"
    DIVERGED = "diverged"
    NOT_CONVERGED = "not converged"
    TUNING_METRIC_FALLBACK = "tuning"
    GRID_FAILED = "grid failed"
    NOT_SAVED = "not saved"
    SUBSAMPLED = "approximated"
    DIMENSIONALITY_REDUCED = "reduced"

    # Comparing and analysing models
    NOT_RANKED = "not ranked"
    TARGET_LEAKAGE = "leak"
    NO_BETTER_THAN_BASELINE = "no better than majority"
    GRID_EDGE = "grid edge"
    DUPLICATE_ROWS = "duplicates"
    NO_THRESHOLD = "no threshold"
    POOLED_SCORES = "pooled"
    OVERFITTING = "overfitting"
    MISCALIBRATION = "miscalibrated"
    RARE_CLASS = "rare class"
    SEPARATION = "separation"


@dataclass(frozen=True)
class Diagnostic:
    """A condition that the user should review, which the output calls a notice.

    Code decides by `kind` and the typed fields. It never searches `message`, which may abbreviate
    its lists, and whose ordinary words may coincide with the user's names.

    Parameters
    ----------
    kind : DiagnosticKind
        The condition.
    message : str
        Complete sentences for the user.
    models : tuple of str
        Every affected model, by its name in the study.
    columns : tuple of str
        Every affected column of the data file, or derived column, such as a word of a text.
    values : tuple of str
        The affected cell values, categories or class labels.
    cost, optimizer : str, optional
        The affected run of the cost × optimizer grid, by its names in the study.
    """

    kind: DiagnosticKind
    message: str
    models: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    cost: str | None = None
    optimizer: str | None = None

    def __str__(self) -> str:
        return self.message

    def to_row(self) -> dict[str, str]:
        """Return the row of tables/notices.csv, without its `dataset` column."""
        row = {"kind": self.kind.value, "notice": self.message}
        if self.cost is not None and self.optimizer is not None:
            row |= {"cost": self.cost, "optimizer": self.optimizer}
        return row
