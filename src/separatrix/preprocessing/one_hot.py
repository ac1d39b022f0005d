"""One-hot encoding of categorical features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import sparse

from separatrix.data.schema import FeatureSpec
from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

MISSING_CODE = -2  # missing values form a category of their own
_MISSING_CATEGORY = "(gap)"
_UNKNOWN_CODE = -1  # a category that the schema lacks; it is encoded as all zeros


@dataclass(frozen=True)
class OneHotEncoder:
    """Has one column for each pair of feature and category code, sorted by both."""

    source_indices: Array
    category_codes: Array

    @classmethod
    def fit(
        cls,
        values: Array,
        row_indices: Array,
        features: list[FeatureSpec],
        max_categories: int | None,
    ) -> Self:
        """Keep the `max_categories` most frequent categories of each feature."""
        pairs = [
            (feature_index, code)
            for feature_index, feature in enumerate(features)
            if feature.kind == "category"
            for code in _find_frequent_codes(values[row_indices, feature_index], max_categories)
        ]
        feature_indices, category_codes = np.array(pairs, int).reshape(-1, 2).T
        return cls(feature_indices, category_codes)

    def transform(self, values: Array) -> Array:
        codes = np.where(np.isnan(values), MISSING_CODE, values)
        return codes[:, self.source_indices] == self.category_codes

    def transform_sparse(self, values: Array) -> DesignMatrix:
        blocks = []
        for feature_index in np.unique(self.source_indices):
            encoded_codes = self.category_codes[self.source_indices == feature_index]
            codes = np.nan_to_num(values[:, feature_index], nan=MISSING_CODE)
            row_indices = np.flatnonzero(np.isin(codes, encoded_codes))
            column_indices = encoded_codes.searchsorted(codes[row_indices])
            coordinates = (row_indices.astype(np.int32), column_indices.astype(np.int32))
            shape = (len(values), len(encoded_codes))
            blocks.append(sparse.csr_array((np.ones(len(row_indices)), coordinates), shape))
        return sparse.hstack(blocks, format="csr")

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        pairs = zip(self.source_indices.tolist(), self.category_codes.tolist(), strict=True)
        return [_describe_indicator(input_columns[index], code) for index, code in pairs]

    def select_columns(self, mask: Array) -> Self:
        return type(self)(self.source_indices[mask], self.category_codes[mask])

    def export_arrays(self) -> StoredArrays:
        return {"level_features": self.source_indices, "level_codes": self.category_codes}

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(stored["level_features"], stored["level_codes"])


def _find_frequent_codes(codes: Array, max_count: int | None) -> list[int]:
    integer_codes = np.where(np.isnan(codes), MISSING_CODE, codes).astype(int)
    unique_codes, counts = np.unique(integer_codes, return_counts=True)
    is_known = unique_codes != _UNKNOWN_CODE
    most_frequent = np.argsort(-counts[is_known], kind="stable")[:max_count]
    return sorted(unique_codes[is_known][most_frequent].tolist())


def _describe_indicator(column: OutputColumn, code: int) -> OutputColumn:
    category = _MISSING_CATEGORY if code == MISSING_CODE else column.feature.levels[code]
    name = f"{column.name} = {category}"
    return column._replace(name=name, category=category, category_code=code)
