"""Imputation by chained regressions: each numeric feature is predicted from the others.

The result is that of scikit-learn's `IterativeImputer()` on standardized columns. Each regression
is solved from one Gram matrix, which is updated only in the imputed rows.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import FeatureMatrix
from separatrix.preprocessing.base import OutputColumn, StoredArrays
from separatrix.preprocessing.imputation import SimpleImputer
from separatrix.preprocessing.scaling import StandardScaler
from separatrix.utils.typing import Array

MAX_IMPUTATION_ROUNDS = 10
_ROUND_TOLERANCE = 1e-3
# The defaults of scikit-learn's BayesianRidge.
_MAX_RIDGE_ITERATIONS = 300
_RIDGE_TOLERANCE = 1e-3
_GAMMA_PRIOR = 1e-6


@dataclass(frozen=True)
class IterativeImputer:
    """Starts missing values at the training mean, and replays the regressions of `fit`."""

    file_stem: ClassVar[str] = "imputation"

    feature_indices: Array  # in the order of imputation: the fewest missing values first
    scaler: StandardScaler
    # (rounds, features, 1 + features): the intercept first, and 0 for the imputed feature itself
    weights: Array

    @classmethod
    def fit(cls, values: Array, feature_indices: Array) -> Self:
        """Fit on the training rows `values`. Constant features are left out."""
        numbers = values[:, feature_indices]
        missing_fractions = np.isnan(numbers).mean(axis=0)
        imputed = SimpleImputer.fit(numbers, "mean").transform(numbers)
        scaler = StandardScaler.fit(imputed, "standard")
        # Rescale to the standard deviation of the observed values alone.
        scaler = replace(
            scaler, scale_factors=scaler.scale_factors * np.sqrt(1 - missing_fractions)
        )
        order = np.argsort(missing_fractions, kind="stable")
        order = order[scaler.scale_factors[order] > 0]
        numbers, scaler = numbers[:, order], scaler.select_columns(order)
        design, is_missing = _build_design(numbers, scaler), np.isnan(numbers)
        tolerance = _ROUND_TOLERANCE * np.abs(design[:, 1:]).max(initial=0)
        rounds = []
        for _ in range(MAX_IMPUTATION_ROUNDS):
            weights, row_changes = _fit_round(design, is_missing)
            rounds.append(weights)
            if row_changes.max() <= tolerance:
                break
        return cls(feature_indices[order], scaler, np.array(rounds))

    @property
    def required_features(self) -> Array:
        return self.feature_indices

    def check_input(self, values: FeatureMatrix, features: list[FeatureSpec]) -> None:
        """Any values can be imputed."""

    def transform(self, values: Array) -> Array:
        incomplete_rows = np.flatnonzero(np.isnan(values[:, self.feature_indices]).any(axis=1))
        cells = np.ix_(incomplete_rows, self.feature_indices)
        numbers = values[cells]
        is_missing = np.isnan(numbers)
        missing_rows = [np.flatnonzero(column) for column in is_missing.T]
        design = _build_design(numbers, self.scaler)
        for round_weights in self.weights:
            for index, rows in enumerate(missing_rows):
                design[rows, 1 + index] = design[rows] @ round_weights[index]
        estimates = design[:, 1:] / self.scaler.scale_factors + self.scaler.shifts
        transformed = values.copy()
        transformed[cells] = np.where(is_missing, estimates, numbers)
        return transformed

    def get_output_columns(self, input_columns: list[OutputColumn]) -> list[OutputColumn]:
        columns = list(input_columns)
        for index in self.feature_indices.tolist():
            columns[index] = columns[index]._replace(is_imputed_by_regression=True)
        return columns

    def export_arrays(self) -> StoredArrays:
        return self.scaler.export_arrays() | {
            "features": self.feature_indices,
            "weights": self.weights,
        }

    @classmethod
    def from_arrays(cls, stored: StoredArrays) -> Self:
        return cls(stored["features"], StandardScaler.from_arrays(stored), stored["weights"])


def _build_design(numbers: Array, scaler: StandardScaler) -> Array:
    """Return a bias column and the standardized columns, with 0 for a missing value."""
    return np.hstack([np.ones((len(numbers), 1)), np.nan_to_num(scaler.transform(numbers))])


def _fit_round(design: Array, is_missing: Array) -> tuple[Array, Array]:
    """Impute each column of `design` in place. Return the weights, and each row's total change."""
    gram = design.T @ design
    weights = np.zeros((is_missing.shape[1], design.shape[1]))
    row_changes = np.zeros(len(design))
    for index, is_row_missing in enumerate(is_missing.T):
        column, rows = 1 + index, np.flatnonzero(is_row_missing)
        incomplete = design[rows]
        observed_gram = gram - incomplete.T @ incomplete
        weights[index] = _fit_bayesian_ridge(observed_gram, column)
        estimates = incomplete @ weights[index]
        row_changes[rows] += np.abs(estimates - incomplete[:, column])
        design[rows, column] = incomplete[:, column] = estimates
        gram[column] = gram[:, column] = observed_gram[column] + estimates @ incomplete
    return weights, row_changes


def _fit_bayesian_ridge(gram: Array, target: int) -> Array:
    """Regress column `target` on the others, with the penalty of MacKay's evidence maximization.

    `gram` is the Gram matrix of a design whose first column is the bias column. The result has a
    weight for each column.
    """
    row_count = gram[0, 0]
    means = gram[0] / row_count
    scatter = gram - row_count * np.outer(means, means)
    predictors = np.delete(np.arange(len(gram)), [0, target])
    eigenvalues, eigenvectors = np.linalg.eigh(scatter[np.ix_(predictors, predictors)])
    eigenvalues = np.maximum(eigenvalues, 0)
    projections = scatter[target, predictors] @ eigenvectors
    total_squares = scatter[target, target]

    penalty = total_squares / row_count  # the precision of the weights over that of the noise
    previous = np.full(len(predictors), np.inf)
    for _ in range(_MAX_RIDGE_ITERATIONS):
        rotated = projections / (eigenvalues + penalty)
        residual_squares = total_squares - rotated @ (2 * projections - eigenvalues * rotated)
        degrees_of_freedom = (eigenvalues / (eigenvalues + penalty)).sum()
        prior = 2 * _GAMMA_PRIOR
        weight_precision = (degrees_of_freedom + prior) / (rotated @ rotated + prior)
        noise_variance = (max(residual_squares, 0) + prior) / (
            row_count - degrees_of_freedom + prior
        )
        penalty = weight_precision * noise_variance
        coefficients = eigenvectors @ rotated
        if np.abs(coefficients - previous).sum() < _RIDGE_TOLERANCE:
            break
        previous = coefficients

    weights = np.zeros(len(gram))
    weights[predictors] = eigenvectors @ (projections / (eigenvalues + penalty))
    weights[0] = means[target] - means @ weights
    return weights
