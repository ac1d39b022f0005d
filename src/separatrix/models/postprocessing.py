"""Recalibration and thresholding of a binary classifier's predictions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.metrics.classification import Prediction
from separatrix.utils.typing import Array

_MAX_PROBABILITY_FLOOR = 0.01


@dataclass(frozen=True)
class PostProcessor:
    positive: int  # the index of the positive class
    recalibration: list[float] | None = None  # Platt scaling's intercept and slope
    probability_floor: float = 0.0  # replaces a probability of 0, to keep log-odds finite
    threshold: float | None = None  # the smallest probability that is predicted positive

    def compute_probabilities(self, log_odds: Array) -> Array:
        """Return the recalibrated probabilities of the positive class."""
        intercept, slope = self.recalibration or (0, 1)
        return sigmoid(intercept + slope * log_odds)

    def recalibrate(self, prediction: Prediction) -> Prediction:
        if self.recalibration is None:
            return prediction
        log_odds = compute_log_odds(prediction, self.positive, self.probability_floor)
        positive_probabilities = self.compute_probabilities(log_odds)
        probabilities = np.column_stack([1 - positive_probabilities, positive_probabilities])
        if self.positive == 0:
            probabilities = probabilities[:, ::-1]
        return Prediction(probabilities.argmax(axis=1), probabilities, probabilities)

    def apply(self, prediction: Prediction) -> Prediction:
        """Recalibrate, then apply the threshold."""
        prediction = self.recalibrate(prediction)
        if self.threshold is None or prediction.probabilities is None:
            return prediction
        predicted_positive = prediction.probabilities[:, self.positive] >= self.threshold
        classes = np.where(predicted_positive, self.positive, 1 - self.positive)
        return Prediction(classes, prediction.scores, prediction.probabilities)

    def to_json(self) -> dict[str, Any]:
        return {
            "positive": self.positive,
            "recalibration": self.recalibration,
            "floor": self.probability_floor,
            "threshold": self.threshold,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            positive=stored["positive"],
            recalibration=stored["recalibration"],
            probability_floor=stored["floor"],
            threshold=stored["threshold"],
        )


def compute_log_odds(prediction: Prediction, positive: int, probability_floor: float) -> Array:
    """Return the log-odds of the positive class, or its score if there are no probabilities."""
    if prediction.probabilities is None:
        assert prediction.scores is not None
        return prediction.scores[:, positive]
    floored = np.where(prediction.probabilities > 0, prediction.probabilities, probability_floor)
    return np.log(floored[:, positive]) - np.log(floored[:, 1 - positive])


def compute_probability_floor(prediction: Prediction) -> float:
    """Return half the smallest positive probability, such as half a tree's vote in a forest."""
    probabilities = prediction.probabilities
    if probabilities is None:
        return _MAX_PROBABILITY_FLOOR
    return min(_MAX_PROBABILITY_FLOOR, float(probabilities[probabilities > 0].min()) / 2)


def sigmoid(log_odds: Array) -> Array:
    return np.exp(-np.logaddexp(0, -log_odds))
