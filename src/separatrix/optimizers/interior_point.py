from typing import cast

import numpy as np

from separatrix.costs.hinge import hinge
from separatrix.errors import require
from separatrix.method_registry import traits
from separatrix.optimization.loop import OptimizerState
from separatrix.optimization.objective import Iterate
from separatrix.optimization.optional_methods import (
    SupportsInteriorPoint,
)

_MAX_PARAMETERS = 5000


@traits(only_for=hinge, requires=SupportsInteriorPoint, iterations=100)
def interior_point(state: OptimizerState, gap: float = 1e-8) -> Iterate:
    """A primal-dual interior point method for the quadratic program of the hinge cost.

    A run reports its best weights so far, and converges once its duality gap is at most `gap`
    times its cost.
    """
    objective, memory = state.objective, state.memory
    weights = memory.get("weights", state.weights)
    parameter_count = weights.shape[1]
    require(
        parameter_count <= _MAX_PARAMETERS,
        f"interior_point takes up to {_MAX_PARAMETERS:,} weights, got {parameter_count:,}. "
        "Choose adam.",
    )
    if not memory:
        make_solver = cast(SupportsInteriorPoint, objective).make_interior_point_solver
        memory["solvers"] = [make_solver(weights[run], run) for run in range(len(weights))]
    solvers = memory["solvers"]
    weight_change = np.zeros_like(weights)
    for run in np.flatnonzero(state.active):
        weight_change[run] = solvers[run].compute_step(weights[run])
    weights = memory["weights"] = weights + weight_change
    trial, best = objective.evaluate(weights), state.iterate.copy()
    has_improved = trial.cost < best.cost
    best.assign_runs(np.flatnonzero(has_improved), trial, has_improved)
    objective.passes += 2 * state.active  # the predictor and the corrector
    best.converged = np.array(
        [solver.has_converged(gap, cost) for solver, cost in zip(solvers, best.cost, strict=True)]
    )
    return best
