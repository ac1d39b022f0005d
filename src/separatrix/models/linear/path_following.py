"""Follows a regularization path: all runs as one batch, or one at a time in compiled code."""

from dataclasses import replace
from math import log, prod
from typing import Any

import numpy as np

from separatrix.models.linear.objective import LinearObjective
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.loop import make_update_rule, run_optimizer
from separatrix.optimization.penalty import Penalty
from separatrix.optimizers.newton import newton
from separatrix.utils.typing import Array
lazy from separatrix.models.linear.solvers.proximal_newton.problem import (
    create_workspaces,
    solve_run,
)
lazy from separatrix.models.linear.solvers.proximal_newton.solver import PathSchedule

_INTERCEPT_MAX_ITERATIONS = 100
_INTERCEPT_TOLERANCE = 1e-13
_INTERCEPT_L1 = 1e100  # holds every penalized weight at 0
_INTERCEPT_GAP = 1e-15
_EXTRAPOLATION_POINT_COUNT = 3
_MAX_EXTRAPOLATION_RATIO = 4  # between consecutive penalties


def fit_intercept_only(objective: LinearObjective, run_count: int) -> Array:
    """Fit the biases of the first runs with all other weights at 0. Returns (runs, parameters)."""
    weights = np.zeros((run_count, objective.shape[1]))
    biases = np.s_[:, :: objective.column_count]
    sample_weights = objective.sample_weights
    intercept_objective = replace(
        objective,
        design=objective.design[:, :1],
        penalty=Penalty(0, 0, weights[biases]),
        sample_weights=None if sample_weights is None else sample_weights[:run_count],
    )
    result = run_optimizer(
        intercept_objective,
        newton,
        weights[biases].copy(),
        _INTERCEPT_MAX_ITERATIONS,
        _INTERCEPT_TOLERANCE,
    )
    weights[biases] = result.iterate.weights
    return weights


def follow_path_batched(
    objective: LinearObjective,
    config: TrainingConfig,
    l2: Array,
    l1: Array,
    extrapolation_coefficients: Array,
) -> Array:
    """Solve all runs as one batch at each of the penalties `l2` and `l1`, both (points,).

    Returns the weights, (points, runs, parameters).
    """
    path = np.zeros((len(l2), *objective.shape))
    update_rule = make_update_rule(config, None)
    max_iterations = config.max_iterations
    has_permuted_labels = objective.targets.classes.ndim > 1
    memory: dict[str, Any] = {}
    for point, coefficients in enumerate(extrapolation_coefficients):
        objective.penalty = replace(objective.penalty, l2=l2[point], l1=l1[point])
        initial_weights = np.zeros(objective.shape)
        if point == 0 and has_permuted_labels:  # their optimum is near the intercept-only model
            runs_per_model = objective.targets.runs_per_model
            model_count = len(initial_weights) // runs_per_model
            intercepts = fit_intercept_only(objective, runs_per_model)
            initial_weights += np.tile(intercepts, (model_count, 1))
        for lag in np.flatnonzero(coefficients):
            initial_weights += coefficients[lag] * path[point - 1 - lag]
        result = run_optimizer(
            objective, update_rule, initial_weights, max_iterations, config.tolerance, memory=memory
        )
        path[point] = result.iterate.weights
    return path


def follow_path_sequentially(
    objective: LinearObjective,
    config: TrainingConfig,
    l2: Array,
    l1: Array,
    extrapolation_coefficients: Array,
) -> Array:
    """Like `follow_path_batched`, but one run at a time with the proximal Newton solver."""
    # An extra first point fits the biases alone. Its gradient selects the initial working set.
    coefficients = np.vstack([extrapolation_coefficients[:1], extrapolation_coefficients])
    coefficients[1, 0] = 1
    schedule = PathSchedule(
        l2=np.append(0, l2),
        l1=np.append(_INTERCEPT_L1, l1),
        gap=np.append(_INTERCEPT_GAP, np.full(len(l2), config.options["gap"])),
        extrapolation_coefficients=coefficients,
    )
    run_count, parameter_count = objective.shape
    paths = np.zeros((run_count, len(coefficients), parameter_count))
    max_iterations = config.max_iterations
    workspaces = create_workspaces(objective, np.zeros(objective.shape))
    for workspace, path in zip(workspaces, paths, strict=True):
        solve_run(objective.loss, workspace, schedule, max_iterations, config.tolerance, path)
    if objective.output_count > 1 and objective.loss.is_shift_invariant:
        biases = paths[..., :: objective.column_count]
        biases -= biases.mean(axis=2, keepdims=True)
    return paths[:, 1:].swapaxes(0, 1)


def compute_extrapolation_coefficients(penalties: list[float]) -> Array:
    """Express each point's initial weights by the last three solutions, the latest first.

    The solutions are extrapolated as a polynomial in the logarithm of the decreasing `penalties`.
    Where those are too far apart, the last solution is used alone. Returns (points, 3).
    """
    coefficients = np.zeros((len(penalties), _EXTRAPOLATION_POINT_COUNT))
    for point, penalty in enumerate(penalties[1:], 1):
        nodes = penalties[point - 1 :: -1][:_EXTRAPOLATION_POINT_COUNT]
        if not _can_extrapolate(nodes, penalty):
            nodes = nodes[:1]
        for lag, node in enumerate(nodes):  # Lagrange basis polynomials
            coefficients[point, lag] = prod(
                log(penalty / other_node) / log(node / other_node)
                for other_node in nodes
                if other_node != node
            )
    return coefficients


def _can_extrapolate(nodes: list[float], penalty: float) -> bool:
    """The step to `penalty` must be short, and hardly longer than the range that `nodes` span."""
    if penalty == 0:
        return False
    step_ratio, span_ratio = nodes[0] / penalty, nodes[-1] / nodes[0]
    return step_ratio <= _MAX_EXTRAPOLATION_RATIO and span_ratio >= step_ratio * 0.9
