"""A neural network trains on the shared loop through `TrainableObjective` alone.

The reference is scikit-learn's MLPClassifier, which shares no code with the objective below.
"""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from separatrix.costs.softmax import softmax
from separatrix.errors import StudyError
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.objective import Iterate
from separatrix.optimization.penalty import Penalty
from separatrix.optimization.training import train_objective, train_step_sizes
from separatrix.utils.typing import ALL

L2 = 1e-3
HIDDEN_UNITS = 4
# The order of the parameters: hidden weights (2, units), output weights, hidden biases, bias.
SPLIT_INDICES = [2 * HIDDEN_UNITS, 3 * HIDDEN_UNITS, 4 * HIDDEN_UNITS]
PARAMETER_COUNT = 4 * HIDDEN_UNITS + 1
IS_PENALIZED = np.arange(PARAMETER_COUNT) < 3 * HIDDEN_UNITS

# Concentric circles, on which a linear model is at chance level.
X_TRAIN, Y_TRAIN = make_circles(120, noise=0.1, factor=0.4, random_state=0)
X_TEST, Y_TEST = make_circles(80, noise=0.1, factor=0.4, random_state=1)


def compute_network_scores(weights, X):
    """Map `weights`, (runs, parameters), to scores, (runs, rows), through one tanh layer."""
    hidden_weights, output_weights, hidden_biases, bias = anp.split(weights, SPLIT_INDICES, axis=1)
    hidden_weights = anp.reshape(hidden_weights, (-1, 2, HIDDEN_UNITS))
    activations = anp.tanh(anp.matmul(X, hidden_weights) + hidden_biases[:, None])
    return anp.sum(activations * output_weights[:, None], axis=2) + bias


@dataclass
class NetworkObjective:
    """Implements `TrainableObjective` and none of the optional methods."""

    X: np.ndarray
    y: np.ndarray
    run_count: int = 1
    l1: float = 0.0

    cost_function = staticmethod(softmax)
    model_shape = (PARAMETER_COUNT,)
    runs_per_model = 1

    def __post_init__(self):
        self.row_count = len(self.y)
        self.passes = np.zeros(self.run_count)
        self.penalty = Penalty(L2, self.l1, np.tile(1.0 * IS_PENALIZED, (self.run_count, 1)))

    def compute_mean_loss(self, weights, rows=ALL):
        scores = compute_network_scores(weights, self.X[rows])
        signs = 2.0 * self.y[rows] - 1
        losses = softmax(scores[None], signs[None, None])
        return anp.mean(anp.reshape(losses, (len(weights), -1)), axis=1)

    def evaluate(self, weights, runs=ALL):
        backpropagate, loss = autograd.make_vjp(self.compute_mean_loss)(weights)
        penalty, penalty_gradient = self.penalty[runs].compute_value_and_gradient(weights)
        self.passes[runs] += 1
        gradient = backpropagate(np.ones_like(loss)) + penalty_gradient
        return Iterate(weights, loss + penalty, gradient)

    def batch_gradient(self, weights, rows):
        self.passes += len(rows) / self.row_count
        loss_gradient = autograd.elementwise_grad(self.compute_mean_loss)(weights, rows)
        return loss_gradient + self.penalty.compute_gradient(weights)

    def make_batch(self, model_count, **hints):
        return replace(self, run_count=model_count)

    def initialize_weights(self, config, rng):
        return rng.normal(size=(self.run_count, PARAMETER_COUNT))

    def compute_loss_and_errors(self, weights, with_loss=True):
        batch_shape, weights = weights.shape[:-1], weights.reshape(-1, PARAMETER_COUNT)
        is_wrong = (compute_network_scores(weights, self.X) > 0) != self.y
        errors = is_wrong @ np.eye(2, dtype=int)[self.y]
        return self.compute_mean_loss(weights).reshape(batch_shape), errors.reshape(*batch_shape, 2)


class SecondOrderNetworkObjective(NetworkObjective):
    """Adds the one method that `newton` requires."""

    def make_hessian_product(self, weights, run):
        compute_gradient = autograd.grad(lambda point: self.compute_mean_loss(point[None])[0])
        multiply_loss_hessian, _ = autograd.make_vjp(compute_gradient)(weights)

        def multiply_hessian(vector):
            self.passes[run] += 1
            return multiply_loss_hessian(vector) + self.penalty.hessian_diagonal[run] * vector

        return multiply_hessian


def make_sklearn_network():
    network = MLPClassifier([HIDDEN_UNITS], "tanh", solver="sgd", warm_start=True, random_state=0)
    return network.partial_fit(X_TRAIN, Y_TRAIN, classes=[0, 1])  # allocates the weights


def set_sklearn_weights(network, weights):
    hidden_weights, output_weights, hidden_biases, bias = np.split(weights.copy(), SPLIT_INDICES)
    network.coefs_ = [hidden_weights.reshape(2, HIDDEN_UNITS), output_weights[:, None]]
    network.intercepts_ = [hidden_biases, bias]


def get_sklearn_weights(network):
    return np.concatenate([array.ravel() for array in network.coefs_ + network.intercepts_])


def compute_sklearn_loss_and_errors(network, X, y):
    errors = np.bincount(y[network.predict(X) != y], minlength=2)
    return log_loss(y, network.predict_proba(X)), errors.tolist()


def compute_sklearn_cost(network):
    loss, _ = compute_sklearn_loss_and_errors(network, X_TRAIN, Y_TRAIN)
    return loss + L2 / 2 * sum((layer**2).sum() for layer in network.coefs_)


@cache
def train_network(optimizer):
    """Train with the optimizer's defaults, which include the step size search."""
    objective = SecondOrderNetworkObjective(X_TRAIN, Y_TRAIN)
    held_out = NetworkObjective(X_TEST, Y_TEST)
    config = TrainingConfig("softmax", optimizer, L2)
    return train_objective(objective, config, start_count=2, held_out=held_out, record_weights=True)


OPTIMIZERS = ["gd", "normalized_gd", "momentum", "adam", "sgd", "cg", "lbfgs", "newton"]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_network_learns_a_nonlinear_boundary(optimizer):
    result = train_network(optimizer)
    assert "diverged" not in result.status
    assert result.weights.shape == (2, PARAMETER_COUNT)
    network = make_sklearn_network()
    for weights in result.weights:
        set_sklearn_weights(network, weights)
        assert network.score(X_TEST, Y_TEST) >= 0.95


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_network_history_matches_the_forward_pass_of_scikit_learn(optimizer):
    result, network = train_network(optimizer), make_sklearn_network()
    history, last_iteration = result.get_history(0), result.iterations[0]
    assert len(result.iterates) == len(history["cost"]) == last_iteration + 1
    assert (np.diff(history["passes"]) >= 1 - 1e-9).all()
    for iteration in np.linspace(0, last_iteration, 8, dtype=int):
        set_sklearn_weights(network, result.iterates[iteration])
        _, errors = compute_sklearn_loss_and_errors(network, X_TRAIN, Y_TRAIN)
        test_loss, test_errors = compute_sklearn_loss_and_errors(network, X_TEST, Y_TEST)
        assert history["cost"][iteration] == pytest.approx(compute_sklearn_cost(network))
        assert history["test_cost"][iteration] == pytest.approx(test_loss)
        assert history["errors"][iteration].tolist() == errors
        assert history["test_errors"][iteration].tolist() == test_errors


@pytest.mark.parametrize(
    "optimizer, options, sklearn_params",
    [
        ("gd", {}, {"momentum": 0}),
        ("momentum", {}, {"momentum": 0.9, "nesterovs_momentum": False}),
        # scikit-learn adds epsilon before the bias correction, so it must be negligible.
        ("adam", {"epsilon": 1e-14}, {"solver": "adam", "epsilon": 1e-14}),
        ("sgd", {"batch_size": 30, "shuffle": False}, {"momentum": 0}),
        ("sgd", {"batch_size": 1, "shuffle": False}, {"momentum": 0}),
    ],
)
def test_network_iterates_match_those_of_scikit_learn(optimizer, options, sklearn_params):
    batch_size = options.get("batch_size", len(Y_TRAIN))
    epoch_count = min(30, 2 * batch_size)
    config = TrainingConfig("softmax", optimizer, L2, epoch_count, step=0.05, options=options)
    result = train_objective(NetworkObjective(X_TRAIN, Y_TRAIN), config, record_weights=True)
    network = make_sklearn_network().set_params(
        alpha=L2 * batch_size,
        batch_size=batch_size,
        learning_rate_init=0.05,
        max_iter=epoch_count,
        n_iter_no_change=epoch_count,
        shuffle=False,
        **sklearn_params,
    )
    set_sklearn_weights(network, result.iterates[0])
    with pytest.warns(ConvergenceWarning):
        network.fit(X_TRAIN, Y_TRAIN)
    np.testing.assert_allclose(result.weights[0], get_sklearn_weights(network), atol=1e-9)


@pytest.mark.parametrize("optimizer", ["cg", "lbfgs", "newton"])
def test_scikit_learn_cannot_improve_on_a_converged_network(optimizer):
    result, network = train_network(optimizer), make_sklearn_network()
    assert result.status == ["converged", "converged"]
    network.set_params(solver="lbfgs", alpha=L2 * len(Y_TRAIN), tol=1e-6)
    rng = np.random.default_rng(0)
    for start, weights in enumerate(result.weights):
        # From a perturbed start it must return to the same cost, which rules out a saddle point.
        set_sklearn_weights(network, weights + 0.01 * rng.normal(size=PARAMETER_COUNT))
        expected_cost = compute_sklearn_cost(network.fit(X_TRAIN, Y_TRAIN))
        actual_cost = result.get_history(start)["cost"][-1]
        assert actual_cost <= expected_cost + 1e-9
        assert actual_cost == pytest.approx(expected_cost, rel=1e-3)


def test_network_sweep_equals_separate_fits():
    objective, step_sizes = NetworkObjective(X_TRAIN, Y_TRAIN), [0.1, 1.0]
    config = TrainingConfig("softmax", "sgd", L2, iterations=5, schedule="fixed")
    results = train_step_sizes(objective, config, step_sizes, start_count=2)
    for step_size, result in zip(step_sizes, results, strict=True):
        expected = train_objective(objective, replace(config, step=step_size), start_count=2)
        np.testing.assert_allclose(result.weights, expected.weights)
        np.testing.assert_allclose(result.history["cost"], expected.history["cost"])


@pytest.mark.parametrize(
    "cost, optimizer, method_name",
    [
        ("softmax", "newton", "make_hessian_product"),
        ("softmax", "preconditioned_lbfgs", "make_preconditioner"),
        ("softmax", "auto", "make_preconditioner"),
        ("softmax", "proximal_newton", "make_proximal_newton_solver"),
        ("hinge", "interior_point", "make_interior_point_solver"),
    ],
)
def test_missing_optional_method_is_named_in_the_error(cost, optimizer, method_name):
    with pytest.raises(StudyError, match=f"{method_name}, and NetworkObjective does not"):
        train_objective(NetworkObjective(X_TRAIN, Y_TRAIN), TrainingConfig(cost, optimizer, L2))


def test_objective_with_another_penalty_than_the_config_is_rejected():
    with pytest.raises(ValueError, match=r"\(cost, l2, l1\) of the config"):
        train_objective(
            NetworkObjective(X_TRAIN, Y_TRAIN, l1=0.1), TrainingConfig("softmax", "gd", L2)
        )


def test_optimization_code_imports_no_model():
    script = """
import sys

# Resolve these packages' lazy imports at once, so that they are covered too.
sys.set_lazy_imports_filter(lambda importer, *_: not importer.startswith("separatrix.optim"))
import separatrix.optimization.training
from separatrix.method_registry import list_builtin_methods, resolve_method

for name in list_builtin_methods("optimizer"):
    resolve_method("optimizer", name)
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    forbidden_prefixes = ("separatrix.models", "separatrix.utils.design_matrix")
    assert [name for name in modules if name.startswith(forbidden_prefixes)] == []
