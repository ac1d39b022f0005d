"""The cross-validation results of one dataset's models, with the true labels."""

from dataclasses import dataclass
from functools import cached_property

from separatrix.comparison.out_of_fold import build_out_of_fold_index
from separatrix.data.dataset import Dataset
from separatrix.metrics.classification import MetricInput, Prediction
from separatrix.model_selection.config import ScoringConfig, resolve_metric
from separatrix.model_selection.results import CrossValidationResult
from separatrix.model_selection.splits import Splits
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class EvaluationSet:
    """The input of all comparisons and analyses of one dataset.

    Attributes
    ----------
    dataset : Dataset
    splits : Splits
        The splits on which every model was validated.
    models : dict of str to CrossValidationResult
        By model name, including failed and skipped models.
    scoring : ScoringConfig
    is_threshold_configured : bool
        Whether the study sets `validation.threshold`.
    """

    dataset: Dataset
    splits: Splits
    models: dict[str, CrossValidationResult]
    scoring: ScoringConfig
    is_threshold_configured: bool = False

    @cached_property
    def positive_class(self) -> int:
        return self.dataset.resolve_positive_class(self.scoring.positive)

    @cached_property
    def metric(self) -> str:
        """The name of the primary metric."""
        return resolve_metric(self.scoring.metric, self.dataset)

    @cached_property
    def successful_models(self) -> dict[str, CrossValidationResult]:
        return {name: result for name, result in self.models.items() if result.status == "ok"}

    @cached_property
    def out_of_fold(self) -> OutOfFoldIndex:
        return build_out_of_fold_index(
            self.dataset.classes, self.splits, self.splits.independent_units, self.positive_class
        )

    @cached_property
    def model_metrics(self) -> dict[str, OutOfFoldMetrics]:
        return {
            name: OutOfFoldMetrics(self.out_of_fold, result.prediction)
            for name, result in self.successful_models.items()
        }

    @cached_property
    def positive_probabilities(self) -> dict[str, Array]:
        """Out-of-fold probabilities of the positive class, by model, each of shape (rows,).

        Baselines and models without probabilities are omitted. Empty unless there are two classes.
        """
        if self.dataset.class_count != 2:
            return {}
        return {
            name: result.prediction.probabilities[:, self.positive_class]
            for name, result in self.successful_models.items()
            if not result.is_baseline and result.prediction.probabilities is not None
        }

    @property
    def y_true(self) -> Array:
        return self.out_of_fold.y_true

    def pool_predictions(self, prediction: Prediction) -> MetricInput:
        return self.out_of_fold.pool_predictions(prediction)
