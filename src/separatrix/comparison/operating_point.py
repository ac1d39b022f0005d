"""The performance of a binary classifier at a probability threshold."""

from dataclasses import dataclass

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.statistics.intervals import Statistic, compute_mean_statistic
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.typing import Array

# Display labels, by the value of the `measure` column.
THRESHOLD_MEASURES = frozendict(
    sensitivity="sensitivity",
    specificity="specificity",
    ppv="PPV",
    npv="NPV",
    net_benefit="net benefit",
)
_RARE_PREVALENCE = 1 / 3
_LOW_SENSITIVITY = 0.5


@dataclass(frozen=True)
class OperatingPoint:
    """The rule that predicts the positive class where its probability is at least a threshold.

    Attributes
    ----------
    out_of_fold : OutOfFoldIndex
    probabilities : ndarray of shape (rows,)
        Of the positive class.
    row_thresholds : ndarray of shape (rows,) or float
        The threshold of each row's split.
    threshold : float
        The threshold for new rows.
    is_adopted : bool
        True if the saved model applies `threshold`; False if it is only a suggestion.
    """

    out_of_fold: OutOfFoldIndex
    probabilities: Array
    row_thresholds: Array | float
    threshold: float
    is_adopted: bool = True

    def compute_statistic(self, measure: str) -> Statistic:
        """Compute one of `THRESHOLD_MEASURES` over the pooled rows."""
        out_of_fold = self.out_of_fold
        predicted_positive = self.probabilities >= self.row_thresholds
        is_positive = out_of_fold.y_true == out_of_fold.positive_class
        if measure == "net_benefit":
            # A false positive costs the odds of the threshold, in units of true positives.
            threshold_odds = self.row_thresholds / np.maximum(1 - self.row_thresholds, 1e-12)
            benefits = predicted_positive * np.where(is_positive, 1, -threshold_odds)
            net_benefit = float(benefits.mean())
            influence = (benefits - net_benefit) / len(benefits)
            return Statistic(out_of_fold, net_benefit, influence, out_of_fold.row_weighted_size)
        denominator_masks = {
            "sensitivity": is_positive,
            "specificity": ~is_positive,
            "ppv": predicted_positive,
            "npv": ~predicted_positive,
        }
        is_correct = predicted_positive == is_positive
        return compute_mean_statistic(out_of_fold, is_correct, denominator_masks[measure])


def select_operating_point(evaluations: EvaluationSet, model_name: str) -> OperatingPoint | None:
    """Select the configured threshold or, for a rare positive class, its training prevalence.

    Parameters
    ----------
    evaluations : EvaluationSet
    model_name : str

    Returns
    -------
    OperatingPoint or None
        None if neither applies, or if the model has no positive-class probabilities.
    """
    result, out_of_fold = evaluations.models[model_name], evaluations.out_of_fold
    probabilities = evaluations.positive_probabilities.get(model_name)
    if probabilities is None:
        return None
    if result.thresholds is not None:
        assert result.postprocessor and result.postprocessor.threshold is not None
        threshold = result.postprocessor.threshold
        return OperatingPoint(out_of_fold, probabilities, result.thresholds, threshold)
    if not is_positive_class_rare(evaluations):
        return None
    positive_class = out_of_fold.positive_class
    split_prevalences = [
        _compute_rounded_prevalence(class_counts, positive_class)
        for class_counts in out_of_fold.train_class_counts
    ]
    row_thresholds = np.array(split_prevalences)[out_of_fold.split_indices]
    threshold = _compute_rounded_prevalence(evaluations.dataset.development_counts, positive_class)
    return OperatingPoint(out_of_fold, probabilities, row_thresholds, threshold, is_adopted=False)


def is_positive_class_rare(evaluations: EvaluationSet) -> bool:
    class_counts = evaluations.dataset.development_counts
    if len(class_counts) != 2:
        return False
    return class_counts[evaluations.positive_class] < _RARE_PREVALENCE * class_counts.sum()


def detect_low_sensitivity(evaluations: EvaluationSet, model_name: str) -> float | None:
    """The sensitivity of the predicted classes, if it is low and the positive class is rare."""
    is_positive = evaluations.y_true == evaluations.positive_class
    if not (is_positive_class_rare(evaluations) and is_positive.any()):
        return None
    predicted_classes = evaluations.models[model_name].prediction.classes
    sensitivity = float(np.mean(predicted_classes[is_positive] == evaluations.positive_class))
    return sensitivity if sensitivity < _LOW_SENSITIVITY else None


def _compute_rounded_prevalence(class_counts: Array, positive_class: int) -> float:
    """Rounded to two significant digits, so that it can be copied into a study file."""
    return float(f"{class_counts[positive_class] / class_counts.sum():.2g}")
