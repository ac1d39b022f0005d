"""Feature matrices with a sparse part: the terms of a text, or the columns of a LIBSVM file."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from separatrix.utils.typing import Array

MIN_DOCUMENT_FREQUENCY = 2  # a term must occur in this many training rows to become a column
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


@dataclass(frozen=True)
class SparseFeature:
    """The sparse columns behind one feature, whose dense column holds row indices of `matrix`.

    Equal rows share one index, so the feature can be compared and permuted like any other.

    Attributes
    ----------
    matrix : CSR array of shape (stored_row_count + 1, column_count)
        The last row is empty and represents a missing value.
    keys : ndarray of shape (column_count,)
        The sorted column identifiers: terms in UTF-8, or the indices of a LIBSVM file.
    """

    matrix: Any
    keys: Array

    @classmethod
    def from_matrix(cls, matrix: Any, keys: Array) -> Self:
        """Wrap a CSR matrix. The empty row is appended in place."""
        matrix.resize(matrix.shape[0] + 1, len(keys))
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
        return cls(matrix, keys)

    def get_rows(self, codes: Array) -> Any:
        """Return the (len(codes), column_count) rows. A NaN code gives an empty row."""
        return self.matrix[np.nan_to_num(codes, nan=-1).astype(np.int32)]

    def select_submatrix(self, codes: Array, keys: Array) -> Any:
        """Return a (len(codes), len(keys)) copy, in which an unknown key is a column of zeros."""
        source_columns = self.keys.searchsorted(keys)
        in_range = np.flatnonzero(source_columns < len(self.keys))
        is_known = self.keys[source_columns[in_range]] == keys[in_range]
        output_columns = in_range[is_known].astype(np.int32)
        submatrix = self.get_rows(codes)[:, source_columns[output_columns]]
        csr_parts = submatrix.data, output_columns[submatrix.indices], submatrix.indptr
        return type(submatrix)(csr_parts, (len(codes), len(keys)))


@dataclass(frozen=True)
class MixedFeatureMatrix:
    """A feature matrix in which some features are sparse. It is indexed like `dense_values`.

    Attributes
    ----------
    dense_values : ndarray of shape (row_count, feature_count)
    sparse_features : dict of int to SparseFeature
        By feature index.
    """

    dense_values: Array
    sparse_features: dict[int, SparseFeature]

    def __len__(self) -> int:
        return len(self.dense_values)

    def __getitem__(self, index: Any) -> Any:
        selected = self.dense_values[index]
        return selected if isinstance(index, tuple) else replace(self, dense_values=selected)

    def __setitem__(self, index: Any, values: Array) -> None:
        self.dense_values[index] = values


type FeatureMatrix = Array | MixedFeatureMatrix


def make_feature_matrix(
    dense_values: Array, sparse_features: dict[int, SparseFeature]
) -> FeatureMatrix:
    return MixedFeatureMatrix(dense_values, sparse_features) if sparse_features else dense_values


def get_dense_values(values: FeatureMatrix) -> Array:
    return values.dense_values if isinstance(values, MixedFeatureMatrix) else values


def get_sparse_features(values: FeatureMatrix) -> dict[int, SparseFeature]:
    return values.sparse_features if isinstance(values, MixedFeatureMatrix) else {}


def count_stored_values(values: FeatureMatrix) -> int:
    """Count the stored entries of all sparse features, over all rows of `values`."""
    total = 0
    for feature_index, feature in get_sparse_features(values).items():
        row_lengths = np.diff(feature.matrix.indptr)
        row_indices = np.nan_to_num(values[:, feature_index], nan=-1).astype(int)
        total += int(row_lengths[row_indices].sum())
    return total


def stack_feature_matrices(first: FeatureMatrix, second: FeatureMatrix) -> FeatureMatrix:
    """Concatenate the rows of two matrices. Sparse features keep the columns of `first`."""
    dense_values = np.asfortranarray(np.vstack([get_dense_values(first), get_dense_values(second)]))
    sparse_features = {}
    for index, feature in get_sparse_features(first).items():
        first_codes, second_codes = first[:, index], second[:, index]
        new_rows = get_sparse_features(second)[index].select_submatrix(second_codes, feature.keys)
        matrix = sparse.vstack([feature.matrix, new_rows], format="csr")
        codes = np.append(first_codes, feature.matrix.shape[0] + np.arange(len(second)))
        sparse_features[index] = SparseFeature.from_matrix(matrix, feature.keys)
        dense_values[:, index] = find_first_equal_rows(matrix)[np.nan_to_num(codes).astype(int)]
        is_missing = np.isnan(np.append(first_codes, second_codes))
        dense_values[is_missing, index] = np.nan
    return make_feature_matrix(dense_values, sparse_features)


def find_first_equal_rows(matrix: Any) -> Array:
    """For each row of a CSR matrix, return the index of the first row with the same 64-bit hash."""
    entry_hashes = matrix.indices.astype(np.uint64) + np.uint64(1)
    for bits in (matrix.data.view(np.uint64), np.uint64(0), np.uint64(0)):
        entry_hashes *= HASH_MULTIPLIER
        entry_hashes ^= bits
        entry_hashes ^= entry_hashes >> np.uint64(29)
    prefix_sums = np.append(np.uint64(0), np.cumsum(entry_hashes, out=entry_hashes))
    row_hashes = np.diff(prefix_sums[matrix.indptr])
    _, first_indices, inverse = np.unique(row_hashes, return_index=True, return_inverse=True)
    return first_indices[inverse]


def format_sparse_column_name(feature_name: str, key: bytes | int) -> str:
    return f"{feature_name}: {key.decode()}" if isinstance(key, bytes) else f"feature {key}"
