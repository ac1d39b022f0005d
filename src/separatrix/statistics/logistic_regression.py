"""Unpenalized logistic regression on a few columns, for calibration and Platt scaling.

SciPy maximizes the likelihood, since neither scikit-learn's estimator nor `LinearClassifier`
accepts an offset or fractional outcomes.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy import optimize, special

from separatrix.metrics.classification import UndefinedMetricError
from separatrix.utils.typing import Array

# The columns are not standardized, so the coefficients and the trust radius have no natural bound.
_SOLVER_OPTIONS = frozendict(gtol=1e-10, maxiter=100, max_trust_radius=np.inf)
_MAX_RELATIVE_NEWTON_STEP = 1e-5


@dataclass(frozen=True)
class LogisticRegressionFit:
    """A maximum likelihood estimate, with the inputs of its confidence intervals."""

    coefficients: Array  # (columns,)
    covariance: Array  # (columns, columns): the inverse information, for independent rows
    influence: Array  # (rows, columns): the derivative with respect to each row's weight


def fit_logistic_regression(
    design: Array, outcomes: Array, offset: Array | float = 0.0
) -> LogisticRegressionFit:
    """Fit a logistic regression by maximum likelihood, with a trust-region Newton method.

    Parameters
    ----------
    design : ndarray of shape (rows, columns)
        Including the intercept column, if there is one.
    outcomes : ndarray of shape (rows,)
        From 0 to 1. Fractions are allowed.
    offset : ndarray of shape (rows,) or float
        A term of the log-odds whose coefficient is fixed at 1.

    Returns
    -------
    LogisticRegressionFit

    Raises
    ------
    UndefinedMetricError
        If `design` is rank deficient, or separates the outcomes completely or quasi-completely.
    """
    column_count = design.shape[1]
    if (rank := np.linalg.matrix_rank(design)) < column_count:
        raise UndefinedMetricError(
            "the predictions are nearly constant, so the design matrix is rank deficient "
            f"(rank {rank} < {column_count})"
        )

    def compute_residuals(coefficients: Array) -> Array:
        return outcomes - special.expit(design @ coefficients + offset)

    def compute_loss(coefficients: Array) -> float:
        log_odds = design @ coefficients + offset
        return np.sum(np.logaddexp(0, log_odds) - outcomes * log_odds)

    def compute_gradient(coefficients: Array) -> Array:
        return -compute_residuals(coefficients) @ design

    def compute_information(coefficients: Array) -> Array:
        probabilities = special.expit(design @ coefficients + offset)
        return design.T @ (design * (probabilities * (1 - probabilities))[:, None])

    coefficients = optimize.minimize(
        compute_loss,
        np.zeros(column_count),
        method="trust-exact",
        jac=compute_gradient,
        hess=compute_information,
        options=dict(_SOLVER_OPTIONS),
    ).x

    # The solver's status cannot reveal separation, under which the gradient also vanishes. The
    # Newton step does not vanish then, because the maximum is at infinity.
    information = compute_information(coefficients)
    if np.linalg.matrix_rank(information) == column_count:
        covariance = np.linalg.inv(information)
        influence = (design * compute_residuals(coefficients)[:, None]) @ covariance
        newton_step = influence.sum(axis=0)
        if np.abs(newton_step).max() < _MAX_RELATIVE_NEWTON_STEP * (1 + np.abs(coefficients).max()):
            return LogisticRegressionFit(coefficients + newton_step, covariance, influence)
    raise UndefinedMetricError("the predictions separate the classes, so no finite estimate exists")
