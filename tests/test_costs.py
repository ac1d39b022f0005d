from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pytest
from autograd.tracer import getval
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.metrics import hinge_loss, log_loss
from support import make_noisy_training_data

from separatrix.autodiff import numba_codegen
from separatrix.autodiff.loss import Loss
from separatrix.errors import StudyError
from separatrix.method_registry import get_traits, list_builtin_methods, resolve_method
from separatrix.models.linear.hessian import compute_hessian, make_hessian_product
from separatrix.models.linear.problem import build_objective
from separatrix.models.linear.regularization_path import solve_path
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.targets import Targets

COSTS = list(list_builtin_methods("cost"))
SMOOTH_COSTS = [name for name in COSTS if get_traits(resolve_method("cost", name)).smooth]


def make_objective_and_weights(cost, class_count, seed, **settings):
    config = TrainingConfig(cost, l2=0.03, class_weight="balanced", **settings)
    objective = build_objective(make_noisy_training_data(seed, class_count=class_count), config, 1)
    return objective, np.random.default_rng(seed).normal(size=objective.shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("class_count, multiclass", [(2, "joint"), (4, "joint"), (4, "one_vs_all")])
@pytest.mark.parametrize("cost", COSTS)
def test_gradient_matches_finite_differences(cost, class_count, multiclass, seed):
    objective, weights = make_objective_and_weights(cost, class_count, seed, multiclass=multiclass)

    def compute_total_cost(flat_weights):
        return objective.evaluate(flat_weights.reshape(weights.shape)).cost.sum()

    expected = approx_fprime(weights.ravel(), compute_total_cost, 1e-7)
    np.testing.assert_allclose(objective.evaluate(weights).gradient.ravel(), expected, atol=2e-6)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("cost", SMOOTH_COSTS)
def test_hessian_matches_finite_differences(cost, class_count):
    objective, (weights,) = make_objective_and_weights(cost, class_count, 0)
    expected = approx_fprime(weights, lambda w: objective.evaluate(w[None]).gradient[0], 1e-7)
    np.testing.assert_allclose(compute_hessian(objective, weights, 0), expected, atol=2e-6)
    product = make_hessian_product(objective, weights, 0)(weights)
    np.testing.assert_allclose(product, expected @ weights, atol=2e-5)


@pytest.mark.parametrize("output_count", [1, 3])
@pytest.mark.parametrize("cost", COSTS)
def test_loss_is_finite_at_extreme_scores(cost, output_count):
    scores = np.random.default_rng(0).choice([-1000.0, 0.0, 1000.0], (output_count, 1, 200))
    class_count = max(2, output_count)
    labels = Targets(np.arange(200) % class_count, class_count).signs
    loss = Loss(resolve_method("cost", cost), output_count)
    values, gradients = loss.compute_values_and_gradients(scores, labels)
    hessian_product = loss.make_hessian_product(scores, labels)(scores)
    assert np.isfinite([values, *gradients, *hessian_product]).all()
    assert values.min() >= 0


def test_values_match_scikit_learn():
    rng = np.random.default_rng(0)
    classes, scores = rng.integers(4, size=50), rng.normal(size=(4, 1, 50))
    labels = Targets(classes, 4).signs
    assert resolve_method("cost", "softmax")(scores, labels).mean() == pytest.approx(
        log_loss(classes, softmax(scores[:, 0].T, axis=1))
    )
    assert resolve_method("cost", "hinge")(scores, labels).mean() == pytest.approx(
        hinge_loss(classes, scores[:, 0].T)
    )


def test_logistic_cost_matches_the_digits_lab_example():
    features = np.arange(1, 16).reshape(3, 5).T / 10
    data = TrainingData(add_bias_column(features), np.array([1, 0, 1, 0, 1]), 2)
    objective = build_objective(data, TrainingConfig("logistic", l2=0), 1)
    iterate = objective.evaluate(np.array([[-2.0, -1, 1, 2]]))
    assert iterate.cost[0] == pytest.approx(0.7348194, abs=5e-8)
    np.testing.assert_allclose(
        iterate.gradient[0], [0.1465614, 0.0514416, 0.1247223, 0.1980030], atol=5e-8
    )


def test_derivatives_at_zero_score():
    zero, one = np.zeros((1, 1, 1)), np.ones((1, 1, 1))
    perceptron_loss = Loss(resolve_method("cost", "perceptron"), 1)
    softmax_loss = Loss(resolve_method("cost", "softmax"), 1)
    assert perceptron_loss.compute_gradients(zero, one).item() == -1
    assert softmax_loss.make_hessian_product(zero, one)(one).item() == 0.25


def exponential_cost(scores, labels):
    return anp.exp(-labels * scores)


def huber_cost(scores, labels):
    residual = anp.abs(scores - labels)
    return anp.where(residual < 1, 0.5 * residual**2, residual - 0.5)


def linear_cost(scores, labels):
    return -labels * scores


def boolean_arithmetic_cost(scores, labels):
    threshold_count = 1.0 * (scores > 0) + 1.0 * (scores > -1)
    return threshold_count * anp.logaddexp(0, anp.maximum(scores, labels))


def mean_margin_cost(scores, labels):
    return anp.logaddexp(0, -anp.mean(labels * scores, axis=0))


def globally_shifted_cost(scores, labels):
    """Reduces over all rows, but only for a constant that cancels out."""
    shift = anp.max(getval(scores))
    return anp.log(anp.exp(-shift) + anp.exp(-labels * scores - shift)) + shift


TRACEABLE_COSTS = [
    *(resolve_method("cost", name) for name in COSTS),
    exponential_cost,
    huber_cost,
    linear_cost,
    boolean_arithmetic_cost,
    mean_margin_cost,
]


@pytest.mark.parametrize("output_count, compiled", [(1, False), (3, False), (5, False), (3, True)])
@pytest.mark.parametrize("cost", [*TRACEABLE_COSTS, globally_shifted_cost])
@pytest.mark.filterwarnings("ignore:Output seems independent")
def test_traced_graph_matches_autograd(cost, output_count, compiled):
    rng = np.random.default_rng(1)
    scores = 2 * rng.normal(size=(output_count, 3, 40))
    classes = rng.integers(max(2, output_count), size=40)
    labels = np.where(classes == np.arange(output_count)[:, None, None], 1.0, -1)
    traced_loss, autograd_loss = Loss(cost, output_count, compiled), Loss(cost, output_count)
    autograd_loss.graphs = None
    is_traceable = cost in TRACEABLE_COSTS
    assert (traced_loss.graphs is not None) == is_traceable
    assert traced_loss.is_compiled == (compiled and is_traceable)
    for actual, expected in zip(
        traced_loss.compute_values_and_gradients(scores, labels),
        autograd_loss.compute_values_and_gradients(scores, labels),
        strict=True,
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-14)
    np.testing.assert_allclose(
        traced_loss.make_hessian_product(scores, labels)(scores),
        autograd_loss.make_hessian_product(scores, labels)(scores),
        atol=1e-13,
    )


# Functions of the scores s and the labels y.
ROW_DEPENDENT_COSTS = {
    "balances classes": lambda s, y: (
        anp.logaddexp(0, -y * s) * (1 - y * anp.mean(y if len(y) == 1 else y[0]))
    ),
    "centres scores": lambda s, y: anp.square(s - anp.mean(s, axis=-1, keepdims=True) - y),
    "counts rows": lambda s, y: anp.square(s - y) / s.shape[-1],
    "branches": lambda s, y: s**2 if anp.max(s) > 2 else anp.abs(s),
    "mixes runs": lambda s, y: anp.square(s - y) + anp.mean(s, axis=1, keepdims=True),
    "uses row index": lambda s, y: anp.square(s - y) * (1 + np.arange(s.shape[-1])),
    "uses adjacent row": lambda s, y: anp.square(s - anp.roll(y, 1, axis=-1)),
    "only in gradient": lambda s, y: anp.square(s - y + anp.mean(s) - getval(anp.mean(s))),
}


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", ROW_DEPENDENT_COSTS)
def test_row_dependent_cost_is_rejected(name, class_count):
    data = make_noisy_training_data(0, class_count=class_count)
    config = TrainingConfig(ROW_DEPENDENT_COSTS[name])
    single_sample_config = replace(config, optimizer="sgd", options={"batch_size": 1})
    for train in (
        lambda: fit_linear(data, config, start_count=2),
        lambda: fit_linear(data, single_sample_config),
        lambda: solve_path(data, config, [1, 0.1]),
    ):
        with pytest.raises(StudyError, match="depends on other rows"):
            train()


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"batch_size": 7}])
def test_global_shift_that_cancels_does_not_change_the_fit(options):
    data = make_noisy_training_data(0)
    config = TrainingConfig("softmax", "sgd", iterations=3, step=0.1, options=options)
    actual = fit_linear(data, replace(config, cost=globally_shifted_cost))
    np.testing.assert_allclose(actual.weights, fit_linear(data, config).weights)


def test_cost_that_averages_is_rejected():
    with pytest.raises(StudyError, match="for each row"):
        Loss(lambda scores, labels: anp.mean(scores), 1)


def test_compiled_exp_and_log_match_numpy():
    rng = np.random.default_rng(0)
    edge_cases = [0, 1, -1, np.inf, -np.inf, np.nan, 1e-310, 1e300]
    exponents = [*rng.uniform(-700, 700, 2000), *rng.normal(size=2000), *edge_cases, -1e100]
    with np.errstate(all="ignore"):
        for compiled_function, numpy_function, values in (
            (numba_codegen.exp, np.exp, np.array(exponents)),
            (numba_codegen.log, np.log, np.append(np.exp(exponents), edge_cases)),
        ):
            actual = [compiled_function(value) for value in values]
            np.testing.assert_allclose(actual, numpy_function(values), rtol=1e-15)
