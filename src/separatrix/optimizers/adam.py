import numpy as np

from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


def adam(
    state: OptimizerState,
    step: Array,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> Array:
    """Kingma and Ba's Adam: w ← w - step · m / (√v + ε), for running means m of g and v of g²."""
    memory, gradient = state.memory, state.gradient
    memory["first_moment"] = beta1 * memory.get("first_moment", 0) + (1 - beta1) * gradient
    memory["second_moment"] = beta2 * memory.get("second_moment", 0) + (1 - beta2) * gradient**2
    # Correct the bias from starting both means at 0.
    first_moment = memory["first_moment"] / (1 - beta1**state.iteration)
    second_moment = memory["second_moment"] / (1 - beta2**state.iteration)
    return state.weights - step * first_moment / (np.sqrt(second_moment) + epsilon)
