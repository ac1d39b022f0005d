"""Scaling of sparse features: TF-IDF for text, and unit variance for sparse numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.sparse_features import (
    MIN_DOCUMENT_FREQUENCY,
    FeatureMatrix,
    format_sparse_column_name,
    get_sparse_features,
)
from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.constant_columns import find_constant_columns
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

# The L2 norm of a TF-IDF vector. At 1, its weights would need far weaker penalties than those of
# standardized numeric columns, and than the default grids contain.
TFIDF_NORM = 5.0
# A column of lower density is scaled as if it had this one. Standardized, its few nonzero values
# would be so large that a model could memorize their rows.
MIN_SCALING_DENSITY = 0.01


@dataclass(frozen=True)
class SparseScaler:
    """Scales one sparse feature. It does not center, so zeros stay zeros; the bias compensates."""

    feature_index: int
    keys: Array  # the vocabulary, or the columns that vary in the training rows
    scale_factors: Array  # one for each key
    selected_indices: Array  # the keys that are output columns
    row_norm: float = 0.0  # the L2 norm of each row of text; 0 for sparse numbers
    applies_log: bool = False

    @classmethod
    def fit(
        cls,
        values: FeatureMatrix,
        row_indices: Array,
        feature_index: int,
        is_text: bool,
        config: PreprocessingConfig,
    ) -> Self:
        sparse_feature = get_sparse_features(values)[feature_index]
        matrix = sparse_feature.get_rows(values[row_indices, feature_index])
        stored_counts = np.bincount(matrix.indices, minlength=len(sparse_feature.keys))
        applies_log = not is_text and config.transform == "log"
        row_norm = 0.0
        is_noise = not is_text and _find_rounding_noise(matrix, stored_counts)
        if is_text:
            is_used = stored_counts >= MIN_DOCUMENT_FREQUENCY
            scale_factors = 1 + np.log((1 + len(row_indices)) / (1 + stored_counts))
            row_norm = TFIDF_NORM if config.scale == "standard" else 1.0
        elif config.scale == "standard":
            is_used, scale_factors = _fit_variance_scaling(matrix, stored_counts, applies_log)
        else:
            is_used, scale_factors = stored_counts > 0, np.ones(len(stored_counts))
        is_used &= np.logical_not(is_noise)
        return cls(
            feature_index,
            sparse_feature.keys[is_used],
            scale_factors[is_used],
            np.arange(is_used.sum()),
            row_norm,
            applies_log,
        )

    @property
    def is_text(self) -> bool:
        return bool(self.row_norm)

    @property
    def source_indices(self) -> Array:
        return np.full(len(self.selected_indices), self.feature_index)

    def transform(self, values: FeatureMatrix) -> DesignMatrix:
        sparse_feature = get_sparse_features(values)[self.feature_index]
        matrix = sparse_feature.select_submatrix(values[:, self.feature_index], self.keys)
        if self.is_text:
            matrix.data = 1 + np.log(matrix.data)
        elif self.applies_log:
            matrix.data = np.log1p(matrix.data)
        matrix.data *= self.scale_factors[matrix.indices]
        if self.is_text:
            entry_rows = np.arange(len(values)).repeat(np.diff(matrix.indptr))
            norms = np.sqrt(np.bincount(entry_rows, matrix.data**2))
            matrix.data *= self.row_norm / norms[entry_rows]
        selects_all = len(self.selected_indices) == len(self.keys)
        return matrix if selects_all else matrix[:, self.selected_indices]

    def get_column_names(self, feature_name: str) -> list[str]:
        keys = self.keys[self.selected_indices].tolist()
        return [format_sparse_column_name(feature_name, key) for key in keys]

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        source = input_columns[self.feature_index]
        source = source._replace(log_transform="log1p" if self.applies_log else None)
        names = self.get_column_names(source.name)
        if self.is_text:  # TF-IDF depends on the whole row, so it has no inverse
            return [source._replace(name=name) for name in names]
        scale_factors = self.scale_factors[self.selected_indices].tolist()
        return [
            source._replace(name=name, scale_factor=scale_factor)
            for name, scale_factor in zip(names, scale_factors, strict=True)
        ]

    def select_columns(self, mask: Array) -> Self:
        if self.is_text:  # every word of the vocabulary contributes to a row's norm
            return replace(self, selected_indices=self.selected_indices[mask])
        return replace(
            self,
            keys=self.keys[mask],
            scale_factors=self.scale_factors[mask],
            selected_indices=np.arange(mask.sum()),
        )

    def export_arrays(self) -> StoredArrays:
        return {
            "feature": self.feature_index,
            "keys": self.keys,
            "factor": self.scale_factors,
            "kept": self.selected_indices,
            "length": self.row_norm,
            "logged": self.applies_log,
        }

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(
            feature_index=stored["feature"],
            keys=stored["keys"],
            scale_factors=stored["factor"],
            selected_indices=stored["kept"],
            row_norm=stored["length"],
            applies_log=stored["logged"],
        )


def _find_rounding_noise(matrix: DesignMatrix, stored_counts: Array) -> Array:
    """Return which columns are stored in every row, and vary by rounding errors only."""
    is_noise = stored_counts == matrix.shape[0]
    if is_noise.any():
        columns = matrix[:, np.flatnonzero(is_noise)].toarray()
        is_noise[is_noise.copy()] = find_constant_columns(columns) & (np.ptp(columns, axis=0) > 0)
    return is_noise


def _fit_variance_scaling(
    matrix: DesignMatrix, stored_counts: Array, applies_log: bool
) -> tuple[Array, Array]:
    """Return which columns vary, and their scale factors. Overwrites `matrix.data`."""
    row_count, column_count = matrix.shape
    entries = np.log1p(matrix.data) if applies_log else matrix.data
    means = np.bincount(matrix.indices, entries, column_count) / row_count
    entries -= means[matrix.indices]
    stored_squares = np.bincount(matrix.indices, np.square(entries, out=entries), column_count)
    zero_squares = (row_count - stored_counts) * means**2
    stds = np.sqrt((stored_squares + zero_squares) / row_count)
    is_varying = stds > 1e-10 * np.abs(means)
    damping = np.sqrt(np.minimum(stored_counts / (MIN_SCALING_DENSITY * row_count), 1))
    return is_varying, damping / np.where(is_varying, stds, 1)
