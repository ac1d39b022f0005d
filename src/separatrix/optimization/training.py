"""Trains any objective: step size search, the loop, and the history of every start."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.history import HistoryRecorder, check_recording_size
from separatrix.optimization.initialization import make_initialization_rng
from separatrix.optimization.loop import OptimizeResult, make_update_rule, run_optimizer
from separatrix.optimization.objective import TrainableObjective
from separatrix.optimization.optional_methods import check_required_methods
from separatrix.optimization.step_size_search import STEP_SIZE_RATIO, find_step_size
from separatrix.utils.typing import Array

_MAX_STEP_SIZE_ATTEMPTS = 4


@dataclass
class FitResult:
    """The models that one step size gives, one per start.

    Attributes
    ----------
    weights : ndarray of shape (starts, *model_shape)
        The kept iterate: the last one, or the best one if `config.keeps_best`.
    status : list of {"converged", "stopped", "diverged"}
    iterations, min_iterations : ndarray of shape (starts,)
        The largest and the smallest iteration count among a model's runs. They differ only for
        one-vs-all training.
    kept_iteration : ndarray of shape (starts,)
    step : float or None
        None if the optimizer has no step size.
    history : dict of str to ndarray of shape (1 + iterations, starts, ...)
        `cost`, `gradient_norm`, `passes` and `errors`; with held-out rows also `test_cost` and
        `test_errors`. Errors have a last axis of classes.
    checkpoint_iterates : dict of int to ndarray of shape (starts, *model_shape)
        The weights at each checkpoint that was reached.
    checkpoint_weights : dict of int to ndarray of shape (starts, *model_shape)
        The weights that a run ending at that checkpoint would have kept.
    iterates : ndarray of shape (1 + iterations, *model_shape) or None
        Every iterate of the first start, if `record_weights` was set.
    """

    weights: Array
    status: list[str]
    iterations: Array
    min_iterations: Array
    kept_iteration: Array
    step: float | None
    history: dict[str, Array]
    checkpoint_iterates: dict[int, Array]
    checkpoint_weights: dict[int, Array]
    iterates: Array | None = None

    def get_history(self, start: int) -> dict[str, Array]:
        """Return the history of one start, up to its own last iteration."""
        length = self.iterations[start] + 1
        return {name: values[:length, start] for name, values in self.history.items()}


def train_objective(
    objective: TrainableObjective,
    config: TrainingConfig,
    seed: int = 0,
    start_count: int = 1,
    held_out: TrainableObjective | None = None,
    checkpoints: Collection[int] = (),
    record_weights: bool = False,
) -> FitResult:
    """Train `start_count` models as one batch, after a step size search if one is needed.

    Parameters
    ----------
    objective : TrainableObjective
        The objective of one model, with the cost, `l2` and `l1` of `config`. It is not modified.
    config : TrainingConfig
    seed : int, default=0
        Seeds the initial weights, the step size search and the optimizer.
    start_count : int, default=1
    held_out : TrainableObjective, optional
        The same model on other rows. It is only measured, for the history.
    checkpoints : collection of int, optional
        The iterations at which the weights are stored.
    record_weights : bool, default=False
        Store every iterate of the first start.

    Returns
    -------
    FitResult

    Raises
    ------
    StudyError
        If the optimizer does not suit the cost or the penalty, or requires a method that
        `objective` lacks.
    """

    def train_at(step_size: float | None) -> FitResult:
        [result] = train_step_sizes(
            objective, config, [step_size], seed, start_count, held_out, checkpoints, record_weights
        )
        return result

    if not config.uses_step_size:
        return train_at(None)
    if config.step is not None:
        return train_at(config.step)
    _check_compatibility(objective, config)
    step_size = find_step_size(objective, config, seed)
    # The best step size of the short trial can still diverge in the full run.
    for _ in range(_MAX_STEP_SIZE_ATTEMPTS):
        result = train_at(step_size)
        if "diverged" not in result.status:
            break
        step_size /= STEP_SIZE_RATIO
    return result


def train_step_sizes(
    objective: TrainableObjective,
    config: TrainingConfig,
    step_sizes: Sequence[float | None],
    seed: int = 0,
    start_count: int = 1,
    held_out: TrainableObjective | None = None,
    checkpoints: Collection[int] = (),
    record_weights: bool = False,
) -> list[FitResult]:
    """Train every step size from the same starts, as one batch.

    `step_sizes` replaces `config.step`, and is `[None]` for an optimizer without a step size.
    The other parameters are those of `train_objective`.

    Returns
    -------
    list of FitResult
        One per step size. Each equals the result of that step size alone, up to rounding.
    """
    _check_compatibility(objective, config)
    if record_weights:
        check_recording_size(config.max_iterations, math.prod(objective.model_shape))
    rng = make_initialization_rng(seed)
    start_weights = objective.make_batch(start_count).initialize_weights(config, rng)
    model_count = start_count * len(step_sizes)
    batch = objective.make_batch(model_count, step_size_count=len(step_sizes), count_errors=True)
    first_starts = range(0, model_count, start_count) if record_weights else ()
    recorder = HistoryRecorder(batch, held_out, config.keeps_best, checkpoints, first_starts)
    run_step_sizes = None
    if config.uses_step_size:
        run_step_sizes = np.repeat(np.array(step_sizes, float), len(start_weights))
    result = run_optimizer(
        batch,
        make_update_rule(config, run_step_sizes),
        np.tile(start_weights, (len(step_sizes), 1)),
        config.max_iterations,
        config.tolerance,
        seed,
        recorder,
    )
    return list(_split_by_step_size(result, recorder, config, step_sizes))


def _check_compatibility(objective: TrainableObjective, config: TrainingConfig) -> None:
    config.check_methods()
    check_required_methods(objective, config.optimizer_function)
    # The config's defaults and checks depend on these three, so a mismatch would be silent.
    actual = (objective.cost_function, objective.penalty.l2, objective.penalty.l1)
    expected = (config.cost_function, config.l2, config.l1)
    if actual != expected:
        raise ValueError(
            f"the objective must have the (cost, l2, l1) of the config, {expected}, got {actual}."
        )


def _split_by_step_size(
    result: OptimizeResult,
    recorder: HistoryRecorder,
    config: TrainingConfig,
    step_sizes: Sequence[float | None],
) -> Iterator[FitResult]:
    history = recorder.finish()
    iterates = history.pop("weights", None)
    model_count = len(recorder.kept_weights)
    run_iterations = result.iterations.reshape(model_count, -1)
    diverged = result.diverged.reshape(model_count, -1).any(axis=1)
    converged = result.converged.reshape(model_count, -1).all(axis=1)
    if config.has_smooth_cost:
        diverged |= _is_still_growing(history["cost"])
    status = np.select([diverged, converged], ["diverged", "converged"], "stopped")
    start_count = model_count // len(step_sizes)
    for index, step_size in enumerate(step_sizes):
        models = slice(index * start_count, (index + 1) * start_count)
        iterations = run_iterations[models].max(axis=1)
        last_iteration = iterations.max()  # the batch may have continued for other step sizes
        yield FitResult(
            weights=recorder.kept_weights[models],
            status=status[models].tolist(),
            iterations=iterations,
            min_iterations=run_iterations[models].min(axis=1),
            kept_iteration=np.minimum(recorder.kept_iteration[models], iterations),
            step=step_size,
            history={
                name: values[: last_iteration + 1, models] for name, values in history.items()
            },
            checkpoint_iterates=_select_checkpoints(
                recorder.checkpoint_iterates, models, last_iteration
            ),
            checkpoint_weights=_select_checkpoints(
                recorder.checkpoint_weights, models, last_iteration
            ),
            iterates=None if iterates is None else iterates[: iterations[0] + 1, index],
        )


def _select_checkpoints(
    checkpoints: dict[int, Array], models: slice, last_iteration: int
) -> dict[int, Array]:
    return {
        iteration: weights[models]
        for iteration, weights in checkpoints.items()
        if iteration <= last_iteration
    }


def _is_still_growing(cost: Array) -> Array:
    """Flag the models whose `cost`, (iterations, models), was diverging when the loop stopped."""
    with np.errstate(invalid="ignore"):
        is_rising = (np.diff(cost[-5:], axis=0) > 0).all(axis=0)
        is_at_maximum = cost[-1] >= cost.max(axis=0)
    has_doubled = cost[-1] > 2 * cost[0]
    return is_rising & is_at_maximum & has_doubled & (len(cost) > 3)
