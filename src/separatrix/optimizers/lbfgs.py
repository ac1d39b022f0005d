import numpy as np

from separatrix.method_registry import traits
from separatrix.optimization.lbfgs_memory import LbfgsMemory
from separatrix.optimization.line_search import divide_or_zero, search_line
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate


@traits(needs_smooth=True)
def lbfgs(state: OptimizerState, history: int = 10) -> Iterate:
    """Limited-memory BFGS: d = -H g, with H built from the last `history` changes of w and g."""
    inverse_hessian = state.memory.setdefault("inverse_hessian", LbfgsMemory(history))
    direction = -inverse_hessian.solve(state.gradient)
    # Before the first curvature pair the direction has no scale, so try a step of unit norm.
    length = (
        1.0 if inverse_hessian.pairs else divide_or_zero(1.0, np.linalg.norm(direction, axis=1))
    )
    iterate = search_line(state, direction, length)
    inverse_hessian.add_pair(iterate.weights - state.weights, iterate.gradient - state.gradient)
    return iterate
