"""Standardization of dense columns."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.typing import Array

_MIN_MAGNITUDE = 1e-290
_CONSTANT_TOLERANCE = 4 * np.finfo(float).eps  # relative to the column's largest magnitude


@dataclass(frozen=True)
class StandardScaler:
    """Computes `(values - shifts) * scale_factors`. A constant column gets the factor 0."""

    shifts: Array
    scale_factors: Array

    @classmethod
    def fit(cls, values: Array, method: Literal["standard", "none"]) -> Self:
        columns = values.T
        if method == "none":
            return cls(np.zeros(len(columns)), np.ones(len(columns)))
        # Normalize first, so that the squares neither overflow nor underflow.
        magnitudes = np.maximum(np.abs(columns).max(axis=1), _MIN_MAGNITUDE)
        normalized = columns / magnitudes[:, None]
        is_varying = np.ptp(normalized, axis=1) > _CONSTANT_TOLERANCE
        means = normalized.mean(axis=1) * magnitudes
        stds = normalized.std(axis=1) * magnitudes
        return cls(means, is_varying / np.where(is_varying, stds, 1))

    @classmethod
    def concatenate(cls, scalers: list[Self]) -> Self:
        shifts = np.concatenate([scaler.shifts for scaler in scalers])
        scale_factors = np.concatenate([scaler.scale_factors for scaler in scalers])
        return cls(shifts, scale_factors)

    def transform(self, values: Array) -> Array:
        return (values - self.shifts) * self.scale_factors

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        return [
            column._replace(shift=shift, scale_factor=scale_factor)
            for column, shift, scale_factor in zip(
                input_columns, self.shifts.tolist(), self.scale_factors.tolist(), strict=True
            )
        ]

    def select_columns(self, mask: Array | slice) -> Self:
        return type(self)(self.shifts[mask], self.scale_factors[mask])

    def export_arrays(self) -> StoredArrays:
        return {"shift": self.shifts, "factor": self.scale_factors}

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(stored["shift"], stored["factor"])
