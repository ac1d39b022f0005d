"""Tunes and fits a model on an outer split's training rows, then scores it on the test rows."""

from dataclasses import dataclass

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.data.sparse_features import format_sparse_column_name
from separatrix.errors import format_exception, require
from separatrix.inspection.feature_usage import shortlist_features
from separatrix.inspection.permutation_importance import (
    compute_permutation_importance,
    compute_sparse_importance,
)
from separatrix.metrics.classification import MetricInput, Prediction
from separatrix.model_selection.grid_search import GridSearch
from separatrix.model_selection.results import FoldResult, InnerPredictions, TuningResult
from separatrix.model_selection.splits import build_inner_fold_masks
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.trainer import ModelTrainer
from separatrix.utils.typing import Array

_TRAIN_ACCURACY_ROW_COUNT = 1000


@dataclass(frozen=True)
class TunedModel:
    pipeline: FittedPipeline
    row_indices: Array  # of its training rows
    tuning: TuningResult
    inner_predictions: InnerPredictions | None = None


def tune_and_fit(
    trainer: ModelTrainer, dataset: Dataset, assignments: Array, positive: int
) -> TunedModel:
    """Search the grid, then fit the best candidate on all training rows.

    Parameters
    ----------
    assignments : ndarray of shape (rows,)
        Each row's inner fold. Rows with a negative value are not used.
    positive : int
        The index of the positive class.
    """
    row_indices = _sample_rows(np.flatnonzero(assignments >= 0), dataset, trainer)
    candidates = trainer.config.list_candidates()
    hyperparameters, inner_scores, grid_error = candidates[0], None, None
    if len(candidates) > 1:
        search = GridSearch(trainer, dataset, row_indices, assignments[row_indices], positive)
        hyperparameters, inner_scores = search.run()
        grid_error = format_exception(search.errors[0]) if search.errors else None
    data = trainer.preprocess(dataset, row_indices, hyperparameters)
    pipeline = trainer.fit(data, hyperparameters)
    hit_iteration_limit = pipeline.model.hit_iteration_limit
    tuning = TuningResult(hyperparameters, inner_scores, grid_error, hit_iteration_limit)
    return TunedModel(pipeline, row_indices, tuning)


def predict_inner_folds(
    trainer: ModelTrainer, dataset: Dataset, assignments: Array, tuned: TunedModel
) -> InnerPredictions:
    """Predict the training rows out of fold. In-sample predictions would be overconfident."""
    hyperparameters, row_indices = tuned.tuning.hyperparameters, tuned.row_indices
    masks = build_inner_fold_masks(assignments[row_indices], dataset.times is not None)
    predicted_rows, predictions = [], []
    for is_train, is_held_out in zip(*masks, strict=True):
        data = trainer.preprocess(dataset, row_indices[is_train], hyperparameters)
        if data.class_count > 1:
            pipeline = trainer.fit(data, hyperparameters)
            predicted_rows.append(row_indices[is_held_out])
            predictions.append(pipeline.predict(dataset.values, row_indices[is_held_out]))
    require(predictions, "no inner fold has two classes to choose a threshold by. Add rows.")
    return InnerPredictions(np.concatenate(predicted_rows), Prediction.concatenate(predictions))


def score_split(
    tuned: TunedModel,
    dataset: Dataset,
    test_indices: Array,
    positive: int,
    metric: str,
    importance_row_count: int,
) -> tuple[Prediction, FoldResult]:
    """Predict the test rows, and measure training accuracy and importances on samples."""
    pipeline, rng = tuned.pipeline, np.random.default_rng(test_indices[:8])
    prediction = pipeline.predict(dataset.values, test_indices)
    train_sample = rng.permutation(tuned.row_indices)[:_TRAIN_ACCURACY_ROW_COUNT]
    train_prediction = pipeline.predict(dataset.values, train_sample, with_scores=False)
    train_accuracy = float((train_prediction.classes == dataset.classes[train_sample]).mean())
    if not importance_row_count:
        return prediction, FoldResult(tuned.tuning, train_accuracy, None)

    positions = rng.permutation(len(test_indices))[:importance_row_count]
    test_sample = test_indices[positions]
    baseline = MetricInput(
        dataset.classes[test_sample], prediction.take(positions), dataset.class_count, positive
    )
    values = dataset.values[test_sample]
    feature_indices, sparse_keys = shortlist_features(pipeline, dataset, tuned.row_indices)
    importance = compute_permutation_importance(
        pipeline, values, baseline, metric, rng, feature_indices
    )
    sparse_importance: dict[str, float] = {}
    for feature_index, keys in sparse_keys.items():
        losses = compute_sparse_importance(
            pipeline, values, baseline, metric, rng, feature_index, keys
        )
        names = (format_sparse_column_name("", key) for key in keys.tolist())
        sparse_importance |= dict(zip(names, losses.tolist(), strict=True))
    return prediction, FoldResult(tuned.tuning, train_accuracy, importance, sparse_importance)


def _sample_rows(row_indices: Array, dataset: Dataset, trainer: ModelTrainer) -> Array:
    """Draw a stratified sample of about `max_rows` rows, if there are more."""
    max_rows = trainer.config.max_rows
    if max_rows is None or len(row_indices) <= max_rows:
        return row_indices
    rng, classes = np.random.default_rng(trainer.seed), dataset.classes[row_indices]
    samples = []
    for class_index in np.unique(classes):
        members = rng.permutation(row_indices[classes == class_index])
        sample_size = -(-len(members) * max_rows // len(row_indices))  # rounded up
        samples.append(members[:sample_size])
    return np.sort(np.concatenate(samples))
