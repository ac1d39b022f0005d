"""Fits linear models: one start or several, at one step size or several, with their histories."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from separatrix.autodiff.loss import get_loss
from separatrix.models.linear.problem import TrainableLinearObjective, build_objective
from separatrix.models.linear.row_space import project_to_row_space
from separatrix.models.linear.solver_selection import allows_interior_point, select_solver
from separatrix.models.linear.training_data import TrainingData, count_outputs_per_run
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.hessian_scaling import MAX_DENSE_HESSIAN_PARAMETERS
from separatrix.optimization.history import check_recording_size
from separatrix.optimization.training import FitResult, train_objective, train_step_sizes

_EXPECTED_LINE_SEARCH_ITERATIONS = 60


def fit_linear(
    data: TrainingData,
    config: TrainingConfig,
    seed: int = 0,
    start_count: int = 1,
    held_out: TrainingData | None = None,
    checkpoints: Collection[int] = (),
    record_weights: bool = False,
) -> FitResult:
    """Fit `start_count` linear models as one batch.

    Parameters
    ----------
    data : TrainingData
    config : TrainingConfig
    seed : int, default=0
        Seeds the initial weights, the step size search and the optimizer.
    start_count : int, default=1
    held_out : TrainingData, optional
        These rows are only measured, for the history.
    checkpoints : collection of int, optional
        The iterations at which the weights are stored.
    record_weights : bool, default=False
        Store every iterate of the first start.

    Returns
    -------
    FitResult
        Its weights have shape (starts, outputs, 1 + features).
    """
    config.check_methods()
    if held_out is None and not checkpoints:
        result = _fit_in_row_space(data, config, seed, start_count, record_weights)
        if result is not None:
            return result
    config = select_solver(data, config, uses_checkpoints=bool(checkpoints))
    objective, held_out_objective = _build_objectives(data, held_out, config, start_count)
    return train_objective(
        objective, config, seed, start_count, held_out_objective, checkpoints, record_weights
    )


def fit_linear_sweep(
    data: TrainingData,
    config: TrainingConfig,
    step_sizes: Sequence[float | None],
    seed: int = 0,
    start_count: int = 1,
    held_out: TrainingData | None = None,
    checkpoints: Collection[int] = (),
    record_weights: bool = False,
) -> list[FitResult]:
    """Fit every step size in `step_sizes` from the same starts, as one batch.

    The other parameters are those of `fit_linear`.

    Returns
    -------
    list of FitResult
        One per step size. Each equals the result of that step size alone, up to rounding.
    """
    config.check_methods()
    objective, held_out_objective = _build_objectives(data, held_out, config, start_count)
    return train_step_sizes(
        objective,
        config,
        step_sizes,
        seed,
        start_count,
        held_out_objective,
        checkpoints,
        record_weights,
    )


def _fit_in_row_space(
    data: TrainingData, config: TrainingConfig, seed: int, start_count: int, record_weights: bool
) -> FitResult | None:
    """Fit wide data in its row space. Return None if the data or `config` does not allow that."""
    if allows_interior_point(config):
        max_sparse_rows = MAX_DENSE_HESSIAN_PARAMETERS
    elif config.allows_solver_selection and not config.l1:
        max_sparse_rows = 0
    else:
        return None
    projected_data, restore_weights = project_to_row_space(data, config.l2, max_sparse_rows)
    if projected_data is data:
        return None
    if record_weights:
        check_recording_size(config.max_iterations, math.prod(data.weight_shape))
    result = fit_linear(projected_data, config, seed, start_count, record_weights=record_weights)
    iterates = None if result.iterates is None else restore_weights(result.iterates)
    return replace(result, weights=restore_weights(result.weights), iterates=iterates)


def _build_objectives(
    data: TrainingData, held_out: TrainingData | None, config: TrainingConfig, start_count: int
) -> tuple[TrainableLinearObjective, TrainableLinearObjective | None]:
    score_count = _estimate_score_count(data, config, start_count)
    objective = build_objective(data, config, score_count=score_count)
    if held_out is None:
        return objective, None
    return objective, build_objective(held_out, config, score_count=score_count)


def _estimate_score_count(data: TrainingData, config: TrainingConfig, start_count: int) -> float:
    """Conservatively estimate the number of scores whose loss compiled code would speed up."""
    if count_outputs_per_run(data, config) == 1:
        loss = get_loss(config.cost_function, 1, False)
        if not loss.uses_exp:  # with one output, numpy is slow only at exp
            return 0
    if config.uses_step_size:
        iteration_count = config.max_iterations / 3
    else:
        iteration_count = min(config.max_iterations, _EXPECTED_LINE_SEARCH_ITERATIONS)
    return len(data.classes) * data.class_count * start_count * iteration_count
