"""The results of cross-validating one model."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from separatrix.inspection.results import Coefficients, DecisionRegions, SelectedFeatures
from separatrix.metrics.classification import Prediction
from separatrix.models.base import Complexity, ModelFamily, get_family
from separatrix.models.config import Hyperparameters, ModelConfig
from separatrix.models.postprocessing import PostProcessor
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class TuningResult:
    """The outcome of tuning and fitting on one set of training rows."""

    hyperparameters: Hyperparameters
    inner_scores: Array | None = None  # (candidates,): the mean over the inner folds
    grid_error: str | None = None  # the first error that a candidate raised
    hit_iteration_limit: bool = False


@dataclass(frozen=True)
class FoldResult:
    """One outer split, without its model: the forests of many splits would fill the memory."""

    tuning: TuningResult
    train_accuracy: float
    importance: Array | None  # (features,); NaN for a feature that is not shortlisted
    sparse_importance: dict[str, float] = field(default_factory=dict)  # by sparse column name
    selected_features: SelectedFeatures | None = None


@dataclass(frozen=True)
class InnerPredictions:
    """Out-of-fold predictions for a tuned model's training rows, from its inner folds."""

    row_indices: Array
    prediction: Prediction


@dataclass(frozen=True)
class CrossValidationResult:
    model: ModelConfig  # with the metric that tuning really used
    status: Literal["ok", "skipped", "failed", "diverged"]
    note: str | None = None  # the reason for a status other than "ok"
    held_out: Prediction | None = None  # for the test rows of one split after another
    folds: list[FoldResult] = field(default_factory=list)
    refit: TuningResult = field(default_factory=lambda: TuningResult({}))
    unusable_metric: str | None = None  # the requested tuning metric, if it was undefined
    hit_iteration_limit: bool = False
    sampled_row_count: int | None = None
    dense_reduction: str | None = None  # how a sparse design was made dense for the model
    save_error: str | None = None  # why the refit could not be saved
    regions: DecisionRegions | None = None  # of the first split's model
    coefficients: Coefficients | None = None
    tree: dict[str, Any] | None = None
    parameter_count: int | None = None  # of the refit; None unless the model is linear
    event_count: int | None = None  # the refit's training rows of the rarest class
    # Those of each split, then those of the refit.
    inner_predictions: list[InnerPredictions] = field(default_factory=list)
    postprocessor: PostProcessor | None = None  # of the saved model
    thresholds: Array | None = None  # for each held-out row, the threshold of its split
    uncalibrated: Prediction | None = None

    @property
    def prediction(self) -> Prediction:
        assert self.held_out is not None, f"status {self.status!r} has no predictions"
        return self.held_out

    @property
    def has_model(self) -> bool:
        return self.status == "ok" and not self.save_error

    @property
    def family(self) -> ModelFamily:
        return get_family(self.model)

    @property
    def is_baseline(self) -> bool:
        return self.family.is_baseline

    @property
    def complexity(self) -> Complexity:
        return self.family.get_complexity(
            has_coefficients=self.coefficients is not None,
            has_probabilities=bool(self.held_out and self.held_out.probabilities is not None),
            has_tree=self.tree is not None,
        )

    @property
    def train_accuracy(self) -> float:
        return float(np.mean([fold.train_accuracy for fold in self.folds] or np.nan))

    @property
    def events_per_parameter(self) -> float | None:
        if self.event_count and self.parameter_count:
            return self.event_count / self.parameter_count
        return None

    @property
    def inner_scores(self) -> Array:
        """Shape (folds, candidates). Empty if nothing was tuned."""
        return _stack_available([fold.tuning.inner_scores for fold in self.folds])

    @property
    def importance(self) -> Array:
        """Shape (folds, features), with 0 outside a fold's shortlist. Empty if not measured."""
        return np.nan_to_num(_stack_available([fold.importance for fold in self.folds]))

    @property
    def grid_error(self) -> str | None:
        tunings = [*(fold.tuning for fold in self.folds), self.refit]
        return next((tuning.grid_error for tuning in tunings if tuning.grid_error), None)


def _stack_available(arrays: list[Array | None]) -> Array:
    return np.array([array for array in arrays if array is not None])
