"""A trained linear classifier."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from separatrix.method_registry import get_traits
from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, StoredModel, check_finite_outputs
from separatrix.optimization.config import TrainingConfig
from separatrix.preprocessing.feature_selection import compute_column_stds
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.targets import predict_class_indices
from separatrix.utils.typing import Array

Link = Literal["joint", "one_vs_all"] | None


@dataclass(frozen=True)
class LinearModel(FittedModel):
    """The weights of a linear classifier, and the link from its scores to probabilities.

    Attributes
    ----------
    weights : ndarray of shape (outputs, 1 + features)
        Column 0 is the bias. Two classes have one output.
    link : {"joint", "one_vs_all"} or None
        Softmax, or normalized sigmoids. None if the scores are not log-odds.
    """

    weights: Array
    link: Link
    hit_iteration_limit: bool = False

    @classmethod
    def from_config(cls, config: TrainingConfig, weights: Array) -> Self:
        has_probabilities = get_traits(config.cost_function).probabilities
        return cls(weights, config.multiclass if has_probabilities else None)

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        return cls(stored.arrays["weights"], stored.metadata["link"])

    def export(self) -> StoredModel:
        return StoredModel("linear", {"weights": self.weights}, {"link": self.link})

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        return self.predict_from_scores(self.compute_scores(design[:, 1:]), with_scores)

    def predict_from_scores(self, scores: Array, with_scores: bool) -> Prediction:
        """Do `predict` with the result of `compute_scores`."""
        check_finite_outputs(scores.T)  # the classes alone would not show it
        classes = self.predict_classes(scores)
        if not with_scores:
            return Prediction(classes)
        probabilities = self.compute_probabilities(scores) if self.link else None
        return Prediction(classes, scores.T, probabilities)

    def compute_scores(self, features: DesignMatrix) -> Array:
        """Return the scores, (outputs, rows), of `features`, which has no bias column."""
        return self.weights[:, 1:] @ features.T + self.weights[:, :1]

    def predict_classes(self, scores: Array) -> Array:
        """Return the class indices, (rows,)."""
        return predict_class_indices(scores)

    def compute_probabilities(self, scores: Array) -> Array:
        """Return the class probabilities, (rows, classes)."""
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        elif self.link == "one_vs_all":
            scores = -np.logaddexp(0, -scores)
        # Shift by the maximum so that exp cannot overflow.
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def get_coefficients(self) -> Array | None:
        return self.weights[:, 1:]

    def get_signed_effects(self) -> Array:
        weights = self.weights[:, 1:]
        return np.vstack([-weights, weights]) if len(weights) == 1 else weights

    def compute_importances(self, design: DesignMatrix) -> Array:
        return np.abs(self.weights).max(axis=0) * compute_column_stds(design)
