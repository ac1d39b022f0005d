from typing import cast

from separatrix.method_registry import traits
from separatrix.optimization.lbfgs_memory import LbfgsMemory
from separatrix.optimization.line_search import search_line
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate
from separatrix.optimization.optional_methods import (
    SupportsPreconditioner,
)


@traits(needs_smooth=True, requires=SupportsPreconditioner)
def preconditioned_lbfgs(state: OptimizerState, gap: float = 1e-12, history: int = 10) -> Iterate:
    """L-BFGS whose initial matrix is an approximate inverse Hessian that all runs share.

    A run converges once its predicted suboptimality is at most `gap` times its cost.
    """
    memory = state.memory
    if not memory:
        objective = cast(SupportsPreconditioner, state.objective)
        memory["preconditioner"] = objective.make_preconditioner()
        memory["inverse_hessian"] = LbfgsMemory(history)
    preconditioner, inverse_hessian = memory["preconditioner"], memory["inverse_hessian"]
    if preconditioner.refresh_if_due(state.iterate, state.active, state.iteration):
        inverse_hessian.pairs.clear()
    direction = -inverse_hessian.solve(state.gradient, preconditioner.solve)
    iterate = search_line(state, direction, 1.0, min_relative_decrease=gap)
    inverse_hessian.add_pair(iterate.weights - state.weights, iterate.gradient - state.gradient)
    return iterate
