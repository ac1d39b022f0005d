"""The training loop that every optimizer and objective shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from separatrix.errors import StudyError
from separatrix.method_registry import get_traits
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.objective import Iterate, Objective
from separatrix.utils.typing import Array

# A run has diverged once its cost has grown by this factor. A non-smooth cost can oscillate widely
# and still stay bounded.
_MAX_GROWTH_SMOOTH = 1e12
_MAX_GROWTH_NON_SMOOTH = 1e100


@dataclass
class OptimizerState:
    """The first argument of an optimizer.

    Attributes
    ----------
    objective : Objective
    iterate : Iterate
        The current weights of all runs, with their cost and gradient.
    rng : numpy.random.Generator
    active : ndarray of shape (runs,)
        False once a run has ended. Its update is then ignored.
    memory : dict
        Belongs to the optimizer, and persists between steps.
    iteration : int
        The step that is being taken, counted from 1.
    """

    objective: Objective
    iterate: Iterate
    rng: np.random.Generator
    active: Array
    memory: dict[str, Any] = field(default_factory=dict)
    iteration: int = 0

    @property
    def weights(self) -> Array:
        return self.iterate.weights

    @property
    def gradient(self) -> Array:
        return self.iterate.gradient

    @property
    def subgradient(self) -> Array:
        """The minimum-norm subgradient, which is 0 at the minimum. Without l1, the gradient."""
        return self.objective.penalty.compute_min_norm_subgradient(self.weights, self.gradient)


@dataclass
class OptimizeResult:
    """The last iterate and how each run ended. The arrays have shape (runs,)."""

    iterate: Iterate
    converged: Array
    diverged: Array
    iterations: Array


type UpdateRule = Callable[[OptimizerState], Array | Iterate]


def make_update_rule(config: TrainingConfig, step_sizes: Array | None) -> UpdateRule:
    """Bind the optimizer to its options and, if it uses them, to `step_sizes`, (runs,)."""
    optimizer, options = config.optimizer_function, config.options
    if step_sizes is None:
        return lambda state: optimizer(state, **options)
    step = step_sizes[:, None]
    if config.uses_step_decay:
        return lambda state: optimizer(state, step=step / state.iteration**0.5, **options)
    return lambda state: optimizer(state, step=step, **options)


def run_optimizer(
    objective: Objective,
    update: UpdateRule,
    initial_weights: Array,
    max_iterations: int,
    tolerance: float,
    seed: int = 0,
    callback: Callable[[OptimizerState], None] = lambda state: None,
    memory: dict[str, Any] | None = None,
) -> OptimizeResult:
    """Iterate until every run has converged or diverged, or `max_iterations` is reached.

    Parameters
    ----------
    objective : Objective
    update : callable
        Maps an `OptimizerState` to the next weights, or to an `Iterate` that it has evaluated.
    initial_weights : ndarray of shape (runs, parameters)
    max_iterations : int
    tolerance : float
        A run has converged once no entry of its subgradient exceeds this in absolute value.
    seed : int, default=0
        Seeds `state.rng`.
    callback : callable, optional
        Called with the state at the initial weights and after every step.
    memory : dict, optional
        The optimizer's memory from an earlier call, for a warm start.

    Returns
    -------
    OptimizeResult
    """
    run_count = len(initial_weights)
    active = np.ones(run_count, bool)
    converged, diverged = np.zeros(run_count, bool), np.zeros(run_count, bool)
    iterations = np.zeros(run_count, int)
    is_smooth = get_traits(objective.cost_function).smooth
    max_growth = _MAX_GROWTH_SMOOTH if is_smooth else _MAX_GROWTH_NON_SMOOTH
    with np.errstate(all="ignore"):  # overflow is reported as divergence
        rng = np.random.default_rng(seed)
        state = OptimizerState(objective, objective.evaluate(initial_weights), rng, active)
        state.memory = {} if memory is None else memory
        max_cost = np.minimum(max_growth * np.maximum(state.iterate.cost, 1), 1e300)
        while True:
            callback(state)
            iterate = state.iterate
            max_subgradient = np.abs(state.subgradient).max(axis=1)
            is_bounded = (iterate.cost < max_cost) & np.isfinite(max_subgradient)
            is_stationary = max_subgradient <= tolerance
            if iterate.converged is not None:
                is_stationary |= iterate.converged
            should_continue = is_bounded & ~is_stationary
            if not should_continue.all():
                stops_now = active & ~should_continue
                converged |= stops_now & is_bounded
                diverged |= stops_now & ~is_bounded
                iterations[stops_now] = state.iteration
                active &= should_continue
            if state.iteration == max_iterations or not active.any():
                break
            state.iteration += 1
            state.iterate = _take_step(state, update)
    iterations[active] = state.iteration
    return OptimizeResult(state.iterate, converged, diverged, iterations)


def _take_step(state: OptimizerState, update: UpdateRule) -> Iterate:
    objective = state.objective
    passes_before = objective.passes[0]
    updated = update(state)
    if isinstance(updated, Iterate):
        return updated
    if np.shape(updated) != state.weights.shape:
        raise StudyError(
            "an optimizer must return new weights of the same shape as state.weights, "
            f"{state.weights.shape}, got shape {np.shape(updated)}."
        )
    optimizer_read_data = objective.passes[0] != passes_before
    if state.active.all():
        iterate = objective.evaluate(updated)
    else:
        runs = np.flatnonzero(state.active)
        iterate = state.iterate.copy()
        iterate.assign_runs(runs, objective.evaluate(updated[runs], runs))
    if optimizer_read_data:  # the evaluation above then only serves the history
        objective.passes -= state.active
    return iterate
