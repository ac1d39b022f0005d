"""Records the history of a batch of runs, and tracks the iterate that each model returns."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from separatrix.errors import require
from separatrix.method_registry import get_traits
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import TrainableObjective
from separatrix.utils.typing import Array

MAX_RECORDED_VALUES = 2_000_000  # iterations × weights of one run
# Iterations are buffered, so that the objective can measure many of them in one call.
_MAX_BUFFERED_ITERATIONS = 64
_MAX_BUFFERED_WEIGHTS = 2_000_000


class _Snapshot(NamedTuple):
    weights: Array
    cost: Array
    subgradient: Array
    passes: Array
    errors: Array | None


class HistoryRecorder:
    """A callback of `run_optimizer` that records one history per model.

    Parameters
    ----------
    objective : TrainableObjective
        The batch that is being trained.
    held_out : TrainableObjective or None
        Only measured. It has no influence on any iterate.
    keeps_best : bool
        Keep the iterate with the fewest training errors instead of the last one.
    checkpoints : collection of int
        The iterations at which the current and the kept weights are stored.
    recorded_models : sequence of int
        The models whose weights are recorded at every iteration.

    Attributes
    ----------
    kept_weights : ndarray of shape (models, *model_shape)
    kept_iteration : ndarray of shape (models,)
    checkpoint_iterates, checkpoint_weights : dict of int to ndarray
        The current and the kept weights at each checkpoint that was reached.
    """

    def __init__(
        self,
        objective: TrainableObjective,
        held_out: TrainableObjective | None,
        keeps_best: bool,
        checkpoints: Collection[int] = (),
        recorded_models: Sequence[int] = (),
    ) -> None:
        self._objective, self._held_out = objective, held_out
        self._keeps_best, self._checkpoints = keeps_best, checkpoints
        self._recorded_models = list(recorded_models)
        model_count = len(objective.passes) // objective.runs_per_model
        self._batch_shape = (model_count, *objective.model_shape)
        self._buffer: list[_Snapshot] = []
        self._buffer_capacity = min(
            _MAX_BUFFERED_ITERATIONS, _MAX_BUFFERED_WEIGHTS // math.prod(self._batch_shape)
        )
        self._history_chunks: dict[str, list[Array]] = defaultdict(list)
        self._flushed_count = 0
        self._best_errors_and_cost = np.full((2, model_count), np.inf)
        self.kept_weights = np.zeros(self._batch_shape)
        self.kept_iteration = np.zeros(model_count, int)
        self.checkpoint_iterates: dict[int, Array] = {}
        self.checkpoint_weights: dict[int, Array] = {}

    def __call__(self, state: OptimizerState) -> None:
        iterate = state.iterate
        passes = self._objective.passes.copy()
        self._buffer.append(
            _Snapshot(
                iterate.weights.copy(), iterate.cost, state.subgradient, passes, iterate.errors
            )
        )
        if state.iteration in self._checkpoints:
            self._flush()
            weights = iterate.weights.reshape(self._batch_shape)
            self.checkpoint_iterates[state.iteration] = weights.copy()
            self.checkpoint_weights[state.iteration] = self.kept_weights.copy()
        elif len(self._buffer) >= self._buffer_capacity:
            self._flush()

    def finish(self) -> dict[str, Array]:
        """Return arrays of shape (iterations, models, ...). `weights` has the recorded models."""
        with np.errstate(all="ignore"):
            self._flush()
        return {name: np.concatenate(chunks) for name, chunks in self._history_chunks.items()}

    def _flush(self) -> None:
        if not self._buffer:
            return
        iteration_count, model_count = len(self._buffer), self._batch_shape[0]
        *series, counted_errors = zip(*self._buffer, strict=True)
        self._buffer.clear()
        weights, cost, subgradient, passes = (
            np.reshape(values, (iteration_count, model_count, -1)) for values in series
        )
        weights = weights.reshape(iteration_count, *self._batch_shape)
        if counted_errors[0] is None:
            _, errors = self._objective.compute_loss_and_errors(weights, with_loss=False)
        else:
            errors = np.array(counted_errors)
        chunk = {
            "cost": cost.sum(axis=2),
            "gradient_norm": np.linalg.norm(subgradient, axis=2),
            "passes": passes.mean(axis=2),
            "errors": errors,
        }
        if self._held_out is not None:
            test_cost, test_errors = self._held_out.compute_loss_and_errors(weights)
            chunk |= {"test_cost": test_cost, "test_errors": test_errors}
        if self._recorded_models:
            chunk["weights"] = weights[:, self._recorded_models]
        for name, values in chunk.items():
            self._history_chunks[name].append(values)
        if self._keeps_best:
            self._keep_best_iterates(weights, errors.sum(axis=2), chunk["cost"])
        else:
            self.kept_weights = weights[-1]
            self.kept_iteration[:] = self._flushed_count + iteration_count - 1
        self._flushed_count += iteration_count

    def _keep_best_iterates(self, weights: Array, errors: Array, cost: Array) -> None:
        """Keep the iterate with the fewest errors. The cost breaks ties."""
        errors = np.where(np.isfinite(cost), errors, np.inf)
        if get_traits(self._objective.cost_function).scale_free:
            cost = np.zeros_like(cost)  # a lower cost may only mean smaller weights
        best_indices = np.lexsort((cost, errors), axis=0)[0]
        for model, index in enumerate(best_indices):
            errors_and_cost = errors[index, model], cost[index, model]
            if errors_and_cost < tuple(self._best_errors_and_cost[:, model]):
                self._best_errors_and_cost[:, model] = errors_and_cost
                self.kept_weights[model] = weights[index, model]
                self.kept_iteration[model] = self._flushed_count + index


def check_recording_size(iteration_count: int, weight_count: int) -> None:
    """Raise StudyError if one run's weights at every iteration exceed `MAX_RECORDED_VALUES`."""
    require(
        iteration_count * weight_count <= MAX_RECORDED_VALUES,
        f"{weight_count:,} weights over {iteration_count:,} iterations are too many to record; "
        f"the limit is {MAX_RECORDED_VALUES:,} values per run. Lower `iterations`, or use fewer "
        "columns.",
    )
