"""Reads LIBSVM files. The columns of a wide, sparse file stay together as one sparse feature."""

import io
import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
lazy from scipy import sparse
lazy from sklearn.datasets import load_svmlight_file

from separatrix.data.config import ReadOptions
from separatrix.data.sparse_features import (
    SparseFeature,
    find_first_equal_rows,
    format_sparse_column_name,
)
from separatrix.data.table import RawTable, make_typed_table, to_text_column
from separatrix.errors import StudyError
from separatrix.utils.limits import check_cell_count, check_stored_value_count
from separatrix.utils.typing import Array

SPARSE_FEATURE_NAME = "features"
# A file that is narrow enough or dense enough is read as an ordinary dense table.
_MAX_DENSE_COLUMNS = 100
_MIN_DENSE_FRACTION = 0.5
_COLUMN_NAME = re.compile(r"(?i)feature[ _](\d{1,10})")


def read_libsvm(content: bytes, referenced_names: Collection[str]) -> RawTable:
    """Columns in `referenced_names` become dense columns, so that study keys can refer to them."""
    check_stored_value_count(content.count(b":"))
    matrix, _, query_ids = load_svmlight_file(io.BytesIO(content), zero_based=True, query_id=True)
    row_count, column_count = matrix.shape
    columns = {"label": _read_labels(content)}
    if len(query_ids) == row_count:
        columns["qid"] = pa.chunked_array([query_ids])
    is_narrow = column_count <= _MAX_DENSE_COLUMNS + 1  # index 0 is usually unused
    is_dense = matrix.nnz >= _MIN_DENSE_FRACTION * row_count * column_count
    read_as_dense = (is_narrow or is_dense) and SPARSE_FEATURE_NAME not in referenced_names

    keys = np.unique(matrix.indices)
    compact_indices = keys.searchsorted(matrix.indices)
    matrix = sparse.csr_array((matrix.data, compact_indices, matrix.indptr), (row_count, len(keys)))
    del compact_indices  # reduces peak memory
    feature = SparseFeature.from_matrix(matrix, keys)
    del matrix

    if read_as_dense:
        dense_keys = np.arange(0 if 0 in keys else 1, column_count)
    else:
        dense_keys = _parse_column_keys(referenced_names)
    check_cell_count(row_count, len(dense_keys))
    all_rows = np.arange(row_count)
    dense_columns = feature.select_submatrix(all_rows, dense_keys).T.toarray(order="C")
    for key, values in zip(dense_keys.tolist(), dense_columns, strict=True):
        columns[format_sparse_column_name(SPARSE_FEATURE_NAME, key)] = pa.chunked_array([values])

    sparse_features = {}
    if not read_as_dense:
        if len(dense_keys):
            keys = np.setdiff1d(keys, dense_keys)
            feature = SparseFeature.from_matrix(feature.select_submatrix(all_rows, keys), keys)
        feature.matrix.eliminate_zeros()
        _check_finite(feature)
        sparse_features[SPARSE_FEATURE_NAME] = feature
        row_codes = find_first_equal_rows(feature.matrix)[:-1]
        columns[SPARSE_FEATURE_NAME] = pa.chunked_array([row_codes])
    options = ReadOptions("libsvm", decimal=".")
    table = make_typed_table(list(columns), list(columns.values()), options)
    table.index_names = {"qid"}
    table.sparse_features = sparse_features
    return table


def _read_labels(content: bytes) -> pa.ChunkedArray:
    """Return the labels as the file spells them. scikit-learn would convert them to floats."""
    split_lines = (line.partition(b"#")[0].split(maxsplit=1) for line in io.BytesIO(content))
    return to_text_column([tokens[0].decode() for tokens in split_lines if tokens])


def _parse_column_keys(names: Collection[str]) -> Array:
    keys = [int(match[1]) for name in names if (match := _COLUMN_NAME.fullmatch(name))]
    return np.unique(keys).astype(int)


def _check_finite(feature: SparseFeature) -> None:
    if (is_invalid := ~np.isfinite(feature.matrix.data)).any():
        entry_index = is_invalid.argmax()
        key = int(feature.keys[feature.matrix.indices[entry_index]])
        name = format_sparse_column_name(SPARSE_FEATURE_NAME, key)
        row_number = feature.matrix.indptr.searchsorted(entry_index, "right")
        raise StudyError(
            f"column '{name}', row {row_number} is not a finite number. Correct or remove it."
        )
