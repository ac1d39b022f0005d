"""Wald standard errors of a fitted logistic regression, allowing for aliasing and separation."""

from dataclasses import dataclass

import numpy as np
lazy from scipy import optimize, sparse

from separatrix.models.postprocessing import sigmoid
from separatrix.utils.typing import Array

_MAX_SEPARATED_RESIDUAL = 1e-4  # at convergence, a separated row's residual is below this
_RANK_TOLERANCE = 1e-11  # relative to the largest eigenvalue of a Gram matrix


@dataclass(frozen=True)
class WaldErrors:
    """The result of `compute_wald_errors`. Each array has the shape (combinations,)."""

    standard_errors: Array  # NaN unless `is_finite`
    is_estimable: Array  # False if the combination is aliased with other columns
    is_finite: Array  # False if it is aliased, or if separation makes its estimate infinite


def compute_wald_errors(
    design: Array,
    is_positive: Array,
    weights: Array,
    combinations: Array,
    clusters: Array | None = None,
) -> WaldErrors:
    """Compute standard errors of linear combinations of logistic regression coefficients.

    Separated rows are left out, so the combinations that the other rows determine keep their
    standard errors.

    Parameters
    ----------
    design : ndarray of shape (rows, columns)
        It may be rank deficient.
    is_positive : ndarray of bool, of shape (rows,)
    weights : ndarray of shape (columns,)
        The unpenalized maximum likelihood estimate.
    combinations : ndarray of shape (combinations, columns)
    clusters : ndarray of shape (rows,), optional
        If given, the errors come from the cluster-robust sandwich estimator.

    Returns
    -------
    WaldErrors
    """
    probabilities = sigmoid(design @ weights)
    residuals = is_positive - probabilities
    is_estimable = _is_in_row_space(design, combinations)
    is_retained = ~_find_separated_rows(design, is_positive, residuals)
    design, probabilities = design[is_retained], probabilities[is_retained]
    is_finite = _is_in_row_space(design, combinations)

    weighted_design = design * np.sqrt(probabilities * (1 - probabilities))[:, None]
    information = weighted_design.T @ weighted_design
    covariance = np.linalg.pinv(information, rcond=_RANK_TOLERANCE, hermitian=True)
    if clusters is not None and is_retained.any():
        row_scores = design * residuals[is_retained][:, None]
        covariance = _compute_sandwich_covariance(covariance, row_scores, clusters[is_retained])
    variances = np.vecdot(combinations @ covariance, combinations)
    return WaldErrors(np.sqrt(np.where(is_finite, variances, np.nan)), is_estimable, is_finite)


def _compute_sandwich_covariance(
    inverse_information: Array, row_scores: Array, clusters: Array
) -> Array:
    cluster_indices = np.unique(clusters, return_inverse=True)[1]
    cluster_count = int(cluster_indices.max()) + 1
    cluster_scores = np.zeros((cluster_count, row_scores.shape[1]))
    np.add.at(cluster_scores, cluster_indices, row_scores)
    influence = cluster_scores @ inverse_information
    return influence.T @ influence * cluster_count / max(cluster_count - 1, 1)


def _is_in_row_space(design: Array, vectors: Array) -> Array:
    """For each row of `vectors`, whether it is in the row space of `design`, and so estimable."""
    column_scales = np.abs(design).max(axis=0, initial=0)
    column_scales[column_scales <= 1e-300] = 1
    gram_matrix = (design / column_scales).T @ (design / column_scales)
    eigenvalues, eigenvectors = np.linalg.eigh(gram_matrix)
    null_space = eigenvectors[:, eigenvalues <= _RANK_TOLERANCE * eigenvalues.max(initial=0)]
    scaled_vectors = vectors / column_scales
    null_space_norms = np.linalg.norm(scaled_vectors @ null_space, axis=1)
    return null_space_norms <= 1e-6 * np.linalg.norm(scaled_vectors, axis=1)


def _find_separated_rows(design: Array, is_positive: Array, residuals: Array) -> Array:
    """The mask of rows whose margin grows along a direction that reduces no row's margin."""
    is_candidate = np.abs(residuals) < _MAX_SEPARATED_RESIDUAL
    is_separated = np.zeros_like(is_candidate)
    # Such a direction is orthogonal to the other rows, so none exists if they span the candidates.
    if (
        not is_candidate.any()
        or _is_in_row_space(design[~is_candidate], design[is_candidate]).all()
    ):
        return is_separated

    # Linear program: maximize the sum of the candidates' margins, each capped at 1, subject to no
    # negative margin. Its variables are the direction, followed by the capped margins.
    row_count, column_count = design.shape
    candidate_count = int(is_candidate.sum())
    signed_design = design * np.where(is_positive, 1, -1)[:, None]
    candidate_selector = sparse.eye_array(row_count, format="csc")[:, is_candidate]
    solution = optimize.linprog(
        c=np.append(np.zeros(column_count), -np.ones(candidate_count)),
        A_ub=sparse.hstack([sparse.csc_array(-signed_design), candidate_selector]),
        b_ub=np.zeros(row_count),
        bounds=[(None, None)] * column_count + [(0, 1)] * candidate_count,
    )
    is_separated[is_candidate] = solution.x[column_count:] > 0.5 if solution.success else True
    return is_separated
