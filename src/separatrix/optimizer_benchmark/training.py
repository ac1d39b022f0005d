"""Trains one cost with one optimizer on one dataset, from several initializations."""

import traceback
from dataclasses import dataclass
from functools import partial

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.errors import format_exception, raise_if_transient
from separatrix.metrics.classification import MetricInput, Prediction
from separatrix.model_selection.splits import Splits
from separatrix.models.config import PipelineConfig
from separatrix.models.linear.initial_weights import resolve_start
from separatrix.models.linear.model import LinearModel
from separatrix.models.linear.training import fit_linear, fit_linear_sweep
from separatrix.models.linear.training_data import TrainingData
from separatrix.models.pipeline import FittedPipeline
from separatrix.optimization.training import FitResult
from separatrix.optimizer_benchmark.config import OptimizerGridConfig, RunConfig
from separatrix.optimizer_benchmark.convergence import get_second_half
from separatrix.optimizer_benchmark.results import DecisionBoundary, RunResult, WeightTrajectory
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_DEFAULT_RANDOM_START_COUNT = 3


@dataclass
class _RunFit:
    """The fit of all starts of one run, with its data."""

    dataset: Dataset
    config: PipelineConfig
    preprocessor: Preprocessor
    train_data: TrainingData
    test_data: TrainingData | None
    result: FitResult

    def predict(self, start: int, design: DesignMatrix) -> Prediction:
        model = LinearModel.from_config(self.config.training, self.result.weights[start])
        class_count = self.dataset.class_count
        pipeline = FittedPipeline(self.preprocessor, model, np.arange(class_count), class_count)
        return pipeline.predict_design(design)

    def build_metric_input(self, start: int, data: TrainingData) -> MetricInput:
        return MetricInput(data.classes, self.predict(start, data.design), data.class_count)


def train_run(
    dataset: Dataset, split: Splits, run: RunConfig, grid: OptimizerGridConfig, seed: int
) -> RunResult:
    """Train a run that is not a sweep.

    Parameters
    ----------
    dataset : Dataset
    split : Splits
        From `draw_grid_split`.
    run : RunConfig
    grid : OptimizerGridConfig
    seed : int
        For the initial weights and for stochastic optimizers.

    Returns
    -------
    RunResult
        With the status "failed" if the cost or the optimizer raised an exception.
    """
    [result] = train_members(dataset, split, run, grid, seed)
    return result


def train_members(
    dataset: Dataset, split: Splits, run: RunConfig, grid: OptimizerGridConfig, seed: int
) -> list[RunResult]:
    """Return one result for each of `run.members`."""
    fit_members = partial(_fit_members, dataset, run, grid, seed)
    test_indices = split.get_test_indices(0)
    try:
        # The reported fits supply the histories, and the holdout fits the test scores.
        reported_fits = holdout_fits = fit_members(split.get_train_indices(0), test_indices)
        if grid.all_rows and len(test_indices):
            reported_fits = fit_members(np.arange(len(dataset.classes)), test_indices[:0])
        members = zip(run.members, reported_fits, holdout_fits, strict=True)
        return [
            _build_result(member, grid, reported_fit, holdout_fit)
            for member, reported_fit, holdout_fit in members
        ]
    except Exception as error:  # a user's method may raise anything, and must not stop the study
        raise_if_transient(error)
        traceback.print_exc()
        failure: TableRow = {"status": "failed", "note": format_exception(error)}
        rows = [failure | {"step": step_size} for step_size in run.step_sizes] or [failure]
        return [RunResult(member, [row]) for member, row in zip(run.members, rows, strict=True)]


def _fit_members(
    dataset: Dataset,
    run: RunConfig,
    grid: OptimizerGridConfig,
    seed: int,
    train_indices: Array,
    test_indices: Array,
) -> list[_RunFit]:
    config = run.members[0].pipeline
    preprocessor = Preprocessor.fit(
        dataset.values, train_indices, dataset.schema.features, config.prepare, dataset.classes
    )

    def build_data(row_indices: Array) -> TrainingData:
        design = preprocessor.transform(dataset.values, row_indices)
        return TrainingData(design, dataset.classes[row_indices], dataset.class_count)

    train_data = build_data(train_indices)
    test_data = build_data(test_indices) if len(test_indices) else None
    training = resolve_start(config.resolve_class_weights(dataset.schema.classes), preprocessor)
    start_count = grid.starts or (_DEFAULT_RANDOM_START_COUNT if training.start == "random" else 1)
    arguments = seed, start_count, test_data, grid.snapshots, grid.should_record_weights(run)
    if run.step_sizes:
        results = fit_linear_sweep(train_data, training, run.step_sizes, *arguments)
    else:
        results = [fit_linear(train_data, training, *arguments)]
    return [
        _RunFit(dataset, member.pipeline, preprocessor, train_data, test_data, result)
        for member, result in zip(run.members, results, strict=True)
    ]


def _summarize_start(reported_fit: _RunFit, holdout_fit: _RunFit, start: int) -> TableRow:
    result = reported_fit.result
    train_row_count = len(reported_fit.train_data.classes)
    row: TableRow = {
        "status": result.status[start],
        "iterations": result.iterations[start],
        "fewest_iterations": result.min_iterations[start],
        "step": result.step,
        "train_rows": train_row_count,
    }
    if row["status"] == "diverged":
        return row | {"note": "the cost grew without bound; lower the step"}
    history = result.get_history(start)
    error_counts = history["errors"].sum(axis=1)
    late_error_counts = get_second_half(error_counts)
    kept_iteration = result.kept_iteration[start]
    training, weights = reported_fit.config.training, result.weights[start, :, 1:]
    penalty = training.l2 / 2 * np.sum(weights**2) + training.l1 * np.abs(weights).sum()
    row |= {
        "final_cost": history["cost"][-1],
        "final_misclassified": error_counts[-1],
        "passes": history["passes"][-1],
        "kept_iteration": kept_iteration,
        "kept_cost": history["cost"][kept_iteration],
        "kept_loss": history["cost"][kept_iteration] - penalty,
        "train_misclassified": error_counts[kept_iteration],
        "train_accuracy": 1 - error_counts[kept_iteration] / train_row_count,
        "late_errors_low": late_error_counts.min(),
        "late_errors_high": late_error_counts.max(),
    }
    if holdout_fit.test_data is None:
        return row
    if holdout_fit.result.status[start] == "diverged":
        return row | {"note": "the run that leaves out the test rows diverged"}
    test_metrics = holdout_fit.build_metric_input(start, holdout_fit.test_data)
    test_row_count = len(test_metrics.y_true)
    return row | {
        "test_rows": test_row_count,
        "test_misclassified": test_row_count - np.trace(test_metrics.confusion),
        "test_accuracy": test_metrics.compute_metric("accuracy"),
        "test_roc_auc": test_metrics.compute_metric("roc_auc"),
    }


def _build_result(
    run: RunConfig, grid: OptimizerGridConfig, reported_fit: _RunFit, holdout_fit: _RunFit
) -> RunResult:
    result, schema = reported_fit.result, reported_fit.dataset.schema
    start_rows = [
        _summarize_start(reported_fit, holdout_fit, start) for start in range(len(result.status))
    ]
    trajectory = None
    if result.iterates is not None:
        preprocessor = reported_fit.preprocessor
        column_names = preprocessor.get_column_names(schema.features)
        is_animated = run.name in grid.animate
        trajectory = WeightTrajectory(result.iterates, column_names, preprocessor, is_animated)
    if result.status[0] == "diverged":
        return RunResult(run, start_rows, result.history, trajectory=trajectory)
    test_metrics = None
    if holdout_fit.test_data is not None and holdout_fit.result.status[0] != "diverged":
        test_metrics = holdout_fit.build_metric_input(0, holdout_fit.test_data)
    return RunResult(
        run,
        start_rows,
        result.history,
        weights=result.weights[0],
        confusion=reported_fit.build_metric_input(0, reported_fit.train_data).confusion,
        test_confusion=test_metrics.confusion if test_metrics else None,
        test_prediction=test_metrics.prediction if test_metrics and schema.image_shape else None,
        boundary=_compute_boundary(reported_fit) if schema.is_two_dimensional else None,
        trajectory=trajectory,
    )


def _compute_boundary(fit: _RunFit) -> DecisionBoundary:
    design = fit.preprocessor.transform(fit.dataset.compute_mesh_points())

    def compute_scores(weights: Array) -> Array:
        return (weights @ design.T).astype(np.float32)

    probabilities = fit.predict(0, design).probabilities
    second_class_probability = None
    if probabilities is not None and fit.dataset.class_count == 2:
        second_class_probability = probabilities[:, 1].astype(np.float32)
    snapshots = {
        iteration: compute_scores(weights[0])
        for iteration, weights in fit.result.checkpoint_iterates.items()
    }
    return DecisionBoundary(
        compute_scores(fit.result.weights[0]), second_class_probability, snapshots
    )
