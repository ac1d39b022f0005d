"""Logistic regression paths of 20 penalties in each fold, with scikit-learn's fastest solver."""

import time

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

PENALTIES = np.geomspace(1, 1e-5, 20)


def compute_softmax_objective(X, y, weights, l2):
    scores = X @ weights[:, 1:].T + weights[:, 0]
    if len(weights) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return losses.mean() + l2 / 2 * (weights[:, 1:] ** 2).sum()


def list_sklearn_solvers(X, y):
    """liblinear cannot train many classes jointly, and newton-cholesky needs much memory."""
    output_count = int(y.max()) + 1 if y.max() > 1 else 1
    solvers = ["lbfgs", "newton-cg"]
    if output_count == 1:
        solvers.append("liblinear")
    if output_count * X.shape[1] <= 1000:
        solvers.append("newton-cholesky")
    return solvers


def fit_warm_started_paths(solver, X, y, train_masks, timeout=np.inf):
    """Return the weights by fold and penalty, or None after `timeout` seconds."""
    start_time, paths = time.perf_counter(), []
    for train_mask in train_masks:
        model = LogisticRegression(solver=solver, warm_start=True, max_iter=1000)
        X_train, y_train = X[train_mask], y[train_mask]
        path = []
        for l2 in PENALTIES:
            model.set_params(alpha=l2 * train_mask.sum()).fit(X_train, y_train)
            path.append(np.column_stack([model.intercept_, model.coef_]))
            if time.perf_counter() - start_time > timeout:
                return None
        paths.append(path)
    return paths


def fit_cv_paths(solver, X, y, train_masks):
    """alpha is the same in every fold, so a fold with one more row has a slightly weaker l2."""
    model = LogisticRegressionCV(
        alphas=PENALTIES * train_masks[0].sum(),
        l1_ratios=(0,),
        cv=[(np.flatnonzero(mask), np.flatnonzero(~mask)) for mask in train_masks],
        scoring="accuracy",
        solver=solver,
        max_iter=1000,
        refit=False,
    )
    paths = model.fit(X, y).coefs_paths_[:, 0]
    return np.roll(paths, 1, axis=-1)  # moves the intercept to the front


def find_fastest_solver(X, y, train_masks):
    """Time the solvers on the first fold. Each is stopped once it is slower than the fastest."""
    seconds = {}
    for solver in sorted(list_sklearn_solvers(X, y), key=lambda name: name != "newton-cholesky"):
        start_time = time.perf_counter()
        timeout = min(seconds.values(), default=np.inf)
        fit_warm_started_paths(solver, X, y, train_masks[:1], timeout)
        seconds[solver] = time.perf_counter() - start_time
    return min(seconds, key=seconds.get)
