"""Single proximal Newton steps for a batch of runs, as the training loop takes them."""

import numpy as np

from separatrix.models.linear.hessian import compute_flat_component
from separatrix.models.linear.objective import LinearObjective
from separatrix.models.linear.solvers.proximal_newton.problem import create_workspaces, solve_run
from separatrix.models.linear.solvers.proximal_newton.solver import PathSchedule
from separatrix.utils.typing import Array


class ProximalNewtonBatch:
    """Implements `optimization.optional_methods.ProximalNewtonSolver` with a workspace per run."""

    def __init__(self, objective: LinearObjective, weights: Array) -> None:
        self._objective = objective
        self._weights = weights.copy()  # each workspace updates its row in place
        self._workspaces = list(create_workspaces(objective, self._weights))

    def take_step(self, active: Array, gap: float) -> tuple[Array, Array]:
        objective, weights = self._objective, self._weights
        previous_weights, converged = weights.copy(), ~active
        penalty = objective.penalty
        l2, l1, tolerances = np.array([[penalty.l2], [penalty.l1], [gap]], float)
        schedule = PathSchedule(l2, l1, tolerances, np.ones((1, 1)))
        unused_path = np.zeros_like(weights[:1])
        for run in np.flatnonzero(active):
            workspace = self._workspaces[run]
            converged[run] = solve_run(objective.loss, workspace, schedule, 1, 0, unused_path)
        weights -= compute_flat_component(objective, weights - previous_weights)
        return weights.copy(), converged
