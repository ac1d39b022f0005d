"""Methods that an objective may implement in addition to those of `Objective`.

An optimizer that cannot work without one of these protocols names it in `traits(requires=...)`.
Every other use has a fallback, which the protocol's docstring states.
"""

from collections.abc import Callable
from typing import Protocol, Self, get_protocol_members, runtime_checkable

from separatrix.errors import StudyError
from separatrix.method_registry import Method, get_traits
from separatrix.optimization.objective import Iterate, Objective
from separatrix.utils.typing import Array


def check_required_methods(objective: Objective, optimizer: Method) -> None:
    """Raise StudyError if `objective` lacks a method that `optimizer` requires."""
    protocol = get_traits(optimizer).requires
    if protocol is None:
        return
    missing = sorted(
        name for name in get_protocol_members(protocol) if not hasattr(objective, name)
    )
    if missing:
        raise StudyError(
            f"optimizer {optimizer.__name__} requires the objective to implement "
            f"{', '.join(missing)}, and {type(objective).__name__} does not. "
            "Set `optimizer` to one that needs only gradients, such as adam."
        )


@runtime_checkable
class SupportsRowSelection(Protocol):
    """Lets the step size search use a sample of a large dataset. Fallback: all rows."""

    def select_rows(self, row_indices: Array) -> Self:
        """Return the objective of one model on the rows `row_indices`."""


@runtime_checkable
class SupportsLipschitzEstimate(Protocol):
    """Centers the candidates of the step size search. Fallback: a constant of 1."""

    def estimate_lipschitz_constant(self) -> float:
        """Estimate the Lipschitz constant of the mean loss's gradient, within a factor of 10."""


class SupportsHessianProduct(Protocol):
    """Required by `newton`."""

    def make_hessian_product(self, weights: Array, run: int) -> Callable[[Array], Array]:
        """Return v ↦ H v at one run's `weights`, (parameters,). H includes the l2 penalty."""


@runtime_checkable
class SupportsDenseHessian(Protocol):
    """Lets `newton` solve a small system directly. Fallback: linear conjugate gradient."""

    def compute_hessian(self, weights: Array, run: int) -> Array:
        """Return the Hessian, (parameters, parameters), or a positive semidefinite surrogate."""


@runtime_checkable
class SupportsCurvatureHints(Protocol):
    """Improves the conditioning of `newton`. Fallback: equal scales and no flat direction."""

    def get_parameter_scales(self) -> Array:
        """Return a rough diagonal of the mean loss's Hessian, (parameters,), all >= 0."""

    def compute_flat_component(self, direction: Array) -> Array | float:
        """Return the part of `direction`, (runs, parameters), that cannot change the objective."""


@runtime_checkable
class SupportsSingleSampleEpoch(Protocol):
    """Speeds up `sgd` with `batch_size=1`. Fallback: one call of `batch_gradient` per row."""

    def can_run_single_sample_epoch(self) -> bool:
        """Return whether `run_single_sample_epoch` supports this data and loss."""

    def run_single_sample_epoch(
        self, weights: Array, step_sizes: Array, draw_row_order: Callable[[], Array]
    ) -> Array:
        """Return the weights after a gradient step on each row. `step_sizes` is (runs, 1)."""


class Preconditioner(Protocol):
    """An approximate inverse Hessian that all runs of a batch share."""

    def refresh_if_due(self, iterate: Iterate, active: Array, iteration: int) -> bool:
        """Recompute the approximation if that is worth its cost, and return whether it was."""

    def solve(self, gradient: Array) -> Array:
        """Multiply each row of `gradient` by the approximate inverse."""


class SupportsPreconditioner(Protocol):
    """Required by `preconditioned_lbfgs`."""

    def make_preconditioner(self) -> Preconditioner: ...


class ProximalNewtonSolver(Protocol):
    """The state of proximal Newton's method for a batch of runs."""

    def take_step(self, active: Array, gap: float) -> tuple[Array, Array]:
        """Advance the `active` runs. Return all runs' weights, and which have converged."""


class SupportsProximalNewton(Protocol):
    """Required by `proximal_newton`."""

    def make_proximal_newton_solver(self, weights: Array) -> ProximalNewtonSolver:
        """Return a solver that starts at `weights`, (runs, parameters)."""


class InteriorPointSolver(Protocol):
    """The slacks and multipliers of one run."""

    def compute_step(self, weights: Array) -> Array:
        """Update the slacks and multipliers, and return the change of `weights`, (parameters,)."""

    def has_converged(self, gap: float, cost: float) -> bool:
        """Return whether the duality gap is at most `gap` times `cost`."""


class SupportsInteriorPoint(Protocol):
    """Required by `interior_point`."""

    def make_interior_point_solver(self, weights: Array, run: int) -> InteriorPointSolver:
        """Return a solver for `run` that starts at `weights`, (parameters,)."""
