from typing import cast

from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate
from separatrix.optimization.optional_methods import (
    SupportsProximalNewton,
)


@traits(needs_smooth=True, proximal=True, compiled=True, requires=SupportsProximalNewton)
def proximal_newton(state: OptimizerState, gap: float = 1e-12) -> Iterate:
    """Minimize l1 plus a quadratic model of the smooth part, and search towards that minimum.

    A run converges once its predicted suboptimality is at most `gap` times its cost.
    """
    objective, memory = state.objective, state.memory
    if not memory:
        make_solver = cast(SupportsProximalNewton, objective).make_proximal_newton_solver
        memory["solver"] = make_solver(state.weights)
    weights, converged = memory["solver"].take_step(state.active, gap)
    objective.passes += 2 * state.active  # the Hessian and the line search
    iterate = objective.evaluate(weights)
    iterate.converged = converged
    return iterate
