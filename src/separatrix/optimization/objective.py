"""The interface between a model and the optimization code.

An objective is a mean loss plus a penalty, for a batch of independent runs. Weights have shape
(runs, parameters), and only the objective knows what a parameter means. Optimizers and the loop
need `Objective`; `training.train_objective` needs `TrainableObjective`. The methods that only some
optimizers call are in `optional_methods`.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from separatrix.method_registry import Method
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.penalty import Penalty
from separatrix.utils.typing import ALL, Array, Index


@dataclass
class Iterate:
    """The weights of a batch of runs, and the objective's value and gradient there.

    Attributes
    ----------
    weights : ndarray of shape (runs, parameters)
    cost : ndarray of shape (runs,)
        Mean loss plus penalty.
    gradient : ndarray of shape (runs, parameters)
        Gradient of the smooth part, which includes l2 and excludes l1.
    errors : ndarray of shape (runs, classes), optional
        Misclassified rows by true class, if the objective counts them while it evaluates.
    converged : ndarray of shape (runs,), optional
        Set by an optimizer that has its own convergence test.
    """

    weights: Array
    cost: Array
    gradient: Array
    errors: Array | None = None
    converged: Array | None = None

    def copy(self) -> Iterate:
        """Return a deep copy without `converged`."""
        errors = None if self.errors is None else self.errors.copy()
        return Iterate(self.weights.copy(), self.cost.copy(), self.gradient.copy(), errors)

    def assign_runs(self, runs: Array, source: Iterate, source_runs: Index = ALL) -> None:
        """Overwrite `runs` with the `source_runs` of `source`."""
        self.weights[runs] = source.weights[source_runs]
        self.cost[runs] = source.cost[source_runs]
        self.gradient[runs] = source.gradient[source_runs]
        if self.errors is not None and source.errors is not None:
            self.errors[runs] = source.errors[source_runs]


class Objective(Protocol):
    """A function that the loop minimizes for a batch of runs.

    Attributes
    ----------
    penalty : Penalty
        Its `factors` have shape (runs, parameters).
    passes : ndarray of shape (runs,)
        Data passes so far. Every method that reads training rows for an optimizer adds to it.
    row_count : int
        Number of training rows.
    """

    penalty: Penalty
    passes: Array
    row_count: int

    @property
    def cost_function(self) -> Method:
        """The per-row loss. Its traits determine the divergence test and the best iterate."""

    def evaluate(self, weights: Array, runs: Index = ALL) -> Iterate:
        """Evaluate the runs that `runs` selects. `weights` has one row for each of those."""

    def batch_gradient(self, weights: Array, rows: Array) -> Array:
        """Estimate the gradient of all runs, (runs, parameters), from the row indices `rows`."""


class TrainableObjective(Objective, Protocol):
    """An objective that can also be initialized, replicated and measured for a history."""

    @property
    def model_shape(self) -> tuple[int, ...]:
        """The shape in which one model's weights are reported."""

    @property
    def runs_per_model(self) -> int:
        """Number of consecutive runs that form one model: 1, or one per class for one-vs-all."""

    def make_batch(
        self, model_count: int, *, step_size_count: int = 1, count_errors: bool = False
    ) -> Self:
        """Return an objective on the same rows for `model_count` models, with `passes` at 0.

        Both keywords are hints that an objective may ignore.

        Parameters
        ----------
        model_count : int
        step_size_count : int, default=1
            The batch repeats the same starts this many times, once per step size. An objective
            that draws random numbers must give all repeats of a start the same ones.
        count_errors : bool, default=False
            A history is recorded, so filling in `Iterate.errors` saves a second data pass.
        """

    def initialize_weights(self, config: TrainingConfig, rng: np.random.Generator) -> Array:
        """Return the initial weights of all runs, (runs, parameters), for `config.start`."""

    def compute_loss_and_errors(
        self, weights: Array, with_loss: bool = True
    ) -> tuple[Array, Array]:
        """Measure any number of models. This does not add to `passes`.

        Parameters
        ----------
        weights : ndarray of shape (..., *model_shape)
        with_loss : bool, default=True
            If false, the caller ignores the loss, and it need not be computed.

        Returns
        -------
        loss : ndarray of shape (...)
            Mean loss, without the penalty.
        errors : ndarray of shape (..., classes)
            Misclassified rows by true class.
        """
