"""Costs whose automatic derivative is zero or NaN where all scores are 0."""

import autograd.numpy as anp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import make_noisy_training_data

from separatrix.autodiff.loss import Loss
from separatrix.errors import StudyError
from separatrix.method_registry import list_builtin_methods, resolve_method, traits
from separatrix.models.linear.regularization_path import compute_l1_max, solve_path
from separatrix.models.linear.training import fit_linear
from separatrix.optimization.config import TrainingConfig

DATA = make_noisy_training_data(0)


def logistic_by_clip(scores, labels):
    return anp.clip(-labels * scores, 0, np.inf) + anp.log1p(anp.exp(-anp.abs(scores)))


def logistic_by_maximum(scores, labels):
    return anp.maximum(-labels * scores, 0) + anp.log1p(anp.exp(-anp.abs(scores)))


def logistic_by_sqrt(scores, labels):
    magnitudes = anp.sqrt(scores**2)
    return (magnitudes - labels * scores) / 2 + anp.log1p(anp.exp(-magnitudes))


@traits(smooth=False, scale_free=True)
def perceptron_by_clip(scores, labels):
    return anp.clip(-labels * scores, 0, np.inf)


def flat_at_zero(scores, labels):
    return 1 - anp.tanh(labels * scores) ** 3


def nan_at_zero(scores, labels):
    return -anp.sqrt(labels * scores)


def make_cost_with_nan_gradient(min_margin):
    def truncated_square(scores, labels):
        margins = labels * scores
        return anp.where(margins < min_margin, anp.sqrt(min_margin - margins) ** 4, 0)

    return truncated_square


@pytest.mark.parametrize("optimizer", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize("cost", [logistic_by_clip, logistic_by_maximum, logistic_by_sqrt])
def test_rewritten_logistic_cost_matches_scikit_learn(cost, optimizer):
    reference = LogisticRegression(alpha=0.01 * len(DATA.classes), tol=1e-10)
    reference.fit(DATA.design[:, 1:], DATA.classes)
    expected = pytest.approx(np.append(reference.intercept_, reference.coef_), abs=1e-3)
    config = TrainingConfig(cost, optimizer, l2=0.01)
    assert fit_linear(DATA, config).weights.ravel() == expected
    assert solve_path(DATA, config, [0.01, 0.001])[0].ravel() == expected


@pytest.mark.parametrize("class_count", [2, 3])
def test_rewritten_logistic_cost_has_same_lasso_solution(class_count):
    data = make_noisy_training_data(0, class_count=class_count)
    actual, expected = (
        TrainingConfig(method, l1=0.01, multiclass="one_vs_all")
        for method in (logistic_by_sqrt, "softmax")
    )
    assert compute_l1_max(data, actual) == pytest.approx(compute_l1_max(data, expected))
    expected_weights = fit_linear(data, expected).weights
    assert fit_linear(data, actual).weights == pytest.approx(expected_weights, abs=1e-3)


def test_rewritten_perceptron_cost_takes_same_steps():
    actual, expected = (
        fit_linear(DATA, TrainingConfig(cost, "gd", step=1, iterations=5, keep="last")).weights
        for cost in (perceptron_by_clip, "perceptron")
    )
    assert expected.any()
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("cost, defect", [(flat_at_zero, "zero"), (nan_at_zero, "NaN")])
def test_cost_that_cannot_leave_zero_weights_is_rejected(cost, defect):
    message = f"gradient of the cost {cost.__name__} is {defect}"
    with pytest.raises(StudyError, match=message):
        fit_linear(DATA, TrainingConfig(cost))
    with pytest.raises(StudyError, match=message):
        solve_path(DATA, TrainingConfig(cost), [1, 0.1])


def test_flat_cost_trains_from_random_start():
    result = fit_linear(DATA, TrainingConfig(flat_at_zero, "lbfgs", l2=1e-4, start="random"))
    assert result.history["cost"][-1, 0] < 0.8


def test_nan_gradient_at_typical_scores_is_rejected():
    with pytest.raises(StudyError, match="truncated_square is NaN at scores"):
        fit_linear(DATA, TrainingConfig(make_cost_with_nan_gradient(1)))


def test_nan_gradient_during_training_is_immediate_divergence():
    config = TrainingConfig(make_cost_with_nan_gradient(10), "lbfgs", start=[20, 0, 0, 0, 0])
    result = fit_linear(DATA, config)
    assert (result.status, result.iterations[0]) == (["diverged"], 0)


@pytest.mark.parametrize("output_count", [1, 3])
@pytest.mark.parametrize("name", list_builtin_methods("cost"))
def test_builtin_costs_are_evaluated_exactly_at_zero(name, output_count):
    cost, scores = resolve_method("cost", name), np.zeros((output_count, 1, 1))
    labels = np.reshape([1.0, -1, -1][:output_count], scores.shape)
    assert Loss(cost, output_count).compute_values(scores, labels) == cost(scores, labels).sum()
