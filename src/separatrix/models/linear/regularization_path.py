"""Regularization paths of a smooth cost, for many folds and label vectors together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from separatrix.errors import require
from separatrix.method_registry import get_option_names, resolve_method
from separatrix.models.linear.hessian import MAX_HESSIAN_PROBES
from separatrix.models.linear.objective import LinearObjective
from separatrix.models.linear.path_following import (
    compute_extrapolation_coefficients,
    fit_intercept_only,
    follow_path_batched,
    follow_path_sequentially,
)
from separatrix.models.linear.problem import MIN_SCORES_TO_COMPILE, build_objective
from separatrix.models.linear.row_space import project_to_row_space
from separatrix.models.linear.solver_selection import select_solver
from separatrix.models.linear.training_data import TrainingData, compute_sample_weights
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.typing import Array

type PenaltyName = Literal["l2", "l1"]

# Tolerances of the relative suboptimality. Ranking penalties needs less accuracy than a final fit.
_BATCHED_GAP = 2e-9
_SEQUENTIAL_GAP = 2e-8
_LARGE_BATCH_GAP = 2e-7
# Typical iteration counts for one penalty, to estimate the work.
_ITERATIONS_PER_POINT = 6
_ITERATIONS_PER_PERMUTED_POINT = 40  # multiclass: one shared Hessian suits each permutation less
_MAX_BATCH_SCORES = 1_500_000
_MAX_BATCH_WEIGHTS = 20_000
_L1_MAX_MARGIN = 1e-9  # relative; keeps rounding from making a weight nonzero at the largest l1


def solve_path(
    data: TrainingData,
    config: TrainingConfig,
    penalties: Sequence[float],
    folds: Array | None = None,
    penalty_factors: Array | None = None,
    penalty_name: PenaltyName = "l2",
) -> Array:
    """Compute the optimal weights of each fold at each penalty.

    Parameters
    ----------
    data : TrainingData
    config : TrainingConfig
        It must have a smooth cost and an optimizer without a step size. It gives the penalty that
        is not `penalty_name`.
    penalties : sequence of float
        The values of `penalty_name`, in any order.
    folds : array of shape (folds, rows), optional
        How often each row is in each fold's training set. By default one fold has all rows.
    penalty_factors : array of shape (folds, columns), optional
        The penalty applies to weight × factor, which equals dividing each column by its factor.
    penalty_name : {"l2", "l1"}, default="l2"

    Returns
    -------
    array of shape (penalties, folds, outputs, columns)
    """
    paths = solve_permutation_paths(
        data, config, data.classes[None], penalties, folds, penalty_factors, penalty_name
    )
    return paths[:, 0]


def solve_permutation_paths(
    data: TrainingData,
    config: TrainingConfig,
    classes: Array,
    penalties: Sequence[float] | None = None,
    folds: Array | None = None,
    penalty_factors: Array | None = None,
    penalty_name: PenaltyName = "l2",
) -> Array:
    """Compute `solve_path` for each of many label vectors, in a few batches.

    Parameters
    ----------
    data, config, penalty_name
        As in `solve_path`.
    classes : array of shape (vectors, rows)
        The label vectors, which replace `data.classes`.
    penalties : sequence of float, optional
        By default the one value in `config`.
    folds : array of shape ([vectors,] folds, rows), optional
    penalty_factors : array of shape ([vectors,] folds, columns), optional

    Returns
    -------
    array of shape (penalties, vectors, folds, outputs, columns)
    """
    penalties = [getattr(config, penalty_name)] if penalties is None else penalties
    sorted_penalties = sorted(set(penalties), reverse=True)
    point_count, vector_count = len(sorted_penalties), len(classes)
    config = _replace_penalty(config, penalty_name, sorted_penalties[0])
    min_l2 = _replace_penalty(config, penalty_name, sorted_penalties[-1]).l2
    config.check_methods()
    require(
        config.has_smooth_cost and not config.uses_step_size,
        "a regularization path needs a smooth cost and an optimizer without a step size, got "
        f"cost={config.cost!r} and optimizer={config.optimizer!r}.",
    )
    can_project = penalty_factors is None and not config.l1
    data, map_back = project_to_row_space(data, min_l2) if can_project else (data, np.asarray)
    fold_weights, penalty_factors = _broadcast_folds(data, vector_count, folds, penalty_factors)

    output_count = data.weight_shape[0]
    is_permuted_multiclass = vector_count > 1 and output_count > 1
    iterations = _ITERATIONS_PER_PERMUTED_POINT if is_permuted_multiclass else _ITERATIONS_PER_POINT
    score_count = fold_weights.size * output_count * point_count * iterations
    if vector_count == 1:
        allow_numba = score_count >= MIN_SCORES_TO_COMPILE
        config = select_solver(data, config, path_min_l2=min_l2, allow_numba=allow_numba)
    is_sequential = config.optimizer_function is resolve_method("optimizer", "proximal_newton")
    is_large_batch = output_count > MAX_HESSIAN_PROBES or vector_count > 1
    config = _apply_default_gap(config, is_sequential, is_large_batch)
    follow_path = follow_path_sequentially if is_sequential else follow_path_batched

    l2 = np.full(point_count, sorted_penalties if penalty_name == "l2" else config.l2, float)
    l1 = np.full(point_count, sorted_penalties if penalty_name == "l1" else config.l1, float)
    coefficients = compute_extrapolation_coefficients(sorted_penalties)
    max_batch_outputs = min(
        _MAX_BATCH_SCORES // fold_weights[0].size, _MAX_BATCH_WEIGHTS // penalty_factors[0].size
    )
    batch_size = max(1, max_batch_outputs // output_count)
    batch_paths = []
    for start in range(0, vector_count, batch_size):
        batch = slice(start, start + batch_size)
        batch_data = replace(data, classes=classes[batch])
        objective = _build_fold_objective(
            batch_data, config, fold_weights[batch], penalty_factors[batch], score_count
        )
        path = follow_path(objective, config, l2, l1, coefficients)
        vectors_and_folds = fold_weights[batch].shape[:2]
        batch_paths.append(path.reshape(point_count, *vectors_and_folds, output_count, -1))

    paths = batch_paths[0] if len(batch_paths) == 1 else np.concatenate(batch_paths, axis=1)
    if sorted_penalties != list(penalties):
        paths = paths[[sorted_penalties.index(penalty) for penalty in penalties]]
    return map_back(paths)


def compute_l1_max(
    data: TrainingData,
    config: TrainingConfig,
    folds: Array | None = None,
    penalty_factors: Array | None = None,
) -> float:
    """Compute the smallest l1 at which every penalized weight is 0 in every fold.

    Parameters
    ----------
    data, config, folds, penalty_factors
        As in `solve_path`.

    Returns
    -------
    float
    """
    replace(config, l1=1.0, optimizer="auto", options={}).check_methods()
    config = replace(config, l1=0.0, optimizer="newton")
    fold_weights, penalty_factors = _broadcast_folds(data, 1, folds, penalty_factors)
    objective = _build_fold_objective(
        replace(data, classes=data.classes[None]), config, fold_weights, penalty_factors, 0
    )
    weights = fit_intercept_only(objective, objective.shape[0])
    gradient_magnitudes = np.abs(objective.evaluate(weights).gradient)
    factors = objective.penalty.factors
    is_penalized = factors > 0
    l1_max = np.max(gradient_magnitudes[is_penalized] / factors[is_penalized], initial=0)
    return float(l1_max) * (1 + _L1_MAX_MARGIN)


def make_l1_grid(data: TrainingData, config: TrainingConfig, count: int = 20) -> list[float]:
    """Make a geometric grid of l1 penalties.

    Parameters
    ----------
    data : TrainingData
    config : TrainingConfig
    count : int, default=20

    Returns
    -------
    list of float
        From `compute_l1_max` down to 1/1000 of it, or to 1/100 with more columns than rows.
    """
    row_count, column_count = data.design.shape
    fractions = np.geomspace(1, 0.01 if column_count > row_count else 0.001, count)
    return (compute_l1_max(data, config) * fractions).tolist()


def _apply_default_gap(
    config: TrainingConfig, is_sequential: bool, is_large_batch: bool
) -> TrainingConfig:
    """Set the optimizer's `gap` option, if it has one that `config` does not set."""
    if "gap" not in get_option_names(config.optimizer_function):
        return config
    batched_gap = _LARGE_BATCH_GAP if is_large_batch else _BATCHED_GAP
    gap = _SEQUENTIAL_GAP if is_sequential else batched_gap
    return replace(config, options={"gap": gap, **config.options})


def _replace_penalty(config: TrainingConfig, name: PenaltyName, value: float) -> TrainingConfig:
    return replace(config, l1=value) if name == "l1" else replace(config, l2=value)


def _broadcast_folds(
    data: TrainingData, vector_count: int, folds: Array | None, penalty_factors: Array | None
) -> tuple[Array, Array]:
    """Return the row weights and the penalty factors, as (vectors, folds, rows or columns)."""
    row_count, column_count = data.design.shape
    fold_weights = np.ones((1, row_count)) if folds is None else np.asarray(folds, float)
    if data.sample_weights is not None:
        fold_weights = fold_weights * data.sample_weights
    if penalty_factors is None:
        penalty_factors = np.ones(column_count)
    fold_count = fold_weights.shape[-2]
    return (
        np.broadcast_to(fold_weights, (vector_count, fold_count, row_count)),
        np.broadcast_to(penalty_factors, (vector_count, fold_count, column_count)),
    )


def _build_fold_objective(
    data: TrainingData,
    config: TrainingConfig,
    fold_weights: Array,
    penalty_factors: Array,
    score_count: float,
) -> LinearObjective:
    """Build an objective with one model for each label vector and fold."""
    vector_count, fold_count, row_count = fold_weights.shape
    model_count = vector_count * fold_count
    classes = data.classes[0] if vector_count == 1 else data.classes.repeat(fold_count, axis=0)
    data = replace(data, classes=classes, sample_weights=None)
    sample_weights = compute_sample_weights(data, config, fold_weights.reshape(-1, row_count))
    assert sample_weights is not None
    objective = build_objective(data, replace(config, class_weight=None), model_count, score_count)
    objective.loss.check_zero_start()
    runs_per_model = objective.targets.runs_per_model
    if (sample_weights != 1).any():
        if runs_per_model > 1:
            sample_weights = sample_weights.repeat(runs_per_model, axis=0)
        objective.sample_weights = sample_weights
    factors_by_run = penalty_factors.reshape(model_count, -1).repeat(runs_per_model, axis=0)
    objective.penalty.factors[:] *= np.tile(factors_by_run, objective.output_count)
    return objective
