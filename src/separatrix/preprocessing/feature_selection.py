"""Univariate scores of design matrix columns, and the selection of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.design_matrix import DesignMatrix, compute_column_mean_squares, is_sparse
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class ColumnSelector:
    """Extracts the numeric features that the design matrix uses."""

    source_indices: Array  # ascending

    def transform(self, values: Array) -> Array:
        selects_all = len(self.source_indices) == values.shape[1]
        return values if selects_all else values[:, self.source_indices]

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        return [input_columns[index] for index in self.source_indices.tolist()]

    def select_columns(self, mask: Array) -> Self:
        return type(self)(self.source_indices[mask])

    def export_arrays(self) -> StoredArrays:
        return {"numeric": self.source_indices}

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(stored["numeric"])


def compute_column_stds(design: DesignMatrix) -> Array:
    """Return the standard deviation of each column of a dense or sparse matrix."""
    if not is_sparse(design):
        return design.std(axis=0)
    variances = compute_column_mean_squares(design) - design.mean(axis=0) ** 2
    return np.sqrt(np.maximum(variances, 0))


def compute_class_offsets(design: DesignMatrix, classes: Array) -> Array:
    """Compute each class mean minus the overall mean, in standard deviations.

    Parameters
    ----------
    design : ndarray or csr_array of shape (rows, columns)
    classes : ndarray of shape (rows,)

    Returns
    -------
    ndarray of shape (classes that occur, columns)
        0 for a constant column.
    """
    membership = (classes == np.unique(classes)[:, None]).astype(float)
    means = np.asarray(design.mean(axis=0))
    stds = compute_column_stds(design)
    class_means = membership / membership.sum(axis=1, keepdims=True) @ design
    is_varying = stds > 1e-7 * np.abs(means) if is_sparse(design) else np.ptp(design, axis=0) > 0
    return (class_means - means) * is_varying / np.where(is_varying, stds, 1)


def compute_anova_scores(design: DesignMatrix, classes: Array) -> Array:
    """Compute the between-class fraction of each column's variance, which ranks as ANOVA F does.

    Parameters
    ----------
    design : ndarray or csr_array of shape (rows, columns)
    classes : ndarray of shape (rows,)

    Returns
    -------
    ndarray of shape (columns,)
        Rounded to 12 decimals, so that rounding errors do not break ties.
    """
    class_proportions = np.unique(classes, return_counts=True)[1] / len(classes)
    return (class_proportions @ compute_class_offsets(design, classes) ** 2).round(12)


def select_top_indices(scores: Array, count: int) -> Array:
    """Return the indices of the `count` highest scores, best first. Ties go to the lower index."""
    return np.argsort(-scores, kind="stable")[:count]
