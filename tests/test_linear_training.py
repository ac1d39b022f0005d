"""Linear fits reach the optima of scikit-learn, and the iterates of plain reference loops."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge, SGDClassifier
from sklearn.metrics import hinge_loss, log_loss
from sklearn.svm import SVC, LinearSVC
from support import ROOT, load_training_data, make_noisy_training_data

from separatrix.errors import StudyError
from separatrix.models.linear.regularization_path import solve_path
from separatrix.models.linear.solver_selection import select_solver
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig

SINGLE_SAMPLE_PERCEPTRON = TrainingConfig(
    "perceptron", "sgd", l2=0, step=1, keep="last", options={"batch_size": 1, "shuffle": False}
)


def fit_sklearn_logistic(data, l2, **params):
    model = LogisticRegression(
        alpha=l2 * len(data.classes), solver="newton-cg", tol=1e-11, **params
    )
    return model.fit(data.design[:, 1:], data.classes)


def fit_coefficients(data, config):
    """Return the weights without the biases, in the shape of scikit-learn's `coef_`."""
    return fit_linear(data, config).weights[0, :, 1:]


def compute_hinge_objective(data, coefficients, biases, l2):
    scores = data.design[:, 1:] @ coefficients.T + biases
    return hinge_loss(data.classes, scores.squeeze()) + l2 / 2 * (coefficients**2).sum()


@pytest.mark.parametrize("optimizer", ["newton", "lbfgs", "cg", "preconditioned_lbfgs"])
@pytest.mark.parametrize("dataset", ["breast_cancer", "spam", "credit", "iris", "digits"])
def test_softmax_optimum_matches_scikit_learn(dataset, optimizer):
    data, l2 = load_training_data(dataset), 1e-4
    reference = fit_sklearn_logistic(data, l2)
    expected_loss = log_loss(data.classes, reference.predict_proba(data.design[:, 1:]))
    expected_cost = expected_loss + l2 / 2 * (reference.coef_**2).sum()
    result = fit_linear(data, TrainingConfig("softmax", optimizer, l2, start="random"))
    assert result.status == ["converged"]
    assert result.history["cost"][-1, 0] == pytest.approx(expected_cost, rel=1e-6)


def test_other_smooth_costs_match_scikit_learn():
    data, l2 = make_noisy_training_data(0), 0.05
    X, row_count = data.design[:, 1:], len(data.classes)
    ridge = Ridge(alpha=l2 * row_count).fit(X, 2.0 * data.classes - 1)
    [coefficients] = fit_coefficients(data, TrainingConfig("least_squares", l2=l2))
    np.testing.assert_allclose(coefficients, ridge.coef_, atol=1e-6)
    svm = LinearSVC(C=1 / (l2 * row_count), fit_intercept=False, tol=1e-10).fit(X, data.classes)
    weights = fit_linear(data, TrainingConfig("squared_hinge", l2=l2, bias=False)).weights[0, 0]
    np.testing.assert_allclose(weights, [0, *svm.coef_[0]], atol=1e-5)


@pytest.mark.parametrize("l2", [1, 1e-3])
@pytest.mark.parametrize("feature_count, class_count", [(6, 2), (1500, 2), (6, 4)])
def test_hinge_reaches_the_optimum_of_libsvm_and_liblinear(feature_count, class_count, l2):
    data = make_noisy_training_data(0, feature_count=feature_count, class_count=class_count)
    params = {"C": 1 / (l2 * 120), "tol": 1e-8, "max_iter": 10_000_000}
    if class_count == 2:
        svm = SVC(kernel="linear", **params)
    else:  # liblinear would penalize a bias
        svm = LinearSVC(multi_class="crammer_singer", fit_intercept=False, **params)
    svm.fit(data.design[:, 1:], data.classes)
    config = TrainingConfig("hinge", l2=l2, bias=class_count == 2)
    result = fit_linear(data, config)
    coefficients, biases = result.weights[0, :, 1:], result.weights[0, :, 0]
    actual_cost = compute_hinge_objective(data, coefficients, biases, l2)
    expected_cost = compute_hinge_objective(data, svm.coef_, svm.intercept_, l2)
    assert result.status == ["converged"]
    assert actual_cost <= expected_cost * (1 + 1e-6)
    np.testing.assert_allclose(coefficients, svm.coef_, atol=1e-3)
    sparse_result = fit_linear(replace(data, design=csr_array(data.design)), config)
    np.testing.assert_allclose(sparse_result.weights, result.weights, atol=1e-6)


def test_hinge_converges_on_separable_unscaled_data():
    X, y = load_wine(return_X_y=True)
    data = TrainingData(add_bias_column(X), y, 3)
    stronger, weaker = (fit_linear(data, TrainingConfig("hinge", l2=l2)) for l2 in (1e-5, 1e-6))
    assert stronger.status == weaker.status == ["converged"]
    # Both are the hard-margin solution.
    np.testing.assert_allclose(stronger.weights[..., 1:], weaker.weights[..., 1:], atol=1e-3)


def test_class_weights_match_scikit_learn():
    data = make_noisy_training_data(3, class_count=3)
    for class_weight in ("balanced", {0: 4.0, 2: 0.5}):
        actual = fit_coefficients(data, TrainingConfig(l2=0.01, class_weight=class_weight))
        expected = fit_sklearn_logistic(data, 0.01, class_weight=class_weight).coef_
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("class_count", [2, 3])
def test_newton_on_wide_data_builds_no_hessian(class_count, monkeypatch):
    monkeypatch.setattr("separatrix.models.linear.hessian.compute_hessian", None)
    data = make_noisy_training_data(0, row_count=80, feature_count=1500, class_count=class_count)
    actual = fit_coefficients(data, TrainingConfig("softmax", "newton", l2=0.1))
    np.testing.assert_allclose(actual, fit_sklearn_logistic(data, 0.1).coef_, atol=1e-5)


@pytest.mark.parametrize(
    "features, labels, expected",
    [
        ([(2, 4), (-6, 1)], [-1, -1], [(-2, -4), (4, -5)]),
        ([(2, 4), (1, -2)], [-1, -1], [(-2, -4), (-3, -2), (-4, 0)]),
        ([(2, 4), (-2, 2)], [-1, 1], [(-2, -4), (-4, -2)]),
    ],
)
def test_single_sample_perceptron_matches_worked_examples(features, labels, expected):
    design = add_bias_column(np.array(features, float))
    classes = (np.array(labels) > 0).astype(int)
    config = replace(SINGLE_SAMPLE_PERCEPTRON, iterations=1, bias=False)
    distinct_weights = []
    for row_count in range(1, 9):  # one epoch over the two rows, repeated up to this length
        data = TrainingData(design, classes, 2).select_rows(np.arange(row_count) % 2)
        weights = tuple(fit_coefficients(data, config)[0])
        if weights not in distinct_weights[-1:]:
            distinct_weights.append(weights)
    assert distinct_weights == expected


@pytest.mark.parametrize("class_count", [2, 4])
def test_single_sample_sgd_matches_scikit_learn(class_count):
    data = make_noisy_training_data(1, class_count=class_count)
    X, params = data.design[:, 1:], {"max_iter": 5, "tol": None, "shuffle": False}
    config = replace(SINGLE_SAMPLE_PERCEPTRON, iterations=5, multiclass="one_vs_all")
    expected = Perceptron(**params).fit(X, data.classes).coef_
    np.testing.assert_allclose(fit_coefficients(data, config), expected)
    sgd = SGDClassifier("log_loss", alpha=0.01, learning_rate="constant", eta0=0.05, **params)
    actual = fit_coefficients(data, replace(config, cost="softmax", l2=0.01, step=0.05))
    np.testing.assert_allclose(actual, sgd.fit(X, data.classes).coef_, atol=1e-9)


@pytest.mark.parametrize("cost", ["perceptron", "softmax"])
def test_joint_single_sample_sgd_matches_a_plain_loop(cost):
    data = make_noisy_training_data(1, class_count=4)
    config = replace(
        SINGLE_SAMPLE_PERCEPTRON, cost=cost, iterations=2, step=0.1, l2=0.01, start="random"
    )
    weights, one_hot = np.random.default_rng([0, 1]).normal(size=(4, 5)) / 10, np.eye(4)
    for _ in range(2):
        for features, true_class in zip(data.design, data.classes, strict=True):
            scores = weights @ features
            prediction = softmax(scores) if cost == "softmax" else one_hot[scores.argmax()]
            loss_gradient = np.outer(prediction - one_hot[true_class], features)
            penalty_gradient = 0.01 * weights * [0, 1, 1, 1, 1]
            weights = weights - 0.1 * (loss_gradient + penalty_gradient)
    np.testing.assert_allclose(fit_linear(data, config).weights[0], weights, atol=1e-10)


def test_many_classes_match_scikit_learn():
    data = make_noisy_training_data(0, row_count=900, feature_count=8, class_count=30)
    expected = fit_sklearn_logistic(data, 1e-3).coef_
    path = solve_path(data, TrainingConfig(), [0.1, 0.01, 1e-3])
    np.testing.assert_allclose(path[-1, 0, :, 1:], expected, atol=0.02)
    np.testing.assert_allclose(fit_coefficients(data, TrainingConfig(l2=1e-3)), expected, atol=1e-4)


def test_small_fits_do_not_import_numba_and_compiled_code_is_cached():
    script = """
import sys
from support import make_noisy_training_data
from separatrix.models.linear.regularization_path import make_l1_grid, solve_path
from separatrix.models.linear.training import fit_linear
from separatrix.optimization.config import TrainingConfig

multiclass_data = make_noisy_training_data(0, class_count=3)
fit_linear(multiclass_data, TrainingConfig(optimizer="gd"), start_count=3)
solve_path(multiclass_data, TrainingConfig(), [1, 0.1])
l1_grid = make_l1_grid(multiclass_data, TrainingConfig())
assert "numba" not in sys.modules
from numba.core.event import install_recorder

with install_recorder("numba:compile") as recorder:
    solve_path(multiclass_data, TrainingConfig(), l1_grid, penalty_name="l1")
    for data in (multiclass_data, make_noisy_training_data(0)):
        fit_linear(data, TrainingConfig(optimizer="sgd", iterations=1, options={"batch_size": 1}))
print(len(recorder.buffer))
"""
    for _ in range(2):  # the first process fills the cache
        event_count = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "tests")
    assert int(event_count) == 0


def test_histories_match_a_plain_loop():
    data, held_out = make_noisy_training_data(0), make_noisy_training_data(0, row_count=50)
    config = TrainingConfig("softmax", "gd", l2=0.1, iterations=100, tolerance=0, step=0.5)
    history = fit_linear(data, config, held_out=held_out).get_history(0)
    signs, weights = 2 * data.classes - 1, np.zeros(5)
    for iteration in range(101):
        margins = signs * (data.design @ weights)
        penalty_gradient = 0.1 * weights * [0, 1, 1, 1, 1]
        gradient = data.design.T @ (-signs / (1 + np.exp(margins))) / len(signs) + penalty_gradient
        cost = np.log1p(np.exp(-margins)).mean() + penalty_gradient @ weights / 2
        assert history["cost"][iteration] == pytest.approx(cost)
        gradient_norm = np.linalg.norm(gradient)
        assert history["gradient_norm"][iteration] == pytest.approx(gradient_norm, abs=1e-12)
        for name, subset in (("errors", data), ("test_errors", held_out)):
            is_wrong = (subset.design @ weights > 0) != subset.classes
            expected_errors = np.bincount(subset.classes[is_wrong], minlength=2)
            assert history[name][iteration].tolist() == expected_errors.tolist()
        weights = weights - 0.5 * gradient


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam", "sgd", "cg", "lbfgs", "newton"])
def test_a_run_is_the_same_alone_and_in_a_batch(optimizer):
    data = make_noisy_training_data(2, class_count=3)
    config = TrainingConfig("softmax", optimizer, l2=0.01, iterations=15, start="random")
    batched, alone = fit_linear(data, config, start_count=4), fit_linear(data, config)
    np.testing.assert_allclose(batched.weights[0], alone.weights[0], atol=1e-6)


@pytest.mark.parametrize("cost", ["softmax", "squared_hinge"])
@pytest.mark.parametrize("seed", range(3))
def test_cg_converges_well_within_its_iteration_limit_on_collinear_columns(cost, seed):
    config = TrainingConfig(cost, "cg", start="random")
    result = fit_linear(load_training_data("credit"), config, seed)
    assert result.status == ["converged"]
    assert result.iterations[0] < 750


def test_newton_does_not_move_along_a_flat_direction():
    data = make_noisy_training_data(2, class_count=3)
    biases = fit_linear(data, TrainingConfig("softmax", "newton", l2=0.01)).weights[0, :, 0]
    assert abs(biases.sum()) < 1e-12


def test_one_vs_all_equals_separate_models():
    data = make_noisy_training_data(0, class_count=3)
    actual = fit_coefficients(data, TrainingConfig("softmax", "cg", 0.01, multiclass="one_vs_all"))
    for class_index in range(3):
        binary_data = TrainingData(data.design, (data.classes == class_index).astype(int), 2)
        [expected] = fit_sklearn_logistic(binary_data, 0.01).coef_
        np.testing.assert_allclose(actual[class_index], expected, atol=1e-5)


def test_held_out_rows_do_not_affect_the_fit():
    data = make_noisy_training_data(0)
    config = TrainingConfig("perceptron", "gd", iterations=80, start="random")
    first, second = (
        fit_linear(data, config, held_out=make_noisy_training_data(seed)) for seed in (1, 2)
    )
    assert (first.weights == second.weights).all()
    assert first.kept_iteration[0] == first.history["errors"][:, 0].sum(axis=1).argmin()


@pytest.mark.parametrize("iterations", [10, 1000])
def test_divergence_starts_at_the_stability_limit(iterations):
    data = make_noisy_training_data(0)
    max_step = 2 / np.linalg.eigvalsh(data.design.T @ data.design / len(data.design)).max()
    config = TrainingConfig("least_squares", "gd", l2=0, iterations=iterations)
    assert fit_linear(data, replace(config, step=0.95 * max_step)).status != ["diverged"]
    assert fit_linear(data, replace(config, step=1.3 * max_step)).status == ["diverged"]


@pytest.mark.parametrize("scale", [1e-2, 1, 1e4])
@pytest.mark.parametrize("optimizer", ["gd", "normalized_gd", "momentum", "adam", "sgd"])
@pytest.mark.parametrize("cost", ["softmax", "least_squares"])
def test_step_size_search_succeeds_at_any_scale(cost, optimizer, scale):
    data = make_noisy_training_data(0, row_count=200)
    data = replace(data, design=data.design * scale)
    optimum = fit_linear(data, TrainingConfig(cost, "newton", l2=0, tolerance=0))
    result = fit_linear(data, TrainingConfig(cost, optimizer, l2=0))
    assert result.history["cost"][-1, 0] < 1.03 * optimum.history["cost"][-1, 0]


@pytest.mark.parametrize("l2", [0, 1e-4, 1])
def test_perceptron_learns_from_a_zero_start(l2):
    data = load_training_data("breast_cancer")
    weights = fit_linear(data, TrainingConfig("perceptron", "gd", l2)).weights[0, 0]
    assert np.mean((data.design @ weights > 0) == data.classes) > 0.95


def test_checkpoints_equal_shorter_runs():
    data, config = make_noisy_training_data(0), TrainingConfig("hinge", "sgd", iterations=12)
    checkpoint_weights = fit_linear(data, config, checkpoints={3, 12}).checkpoint_weights
    for epoch_count in (3, 12):
        expected = fit_linear(data, replace(config, iterations=epoch_count)).weights
        assert (checkpoint_weights[epoch_count] == expected).all()


@pytest.mark.parametrize("feature_count, class_count", [(4, 2), (4, 3), (300, 2), (90, 3)])
def test_path_solves_each_fold_and_penalty(feature_count, class_count):
    data = make_noisy_training_data(0, feature_count=feature_count, class_count=class_count)
    penalties = np.geomspace(1, 0.01, 6)
    training_masks = np.arange(120) % 3 != np.arange(3)[:, None]
    path = solve_path(data, TrainingConfig(), penalties, training_masks)
    for l2, weights_by_fold in zip(penalties, path, strict=True):
        for mask, weights in zip(training_masks, weights_by_fold, strict=True):
            expected = fit_sklearn_logistic(data.select_rows(mask), l2).coef_
            np.testing.assert_allclose(weights[:, 1:], expected, atol=2e-3)


def test_newton_rejects_a_non_smooth_cost():
    with pytest.raises(StudyError, match="relies on curvature"):
        fit_linear(make_noisy_training_data(0), TrainingConfig("perceptron", "newton"))


@pytest.mark.parametrize(
    "shape, settings, context, expected",
    [
        ({}, {}, {}, "preconditioned_lbfgs"),
        ({}, {"l1": 0.1}, {}, "proximal_newton"),
        ({}, {"cost": "perceptron"}, {}, "adam"),
        ({}, {"cost": "hinge"}, {}, "interior_point"),
        ({}, {"cost": "hinge", "l2": 0}, {}, "adam"),
        ({}, {"cost": "hinge"}, {"uses_checkpoints": True}, "adam"),
        ({"feature_count": 1000}, {"cost": "hinge"}, {}, "adam"),
        ({}, {}, {"allow_numba": True}, "proximal_newton"),
        ({"feature_count": 300}, {}, {"allow_numba": True}, "preconditioned_lbfgs"),
        ({}, {"optimizer": "cg"}, {"allow_numba": True}, "cg"),
        ({"class_count": 6}, {"multiclass": "one_vs_all"}, {"path_min_l2": 0.1}, "newton"),
        ({"class_count": 6}, {"multiclass": "one_vs_all"}, {}, "preconditioned_lbfgs"),
    ],
)
def test_solver_selection(shape, settings, context, expected):
    data = make_noisy_training_data(0, **shape)
    config = select_solver(data, TrainingConfig(**settings), **context)
    assert config.optimizer_function.__name__ == expected
