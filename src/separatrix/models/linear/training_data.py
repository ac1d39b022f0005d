"""A design matrix with its class labels and sample weights."""

from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from separatrix.optimization.config import TrainingConfig
from separatrix.utils.design_matrix import DesignMatrix, is_sparse
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class TrainingData:
    """The rows that a linear model is trained or measured on.

    Attributes
    ----------
    design : ndarray or csr_array of shape (rows, 1 + features)
        Column 0 is all ones. Any sparse format is converted to `csr_array`.
    classes : ndarray of shape (rows,)
        Class indices, from 0.
    class_count : int
    sample_weights : ndarray of shape (rows,), optional
    """

    design: DesignMatrix
    classes: Array
    class_count: int
    sample_weights: Array | None = None

    def __post_init__(self) -> None:
        if is_sparse(self.design):  # * and ** are not elementwise for SciPy's matrix classes
            object.__setattr__(self, "design", sparse.csr_array(self.design, dtype=float))

    @property
    def weight_shape(self) -> tuple[int, int]:
        return get_weight_shape(self.class_count, self.design.shape[1])

    def select_rows(self, row_indices: Array) -> TrainingData:
        weights = None if self.sample_weights is None else self.sample_weights[row_indices]
        design, classes = self.design[row_indices], self.classes[row_indices]
        return TrainingData(design, classes, self.class_count, weights)


def get_weight_shape(class_count: int, column_count: int) -> tuple[int, int]:
    """Return the shape of one model's weights. Two classes need only one output."""
    return 1 if class_count == 2 else class_count, column_count


def count_outputs_per_run(data: TrainingData, config: TrainingConfig) -> int:
    """Return how many outputs are trained jointly."""
    return 1 if config.multiclass == "one_vs_all" else data.weight_shape[0]


def add_bias_column(features: DesignMatrix) -> DesignMatrix:
    """Prepend a column of ones to `features`, (rows, features). Any sparse format becomes CSR."""
    row_count, feature_count = features.shape
    if is_sparse(features):
        blocks = [sparse.csr_array(np.ones((row_count, 1))), sparse.csr_array(features)]
        sparse_design = sparse.hstack(blocks, format="csr", dtype=float)
        sparse_design.sum_duplicates()
        return sparse_design
    design = np.empty((row_count, feature_count + 1))
    design[:, 0], design[:, 1:] = 1, features
    return design


def compute_sample_weights(
    data: TrainingData, config: TrainingConfig, base_weights: Array | None
) -> Array | None:
    """Scale sample or fold weights, (models, rows), to mean 1, and apply `config.class_weight`.

    Returns None if there are neither `base_weights` nor class weights.
    """
    if base_weights is None:
        if config.class_weight is None:
            return None
        base_weights = np.ones((1, data.design.shape[0]))
    weights = base_weights / base_weights.mean(axis=1, keepdims=True)
    if config.class_weight is None:
        return weights
    classes_by_model = np.broadcast_to(data.classes, weights.shape)
    for model_weights, classes in zip(weights, classes_by_model, strict=True):
        class_totals = np.bincount(classes, model_weights, data.class_count)
        model_weights *= _compute_class_weights(config.class_weight, class_totals)[classes]
    return weights


def _compute_class_weights(class_weight: str | dict[int, float], class_totals: Array) -> Array:
    if isinstance(class_weight, dict):
        return np.array([class_weight.get(index, 1.0) for index in range(len(class_totals))])
    nonzero_totals = np.where(class_totals > 0, class_totals, 1)
    return class_totals.sum() / (np.count_nonzero(class_totals) * nonzero_totals)
