"""The decision boundary during training, beside the cost history, for two numeric features."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from PIL.Image import Image

from separatrix.data.dataset import Dataset
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.animation_encoding import AnimationSpec, render_frames
from separatrix.reporting.plots.decision_boundary_geometry import (
    PlotLayer,
    build_path,
    build_plane_table,
    trace_regions,
)
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.loss_curve_helpers import downsample_iterations, scale_loss_axes
from separatrix.reporting.plots.styles import (
    WARNING_COLOR,
    build_class_legend,
    get_class_style,
    get_class_tint,
)
from separatrix.utils.formatting import format_count
from separatrix.utils.io import sanitize_file_name
from separatrix.utils.typing import Array

_MAX_FRAME_COUNT = 36
_MIN_PANEL_WIDTH = 2.2  # inches
_COLUMNS = ["part", "iteration", "class", "piece", "x", "y", "misclassified", "status"]
# Values of the column `part` for which x is the iteration and y is the cost.
_HISTORY_LAYER, _FRAME_LAYER = "history", "frame"


def animate_boundaries(inputs: RunPlotInputs) -> Iterator[AnimationSpec]:
    for run in inputs.runs:
        is_requested = run.trajectory and run.trajectory.is_animated
        if not is_requested or not np.isfinite(run.get_history("cost")[0]):
            continue
        table = _build_animation_table(inputs, run)
        color = inputs.optimizer_styles[run.optimizer]["color"]
        figure, frames = _render_animation(inputs.dataset, table, run.label, color)
        caption = (
            "The boundary at each iteration of the first start, beside the cost on the training "
            "rows. A long run is shown at growing intervals. Filled points were trained on, and "
            "any hollow ones held out."
        )
        name = sanitize_file_name(f"animation_{run.cost}-{run.optimizer}")
        yield AnimationSpec(name, figure, f"Animation: {run.label}", caption, table, frames)


def _build_animation_table(inputs: RunPlotInputs, run: RunResult) -> pd.DataFrame:
    assert run.trajectory
    dataset = inputs.dataset
    costs, error_counts = run.get_history("cost"), run.get_history("errors").sum(axis=1)
    history_iterations = downsample_iterations(costs)
    frame_iterations = _select_frame_iterations(history_iterations[-1])
    is_last_frame = frame_iterations == frame_iterations[-1]

    points = build_plane_table(dataset, inputs.held_out_rows, {})
    history = pd.DataFrame(
        {"part": _HISTORY_LAYER, "x": history_iterations, "y": costs[history_iterations]}
    )
    frames = pd.DataFrame(
        {
            "part": _FRAME_LAYER,
            "iteration": frame_iterations,
            "x": frame_iterations,
            "y": costs[frame_iterations],
            "misclassified": error_counts[frame_iterations],
            "status": np.where(is_last_frame, run.starts[0]["status"], ""),
        }
    )
    mesh_design = run.trajectory.preprocessor.transform(dataset.compute_mesh_points())
    regions = [
        _drop_collinear_points(region).assign(iteration=iteration)
        for iteration in frame_iterations
        for region in trace_regions(dataset, run.trajectory.weights[iteration] @ mesh_design.T)
    ]
    table = pd.concat([points, history, frames, *regions], ignore_index=True)
    return table.reindex(columns=_COLUMNS)


def _select_frame_iterations(last_iteration: int) -> Array:
    """Select every iteration at first, when the boundary moves most, then growing intervals."""
    frame_count = min(last_iteration + 1, _MAX_FRAME_COUNT)
    offsets = np.geomspace(1, last_iteration + 2 - frame_count, frame_count)
    skipped_counts = offsets.round().astype(int) - 1
    return np.arange(frame_count) + skipped_counts


def _drop_collinear_points(region: pd.DataFrame) -> pd.DataFrame:
    """Keep only the corners. Points along straight edges would be nearly all of the table."""
    points = region[["x", "y"]].to_numpy()
    incoming = points - np.roll(points, 1, axis=0)
    outgoing = np.roll(points, -1, axis=0) - points
    is_parallel = np.isclose(
        incoming[:, 0] * outgoing[:, 1], incoming[:, 1] * outgoing[:, 0], rtol=1e-9, atol=0
    )
    is_collinear = is_parallel & (np.vecdot(incoming, outgoing) > 0)
    is_endpoint = (region.piece.diff() != 0) | (region.piece.diff(-1) != 0)
    return region[~is_collinear | is_endpoint]


def _render_animation(
    dataset: Dataset, table: pd.DataFrame, title: str, color: str
) -> tuple[Figure, list[Image]]:
    figure, (boundary_ax, cost_ax) = layout.create_panels(
        [title, "cost"], min_width=_MIN_PANEL_WIDTH
    )
    panel_width = layout.compute_panel_width(2, _MIN_PANEL_WIDTH)
    point_artists = _draw_data_points(boundary_ax, dataset, table)
    region_patches = {
        name: PathPatch(Path([(0, 0)]), fc=get_class_tint(index), ec="#333333", lw=0.9, zorder=0)
        for index, name in enumerate(dataset.schema.classes)
    }
    for patch in region_patches.values():
        boundary_ax.add_artist(patch).set_in_layout(False)

    history = table[table.part == _HISTORY_LAYER]
    cost_ax.plot(history.x, history.y, color="#CCCCCC", linewidth=0.9)
    scale_loss_axes(cost_ax, history.x.max(), history.y.to_numpy())
    cost_ax.set(xlabel="iteration", ylabel="cost")
    [progress_line] = cost_ax.plot([], [], color=color, linewidth=1.3)
    [current_marker] = cost_ax.plot([], [], "o", color=color, clip_on=False, in_layout=False)
    layout.add_legend(figure, build_class_legend(dataset.schema.classes))

    frame_rows = {int(row.iteration): row for row in table[table.part == _FRAME_LAYER].itertuples()}
    regions = table[table.part == PlotLayer.REGION]
    outlines = dict(list(regions.groupby(["iteration", "class"])))

    def update_frame(iteration: int) -> list[Artist]:
        for class_name, patch in region_patches.items():
            outline = outlines.get((iteration, class_name))
            patch.set_visible(outline is not None)
            if outline is not None:
                patch.set_path(build_path(outline))
        frame, earlier = frame_rows[iteration], history[history.x < iteration]
        progress_line.set_data([*earlier.x, frame.x], [*earlier.y, frame.y])
        current_marker.set_data([frame.x], [frame.y])
        errors = format_count(int(frame.misclassified), "training error")
        status = f", {frame.status}" if frame.status else ""
        layout.set_title(cost_ax, f"iteration {iteration:,}: {errors}{status}", panel_width)
        cost_ax.title.set_color(WARNING_COLOR if frame.status == "diverged" else "black")
        return [
            *region_patches.values(),
            *point_artists,
            *boundary_ax.spines.values(),
            progress_line,
            current_marker,
            cost_ax.title,
        ]

    return figure, render_frames(figure, list(frame_rows), update_frame)


def _draw_data_points(ax: Axes, dataset: Dataset, table: pd.DataFrame) -> list[Artist]:
    rows = table[table.part.isin([PlotLayer.TRAINING_ROW, PlotLayer.HELD_OUT_ROW])]
    artists: list[Artist] = []
    for (layer, class_name), points in rows.groupby(["part", "class"]):
        style = get_class_style(dataset.schema.classes.index(class_name))
        fill_color = "white" if layer == PlotLayer.HELD_OUT_ROW else None
        artists += ax.plot(points.x, points.y, ls="", ms=3.5, mew=0.6, mfc=fill_color, **style)
    x, y = dataset.compute_mesh_axes()
    labels = [truncate_label(feature.name, 36) for feature in dataset.schema.features]
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]], xlabel=labels[0], ylabel=labels[1])
    ax.locator_params(nbins=5)
    ax.spines[:].set_visible(True)
    return artists
