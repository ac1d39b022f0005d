"""Counts the unigrams and bigrams of free text. Each row is counted independently."""

import numpy as np
import pyarrow as pa
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import CountVectorizer

from separatrix.data.parsing.numbers import MISSING_MARKERS, match_markers
from separatrix.data.sparse_features import SparseFeature, find_first_equal_rows
from separatrix.utils.limits import check_stored_value_count
from separatrix.utils.typing import Array

# In scripts without spaces, each character is a token. So are currency signs, "%", "!" and "?".
CJK_RANGES = "\u3040-\u30ff\u3400-\u9fff"
TOKEN_PATTERN = rf"[{CJK_RANGES}]|[^\W{CJK_RANGES}]{{1,30}}|[$£€¥%!?]"


def count_terms(
    cells: pa.ChunkedArray, missing_markers: list[str], min_document_frequency: int = 1
) -> tuple[Array, SparseFeature]:
    """Return each cell's row index in the count matrix (NaN if missing), and that matrix.

    Terms that occur in fewer than `min_document_frequency` rows are dropped.
    """
    is_missing = match_markers(cells, MISSING_MARKERS | set(missing_markers))
    documents = [
        "" if missing else cell for missing, cell in zip(is_missing, cells.to_pylist(), strict=True)
    ]
    check_stored_value_count(2 * sum(document.count(" ") for document in documents))
    vectorizer = CountVectorizer(token_pattern=TOKEN_PATTERN, ngram_range=(1, 2), dtype=float)
    # CountVectorizer rejects an empty vocabulary, so a temporary last row holds one term.
    counts = sparse.csr_array(vectorizer.fit_transform([*documents, "a"]))[:-1]
    document_frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
    kept_columns = np.flatnonzero(document_frequencies >= min_document_frequency)
    terms = vectorizer.get_feature_names_out()[kept_columns]
    keys = np.array([term.encode() for term in terms], bytes)
    codes = np.where(is_missing, np.nan, find_first_equal_rows(counts))
    return codes, SparseFeature.from_matrix(counts[:, kept_columns].sorted_indices(), keys)
