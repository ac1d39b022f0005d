"""Indicator columns for the missing values of numeric features."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
lazy from scipy import sparse

from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

MISSING_LEVEL = "missing"
# For `missing_indicator: auto`. With fewer rows, a weight is mostly noise, and often infinite.
AUTO_MIN_MISSING_COUNT = 5


def get_min_missing_count(setting: Literal["auto"] | bool) -> float:
    """Return the number of missing training values from which a column gets an indicator."""
    return {"auto": AUTO_MIN_MISSING_COUNT, True: 1, False: np.inf}[setting]


def needs_indicator(
    missing_counts: Array, row_count: int, setting: Literal["auto"] | bool
) -> Array:
    """Return which columns get an indicator, given their missing counts in the training rows.

    Shared designs and batched permutations rely on two properties of this rule: it ignores the
    labels, and a subset of the rows never gets an indicator that all rows lack.
    """
    return (missing_counts >= get_min_missing_count(setting)) & (missing_counts < row_count)


@dataclass(frozen=True)
class MissingIndicator:
    """Has one column for each source feature: 1 where it is missing, and otherwise 0."""

    source_indices: Array

    def transform(self, values: Array) -> Array:
        return np.isnan(values[:, self.source_indices])

    def transform_sparse(self, values: Array) -> DesignMatrix:
        return sparse.csr_array(self.transform(values), dtype=float)

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        sources = (input_columns[index] for index in self.source_indices.tolist())
        return [
            column._replace(name=f"{column.name} is {MISSING_LEVEL}", category=MISSING_LEVEL)
            for column in sources
        ]

    def select_columns(self, mask: Array) -> Self:
        return type(self)(self.source_indices[mask])

    def export_arrays(self) -> StoredArrays:
        return {"missing_features": self.source_indices}

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(stored.get("missing_features", np.zeros(0, int)))  # absent before format 3
