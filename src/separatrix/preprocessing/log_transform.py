"""Logarithms and centered log-ratios of the numeric features."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import (
    FeatureMatrix,
    format_sparse_column_name,
    get_dense_values,
    get_sparse_features,
)
from separatrix.errors import StudyError, require
from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class LogTransformer:
    """Transforms the features of kind `number`. Missing values stay missing."""

    file_stem: ClassVar[str] = "logarithm"

    feature_indices: Array
    floors: Array  # replace zeros: half of each column's smallest positive training value
    median_logs: Array  # replace missing values in the row mean of the centered log-ratio
    is_centered: bool
    # Whether rows are first divided by their totals. `floors` then holds proportions.
    uses_proportions: bool

    @classmethod
    def fit(
        cls, values: Array, row_indices: Array, features: list[FeatureSpec], is_centered: bool
    ) -> Self:
        feature_indices = np.flatnonzero([feature.kind == "number" for feature in features])
        numbers = values[np.ix_(row_indices, feature_indices)]
        if is_centered:
            numbers = _divide_by_row_totals(numbers)
        min_positives = np.min(numbers, axis=0, where=numbers > 0, initial=np.inf)
        has_positive = np.isfinite(min_positives)
        fallback = min_positives.min() if has_positive.any() else 2
        floors = np.where(has_positive, min_positives, fallback) / 2
        logs = np.log(np.maximum(numbers, floors))
        logs = np.where(np.isnan(logs).all(axis=0), np.log(floors), logs)
        median_logs = np.nanmedian(logs, axis=0) if is_centered else np.zeros(0)
        return cls(feature_indices, floors, median_logs, is_centered, uses_proportions=is_centered)

    @property
    def required_features(self) -> Array:
        # Every feature enters the row mean of the centered log-ratio.
        return self.feature_indices if self.is_centered else np.zeros(0, int)

    def check_input(self, values: FeatureMatrix, features: list[FeatureSpec]) -> None:
        check_non_negative(values, features, self.feature_indices)

    def transform(self, values: Array) -> Array:
        numbers = values[:, self.feature_indices]
        if self.uses_proportions:
            proportions = _divide_by_row_totals(numbers)
            logs = np.log(np.where(proportions == 0, self.floors, proportions))
        else:
            logs = np.log(np.maximum(numbers, self.floors))
        if self.is_centered and logs.size:
            imputed_logs = np.where(np.isnan(logs), self.median_logs, logs)
            logs -= imputed_logs.mean(axis=1, keepdims=True)
        transformed = values.copy()
        transformed[:, self.feature_indices] = logs
        return transformed

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        columns = list(input_columns)
        for index in self.feature_indices.tolist():
            columns[index] = columns[index]._replace(
                log_transform="clr" if self.is_centered else "log"
            )
        return columns

    def export_arrays(self) -> StoredArrays:
        return {
            "features": self.feature_indices,
            "floors": self.floors,
            "typical": self.median_logs,
            "centred": self.is_centered,
            "proportions": self.uses_proportions,
        }

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(
            feature_indices=stored["features"],
            floors=stored["floors"],
            median_logs=stored["typical"],
            is_centered=stored["centred"],
            uses_proportions=stored.get("proportions", False),  # absent before format 3
        )


def _divide_by_row_totals(numbers: Array) -> Array:
    """Remove each row's scale, so that the replacement of zeros cannot depend on it."""
    totals = np.nansum(numbers, axis=1, keepdims=True)
    return numbers / np.where(totals > 0, totals, 1)


def check_log_transform(values: FeatureMatrix, features: list[FeatureSpec], transform: str) -> None:
    """Raise a StudyError if `transform` ("log" or "clr") cannot be applied to the values."""
    require(
        transform != "clr" or all(feature.kind != "sparse" for feature in features),
        "`transform: clr` would make a sparse table dense. Use `log`, which keeps its zeros.",
    )
    check_non_negative(values, features)


def check_non_negative(
    values: FeatureMatrix, features: list[FeatureSpec], feature_indices: Array | None = None
) -> None:
    """Check all sparse columns, and the numeric features in `feature_indices` (default: all)."""
    negative_indices = np.flatnonzero((get_dense_values(values) < 0).any(axis=0))
    if feature_indices is not None:
        negative_indices = np.intersect1d(negative_indices, feature_indices)
    names = [features[index].name for index in negative_indices if features[index].kind == "number"]
    for index, sparse_feature in get_sparse_features(values).items():
        if features[index].kind == "sparse":
            matrix = sparse_feature.matrix
            first_negative_column = matrix.indices[matrix.data < 0][:1]
            keys = sparse_feature.keys[first_negative_column].tolist()
            names += [format_sparse_column_name("", key) for key in keys]
    if names:
        raise StudyError(
            f"`transform` takes logarithms, and column '{names[0]}' has a value below 0. If the "
            "values are logarithms already, remove `transform`; otherwise correct or `drop` it."
        )
