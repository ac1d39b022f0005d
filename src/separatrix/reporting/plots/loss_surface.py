"""The cost on a plane in weight space, and the runs' trajectories in that plane, as a table."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from separatrix.models.linear.problem import build_objective
from separatrix.models.linear.training_data import TrainingData
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.loss_curve_helpers import (
    count_leading_true,
    count_visible_iterations,
)
from separatrix.utils.typing import Array

_FINE_MESH_SIZE, _COARSE_MESH_SIZE = 101, 41  # points per side
_MAX_FINE_MESH_WORK = 20_000  # rows × weights
_RESAMPLED_POINT_COUNT = 50  # per trajectory, for the principal directions
_MAX_TRAJECTORY_POINT_COUNT = 1000
_MARGIN_FACTOR = 1.3


class SurfaceLayer(StrEnum):
    """Values of the column `part` in the figure's CSV file."""

    SURFACE = "surface"
    PATH = "path"


@dataclass(frozen=True)
class _ProjectionPlane:
    origin: Array  # (weights,)
    directions: Array  # (2, weights), orthonormal
    axis_labels: list[str]
    is_exact: bool  # whether the plane is the whole space of trainable weights

    def project(self, weights: Array) -> Array:
        return (weights - self.origin) @ self.directions.T


def get_trainable_indices(run: RunResult) -> Array:
    """Return the indices of the flattened weights that training updates."""
    assert run.trajectory
    is_trainable = np.ones(run.trajectory.weights.shape[1:], bool)
    is_trainable[:, 0] = run.config.pipeline.training.bias
    return np.flatnonzero(is_trainable)


def build_surface_table(inputs: RunPlotInputs, runs: list[RunResult]) -> pd.DataFrame:
    """Tabulate `runs`, which must all have trajectories and minimize the same function."""
    trajectories = [_get_flat_weights(run)[: _count_iterates_in_view(run)] for run in runs]
    plane = _choose_plane(runs, trajectories)
    points = plane.project(np.concatenate(trajectories))
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    half_width = _MARGIN_FACTOR * np.abs(points - center).max() or 1.0
    surface = _evaluate_surface(inputs, runs[0], plane, center, half_width)
    paths = [_build_trajectory_table(run, plane) for run in runs]
    x_label, y_label = plane.axis_labels
    table = pd.concat([surface, *paths], ignore_index=True)
    return table.assign(x_axis=x_label, y_axis=y_label, exact=plane.is_exact)


def _get_flat_weights(run: RunResult) -> Array:
    """Return the trajectory with shape (iterations, weights)."""
    assert run.trajectory
    return run.trajectory.weights.reshape(len(run.trajectory.weights), -1)


def _count_iterates_in_view(run: RunResult) -> int:
    costs = run.get_history("cost")
    return count_visible_iterations(costs) if run.starts[0]["status"] == "diverged" else len(costs)


def _choose_plane(runs: list[RunResult], trajectories: list[Array]) -> _ProjectionPlane:
    """Use the two trainable weights, or else the principal directions around the best iterate."""
    assert runs[0].trajectory
    trainable_indices = get_trainable_indices(runs[0])
    directions = np.zeros((2, trajectories[0].shape[1]))
    if len(trainable_indices) == 2:
        directions[:, trainable_indices] = np.eye(2)
        names = ["bias", *(f"weight of {name}" for name in runs[0].trajectory.column_names)]
        labels = [names[index] for index in trainable_indices]
        return _ProjectionPlane(np.zeros(len(names)), directions, labels, is_exact=True)

    costs = [
        run.get_history("cost")[: len(trajectory)]
        for run, trajectory in zip(runs, trajectories, strict=True)
    ]
    origin = np.concatenate(trajectories)[np.argmin(np.concatenate(costs))]
    samples = np.concatenate([_resample_by_arc_length(trajectory) for trajectory in trajectories])
    offsets = (samples - origin)[:, trainable_indices]
    _, singular_values, components = np.linalg.svd(offsets, full_matrices=False)
    for direction, component in zip(directions, components, strict=False):
        # The sign of a singular vector is arbitrary, so make its largest entry positive.
        direction[trainable_indices] = component * np.sign(component[np.abs(component).argmax()])
    variance_ratios = singular_values[:2] ** 2 / (singular_values @ singular_values or 1)
    labels = [
        f"main direction {number} ({ratio:.1%})" for number, ratio in enumerate(variance_ratios, 1)
    ]
    return _ProjectionPlane(origin, directions, labels, is_exact=False)


def _resample_by_arc_length(trajectory: Array) -> Array:
    """Without this, the many iterates near the end would dominate the principal directions."""
    step_lengths = np.linalg.norm(np.diff(trajectory, axis=0), axis=1)
    arc_lengths = np.append(0, step_lengths.cumsum())
    sampled_lengths = np.linspace(0, arc_lengths[-1], _RESAMPLED_POINT_COUNT)
    fractional_indices = np.interp(sampled_lengths, arc_lengths, np.arange(len(trajectory)))
    before = trajectory[np.floor(fractional_indices).astype(int)]
    after = trajectory[np.ceil(fractional_indices).astype(int)]
    return before + (fractional_indices % 1)[:, None] * (after - before)


def _evaluate_surface(
    inputs: RunPlotInputs, run: RunResult, plane: _ProjectionPlane, center: Array, half_width: float
) -> pd.DataFrame:
    assert run.trajectory
    dataset, weight_shape = inputs.dataset, run.trajectory.weights.shape[1:]
    if inputs.all_rows:
        train_indices = np.arange(len(dataset.classes))
    else:
        train_indices = inputs.split.get_train_indices(0)
    design = run.trajectory.preprocessor.transform(dataset.values, train_indices)
    training = run.config.pipeline.resolve_class_weights(dataset.schema.classes)
    data = TrainingData(design, dataset.classes[train_indices], dataset.class_count)
    objective = build_objective(data, training, 1)

    is_small = len(train_indices) * len(plane.origin) <= _MAX_FINE_MESH_WORK
    mesh_size = _FINE_MESH_SIZE if is_small else _COARSE_MESH_SIZE
    mesh_axes = np.linspace(center - half_width, center + half_width, mesh_size).T
    mesh = np.stack(np.meshgrid(*mesh_axes), axis=-1)
    costs = []
    for mesh_row in mesh:
        weights = plane.origin + mesh_row @ plane.directions
        weights_by_run = weights.reshape(mesh_size, *objective.shape)
        with np.errstate(all="ignore"):  # a user's cost may overflow far from the trajectories
            penalties = objective.penalty.compute_value_and_gradient(weights_by_run)[0].sum(axis=1)
            losses, _ = objective.compute_loss_and_errors(weights.reshape(-1, *weight_shape))
            costs.append(losses + penalties)
    x, y = mesh.reshape(-1, 2).T
    return pd.DataFrame(
        {"part": str(SurfaceLayer.SURFACE), "x": x, "y": y, "value": np.ravel(costs)}
    )


def _build_trajectory_table(run: RunResult, plane: _ProjectionPlane) -> pd.DataFrame:
    costs = run.get_history("cost")
    finite_count = count_leading_true(np.isfinite(costs))
    iterations = np.arange(finite_count)
    if finite_count > _MAX_TRAJECTORY_POINT_COUNT + 1:
        dense_count = _MAX_TRAJECTORY_POINT_COUNT // 2
        sparse_iterations = np.linspace(dense_count, finite_count - 1, dense_count).astype(int)
        iterations = np.union1d(iterations[:dense_count], sparse_iterations)
    x, y = plane.project(_get_flat_weights(run)[iterations]).T
    return pd.DataFrame(
        {
            "part": str(SurfaceLayer.PATH),
            "optimizer": run.optimizer,
            "status": run.starts[0]["status"],
            "iteration": iterations,
            "x": x,
            "y": y,
            "value": costs[iterations],
        }
    )
