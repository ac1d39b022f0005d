"""Fits a recalibration and a threshold, on predictions for training rows only."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from separatrix.metrics.classification import Prediction, UndefinedMetricError, compute_roc_counts
from separatrix.model_selection.config import PostProcessingConfig, ThresholdConfig
from separatrix.model_selection.results import CrossValidationResult, InnerPredictions
from separatrix.model_selection.splits import Splits
from separatrix.models.postprocessing import (
    PostProcessor,
    compute_log_odds,
    compute_probability_floor,
)
from separatrix.statistics.logistic_regression import fit_logistic_regression
from separatrix.utils.typing import Array

_RATE_TOLERANCE = 1e-12


def tune_postprocessing(
    result: CrossValidationResult,
    classes: Array,
    splits: Splits,
    positive: int,
    config: PostProcessingConfig,
) -> CrossValidationResult:
    """Fit a postprocessor for each split's test rows, and one for the saved model.

    Parameters
    ----------
    classes : ndarray of shape (rows,)
        The dataset's class indices.
    positive : int
        The index of the positive class.

    Returns
    -------
    CrossValidationResult
        `result` itself if the model has nothing to postprocess.
    """
    if result.status != "ok" or result.is_baseline:
        return result
    held_out = result.prediction
    if held_out.scores is None or (held_out.probabilities is None and not config.recalibrate):
        return result
    inner_predictions: Sequence[InnerPredictions | None] = [None] * (len(splits) + 1)
    if config.needs_inner_predictions:
        inner_predictions = result.inner_predictions
    if not inner_predictions:  # an ensemble with the baseline among its members
        return result
    try:
        *by_split, refit_postprocessor = (
            _fit_postprocessor(inner, classes, positive, config) for inner in inner_predictions
        )
    except UndefinedMetricError as error:
        note = f"no threshold or recalibration, as {error}"
        return CrossValidationResult(result.model, "failed", note)
    split_indices = splits.test_split_indices
    recalibrated = [
        postprocessor.recalibrate(held_out.take(split_indices == index))
        for index, postprocessor in enumerate(by_split)
    ]
    thresholds = np.array([postprocessor.threshold for postprocessor in by_split])[split_indices]
    return replace(
        result,
        held_out=Prediction.concatenate(recalibrated),
        thresholds=thresholds if config.threshold else None,
        postprocessor=refit_postprocessor,
        uncalibrated=held_out if config.recalibrate else None,
        inner_predictions=[],
    )


def _fit_postprocessor(
    inner: InnerPredictions | None, classes: Array, positive: int, config: PostProcessingConfig
) -> PostProcessor:
    if inner is None:
        assert config.threshold
        return PostProcessor(positive, threshold=config.threshold.probability)
    is_positive = classes[inner.row_indices] == positive
    if is_positive.all() or not is_positive.any():
        raise UndefinedMetricError("the inner folds hold one class only")
    postprocessor = PostProcessor(positive)
    if config.recalibrate:
        floor = compute_probability_floor(inner.prediction)
        log_odds = compute_log_odds(inner.prediction, positive, floor)
        postprocessor = PostProcessor(positive, _fit_platt_scaling(log_odds, is_positive), floor)
    if config.threshold is None:
        return postprocessor
    probabilities = postprocessor.recalibrate(inner.prediction).probabilities
    assert probabilities is not None
    threshold = _select_threshold(config.threshold, probabilities[:, positive], is_positive)
    return replace(postprocessor, threshold=threshold)


def _fit_platt_scaling(log_odds: Array, is_positive: Array) -> list[float]:
    """Return the intercept and slope. Platt's smoothed targets keep a separable fit finite."""
    positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
    if not np.ptp(log_odds):
        return [float(np.log(positive_count / negative_count)), 0.0]
    positive_target = (positive_count + 1) / (positive_count + 2)
    targets = np.where(is_positive, positive_target, 1 / (negative_count + 2))
    design = np.column_stack([np.ones(len(log_odds)), log_odds])
    return fit_logistic_regression(design, targets).coefficients.tolist()


def _select_threshold(config: ThresholdConfig, probabilities: Array, is_positive: Array) -> float:
    if config.probability is not None:
        return config.probability
    true_positives, false_positives = compute_roc_counts(is_positive, probabilities)
    sensitivity = true_positives / true_positives[-1]
    specificity = 1 - false_positives / false_positives[-1]
    if config.sensitivity is not None:
        index = np.argmax(sensitivity >= config.sensitivity - _RATE_TOLERANCE)
    elif config.specificity is not None:
        index = np.flatnonzero(specificity >= config.specificity - _RATE_TOLERANCE)[-1]
    else:
        index = np.argmax(sensitivity + specificity)
    cutoffs = np.concatenate([[1], np.unique(probabilities)[::-1], [0]])
    return float(cutoffs[index : index + 2].mean())  # halfway to the next probability
