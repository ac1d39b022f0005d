"""A distance between rows that is independent of the columns' units and names."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from separatrix.data.features import ExtractedFeatures
from separatrix.utils.typing import Array

_MAX_DENSE_COLUMN_COUNT = 100  # rows that are alike in all columns are alike in a sample of them
_QUANTILE_COUNT = 1000
_MAX_CODE = 2**16 - 1
# In squared quantile ranks: two categories differ as much as the values of a balanced binary
# column, and two unrelated texts as much as six independent numeric columns.
_CATEGORY_DISTANCE = 0.25
_SPARSE_DISTANCE = 1.0


@dataclass(frozen=True)
class _SparseColumn:
    name: str
    matrix: Any  # CSR, with one row for each distinct value
    row_indices: Array  # (row_count,), into `matrix`
    term_weights: Array  # inverse document frequencies

    def get_unit_vectors(self, rows: Array) -> Any:
        vectors = self.matrix[self.row_indices[rows]].astype(np.float32)
        magnitudes = np.log1p(np.abs(vectors.data))
        vectors.data = np.sign(vectors.data) * magnitudes * self.term_weights[vectors.indices]
        norms = np.sqrt(vectors.multiply(vectors).sum(axis=1))
        vectors.data /= np.repeat(np.maximum(norms, 1e-12), np.diff(vectors.indptr))
        return vectors


@dataclass(frozen=True)
class RowMetric:
    """Squared distances on quantile ranks, category mismatches and TF-IDF vectors.

    Attributes
    ----------
    names : list of str
        The dense columns.
    codes : ndarray of shape (row_count, len(names))
        Twice the mid-rank among `_QUANTILE_COUNT` quantiles, or a category code.
    is_numeric : ndarray of shape (len(names),)
    sparse_columns : list
    """

    names: list[str]
    codes: Array
    is_numeric: Array
    sparse_columns: list[_SparseColumn]

    @classmethod
    def from_features(cls, features: ExtractedFeatures, rng: np.random.Generator) -> Self:
        values, specs = features.dense_values, features.specs
        dense_indices = np.setdiff1d(np.arange(len(specs)), list(features.sparse_features))
        dense_indices = np.sort(rng.permutation(dense_indices)[:_MAX_DENSE_COLUMN_COUNT])
        is_numeric = np.array([specs[index].is_numeric for index in dense_indices], bool)
        codes = np.empty((len(values), len(dense_indices)), np.uint16, order="F")
        for position, index in enumerate(dense_indices):
            encode = _encode_ranks if is_numeric[position] else _encode_categories
            codes[:, position] = encode(values[:, index])
        sparse_columns = []
        for feature_index, feature in features.sparse_features.items():
            matrix = feature.matrix
            frequencies = np.bincount(matrix.indices, minlength=matrix.shape[1])
            term_weights = np.log1p(matrix.shape[0] / np.maximum(frequencies, 1))
            row_indices = np.nan_to_num(values[:, feature_index], nan=-1).astype(np.int32)
            sparse_columns.append(
                _SparseColumn(specs[feature_index].name, matrix, row_indices, term_weights)
            )
        names = [specs[index].name for index in dense_indices]
        return cls(names, codes, is_numeric, sparse_columns)

    @property
    def is_empty(self) -> bool:
        return not self.column_names

    @property
    def column_names(self) -> list[str]:
        return [*self.names, *(column.name for column in self.sparse_columns)]

    def select_rows(self, mask: Array) -> Self:
        if mask.all():
            return self
        sparse_columns = [
            replace(column, row_indices=column.row_indices[mask]) for column in self.sparse_columns
        ]
        return replace(self, codes=self.codes[mask], sparse_columns=sparse_columns)

    def drop_columns(self, names: Collection[str]) -> Self:
        is_kept = np.array([name not in names for name in self.names], bool)
        return type(self)(
            [name for name in self.names if name not in names],
            self.codes if is_kept.all() else self.codes[:, is_kept],
            self.is_numeric[is_kept],
            [column for column in self.sparse_columns if column.name not in names],
        )

    def shuffle_columns(self, rows: Array, rng: np.random.Generator) -> Self:
        """Return the dense columns of `rows`, each permuted independently of the others."""
        return replace(self, codes=rng.permuted(self.codes[rows], axis=0), sparse_columns=[])

    def compute_distances(self, rows: Array) -> Array:
        """Return the (len(rows), len(rows)) squared distances, with inf on the diagonal."""
        codes = self.codes[rows]
        # Products of these integers are exact, so ties are the same on every processor.
        ranks = codes[:, self.is_numeric].astype(float)
        norms = (ranks**2).sum(axis=1)
        distances = ranks @ (-2 * ranks).T
        distances += norms
        distances += norms[:, None]
        distances = distances.astype(np.float32) / (2 * _QUANTILE_COUNT) ** 2
        if not self.is_numeric.all():
            mismatch_counts = np.zeros(distances.shape, np.uint8)
            for column in np.ascontiguousarray(codes[:, ~self.is_numeric].T):
                mismatch_counts += column[:, None] != column
            distances += np.float32(_CATEGORY_DISTANCE) * mismatch_counts
        for sparse_column in self.sparse_columns:
            vectors = sparse_column.get_unit_vectors(rows)
            cosines = (vectors @ vectors.T).toarray()
            distances += np.float32(_SPARSE_DISTANCE) * (1 - cosines).round(4)
        np.fill_diagonal(distances, np.inf)
        return distances

    def compute_column_differences(self, first_rows: Array, second_rows: Array) -> Array:
        """Return each pair's differences, in [0, 1], with shape (pair_count, column_count)."""
        differences = np.abs(self.codes[first_rows].astype(np.int32) - self.codes[second_rows])
        columns = [np.where(self.is_numeric, differences / (2 * _QUANTILE_COUNT), differences > 0)]
        for sparse_column in self.sparse_columns:
            first, second = map(sparse_column.get_unit_vectors, (first_rows, second_rows))
            columns.append((1 - first.multiply(second).sum(axis=1)).round(4)[:, None])
        return np.hstack(columns)

    def project_rows(self, rows: Array, rng: np.random.Generator) -> Array:
        """Project `rows` on a random direction, along which similar rows stay close."""
        projection = np.zeros(len(rows))
        for column, is_numeric in zip(self.codes.T, self.is_numeric, strict=True):
            codes = column[rows]
            if is_numeric:
                projection += rng.normal() / (2 * _QUANTILE_COUNT) * codes
            else:
                offsets = rng.normal(
                    scale=np.sqrt(_CATEGORY_DISTANCE / 2), size=int(codes.max()) + 1
                )
                projection += offsets[codes]
        for sparse_column in self.sparse_columns:
            direction = rng.normal(size=len(sparse_column.term_weights))
            projection += sparse_column.get_unit_vectors(rows) @ direction
        return projection


def _encode_ranks(values: Array) -> Array:
    is_missing = np.isnan(values)
    present = np.sort(values[~is_missing])
    if not len(present):
        return np.zeros(len(values))
    quantiles = present[np.linspace(0, len(present) - 1, _QUANTILE_COUNT).round().astype(int)]
    ranks = quantiles.searchsorted(values, "left") + quantiles.searchsorted(values, "right")
    return np.where(is_missing, _QUANTILE_COUNT, ranks)


def _encode_categories(values: Array) -> Array:
    return np.where(np.isnan(values), _MAX_CODE, values % _MAX_CODE)
