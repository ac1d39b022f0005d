"""Imputation of missing values in numeric columns."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class SimpleImputer:
    """Replaces missing values with the training median or mean; with 0 if all are missing.

    In a constant column it replaces every value, so that no model can depend on that column.
    """

    fill_values: Array
    is_constant: Array

    @classmethod
    def fit(
        cls, values: Array, strategy: Literal["median", "mean"], is_constant: Array | None = None
    ) -> Self:
        columns = values.T
        if is_constant is None:
            is_constant = np.zeros(len(columns), bool)
        observed_counts = (~np.isnan(columns)).sum(axis=1)
        if strategy == "mean":
            return cls(np.nansum(columns, axis=1) / np.maximum(observed_counts, 1), is_constant)
        # NaN sorts last, so the observed values come first.
        lower_middle = np.maximum(observed_counts - 1, 0) // 2
        middle_indices = np.stack([lower_middle, observed_counts // 2], axis=1)
        middle_values = np.take_along_axis(np.sort(columns, axis=1), middle_indices, axis=1)
        return cls(np.nan_to_num(middle_values.mean(axis=1)), is_constant)

    @classmethod
    def concatenate(cls, imputers: list[Self]) -> Self:
        fill_values = np.concatenate([imputer.fill_values for imputer in imputers])
        return cls(fill_values, np.concatenate([imputer.is_constant for imputer in imputers]))

    def transform(self, values: Array) -> Array:
        return np.where(np.isnan(values) | self.is_constant, self.fill_values, values)

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        return [
            column._replace(
                fill_value=None if column.is_imputed_by_regression else fill_value,
                is_constant=is_constant,
            )
            for column, fill_value, is_constant in zip(
                input_columns, self.fill_values.tolist(), self.is_constant.tolist(), strict=True
            )
        ]

    def select_columns(self, mask: Array) -> Self:
        return type(self)(self.fill_values[mask], self.is_constant[mask])

    def export_arrays(self) -> StoredArrays:
        return {"fill": self.fill_values, "constant": self.is_constant}

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        # "constant" is absent before format 3.
        return cls(stored["fill"], stored.get("constant", np.zeros(len(stored["fill"]), bool)))
