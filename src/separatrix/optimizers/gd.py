from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


def gd(state: OptimizerState, step: Array) -> Array:
    """Gradient descent: w ← w - step · g."""
    return state.weights - step * state.gradient
