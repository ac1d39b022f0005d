"""Step-size sweeps, optimizer trajectories and animations, checked against closed-form results."""

import io

import numpy as np
import pytest
from matplotlib.path import Path
from optimizer_grids import IRIS_PETALS, train_grid
from PIL import Image
from sklearn.metrics import log_loss

from separatrix.reporting.plots.animation_encoding import encode_animation
from separatrix.reporting.plots.boundary_animation import animate_boundaries
from separatrix.reporting.plots.loss_curve_helpers import downsample_iterations
from separatrix.reporting.plots.optimizer_trajectories import plot_optimizer_paths
from separatrix.reporting.plots.rendering import render_figure
from separatrix.reporting.plots.step_size_sweeps import plot_step_sweeps

INITIAL_WEIGHTS = np.array([-2, 0.5])
STEP_SIZES = [0.1, 1, 5]
TRAINING = {"start": [0, *INITIAL_WEIGHTS], "l2": 0.1, "iterations": 6, "test_fraction": 0}


@pytest.fixture(scope="module")
def sweep_inputs():
    optimizers = {"gd": {"step": STEP_SIZES}}
    training = TRAINING | {"bias": False, "animate": "least_squares-gd"}
    return train_grid(IRIS_PETALS, ["least_squares"], optimizers, **training)


class RidgeProblem:
    """The objective of `TRAINING` with the cost least_squares, in closed form."""

    def __init__(self, dataset):
        values = dataset.values
        self.X, self.y = (
            (values - values.mean(axis=0)) / values.std(axis=0),
            2.0 * dataset.classes - 1,
        )
        self.hessian = self.X.T @ self.X / len(self.y) + 0.1 * np.eye(2)
        self.optimum = np.linalg.solve(self.hessian, self.X.T @ self.y / len(self.y))

    def compute_cost(self, weights):
        residuals = weights @ self.X.T - self.y
        return (residuals**2).mean(axis=-1) / 2 + 0.05 * (weights**2).sum(axis=-1)

    def compute_iterates(self, step_size):
        iteration_matrix = np.eye(2) - step_size * self.hessian
        powers = np.array([np.linalg.matrix_power(iteration_matrix, power) for power in range(7)])
        return self.optimum + powers @ (INITIAL_WEIGHTS - self.optimum)


def test_sweep_plots_the_cost_of_each_step_size_and_marks_divergence(sweep_inputs):
    [spec], problem = plot_step_sweeps(sweep_inputs), RidgeProblem(sweep_inputs.dataset)
    [ax], rows_by_step = spec.figure.axes, spec.data.groupby("step")
    curves = [line for line in ax.lines if len(line.get_xdata()) > 1]
    for (step_size, rows), curve in zip(rows_by_step, curves, strict=True):
        expected_costs = problem.compute_cost(problem.compute_iterates(step_size))
        np.testing.assert_allclose(rows.value, expected_costs)
        np.testing.assert_array_equal(curve.get_ydata(), rows.value)
    assert rows_by_step.status.first().to_dict() == {0.1: "stopped", 1: "stopped", 5: "diverged"}
    assert [line.get_marker() for line in ax.lines].count("x") == 1
    assert ax.get_ylim()[1] < 4 * problem.compute_cost(INITIAL_WEIGHTS)


def test_two_weights_have_exact_trajectories_and_contours(sweep_inputs):
    [spec], problem = plot_optimizer_paths(sweep_inputs), RidgeProblem(sweep_inputs.dataset)
    table = spec.data
    np.testing.assert_allclose(table.value, problem.compute_cost(table[["x", "y"]].to_numpy()))
    for step_size in STEP_SIZES:
        trajectory = table[table.optimizer == f"gd step {step_size}"]
        np.testing.assert_allclose(trajectory[["x", "y"]], problem.compute_iterates(step_size))
    assert spec.figure.axes[0].get_xlabel() == "weight of petal length (cm)"
    assert "projection" not in spec.caption


def test_coplanar_trajectories_are_projected_exactly():
    # The classes are balanced, so the bias stays at 0 and the third weight adds no direction.
    optimizers = {"gd": {"step": 1}, "newton": {}}
    inputs = train_grid(IRIS_PETALS, ["least_squares"], optimizers, record_weights=True, **TRAINING)
    [spec], problem = plot_optimizer_paths(inputs), RidgeProblem(inputs.dataset)
    gd_points = spec.data.query("optimizer == 'gd'")[["x", "y"]].to_numpy()
    newton_points = spec.data.query("optimizer == 'newton'")[["x", "y"]].to_numpy()
    offsets = problem.compute_iterates(1) - problem.optimum
    np.testing.assert_allclose(gd_points @ gd_points.T, offsets @ offsets.T, atol=1e-6)
    np.testing.assert_allclose(newton_points[-1], 0, atol=1e-6)

    surface = spec.data.query("part == 'surface'")
    directions = np.linalg.lstsq(gd_points, offsets)[0]
    weights = problem.optimum + surface[["x", "y"]].to_numpy() @ directions
    np.testing.assert_allclose(surface.value, problem.compute_cost(weights), 1e-5)
    ax = spec.figure.axes[0]
    assert "projected" in ax.get_title() and ax.get_xlabel().startswith("main direction 1")


def test_contours_use_only_the_training_rows():
    data = IRIS_PETALS | {"columns": ["petal width (cm)"]}
    inputs = train_grid(data, ["softmax"], ["newton"], l2=0, scale="none", record_weights=True)
    [spec], train_indices = plot_optimizer_paths(inputs), inputs.split.get_train_indices(0)
    x, y = inputs.dataset.values[train_indices, 0], inputs.dataset.classes[train_indices]
    low_cost_points = spec.data.query("part == 'surface' and value < 2")
    assert len(train_indices) < 100 and len(low_cost_points) > 50
    for point in low_cost_points.sample(20, random_state=0).itertuples():
        probabilities = 1 / (1 + np.exp(-point.x - point.y * x))
        assert point.value == pytest.approx(log_loss(y, probabilities))


@pytest.mark.parametrize("multiclass", ["joint", "one_vs_all"])
def test_projection_plane_passes_through_the_lowest_cost(multiclass):
    training = {"multiclass": multiclass, "l2": 0.1, "class_weight": "balanced", "iterations": 1}
    inputs = train_grid("three_classes", ["softmax"], ["lbfgs"], record_weights=True, **training)
    table = next(plot_optimizer_paths(inputs)).data
    # One step is a line segment, whose midpoint is the center of the mesh.
    surface, trajectory = table[table.part == "surface"], table[table.part == "path"]
    center_row = surface[np.isclose(surface.y, 0)].sort_values("x")
    interpolated_costs = np.interp(trajectory.x, center_row.x, center_row.value)
    np.testing.assert_allclose(interpolated_costs, trajectory.value, 1e-3)


def test_each_frame_shows_the_boundary_and_cost_of_its_iteration(sweep_inputs):
    dataset = sweep_inputs.dataset
    problem = RidgeProblem(dataset)
    for step_size, animation in zip(STEP_SIZES, animate_boundaries(sweep_inputs), strict=True):
        table, iterates = animation.data, problem.compute_iterates(step_size)
        frames = table[table.part == "frame"]
        predicted_positive = iterates @ problem.X.T > 0
        error_counts = (predicted_positive != (problem.y > 0)).sum(axis=1)
        np.testing.assert_allclose(frames.y, problem.compute_cost(iterates))
        np.testing.assert_array_equal(frames.misclassified, error_counts)
        regions = table[(table.part == "region") & (table["class"] == "virginica")]
        outlines = regions.groupby("iteration")
        for (_, outline), expected in zip(outlines, predicted_positive, strict=True):
            is_inside = Path(outline[["x", "y"]].to_numpy()).contains_points(dataset.values)
            np.testing.assert_array_equal(is_inside, expected)
    assert frames.status.iloc[-1] == "diverged"


def test_gif_is_reproducible_and_preview_is_animated(sweep_inputs):
    specs = [next(animate_boundaries(sweep_inputs)) for _ in range(2)]
    first, second = (
        encode_animation(spec, render_figure(spec, sweep_inputs.style, "runs")) for spec in specs
    )
    assert first == second
    for content, expected_format in ((first.files["gif"], "GIF"), (first.preview, "WEBP")):
        image = Image.open(io.BytesIO(content))
        assert (image.format, image.n_frames) == (expected_format, 7)


def test_sweeps_trajectories_and_animations_are_off_by_default():
    inputs = train_grid(IRIS_PETALS, ["softmax"], ["gd"], iterations=3)
    assert inputs.results[0].trajectory is None
    for plot in (plot_step_sweeps, plot_optimizer_paths, animate_boundaries):
        assert not list(plot(inputs))


def test_downsampling_keeps_extremes_and_endpoints():
    costs = np.random.default_rng(0).random(50_000)
    iterations = downsample_iterations(np.append(costs, np.inf))
    assert {0, costs.argmin(), costs.argmax(), 49_999} <= set(iterations)
    assert len(iterations) < 1002
