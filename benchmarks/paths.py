"""Five folds of a regularization path on real tables, against glmnet, adelie and scikit-learn.

Peers run at their default tolerance. Times are processor seconds, the minimum of a few rounds.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import tuning
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from timing import format_duration, format_ratio, measure_min_cpu_time, print_heading, print_row

from separatrix.estimator_cv import LinearClassifierCV
from separatrix.models.linear.regularization_path import make_l1_grid, solve_path
from separatrix.models.linear.solver_selection import select_solver
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_COMMANDS = {
    "glmnet": ["Rscript", BENCHMARK_DIRECTORY / "glmnet_path.R"],
    "adelie": [
        BENCHMARK_DIRECTORY / ".peers/adelie/bin/python",
        BENCHMARK_DIRECTORY / "adelie_path.py",
    ],
}
_PEER_TIMEOUT = 60  # seconds; a peer that exceeds it is left out


def make_train_masks(y):
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(y, y)
    return np.array([np.isin(np.arange(len(y)), train) for train, _ in splits])


def make_penalty_grid(penalty_name, X, y):
    if penalty_name == "l2":
        return tuning.PENALTIES
    data = TrainingData(add_bias_column(X), y, y.max() + 1)
    return np.array(make_l1_grid(data, TrainingConfig(), 50))


def compute_objectives(penalty_name, X, y, train_masks, penalties, path):
    """Return (penalties, folds), with NaN where a peer stopped before the end of the path."""
    objectives = np.empty(path.shape[:2])
    for fold, train_mask in enumerate(train_masks):
        X_train, y_train = X[train_mask], y[train_mask]
        for point, penalty in enumerate(penalties):
            weights = path[point, fold]
            l2, l1 = (penalty, 0) if penalty_name == "l2" else (0, penalty)
            smooth_part = tuning.compute_softmax_objective(X_train, y_train, weights, l2)
            objectives[point, fold] = smooth_part + l1 * abs(weights[:, 1:]).sum()
    return objectives


def solve_with_separatrix(penalty_name, X, y, train_masks, penalties):
    data = TrainingData(add_bias_column(X), y, y.max() + 1)
    config = select_solver(data, TrainingConfig(l2=0), allow_numba=True)  # as LinearClassifierCV
    return solve_path(data, config, penalties.tolist(), train_masks, penalty_name=penalty_name)


def run_peer_process(peer_name, penalty_name, X, y, train_masks, penalties):
    """Return the peer's seconds and its path, or (inf, None) after a timeout."""
    arrays_by_file = {
        "shape": X.shape,
        "classes": y,
        "folds": train_masks,
        "penalties": penalties,
        "l1_share": penalty_name == "l1",
    }
    if sparse.issparse(X):
        csc = X.tocsc()
        arrays_by_file |= {"values": csc.data, "rows": csc.indices, "starts": csc.indptr}
    else:
        arrays_by_file["values"] = X.T
    with tempfile.TemporaryDirectory() as directory:
        for file_name, values in arrays_by_file.items():
            np.asarray(values, float).tofile(Path(directory, file_name))
        command = [*PEER_COMMANDS[peer_name], directory]
        try:
            subprocess.run(command, check=True, timeout=_PEER_TIMEOUT)
        except subprocess.TimeoutExpired:
            return np.inf, None
        result = np.fromfile(Path(directory, "result"))
    return result[0], result[1:].reshape(len(penalties), len(train_masks), -1, 1 + X.shape[1])


def measure_peers(penalty_name, X, y, train_masks, penalties):
    """Return each peer's seconds and objectives."""
    task = penalty_name, X, y, train_masks, penalties
    # For more than two classes, adelie's l1 penalty defines a different problem.
    peer_names = ["glmnet"] if penalty_name == "l1" and y.max() > 1 else PEER_COMMANDS
    results = {name: run_peer_process(name, *task) for name in peer_names}
    if penalty_name == "l2":
        solver = tuning.find_fastest_solver(X, y, train_masks)
        strategies = {"warm starts": tuning.fit_warm_started_paths, "CV": tuning.fit_cv_paths}
        for name, fit_paths in strategies.items():
            seconds, paths = measure_min_cpu_time(partial(fit_paths, solver, X, y, train_masks))
            results[f"scikit-learn, {solver}, {name}"] = seconds, np.swapaxes(paths, 0, 1)
    return {
        name: (seconds, compute_objectives(*task, path))
        for name, (seconds, path) in results.items()
        if path is not None
    }


def format_relative_excess(objectives, peer_objectives):
    excess = objectives / peer_objectives - 1
    note = " (it gave up part of the path)" if np.isnan(excess).any() else ""
    return f"{np.nanmean(excess):+.0e}, {np.nanmax(excess):+.0e}{note}"


def run_benchmark(cases, penalty_name, measure_peers=measure_peers):
    print_heading(
        "5 folds × 50 values of l1" if penalty_name == "l1" else "5 folds × 20 values of l2",
        "data",
        "our paths",
        "with scores and refit",
        "fastest peer",
        "its paths",
        "speed-up",
        "with ours scored and refitted",
        "our objective / its − 1: mean, worst",
    )
    path_speedups, search_speedups = [], []
    for name, load_case in cases.items():
        X, y = load_case()
        train_masks, penalties = make_train_masks(y), make_penalty_grid(penalty_name, X, y)
        task = penalty_name, X, y, train_masks, penalties
        splits = [(np.flatnonzero(mask), np.flatnonzero(~mask)) for mask in train_masks]
        search = LinearClassifierCV(cv=splits, **{penalty_name: penalties})
        search_seconds, _ = measure_min_cpu_time(partial(search.fit, X, y))
        path_seconds, path = measure_min_cpu_time(partial(solve_with_separatrix, *task))
        durations = format_duration(path_seconds), format_duration(search_seconds)
        peer_results = measure_peers(*task)
        if not peer_results:
            print_row(name, *durations, f"none within {_PEER_TIMEOUT} s", *[""] * 4)
            continue
        fastest_peer = min(peer_results, key=lambda peer: peer_results[peer][0])
        peer_seconds, peer_objectives = peer_results[fastest_peer]
        path_speedups.append(peer_seconds / path_seconds)
        search_speedups.append(peer_seconds / search_seconds)
        print_row(
            name,
            *durations,
            fastest_peer,
            format_duration(peer_seconds),
            format_ratio(path_speedups[-1]),
            format_ratio(search_speedups[-1]),
            format_relative_excess(compute_objectives(*task, path), peer_objectives),
        )
    for label, speedups in (("Paths", path_speedups), ("LinearClassifierCV", search_speedups)):
        mean, minimum = format_ratio(geometric_mean(speedups)), format_ratio(min(speedups))
        print(f"\n{label}: geometric mean {mean}, minimum {minimum}.")
