"""l1, its optimizers and its path; sparse designs; and batches of label vectors."""

import tracemalloc
from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import ElasticNet, LogisticRegression
from support import load_training_data, make_noisy_training_data

from separatrix.autodiff.loss import Loss
from separatrix.errors import StudyError
from separatrix.method_registry import list_builtin_methods
from separatrix.models.linear import regularization_path
from separatrix.models.linear.model import LinearModel
from separatrix.models.linear.problem import build_objective
from separatrix.models.linear.regularization_path import (
    compute_l1_max,
    make_l1_grid,
    solve_path,
    solve_permutation_paths,
)
from separatrix.models.linear.solvers.proximal_newton import problem
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig

SMOOTH_COSTS = ["softmax", "squared_hinge", "least_squares"]
TRAIN_MASKS = np.arange(120) % 3 != np.arange(3)[:, None]


def compute_reference_loss(cost, data, weights):
    """Compute the mean loss and its gradient with none of the package's code."""
    scores = data.design @ weights.T
    one_hot = np.eye(data.class_count)[data.classes]
    row_count, output_count = scores.shape
    if cost == "least_squares":
        score_gradients = scores - (2 * one_hot - 1)[:, -output_count:]
        total_loss = (score_gradients**2).sum() / 2
    else:
        if output_count == 1:
            scores = np.column_stack([np.zeros(row_count), scores])
        true_scores = (scores * one_hot).sum(axis=1, keepdims=True)
        if cost == "softmax":
            total_loss = (logsumexp(scores, 1) - true_scores[:, 0]).sum()
            score_gradients = softmax(scores, 1) - one_hot
        else:
            violations = np.maximum(1 - true_scores + scores, 0) * (1 - one_hot)
            total_loss = (violations**2).sum()
            score_gradients = 2 * (violations - one_hot * violations.sum(axis=1, keepdims=True))
    gradient = score_gradients[:, -output_count:].T @ data.design / row_count
    return total_loss / row_count, gradient


def compute_reference_objective(data, config, weights):
    coefficients = weights[:, 1:]
    penalty = config.l2 / 2 * (coefficients**2).sum() + config.l1 * np.abs(coefficients).sum()
    return compute_reference_loss(config.cost, data, weights)[0] + penalty


def minimize_with_scipy(data, config):
    """Return the minimum by L-BFGS-B, with each weight as a difference of two nonnegative ones."""
    shape = (2, data.class_count if data.class_count > 2 else 1, data.design.shape[1])
    is_penalized = np.arange(shape[2]) > 0

    def evaluate(split_weights):
        positive, negative = split_weights.reshape(shape)
        weights = positive - negative
        value, gradient = compute_reference_loss(config.cost, data, weights)
        value += (is_penalized * (config.l2 / 2 * weights**2)).sum()
        value += (is_penalized * config.l1 * (positive + negative)).sum()
        gradient = gradient + is_penalized * config.l2 * weights
        return value, (np.array([gradient, -gradient]) + is_penalized * config.l1).ravel()

    initial_weights = np.zeros(np.prod(shape))
    bounds = [(0, None)] * len(initial_weights)
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 20_000}
    return minimize(evaluate, initial_weights, jac=True, bounds=bounds, options=options).fun


def make_dense_and_sparse(data):
    """Set most values to 0, and return the result with a dense and a sparse design matrix."""
    features = data.design[:, 1:] * (np.abs(data.design[:, 1:]) > 0.9)
    sparse_design = sparse.csc_matrix(add_bias_column(sparse.coo_matrix(features)))
    return replace(data, design=add_bias_column(features)), replace(data, design=sparse_design)


@pytest.mark.parametrize("l2", [0, 0.01])
@pytest.mark.parametrize("feature_count, class_count", [(12, 2), (12, 4), (250, 2), (250, 3)])
@pytest.mark.parametrize("cost", SMOOTH_COSTS)
def test_optimum_matches_scipy(cost, feature_count, class_count, l2):
    data = make_noisy_training_data(1, 120, feature_count, class_count)
    config = TrainingConfig(cost, l2=l2, l1=0.03)
    result = fit_linear(data, config)
    actual = compute_reference_objective(data, config, result.weights[0])
    assert result.status == ["converged"]
    assert actual == pytest.approx(minimize_with_scipy(data, config), rel=1e-7)
    assert result.history["cost"][-1, 0] == pytest.approx(actual, rel=1e-12)


@pytest.mark.parametrize("dataset", ["credit", "iris", "spam"])
def test_optimum_on_real_data_matches_scipy(dataset):
    data, config = load_training_data(dataset), TrainingConfig(l2=0, l1=1e-3)
    expected = minimize_with_scipy(data, config)
    path = solve_path(data, config, np.geomspace(0.3, 1e-3, 25), penalty_name="l1")
    for weights in (fit_linear(data, config).weights[0], path[-1, 0]):
        actual = compute_reference_objective(data, config, weights)
        assert actual == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("optimizer", ["proximal_gd", "fista", "proximal_newton"])
def test_zero_weights_are_exact_and_match_scikit_learn(optimizer, class_count):
    data = make_noisy_training_data(0, feature_count=15, class_count=class_count)
    l1, l2 = 0.04, 0.02
    saga = LogisticRegression(
        alpha=120 * (l1 + l2), l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-9, max_iter=5000
    )
    expected = saga.fit(data.design[:, 1:], data.classes).coef_
    config = TrainingConfig("softmax", optimizer, l2, l1=l1, start="random")
    result = fit_linear(data, config, start_count=2)
    assert result.status == ["converged"] * 2
    assert 0 < (expected == 0).mean() < 1
    assert result.history["gradient_norm"][-1].max() < 1e-5
    for weights in result.weights[..., 1:]:
        np.testing.assert_allclose(weights, expected, atol=1e-4)
        np.testing.assert_array_equal(weights == 0, expected == 0)


def untraceable_cost(scores, labels):
    return anp.logaddexp(0, -anp.stack([labels * scores])[0])


def test_uncompilable_cost_supports_l1():
    data = make_noisy_training_data(0, feature_count=150)
    config = TrainingConfig(untraceable_cost, l1=0.03)
    assert not Loss(untraceable_cost, 1).can_compile()
    path = solve_path(data, config, [0.1, 0.03], penalty_name="l1")
    softmax_config = replace(config, cost="softmax")
    expected = minimize_with_scipy(data, softmax_config)
    for weights in (fit_linear(data, config).weights[0], path[1, 0]):
        actual = compute_reference_objective(data, softmax_config, weights)
        assert actual == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("load_dataset", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("cost", SMOOTH_COSTS)
def test_unscaled_columns_reach_the_optimum(cost, load_dataset, convert):
    X, y = load_dataset(return_X_y=True)
    dense_data = TrainingData(add_bias_column(X), y, y.max() + 1)
    data = TrainingData(add_bias_column(convert(X)), y, y.max() + 1)
    config = TrainingConfig(cost, l1=1e-3)
    weights = fit_linear(data, config).weights[0]

    # No reference solver converges on these data, so check the optimality conditions.
    _, loss_gradient = compute_reference_loss(cost, dense_data, weights)
    gradient = loss_gradient[:, 1:] + config.l2 * weights[:, 1:]
    signs = np.sign(weights[:, 1:])
    violations = np.where(signs, np.abs(gradient + 1e-3 * signs), np.abs(gradient) - 1e-3)
    assert (violations / np.abs(X).mean(axis=0)).max() < 1e-6

    path = solve_path(data, config, np.geomspace(1, 1e-3, 20), penalty_name="l1")
    expected = compute_reference_objective(dense_data, config, weights)
    actual = compute_reference_objective(dense_data, config, path[-1, 0])
    assert actual == pytest.approx(expected, rel=1e-6)


def test_least_squares_matches_elastic_net():
    data = make_noisy_training_data(0, feature_count=300)
    elastic_net = ElasticNet(0.06, l1_ratio=5 / 6, tol=1e-12)
    elastic_net.fit(data.design[:, 1:], 2 * data.classes - 1)
    actual = fit_linear(data, TrainingConfig("least_squares", l2=0.01, l1=0.05)).weights[0, 0]
    np.testing.assert_allclose(actual, [elastic_net.intercept_, *elastic_net.coef_], atol=1e-5)


def test_fista_needs_fewer_iterations_than_proximal_gd():
    data = load_training_data("credit")
    config = TrainingConfig(l2=0, l1=0.003, step=0.3, iterations=5000)
    unaccelerated = fit_linear(data, replace(config, optimizer="proximal_gd"))
    accelerated = fit_linear(data, replace(config, optimizer="fista"))
    assert accelerated.status == ["converged"]
    assert 4 * accelerated.iterations < unaccelerated.iterations


@pytest.mark.parametrize(
    "cost, optimizer, l1, reason",
    [
        ("hinge", "auto", 0.1, "l1 needs a smooth cost"),
        ("softmax", "lbfgs", 0.1, "l1 has none"),
        ("softmax", "sgd", 0.1, "l1 has none"),
        ("perceptron", "fista", 0, "relies on curvature"),
    ],
)
def test_incompatible_methods_are_rejected(cost, optimizer, l1, reason):
    config = TrainingConfig(cost, optimizer, l1=l1)
    assert reason in config.incompatibility_reason
    assert TrainingConfig("softmax", "fista", l1=l1).incompatibility_reason is None
    with pytest.raises(StudyError, match=reason):
        fit_linear(make_noisy_training_data(0), config)


@pytest.mark.parametrize("settings", [{}, {"bias": False}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("feature_count, class_count", [(6, 2), (6, 3), (300, 2)])
@pytest.mark.parametrize("cost", SMOOTH_COSTS)
def test_l1_max_is_smallest_l1_with_all_zero_weights(cost, feature_count, class_count, settings):
    data = make_noisy_training_data(2, 120, feature_count, class_count)
    config = TrainingConfig(cost, **settings)
    l1_max = compute_l1_max(data, config)
    path = solve_path(data, config, [l1_max, 0.99 * l1_max], penalty_name="l1")
    weights_at_max, weights_below_max = path[..., 1:]
    assert not weights_at_max.any()
    assert weights_below_max.any()
    assert not fit_linear(data, replace(config, l1=1.001 * l1_max)).weights[..., 1:].any()
    assert make_l1_grid(data, config)[0] == l1_max


def test_l1_max_of_logistic_regression_matches_closed_form():
    data = make_noisy_training_data(0)
    gradient = data.design[:, 1:].T @ (data.classes - data.classes.mean()) / 120
    assert compute_l1_max(data, TrainingConfig()) == pytest.approx(np.abs(gradient).max(), rel=1e-8)


@pytest.mark.parametrize("penalty_name", ["l1", "l2"])
@pytest.mark.parametrize("feature_count, class_count", [(5, 2), (5, 3), (400, 2), (250, 3)])
def test_path_matches_separate_fits_of_scaled_folds(feature_count, class_count, penalty_name):
    data = make_noisy_training_data(0, 120, feature_count, class_count)
    config = TrainingConfig(l2=1e-3, l1=0.02)
    factors = np.random.default_rng(0).uniform(0.5, 2, (3, feature_count + 1))
    factors[:, 0] = 1
    penalties = [0.02, 0.3, 0.1, 0.07, 0.05, 0.03]
    path = solve_path(data, config, penalties, TRAIN_MASKS, factors, penalty_name)
    for point, fold in [(0, 0), (1, 1), (3, 2), (5, 1)]:
        scaled_data = replace(data, design=data.design / factors[fold])
        fold_data = scaled_data.select_rows(TRAIN_MASKS[fold])
        point_config = replace(config, **{penalty_name: penalties[point]})
        weights = path[point, fold] * factors[fold]
        actual = compute_reference_objective(fold_data, point_config, weights)
        assert actual == pytest.approx(minimize_with_scipy(fold_data, point_config), rel=1e-6)


@pytest.mark.parametrize("class_count", [2, 3])
def test_ridge_path_is_accurate_on_uncentred_features(class_count):
    data = make_noisy_training_data(3, 150, 25, class_count)
    shifted_data = replace(data, design=add_bias_column(data.design[:, 1:] + 2000))
    penalties = np.geomspace(10, 1e-4, 11).tolist()
    path = solve_path(shifted_data, TrainingConfig(optimizer="proximal_newton"), penalties)[:, 0]

    def compute_cost(data, l2, weights):
        objective = build_objective(data, TrainingConfig(l2=l2), 1)
        return objective.evaluate(weights.reshape(1, -1)).cost[0]

    for l2, weights in zip(penalties, path, strict=True):
        reference = LogisticRegression(alpha=150 * l2, solver="newton-cholesky", tol=1e-10)
        reference.fit(data.design[:, 1:], data.classes)
        expected = compute_cost(data, l2, np.column_stack([reference.intercept_, reference.coef_]))
        assert compute_cost(shifted_data, l2, weights) == pytest.approx(expected, rel=3e-7)


def test_diagonal_row_hessians_reach_the_multiclass_optimum(monkeypatch):
    monkeypatch.setattr(problem, "_MAX_ROW_HESSIAN_ENTRIES", 100)
    monkeypatch.setattr(problem, "_MAX_DENSE_HESSIAN_PARAMETERS", 10)
    data, config = make_noisy_training_data(0, 200, 6, 14), TrainingConfig(l1=0.02)
    actual = compute_reference_objective(data, config, fit_linear(data, config).weights[0])
    assert actual == pytest.approx(minimize_with_scipy(data, config), rel=1e-6)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("optimizer", list_builtin_methods("optimizer"))
def test_sparse_and_dense_give_the_same_fit(optimizer, class_count):
    config = TrainingConfig(
        "softmax", optimizer, 0.01, 30, bias=class_count == 2, class_weight="balanced"
    )
    if config.incompatibility_reason:
        config = replace(config, cost="hinge")
    if replace(config, l1=0.02).incompatibility_reason is None:
        config = replace(config, l1=0.02)
    data = make_noisy_training_data(0, feature_count=8, class_count=class_count)
    dense_data, sparse_data = make_dense_and_sparse(data)
    expected = fit_linear(dense_data, config, held_out=dense_data)
    actual = fit_linear(sparse_data, config, held_out=sparse_data)
    np.testing.assert_allclose(actual.weights, expected.weights, atol=1e-5)
    assert (actual.history["test_errors"][-1] == expected.history["test_errors"][-1]).all()
    model = LinearModel.from_config(config, actual.weights[0])
    np.testing.assert_allclose(
        model.compute_scores(sparse_data.design[:, 1:]),
        model.compute_scores(dense_data.design[:, 1:]),
    )


@pytest.mark.parametrize("penalty_name", ["l1", "l2"])
@pytest.mark.parametrize("feature_count, class_count", [(300, 2), (1600, 3)])
def test_sparse_and_dense_give_the_same_path(feature_count, class_count, penalty_name):
    data = make_noisy_training_data(0, feature_count=feature_count, class_count=class_count)
    dense_path, sparse_path = (
        solve_path(variant, TrainingConfig(l2=0.01), [0.1, 0.05], TRAIN_MASKS, None, penalty_name)
        for variant in make_dense_and_sparse(data)
    )
    np.testing.assert_allclose(dense_path[..., 1:], sparse_path[..., 1:], atol=1e-3)


@pytest.mark.parametrize(
    "config",
    [TrainingConfig(l2=0.01), TrainingConfig(l1=3e-4), TrainingConfig("hinge", iterations=5)],
)
def test_sparse_design_is_never_densified(config):
    features = sparse.random_array((4000, 20_000), density=5e-4, rng=0)
    data = TrainingData(add_bias_column(features), np.arange(4000) % 2, 2)
    fit_linear(data.select_rows(np.arange(50)), config)  # imports and compiles
    tracemalloc.start()
    assert fit_linear(data, config).weights[..., 1:].any()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4000 * 20_000 * 8 / 5


@pytest.mark.parametrize(
    "class_count, config",
    [
        (2, TrainingConfig(l2=0.01)),
        (3, TrainingConfig(l2=0.01, class_weight="balanced")),
        (3, TrainingConfig("squared_hinge", l2=0.01, multiclass="one_vs_all")),
        (2, TrainingConfig(l2=0.01, l1=0.02)),
    ],
)
def test_batch_of_label_vectors_matches_separate_fits(class_count, config, monkeypatch):
    monkeypatch.setattr(regularization_path, "_MAX_BATCH_SCORES", 2500)
    data, rng = make_noisy_training_data(0, class_count=class_count), np.random.default_rng(0)
    label_vectors = np.array([rng.permutation(data.classes) for _ in range(7)])
    folds = np.array([TRAIN_MASKS[:, rng.permutation(120)] for _ in label_vectors])
    (solutions,) = solve_permutation_paths(data, config, label_vectors, folds=folds)
    for classes, train_masks, fold_weights in zip(label_vectors, folds, solutions, strict=True):
        for train_mask, weights in zip(train_masks, fold_weights, strict=True):
            fold_data = replace(data, classes=classes).select_rows(train_mask)
            objective = build_objective(fold_data, config, 1)
            actual = objective.evaluate(weights.reshape(objective.shape)).cost.sum()
            expected = fit_linear(fold_data, config).history["cost"][-1, 0]
            assert actual == pytest.approx(expected, rel=1e-6)
