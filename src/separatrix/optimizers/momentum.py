from separatrix.optimization.loop import OptimizerState
from separatrix.utils.typing import Array


def momentum(state: OptimizerState, step: Array, decay: float = 0.9) -> Array:
    """Polyak's heavy ball: v ← decay · v + g, then w ← w - step · v."""
    velocity = decay * state.memory.get("velocity", 0) + state.gradient
    state.memory["velocity"] = velocity
    return state.weights - step * velocity
