"""Chooses the solver of a linear model from its data and settings."""

from dataclasses import replace

from separatrix.models.linear.training_data import TrainingData, count_outputs_per_run
from separatrix.optimization.config import EXACT_HINGE_OPTIMIZER, TrainingConfig
from separatrix.optimization.hessian_scaling import MAX_DENSE_HESSIAN_PARAMETERS
from separatrix.utils.design_matrix import is_sparse

_MIN_NEWTON_CLASSES = 6
_MAX_NEWTON_COLUMNS = 100
_MAX_COMPILED_SOLVER_PARAMETERS = 250


def select_solver(
    data: TrainingData,
    config: TrainingConfig,
    *,
    uses_checkpoints: bool = False,
    path_min_l2: float | None = None,
    allow_numba: bool = False,
) -> TrainingConfig:
    """Return `config` with the optimizer that is best for `data`.

    An optimizer that `config` names is never replaced. For "auto", the first match applies:

    ====================================================  ====================
    hinge cost with l2, up to 1,000 parameters per run    interior_point
    l2 path of many one-vs-all classes, few columns       newton
    smooth cost, dense and narrow data, `allow_numba`     proximal_newton
    otherwise "auto" stays, and means: with l1            proximal_newton
    a smooth cost                                         preconditioned_lbfgs
    a non-smooth cost                                     adam
    ====================================================  ====================

    The last three rows do not depend on the data. `TrainingConfig.optimizer_function` applies
    them, because a study file is validated before any data is read.

    Parameters
    ----------
    data : TrainingData
    config : TrainingConfig
    uses_checkpoints : bool, default=False
        The caller needs the intermediate iterates of the default optimizer.
    path_min_l2 : float, optional
        The smallest l2, if the caller solves a regularization path for one label vector.
    allow_numba : bool, default=False
        The caller has enough work to amortize the import of numba.

    Returns
    -------
    TrainingConfig
    """
    row_count, column_count = data.design.shape
    if not uses_checkpoints and allows_interior_point(config):
        parameters_per_run = count_outputs_per_run(data, config) * column_count
        if parameters_per_run <= MAX_DENSE_HESSIAN_PARAMETERS:
            return _make_interior_point_config(config)
    if is_sparse(data.design) or not config.allows_solver_selection:
        return config

    # Many one-vs-all runs have Hessians too different to share a preconditioner, and a small
    # Hessian for each run is cheap.
    has_many_runs = config.multiclass == "one_vs_all" and data.class_count >= _MIN_NEWTON_CLASSES
    is_l2_path = path_min_l2 is not None and path_min_l2 > 0 and not config.l1
    has_small_hessian = column_count <= min(_MAX_NEWTON_COLUMNS, row_count)
    if has_many_runs and is_l2_path and has_small_hessian and not config.options:
        return replace(config, optimizer="newton")

    # On narrow data, a compiled loop for each run is faster than one batch.
    parameter_count = data.weight_shape[0] * column_count
    is_narrow = parameter_count <= _MAX_COMPILED_SOLVER_PARAMETERS and column_count < row_count
    if allow_numba and is_narrow and config.options.keys() <= {"gap"}:
        return replace(config, optimizer="proximal_newton")
    return config


def allows_interior_point(config: TrainingConfig) -> bool:
    """Whether `config` has the hinge cost with l2, and no setting of an iterative method."""
    has_default_method = (
        config.optimizer == config.keep == config.schedule == "auto"
        and not config.options
        and config.step is None
        and config.iterations is None
        and config.initial_weights is None
    )
    if not has_default_method or not config.l2 or config.has_smooth_cost:
        return False
    return _make_interior_point_config(config).incompatibility_reason is None


def _make_interior_point_config(config: TrainingConfig) -> TrainingConfig:
    return replace(config, optimizer=EXACT_HINGE_OPTIMIZER, keep="last")
