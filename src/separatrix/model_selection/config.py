"""The validation settings of a study."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from separatrix.data.config import ColumnRef
from separatrix.data.dataset import Dataset
from separatrix.data.parsing.normalization import ClassLabel
from separatrix.errors import StudyError, make_unknown_name_error, require
from separatrix.metrics.classification import METRICS
from separatrix.models.config import AUTO_METRIC

_MAX_IMBALANCE_FOR_ACCURACY = 2  # the largest class size over the smallest
_MAX_PERMUTATIONS = 100_000


@dataclass(frozen=True)
class ScoringConfig:
    """The validation settings that a model's cross-validation depends on, beyond the splits."""

    metric: str = AUTO_METRIC
    positive: ClassLabel | None = None
    importance_rows: int = 1000
    needs_inner_predictions: bool = False  # to fit a threshold or a recalibration on


@dataclass(frozen=True)
class ThresholdConfig:
    """How to select a decision threshold. If all fields are None, maximize Youden's J."""

    probability: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None

    @classmethod
    def from_setting(cls, setting: Any) -> Self:
        """Parse the `threshold` key of a study file."""
        match setting:
            case str() if setting.lower() == "youden":
                return cls()
            case int() | float() if 0 < setting < 1:
                return cls(probability=setting)
            case {
                "missed": int() | float() as false_negative_cost,
                "false_alarm": int() | float() as false_positive_cost,
            } if len(setting) == 2 and min(false_negative_cost, false_positive_cost) > 0:
                total_cost = false_positive_cost + false_negative_cost
                return cls(probability=false_positive_cost / total_cost)
            case {"sensitivity": int() | float() as rate} if len(setting) == 1 and 0 < rate <= 1:
                return cls(sensitivity=rate)
            case {"specificity": int() | float() as rate} if len(setting) == 1 and 0 < rate <= 1:
                return cls(specificity=rate)
        raise StudyError(
            f"`threshold` cannot be {setting!r}. Give a probability between 0 and 1, youden, "
            "{sensitivity: 0.9}, {specificity: 0.9}, or costs as in {missed: 5, false_alarm: 1}."
        )


@dataclass(frozen=True)
class PostProcessingConfig:
    threshold: ThresholdConfig | None
    recalibrate: bool

    @property
    def needs_inner_predictions(self) -> bool:
        has_fixed_threshold = self.threshold and self.threshold.probability
        return self.recalibrate or not has_fixed_threshold


@dataclass(frozen=True)
class AnalysisConfig:
    """Settings of the analyses of stored predictions. Changing them refits no model."""

    contrasts: list[list[str]] = field(default_factory=list)
    focus: list[str] = field(default_factory=list)
    reference: dict[str, str] = field(default_factory=dict)  # a level per categorical column


@dataclass(frozen=True)
class ValidationConfig(AnalysisConfig):
    metric: str = AUTO_METRIC
    positive: ClassLabel | None = None
    importance_rows: int = 1000
    time: Literal[False] | ColumnRef | None = None  # False disables detection
    threshold: Any = None
    recalibrate: bool = False
    subgroups: list[ColumnRef] = field(default_factory=list)
    learning_curve: bool = False
    permutations: int = 0
    group: Literal[False] | ColumnRef | None = None  # False also disables detection
    fold_column: ColumnRef | None = None
    test_file: str | None = None
    test_sha256: str | None = None
    margin: float = 0.01  # a simpler model may score this much less, and still be recommended

    def __post_init__(self) -> None:
        check_metric(self.metric)
        require(
            self.importance_rows >= 0,
            f"importance_rows must be 0 or more, got importance_rows={self.importance_rows}.",
        )
        require(
            0 <= self.permutations <= _MAX_PERMUTATIONS,
            f"permutations must be between 0 and {_MAX_PERMUTATIONS:,}, "
            f"got permutations={self.permutations}.",
        )
        require(self.margin >= 0, f"margin must be 0 or more, got margin={self.margin}.")
        for pair in self.contrasts:
            require(
                len(set(pair)) == len(pair) == 2,
                f"`contrasts` lists pairs of different models, as in [[full, base]], got {pair}.",
            )
        if self.threshold is not None:
            ThresholdConfig.from_setting(self.threshold)

    @property
    def postprocessing(self) -> PostProcessingConfig | None:
        threshold = None if self.threshold is None else ThresholdConfig.from_setting(self.threshold)
        if threshold or self.recalibrate:
            return PostProcessingConfig(threshold, self.recalibrate)
        return None

    @property
    def analysis(self) -> AnalysisConfig:
        return AnalysisConfig(self.contrasts, self.focus, self.reference)

    @property
    def is_clinical(self) -> bool:
        """Whether it sets anything that is typical of a clinical prediction model study."""
        return bool(self.postprocessing or self.contrasts or self.subgroups or self.test_file)

    @property
    def scoring(self) -> ScoringConfig:
        postprocessing = self.postprocessing
        needs_inner_predictions = bool(postprocessing and postprocessing.needs_inner_predictions)
        return ScoringConfig(
            self.metric, self.positive, self.importance_rows, needs_inner_predictions
        )


def check_metric(metric: str) -> None:
    if metric not in (AUTO_METRIC, *METRICS):
        raise make_unknown_name_error("metric", metric, (AUTO_METRIC, *METRICS))


def resolve_metric(metric: str, dataset: Dataset) -> str:
    """Resolve "auto". With imbalanced classes, accuracy rewards always predicting the largest."""
    if metric != AUTO_METRIC:
        return metric
    class_sizes = dataset.development_counts
    if class_sizes.max() <= _MAX_IMBALANCE_FOR_ACCURACY * class_sizes[class_sizes > 0].min():
        return "accuracy"
    return "roc_auc" if dataset.class_count == 2 else "balanced_accuracy"
