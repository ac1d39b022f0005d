"""Permutation importance of source columns, on held-out rows."""

from collections.abc import Iterator

import numpy as np
lazy from scipy import sparse

from separatrix.data.sparse_features import (
    FeatureMatrix,
    MixedFeatureMatrix,
    SparseFeature,
    get_dense_values,
    get_sparse_features,
)
from separatrix.metrics.classification import METRICS, MetricInput, Prediction
from separatrix.models.pipeline import FittedPipeline
from separatrix.utils.typing import Array

_BATCH_CELL_COUNT = 4_000_000


def compute_permutation_importance(
    pipeline: FittedPipeline,
    values: FeatureMatrix,
    baseline: MetricInput,
    metric: str,
    rng: np.random.Generator,
    feature_indices: Array | None = None,
) -> Array:
    """Measure how much the metric worsens when each feature is permuted.

    Parameters
    ----------
    values : matrix of shape (rows, features)
    baseline : MetricInput
        The labels of those rows, and the pipeline's prediction for them.
    feature_indices : ndarray, optional
        The features to measure. By default, all.

    Returns
    -------
    ndarray of shape (features,)
        NaN for a feature that is not measured.
    """
    original = get_dense_values(values)
    row_count, feature_count = original.shape
    if feature_indices is None:
        feature_indices = np.arange(feature_count)
    permuted = original[rng.permutation(row_count)]
    # Only rows whose value changes need a new prediction; in sparse data those are few.
    is_changed = (permuted != original) & ~(np.isnan(permuted) & np.isnan(original))
    importances = np.full(feature_count, np.nan)
    importances[feature_indices] = 0
    batch_size = max(1, _BATCH_CELL_COUNT // original.size)
    for start in range(0, len(feature_indices), batch_size):
        batch = feature_indices[start : start + batch_size]
        batch_positions, rows = np.nonzero(is_changed.T[batch])
        if not len(rows):
            continue
        columns = batch[batch_positions]
        altered = values[rows]
        altered[np.arange(len(rows)), columns] = permuted[rows, columns]
        for column, loss in _compute_losses(pipeline, altered, rows, columns, baseline, metric):
            importances[column] = loss
    return importances


def compute_sparse_importance(
    pipeline: FittedPipeline,
    values: FeatureMatrix,
    baseline: MetricInput,
    metric: str,
    rng: np.random.Generator,
    feature_index: int,
    keys: Array,
) -> Array:
    """Do `compute_permutation_importance` for the columns `keys` of one sparse feature.

    All permutations are predicted in one call. The result has shape (len(keys),).
    """
    sparse_features = get_sparse_features(values)
    feature = sparse_features[feature_index]
    matrix = feature.get_rows(values[:, feature_index])
    key_columns = feature.keys.searchsorted(keys)
    original = matrix[:, key_columns].toarray()
    permuted = original[rng.permutation(len(values))]
    columns, rows = np.nonzero((permuted != original).T)
    importances = np.zeros(len(keys))
    if not len(rows):
        return importances
    coordinates = np.arange(len(rows)), key_columns[columns]
    shape = len(rows), matrix.shape[1]
    removed = sparse.csr_array((original[rows, columns], coordinates), shape)
    inserted = sparse.csr_array((permuted[rows, columns], coordinates), shape)
    altered_feature = SparseFeature.from_matrix(matrix[rows] - removed + inserted, feature.keys)
    altered = MixedFeatureMatrix(
        get_dense_values(values)[rows], sparse_features | {feature_index: altered_feature}
    )
    altered[:, feature_index] = np.arange(len(rows))
    for column, loss in _compute_losses(pipeline, altered, rows, columns, baseline, metric):
        importances[column] = loss
    return importances


def _compute_losses(
    pipeline: FittedPipeline,
    altered: FeatureMatrix,
    rows: Array,
    columns: Array,
    baseline: MetricInput,
    metric: str,
) -> Iterator[tuple[int, float]]:
    """Yield each column's loss. `altered[i]` is row `rows[i]` with `columns[i]` permuted."""
    row_count, baseline_score = len(baseline.y_true), baseline.compute_metric(metric)
    altered_prediction = pipeline.predict(altered, with_scores=METRICS[metric].needs_scores)
    combined = Prediction.concatenate([baseline.prediction, altered_prediction])
    for column in np.unique(columns):
        altered_indices = np.flatnonzero(columns == column)
        source_indices = np.arange(row_count)
        source_indices[rows[altered_indices]] = row_count + altered_indices
        prediction = combined.take(source_indices)
        score = MetricInput(
            baseline.y_true, prediction, baseline.class_count, baseline.positive_class
        ).compute_metric(metric)
        yield column, METRICS[metric].sign * (baseline_score - score)
