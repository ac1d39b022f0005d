import numpy as np

from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


@traits(restless=True)
def normalized_gd(state: OptimizerState, step: Array) -> Array:
    """Normalized gradient descent: w ← w - step · g / ‖g‖."""
    gradient_norm = np.linalg.norm(state.gradient, axis=1, keepdims=True)
    return state.weights - step * state.gradient / np.maximum(gradient_norm, 1e-300)
