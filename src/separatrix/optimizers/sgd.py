import numpy as np

from separatrix.errors import require
from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.optional_methods import (
    SupportsSingleSampleEpoch,
)
from separatrix.utils.typing import Array


@traits(restless=True, iterations=100)
def sgd(state: OptimizerState, step: Array, batch_size: int = 32, shuffle: bool = True) -> Array:
    """One epoch of gradient steps, each on a mini-batch of `batch_size` rows."""
    require(batch_size >= 1, f"batch_size must be at least 1, got batch_size={batch_size}.")
    objective, weights = state.objective, state.weights
    row_count = objective.row_count

    def draw_row_order() -> Array:
        return state.rng.permutation(row_count) if shuffle else np.arange(row_count)

    if (
        batch_size == 1
        and isinstance(objective, SupportsSingleSampleEpoch)
        and objective.can_run_single_sample_epoch()
    ):
        return objective.run_single_sample_epoch(weights, step, draw_row_order)
    row_order = draw_row_order()  # one for all runs, which then share each batch's matrix products
    for offset in range(0, row_count, batch_size):
        row_indices = row_order[offset : offset + batch_size]
        weights = weights - step * objective.batch_gradient(weights, row_indices)
    return weights
