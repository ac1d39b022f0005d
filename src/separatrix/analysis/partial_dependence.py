"""Partial dependence of a saved model's probabilities on its most important features."""

from collections.abc import Iterator

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.schema import FeatureSpec
from separatrix.models.base import NonFinitePredictionError
from separatrix.serialization.archive import SavedModel
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_MAX_FEATURES = 4
_MAX_SAMPLE_ROWS = 200
_MAX_GRID_POINTS = 15
_MAX_LEVELS = 8
_MAX_CLASSES = 6


def build_partial_dependence_rows(
    evaluations: EvaluationSet, model_name: str, saved_model: SavedModel
) -> Iterator[TableRow]:
    """The mean and quartiles of the predicted probability, with one feature fixed in all rows."""
    dataset, schema = evaluations.dataset, evaluations.dataset.schema
    if schema.image_shape or dataset.class_count > _MAX_CLASSES:
        return
    sample_rows = np.random.default_rng(0).permutation(dataset.development_rows)[:_MAX_SAMPLE_ROWS]
    is_binary = dataset.class_count == 2
    class_indices = [evaluations.positive_class] if is_binary else range(dataset.class_count)
    for feature_index in _select_top_features(evaluations, model_name, saved_model):
        feature = schema.fields[feature_index]
        grid = _build_grid(feature, dataset.values[dataset.development_rows, feature_index])
        modified_values = dataset.values[np.tile(sample_rows, len(grid))]
        modified_values[:, feature_index] = grid.repeat(len(sample_rows))
        try:
            prediction = saved_model.predict(modified_values)
        except NonFinitePredictionError:  # these rows are synthetic, so only the curve is undefined
            continue
        probabilities = prediction.probabilities
        if probabilities is None:
            probabilities = np.eye(dataset.class_count)[prediction.classes]
        unit_scale = schema.divide_by if feature.kind == "number" else 1
        for grid_value, grid_probabilities in zip(
            grid, np.split(probabilities, len(grid)), strict=True
        ):
            level = feature.levels[int(grid_value)] if feature.kind == "category" else None
            for class_index in class_indices:
                class_probabilities = grid_probabilities[:, class_index]
                q1, q3 = np.quantile(class_probabilities, [0.25, 0.75])
                yield {
                    "model": model_name,
                    "column": feature.name,
                    "value": None if level else grid_value * unit_scale,
                    "level": level,
                    "class": schema.classes[class_index],
                    "mean": class_probabilities.mean(),
                    "q1": q1,
                    "q3": q3,
                }


def _select_top_features(
    evaluations: EvaluationSet, model_name: str, saved_model: SavedModel
) -> list[int]:
    """By permutation importance. An ensemble has none, so its members' mean is used."""
    member_names = evaluations.models[model_name].model.members or [model_name]
    fold_importances = [evaluations.models[name].importance for name in member_names]
    member_importances = [values.mean(axis=0) for values in fold_importances if values.size]
    if not member_importances:
        return []
    importances, features = np.mean(member_importances, axis=0), saved_model.schema.fields
    ranked_indices = [
        index
        for index in np.argsort(-importances, kind="stable")
        if features[index].kind != "unused" and not features[index].has_sparse_storage
    ]
    if len(ranked_indices) <= _MAX_FEATURES:
        return ranked_indices
    return [index for index in ranked_indices[:_MAX_FEATURES] if importances[index] > 0]


def _build_grid(feature: FeatureSpec, values: Array) -> Array:
    """Quantiles of a numeric feature, or the most frequent codes of a categorical one."""
    observed_values = values[~np.isnan(values)]
    if not len(observed_values):
        return np.zeros(1)
    if feature.kind != "category":
        quantiles = np.linspace(0.025, 0.975, _MAX_GRID_POINTS)
        return np.unique(np.quantile(observed_values, quantiles, method="nearest"))
    codes, frequencies = np.unique(observed_values, return_counts=True)
    return np.sort(codes[np.argsort(-frequencies, kind="stable")][:_MAX_LEVELS])
