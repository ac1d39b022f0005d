"""Times 1,000 gradient steps with cost and error histories against a plain autograd loop."""

from functools import partial

import autograd.numpy as np
from autograd import grad
from autograd.scipy.special import logsumexp
from timing import format_duration, format_ratio, print_heading, print_row, time_interleaved

from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig

L2 = 1e-4
STEP_COUNT = 1000
BATCH_RUN_COUNT = 20


def train_with_autograd(X, y, step_size):
    """Return the final cost."""
    is_binary, signs = y.max() == 1, 2.0 * y - 1

    def compute_scores(weights):
        return np.dot(X, weights[1:]) + weights[0]

    def compute_cost(weights):
        scores = compute_scores(weights)
        if is_binary:
            losses = np.logaddexp(0, -signs * scores)
        else:
            losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
        return np.mean(losses) + L2 / 2 * np.sum(weights[1:] ** 2)

    compute_gradient = grad(compute_cost)
    weights = np.zeros(X.shape[1] + 1 if is_binary else (X.shape[1] + 1, y.max() + 1))
    cost_history, error_history = [], []
    for _ in range(STEP_COUNT):
        weights = weights - step_size * compute_gradient(weights)
        scores = compute_scores(weights)
        predictions = scores > 0 if is_binary else scores.argmax(axis=1)
        cost_history.append(compute_cost(weights))
        error_history.append(np.sum(predictions != y))
    return cost_history[-1]


def train_with_separatrix(X, y, step_size, run_count):
    """Return the final cost of the first run."""
    data = TrainingData(add_bias_column(X), y, y.max() + 1)
    config = TrainingConfig("softmax", "gd", L2, STEP_COUNT, tolerance=0, step=step_size)
    return fit_linear(data, config, start_count=run_count).history["cost"][-1, 0]


def run_benchmark(cases):
    print_heading(
        "Histories",
        "data",
        "plain loop",
        "Separatrix, 1 run",
        "speed-up",
        f"Separatrix, {BATCH_RUN_COUNT} runs",
        "speed-up per run",
        "final costs differ by",
    )
    for name, load_case in cases.items():
        X, y = load_case()
        step_size = 1 / np.mean(np.sum(X**2, axis=1))
        seconds, final_costs = time_interleaved(
            {
                "plain": partial(train_with_autograd, X, y, step_size),
                "single": partial(train_with_separatrix, X, y, step_size, 1),
                "batch": partial(train_with_separatrix, X, y, step_size, BATCH_RUN_COUNT),
            }
        )
        print_row(
            name,
            format_duration(seconds["plain"]),
            format_duration(seconds["single"]),
            format_ratio(seconds["plain"] / seconds["single"]),
            format_duration(seconds["batch"]),
            format_ratio(BATCH_RUN_COUNT * seconds["plain"] / seconds["batch"]),
            f"{abs(final_costs['batch'] - final_costs['plain']):.0e}",
        )
