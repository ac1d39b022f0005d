"""Chooses a step size by running many candidates for a few iterations, as one batch."""

import math

import numpy as np

from separatrix.method_registry import get_traits
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.initialization import make_initialization_rng
from separatrix.optimization.loop import OptimizerState, make_update_rule, run_optimizer
from separatrix.optimization.objective import TrainableObjective
from separatrix.optimization.optional_methods import SupportsLipschitzEstimate, SupportsRowSelection
from separatrix.utils.typing import Array

STEP_SIZE_RATIO = 3.0  # between neighboring candidates
_TRIAL_ITERATION_DIVISOR = 25  # of the optimizer's default number of iterations
_MAX_TRIAL_ROWS = 20_000
_MAX_CANDIDATES = 30


def find_step_size(objective: TrainableObjective, config: TrainingConfig, seed: int) -> float:
    """Return the candidate step size with the lowest training cost after a short trial.

    Parameters
    ----------
    objective : TrainableObjective
        The objective of one model, on training rows only.
    config : TrainingConfig
        Its optimizer must have a `step` parameter.
    seed : int
        Seeds the initial weights, the row sample and the optimizer.
    """
    initial_weights = objective.initialize_weights(config, make_initialization_rng(seed))
    objective = _sample_rows(objective, seed)
    candidates = _make_candidates(objective)
    candidate_count = len(candidates)
    batch = objective.make_batch(candidate_count)
    update = make_update_rule(config, np.repeat(candidates, objective.runs_per_model))
    default_iterations = get_traits(config.optimizer_function).iterations
    trial_iterations = max(2, default_iterations // _TRIAL_ITERATION_DIVISOR)
    cost_history: list[Array] = []

    def record_cost(state: OptimizerState) -> None:
        cost_history.append(state.iterate.cost.reshape(candidate_count, -1).sum(axis=1))

    batch_weights = np.tile(initial_weights, (candidate_count, 1))
    result = run_optimizer(batch, update, batch_weights, trial_iterations, 0.0, seed, record_cost)
    # The maximum over the last iterations penalizes a step size that makes the cost oscillate.
    window = max(1, trial_iterations // 5)
    criterion = np.max(cost_history[-window:], axis=0)
    has_diverged = result.diverged.reshape(candidate_count, -1).any(axis=1)
    criterion[has_diverged] = np.inf
    if get_traits(config.cost_function).scale_free:
        weights = result.iterate.weights.reshape(candidate_count, *batch.model_shape)
        with np.errstate(all="ignore"):
            _, errors = batch.compute_loss_and_errors(weights, with_loss=False)
        criterion = np.where(np.isfinite(criterion), errors.sum(axis=1), np.inf)
    return float(candidates[np.argmin(criterion)])


def _sample_rows(objective: TrainableObjective, seed: int) -> TrainableObjective:
    if objective.row_count <= _MAX_TRIAL_ROWS or not isinstance(objective, SupportsRowSelection):
        return objective
    rng = np.random.default_rng(seed)
    row_indices = np.sort(rng.choice(objective.row_count, _MAX_TRIAL_ROWS, replace=False))
    return objective.select_rows(row_indices)


def _make_candidates(objective: TrainableObjective) -> Array:
    """Cover both 1/L, the scale of gradient steps, and 1/√L, the scale of normalized steps."""
    loss_constant = 1.0
    if isinstance(objective, SupportsLipschitzEstimate):
        loss_constant = objective.estimate_lipschitz_constant()
    lipschitz_constant = loss_constant + objective.penalty.l2
    # Half of a quadratic's stability limit 2/L, so that no candidate is close to that limit.
    reference = 1 / lipschitz_constant
    smaller_scale, larger_scale = sorted((reference, reference**0.5))
    relative_bounds = [smaller_scale / 100 / reference, larger_scale * 60 / reference]
    min_exponent, max_exponent = np.log(relative_bounds) / np.log(STEP_SIZE_RATIO)
    exponents = np.arange(np.floor(min_exponent), np.ceil(max_exponent))
    stride = math.ceil(len(exponents) / _MAX_CANDIDATES)
    return reference * STEP_SIZE_RATIO ** exponents[::stride]
