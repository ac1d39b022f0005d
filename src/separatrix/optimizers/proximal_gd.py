from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


@traits(needs_smooth=True, proximal=True)
def proximal_gd(state: OptimizerState, step: Array) -> Array:
    """Proximal gradient, or ISTA: w ← shrink(w - step · g), towards 0 by step · l1."""
    return state.objective.penalty.shrink(state.weights - step * state.gradient, step)
