"""Times one fit to a relative suboptimality of 1e-6, each solver at its loosest such tolerance."""

import time
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC
from timing import format_duration, format_ratio, print_heading, print_row, time_interleaved
from tuning import compute_softmax_objective, list_sklearn_solvers

from separatrix import LinearClassifier

L2 = 1e-3
MAX_SUBOPTIMALITY = 1e-6
MARGIN_LOSSES = {
    "least_squares": lambda margins: 0.5 * (1 - margins) ** 2,
    "squared_hinge": lambda margins: np.maximum(0, 1 - margins) ** 2,
    "hinge": lambda margins: np.maximum(0, 1 - margins),
}
_MAX_HINGE_CELLS = 300_000  # on more, liblinear takes minutes to reach MAX_SUBOPTIMALITY
_CALIBRATION_TIMEOUT = 5  # seconds; after a slower fit, no tighter tolerance is tried


def compute_objective(cost, X, y, model):
    coefficients = np.atleast_2d(model.coef_)
    weights = np.column_stack([model.intercept_ + np.zeros(len(coefficients)), coefficients])
    if cost == "softmax":
        return compute_softmax_objective(X, y, weights, L2)
    signs = np.where(y[:, None] == np.unique(y)[-len(weights) :], 1, -1)
    losses = MARGIN_LOSSES[cost](signs * (X @ weights[:, 1:].T + weights[:, 0]))
    return losses.sum(axis=1).mean() + L2 / 2 * (weights[:, 1:] ** 2).sum()


def make_separatrix_model(cost, tol):
    has_bias = "hinge" not in cost  # liblinear would penalize a bias, so the SVMs have none
    multiclass = "joint" if has_bias else "one_vs_all"
    params = {"l2": L2, "bias": has_bias, "multiclass": multiclass, "options": {"gap": tol / 1000}}
    if cost == "hinge":  # what "auto" selects, named so that it accepts `gap`
        return LinearClassifier(cost, "interior_point", keep="last", **params)
    return LinearClassifier(cost, **params)


def make_peer_factories(cost, X, y):
    """Map each of scikit-learn's solvers to a function from `tol` to a model."""
    alpha = L2 * len(y)
    if cost == "softmax":
        solvers = sorted(list_sklearn_solvers(X, y), key=lambda name: name != "newton-cholesky")
        return {
            solver: partial(LogisticRegression, alpha=alpha, solver=solver, max_iter=2000)
            for solver in solvers
        }
    if cost == "least_squares":
        solvers = ("cholesky", "lsqr", "sparse_cg")
        return {solver: partial(RidgeClassifier, alpha, solver=solver) for solver in solvers}
    return {
        "liblinear": partial(LinearSVC, C=1 / alpha, loss=cost, fit_intercept=False, max_iter=3000)
    }


def calibrate_tolerances(cost, X, y):
    """Return each solver's first model within MAX_SUBOPTIMALITY, or else its last one.

    The second result is the relative suboptimality of each of those models.
    """
    factories = {"separatrix": partial(make_separatrix_model, cost)}
    factories |= make_peer_factories(cost, X, y)
    optimum = compute_objective(cost, X, y, make_separatrix_model(cost, 1e-11).fit(X, y))
    trials_by_solver = {solver: [] for solver in factories}
    for solver, make_model in factories.items():
        for tol in 10.0 ** -np.arange(1, 9):
            start_time = time.perf_counter()
            value = compute_objective(cost, X, y, make_model(tol=tol).fit(X, y))
            trials_by_solver[solver].append((value, make_model(tol=tol)))
            optimum = min(optimum, value)
            is_too_slow = time.perf_counter() - start_time > _CALIBRATION_TIMEOUT
            if value <= optimum * (1 + MAX_SUBOPTIMALITY) or is_too_slow:
                break
    models, suboptimalities = {}, {}
    for solver, trials in trials_by_solver.items():
        accurate = (trial for trial in trials if trial[0] <= optimum * (1 + MAX_SUBOPTIMALITY))
        value, models[solver] = next(accurate, trials[-1])
        suboptimalities[solver] = value / optimum - 1
    return models, suboptimalities


def benchmark_cost(name, cost, X, y):
    models, suboptimalities = calibrate_tolerances(cost, X, y)
    peers = [solver for solver in models if solver != "separatrix"]
    peers = [peer for peer in peers if suboptimalities[peer] <= MAX_SUBOPTIMALITY] or peers
    fits = {solver: partial(models[solver].fit, X, y) for solver in ("separatrix", *peers)}
    seconds, _ = time_interleaved(fits, round_count=15, timeout=4)
    fastest_peer = min(peers, key=seconds.get)
    if suboptimalities["separatrix"] <= MAX_SUBOPTIMALITY:
        speed_up = format_ratio(seconds[fastest_peer] / seconds["separatrix"])
    else:
        speed_up = "target not reached"
    print_row(
        name,
        cost,
        format_duration(seconds["separatrix"]),
        f"{suboptimalities['separatrix']:.0e}",
        fastest_peer,
        format_duration(seconds[fastest_peer]),
        f"{suboptimalities[fastest_peer]:.0e}",
        speed_up,
    )


def run_benchmark(cases):
    print_heading(
        "One fit",
        "data",
        "cost",
        "Separatrix",
        "suboptimality",
        "fastest peer",
        "peer's time",
        "peer's suboptimality",
        "speed-up",
    )
    for name, load_case in cases.items():
        X, y = load_case()
        costs = ["softmax", "least_squares", "squared_hinge"]
        if X.size <= _MAX_HINGE_CELLS:
            costs.append("hinge")
        for cost in costs:
            benchmark_cost(name, cost, X, y)
