"""Repeats a model's cross-validation on fractions of the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.metrics.classification import Prediction
from separatrix.model_selection.config import ScoringConfig
from separatrix.model_selection.cross_validation import cross_validate
from separatrix.model_selection.splits import UNUSED, Splits
from separatrix.models.config import ModelConfig
from separatrix.utils.typing import Array

TRAINING_FRACTIONS = (1 / 8, 1 / 4, 1 / 2)  # the model's own cross-validation gives the point at 1


@dataclass(frozen=True)
class LearningCurvePoint:
    mean_row_count: float  # of the splits' training sets
    prediction: Prediction | None  # for the same test rows as the full cross-validation
    note: str | None = None  # why there is no prediction


def compute_learning_curve_points(
    dataset: Dataset, splits: Splits, model: ModelConfig, scoring: ScoringConfig, seed: int
) -> list[LearningCurvePoint]:
    """Cross-validate, with tuning, on nested subsets: one for each of TRAINING_FRACTIONS."""
    quantiles = _draw_row_quantiles(dataset, splits, seed)
    scoring = replace(scoring, importance_rows=0, needs_inner_predictions=False)
    points = []
    for fraction in TRAINING_FRACTIONS:
        is_dropped = (splits.assignments >= 0) & (quantiles >= fraction)
        assignments = np.where(is_dropped, UNUSED, splits.assignments)
        reduced_splits = replace(splits, assignments=assignments, refit_inner_folds=None)
        result, _ = cross_validate(dataset, reduced_splits, model, scoring, seed)
        mean_row_count = min((assignments >= 0).sum() / len(assignments), model.max_rows or np.inf)
        points.append(LearningCurvePoint(mean_row_count, result.held_out, result.note))
    return points


def _draw_row_quantiles(dataset: Dataset, splits: Splits, seed: int) -> Array:
    """Return (splits, rows) values in [0, 1]: uniform within each class, equal within a group."""
    units = splits.sampling_units
    if units is None:
        units = np.arange(len(dataset.classes))
    rng = np.random.default_rng(seed)
    quantiles = np.ones(splits.assignments.shape)
    for split_index in range(len(splits)):
        train_indices = splits.get_train_indices(split_index)
        _, first_rows, unit_of_row = np.unique(
            units[train_indices], return_index=True, return_inverse=True
        )
        unit_classes = dataset.classes[train_indices][first_rows]
        unit_quantiles = np.zeros(len(first_rows))
        for class_index in np.unique(unit_classes):
            members = np.flatnonzero(unit_classes == class_index)
            unit_quantiles[members] = rng.permutation(len(members)) / len(members)
        quantiles[split_index, train_indices] = unit_quantiles[unit_of_row]
    return quantiles
