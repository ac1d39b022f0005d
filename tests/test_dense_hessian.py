"""The compiled solver's linear algebra, against numpy's."""

import numpy as np
import pytest

from separatrix.models.linear.solvers.proximal_newton.coordinate_descent import COORDINATE_DTYPE
from separatrix.models.linear.solvers.proximal_newton.dense_hessian import (
    fill_hessian_blocks,
    is_valid_factor,
    take_newton_step,
    update_hessian,
)
from separatrix.models.linear.solvers.proximal_newton.matrix_products import fill_gradient
from separatrix.utils.design_matrix import to_csc_arrays


def make_coordinates(gradient, weights, ridges):
    coordinates = np.zeros(len(weights), COORDINATE_DTYPE)
    coordinates["parameter"] = np.arange(len(weights))
    coordinates["weight"] = weights
    coordinates["linear"] = gradient
    coordinates["ridge"] = ridges
    return coordinates


@pytest.mark.parametrize(("row_count", "column_count"), [(3, 1), (40, 6), (512, 7), (1100, 13)])
def test_hessian_blocks_and_gradient_match_numpy(row_count, column_count):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, column_count))
    row_values = rng.normal(size=(3, row_count))
    hessian = np.zeros((3 * column_count, 3 * column_count))
    fill_hessian_blocks(to_csc_arrays(X), row_values, 2, hessian)
    expected = np.hstack([(X.T * curvatures) @ X for curvatures in row_values])
    np.testing.assert_allclose(hessian[-column_count:], expected, atol=1e-10)
    np.testing.assert_array_equal(hessian, hessian.T)

    columns = rng.permutation(column_count)[: column_count // 2 + 1]
    sample_weights = rng.random(row_count)
    gradient, expected = np.full((2, 3, column_count), 7.0)
    fill_gradient(to_csc_arrays(X), row_values[:, None], sample_weights, columns, gradient.ravel())
    expected[:, columns] = (row_values * sample_weights) @ X[:, columns]
    np.testing.assert_allclose(gradient, expected, atol=1e-10)


@pytest.mark.parametrize("size", [1, 4, 23])
def test_cached_factor_follows_bfgs_updates(size):
    rng = np.random.default_rng(size)
    X, factor, ridges = rng.normal(size=(60, size)), np.zeros((size, size)), rng.random(size)
    hessian, true_hessian = X.T @ X, X[:40].T @ X[:40]
    for _ in range(5):
        gradient, old_weights, new_weights = rng.normal(size=(3, size))
        coordinates = make_coordinates(gradient, old_weights, ridges)
        assert take_newton_step(hessian, factor, coordinates)
        step = np.linalg.solve(hessian + np.diag(ridges), -gradient - ridges * old_weights)
        np.testing.assert_allclose(coordinates["weight"], old_weights + step, atol=1e-11)

        new_gradient, old_gradient = true_hessian @ new_weights, true_hessian @ old_weights
        update_hessian(hessian, factor, new_weights, old_weights, new_gradient, old_gradient)
        change = new_weights - old_weights
        np.testing.assert_allclose(hessian @ change, true_hessian @ change, atol=1e-10)
        assert is_valid_factor(factor)


@pytest.mark.parametrize("pivot", [-1.0, np.nan])
def test_hessian_that_is_not_positive_definite_leaves_weights_unchanged(pivot):
    coordinates = make_coordinates(np.ones(3), np.ones(3), 0)
    assert not take_newton_step(np.diag([1.0, pivot, 1.0]), np.zeros((3, 3)), coordinates)
    assert (coordinates["weight"] == 1).all()
