"""Builds the objective of a linear model, with every method that an optimizer may call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.autodiff.loss import get_loss
from separatrix.method_registry import get_traits
from separatrix.models.linear import hessian
from separatrix.models.linear.objective import LinearObjective
from separatrix.models.linear.preconditioner import HessianPreconditioner
from separatrix.models.linear.solvers.interior_point import HingeInteriorPointSolver
from separatrix.models.linear.training_data import TrainingData, compute_sample_weights
from separatrix.optimization.config import TrainingConfig
from separatrix.optimization.initialization import check_initial_weights
from separatrix.optimization.optional_methods import ProximalNewtonSolver
from separatrix.optimization.penalty import Penalty
from separatrix.utils.design_matrix import is_sparse, zero_bias_column
from separatrix.utils.targets import Targets
from separatrix.utils.typing import Array

# These import numba, which is slow.
lazy from separatrix.models.linear.solvers.online_sgd import run_single_sample_epoch
lazy from separatrix.models.linear.solvers.proximal_newton.batch import ProximalNewtonBatch

MIN_SCORES_TO_COMPILE = 1e7  # for fewer scores, importing numba takes longer than it saves
_RANDOM_START_SCALE = 0.1
_POWER_ITERATIONS = 12


@dataclass(kw_only=True)
class TrainableLinearObjective(LinearObjective):
    """Implements `TrainableObjective` and all of `optimization.optional_methods`.

    Those protocols document the methods. The fields are the arguments of `build_objective`.
    """

    data: TrainingData
    config: TrainingConfig
    score_count: float

    @property
    def model_shape(self) -> tuple[int, int]:
        return self.data.weight_shape

    @property
    def runs_per_model(self) -> int:
        return self.targets.runs_per_model

    def make_batch(
        self, model_count: int, *, step_size_count: int = 1, count_errors: bool = False
    ) -> Self:
        factors = np.tile(self.penalty.factors[: self.runs_per_model], (model_count, 1))
        return replace(
            self,
            penalty=replace(self.penalty, factors=factors),
            step_size_count=step_size_count,
            # A one-vs-all prediction needs all runs of a model, and `evaluate` may get only some.
            counts_errors=count_errors and self.runs_per_model == 1,
        )

    def initialize_weights(self, config: TrainingConfig, rng: np.random.Generator) -> Array:
        model_count = self.shape[0] // self.runs_per_model
        weights = np.zeros((model_count, *self.model_shape))
        if (explicit_weights := config.initial_weights) is not None:
            check_initial_weights(explicit_weights, self.model_shape)
            weights += explicit_weights
        elif config.start == "random":
            weights[:] = _RANDOM_START_SCALE * rng.standard_normal(weights.shape)
        if not config.bias:
            weights[..., 0] = 0
        if not weights.any():
            self.loss.check_zero_start()
        return weights.reshape(self.shape)

    def select_rows(self, row_indices: Array) -> TrainableLinearObjective:
        return build_objective(self.data.select_rows(row_indices), self.config, 1, self.score_count)

    def estimate_lipschitz_constant(self) -> float:
        """Estimate the largest eigenvalue of XᵀX / rows by power iteration."""
        design = self.data.design
        vector = np.ones(self.column_count) + np.arange(self.column_count) % 3
        for _ in range(_POWER_ITERATIONS):
            unit_vector = vector / np.linalg.norm(vector)
            vector = design.T @ (design @ unit_vector) / self.row_count
        return float(np.linalg.norm(vector))

    def make_hessian_product(self, weights: Array, run: int) -> Callable[[Array], Array]:
        return hessian.make_hessian_product(self, weights, run)

    def compute_hessian(self, weights: Array, run: int) -> Array:
        return hessian.compute_hessian(self, weights, run)

    def get_parameter_scales(self) -> Array:
        return hessian.get_parameter_scales(self)

    def compute_flat_component(self, direction: Array) -> Array | float:
        return hessian.compute_flat_component(self, direction)

    def can_run_single_sample_epoch(self) -> bool:
        return not is_sparse(self.design) and self.loss.can_compile()

    def run_single_sample_epoch(
        self, weights: Array, step_sizes: Array, draw_row_order: Callable[[], Array]
    ) -> Array:
        return run_single_sample_epoch(self, weights, step_sizes, draw_row_order)

    def make_preconditioner(self) -> HessianPreconditioner:
        return HessianPreconditioner(self)

    def make_proximal_newton_solver(self, weights: Array) -> ProximalNewtonSolver:
        return ProximalNewtonBatch(self, weights)

    def make_interior_point_solver(self, weights: Array, run: int) -> HingeInteriorPointSolver:
        return HingeInteriorPointSolver(self, weights, run)


def build_objective(
    data: TrainingData, config: TrainingConfig, model_count: int = 1, score_count: float = 0
) -> TrainableLinearObjective:
    """Build the objective of `model_count` linear models on `data`.

    Parameters
    ----------
    data : TrainingData
    config : TrainingConfig
        Gives the cost, the penalty, the class weights, `bias` and `multiclass`.
    model_count : int, default=1
    score_count : float, default=0
        An estimate of how many scores the caller will compute. From `MIN_SCORES_TO_COMPILE` on,
        the loss is compiled.

    Returns
    -------
    TrainableLinearObjective
    """
    targets = Targets(data.classes, data.class_count, config.multiclass == "one_vs_all")
    design = data.design if config.bias else zero_bias_column(data.design)
    run_count = model_count * targets.runs_per_model
    penalty_factors = np.ones((run_count, targets.output_count, design.shape[1]))
    penalty_factors[:, :, 0] = 0
    base_weights = None if data.sample_weights is None else data.sample_weights[None]
    should_compile = (
        score_count >= MIN_SCORES_TO_COMPILE or get_traits(config.optimizer_function).compiled
    )
    return TrainableLinearObjective(
        get_loss(config.cost_function, targets.output_count, should_compile),
        design,
        targets,
        Penalty(config.l2, config.l1, penalty_factors.reshape(run_count, -1)),
        compute_sample_weights(data, config, base_weights),
        data=data,
        config=config,
        score_count=score_count,
    )
