"""Passes the runs of a linear objective to the compiled proximal Newton solver."""

from collections.abc import Callable, Iterator
from functools import cache

import numba
import numpy as np

from separatrix.autodiff.loss import Loss
from separatrix.autodiff.numba_codegen import compile_array_function, make_array_signature
from separatrix.models.linear.objective import LinearObjective
from separatrix.models.linear.solvers.proximal_newton.jit import compile_cached
from separatrix.models.linear.solvers.proximal_newton.solver import (
    MIN_DAMPING,
    PathSchedule,
    SolverWorkspace,
    solve_schedule,
)
from separatrix.utils.design_matrix import (
    DesignMatrix,
    compute_column_mean_squares,
    is_sparse,
    to_csc_arrays,
)
from separatrix.utils.typing import ALL, Array

_MAX_ROW_HESSIAN_ENTRIES = 20_000_000  # above this, only each row's diagonal is stored
_MAX_DENSE_HESSIAN_COLUMNS = 700
_MAX_DENSE_HESSIAN_PARAMETERS = 1700
_ROW_HESSIAN_REFRESH_INTERVAL = 2


def create_workspaces(objective: LinearObjective, weights: Array) -> Iterator[SolverWorkspace]:
    """Create a workspace for each run, with only the rows whose sample weight is positive.

    Parameters
    ----------
    objective : LinearObjective
    weights : array of shape (runs, parameters)
        The initial weights. `solve_run` updates a run's row of this array in place.

    Yields
    ------
    SolverWorkspace
        Consecutive runs on the same rows share one Hessian buffer, so solve them one at a time.
    """
    output_count, column_count = objective.output_count, objective.column_count
    is_dense = not is_sparse(objective.design)
    full_design = np.asfortranarray(objective.design) if is_dense else objective.design
    row_mask = None
    for run, run_weights in enumerate(weights):
        run_index = np.array([run])
        sample_weights = objective.get_sample_weights(run_index, ALL)[0] / objective.row_count
        sample_weights = np.broadcast_to(sample_weights, objective.row_count)
        if row_mask is None or (row_mask != (sample_weights > 0)).any():
            row_mask = sample_weights > 0
            design = full_design if row_mask.all() else _select_rows(full_design, row_mask)
            csc_arrays = to_csc_arrays(design)
            mean_squares = compute_column_mean_squares(design)
            row_count, parameter_count = design.shape[0], len(run_weights)
            has_dense_hessian = (
                is_dense
                and column_count < min(row_count, _MAX_DENSE_HESSIAN_COLUMNS)
                and parameter_count <= _MAX_DENSE_HESSIAN_PARAMETERS
            )
            # The solver recomputes the Hessian before it reads it.
            if has_dense_hessian:
                hessian = np.empty((1, parameter_count, parameter_count))
                refresh_interval = _compute_refresh_interval(output_count, column_count)
            else:
                stores_blocks = row_count * output_count**2 <= _MAX_ROW_HESSIAN_ENTRIES
                hessian = np.empty((row_count, output_count, output_count if stores_blocks else 1))
                refresh_interval = _ROW_HESSIAN_REFRESH_INTERVAL
        yield SolverWorkspace(
            design=csc_arrays,
            labels=objective.get_labels(run_index, ALL).compress(row_mask, axis=2),
            sample_weights=sample_weights[row_mask],
            penalty_factors=np.array(objective.penalty.factors[run, :column_count]),
            column_mean_squares=np.where(mean_squares > 0, mean_squares, 1.0),
            weights=run_weights,
            damping=np.full(1, MIN_DAMPING),
            hessian=hessian,
            has_dense_hessian=has_dense_hessian,
            hessian_refresh_interval=refresh_interval,
        )


def solve_run(
    loss: Loss,
    workspace: SolverWorkspace,
    schedule: PathSchedule,
    max_iterations: int,
    tolerance: float,
    path: Array,
) -> bool:
    """Solve one run at each point of `schedule`, in compiled code if `loss` is compiled.

    Parameters
    ----------
    loss : Loss
    workspace : SolverWorkspace
    schedule : PathSchedule
    max_iterations : int
        For each point.
    tolerance : float
        A point has converged once no entry of the minimum-norm subgradient is larger.
    path : array of shape (points, parameters)
        All zeros. It receives the solutions.

    Returns
    -------
    bool
        Whether the last point converged.
    """
    arguments = workspace, schedule, max_iterations, float(tolerance), path
    if loss.graphs and loss.is_compiled:
        compiled_cost = compile_array_function(loss.graphs.value_and_gradient)
        return _compile_solver()(compiled_cost, *arguments)

    def evaluate_cost(scores: Array, labels: Array) -> tuple[Array, Array]:
        values, gradients = loss.compute_values_and_gradients(scores, labels)
        return values[None], gradients

    with np.errstate(all="ignore"):
        return solve_schedule(evaluate_cost, *arguments)


def _select_rows(design: DesignMatrix, row_mask: Array) -> DesignMatrix:
    """A dense `design` stays in column-major order."""
    return design[row_mask] if is_sparse(design) else design.T.compress(row_mask, axis=1).T


def _compute_refresh_interval(output_count: int, column_count: int) -> int:
    """Estimate how many iterations take as long as six computations of the dense Hessian."""
    block_work = (output_count + 1) * column_count * (column_count + 12) / 24
    hessian_work = output_count * (block_work + 12 * output_count)
    iteration_work = output_count * (2 * column_count + 25)
    return round(6 * hessian_work / iteration_work)


@cache
def _compile_solver() -> Callable[..., bool]:
    """Compile with the cost as a first-class function, so that one solver serves every cost."""
    vector, matrix, tensor = np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1))
    workspace = SolverWorkspace(
        to_csc_arrays(matrix), tensor, vector, vector, vector, vector, vector, tensor, True, 1
    )
    schedule = PathSchedule(vector, vector, vector, matrix)
    cost_type = numba.types.FunctionType(make_array_signature(2))
    other_types = map(numba.typeof, (workspace, schedule, 1, 1.0, matrix))
    return compile_cached(solve_schedule, (cost_type, *other_types))
