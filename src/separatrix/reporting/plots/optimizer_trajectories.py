"""The optimizers' trajectories over the contours of their cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from separatrix.optimizer_benchmark.convergence import get_objective_key
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.loss_curve_helpers import count_leading_true
from separatrix.reporting.plots.loss_surface import (
    SurfaceLayer,
    build_surface_table,
    get_trainable_indices,
)
from separatrix.reporting.plots.styles import ArtistStyle
from separatrix.utils.formatting import format_list
from separatrix.utils.typing import Array

_CONTOUR_COUNT = 11
_MARKED_ITERATION_COUNT = 30
_COLUMNS = "panel exact x_axis y_axis part optimizer status iteration x y value"
_START_STYLE: ArtistStyle = {"marker": "o", "color": "black", "mfc": "white", "ls": "", "ms": 5}
_END_STYLE: ArtistStyle = {"marker": "s", "ls": "", "ms": 3.5}
_DIVERGED_STYLE: ArtistStyle = {"marker": "x", "ls": "", "ms": 6, "mew": 1.4}
_PROJECTION_CAPTION = (
    " With more than two weights this is a projection: the plane lies along the paths' two "
    "principal directions, through the lowest point that they reached, and each axis gives its "
    "proportion of their variance around that point. The contours are the cost in that plane, so a "
    "run's own cost can differ from the contour beneath it."
)


def plot_optimizer_paths(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    surface_tables = [
        build_surface_table(inputs, runs).assign(panel=title)
        for title, runs in _group_runs_by_objective(inputs).items()
    ]
    if not surface_tables:
        return
    table = pd.concat(surface_tables, ignore_index=True)[_COLUMNS.split()]
    panels = dict(list(table.groupby("panel", sort=False)))
    titles = [
        title if rows.exact.iat[0] else f"{title} (projected)" for title, rows in panels.items()
    ]
    figure, axes = layout.create_panels(titles, min_width=2.6, aspect=1.0, max_height=3.8)
    figure.set_layout_engine("compressed")  # constrained layout clips the titles of square panels
    for ax, rows in zip(axes, panels.values(), strict=True):
        _draw_contours(ax, rows[rows.part == SurfaceLayer.SURFACE])
        for optimizer, trajectory in rows.groupby("optimizer", sort=False):
            _draw_trajectory(ax, trajectory, inputs.optimizer_styles[optimizer])
        ax.set_xlabel(truncate_label(rows.x_axis.iat[0], 36))
        ax.set_ylabel(truncate_label(rows.y_axis.iat[0], 36))

    optimizers = table.optimizer.dropna().unique()
    legend_entries = {name: inputs.optimizer_styles[name] for name in optimizers}
    legend_entries |= {"start": _START_STYLE, "end": _END_STYLE | {"color": "black"}}
    if (table.status == "diverged").any():
        legend_entries["diverged"] = _DIVERGED_STYLE | {"color": "black"}
    layout.add_legend(figure, legend_entries)

    caption = (
        "Each run's weights from its first start, over the contours of the cost on the training "
        f"rows; lighter is lower. Dots mark the first {_MARKED_ITERATION_COUNT} iterations. "
        "Weights are those of the preprocessed columns, which are standardized unless the study "
        "says otherwise."
    )
    if table.exact.any():
        caption += " With two weights, the picture is exact."
    if not table.exact.all():
        caption += _PROJECTION_CAPTION
    yield FigureSpec("optimizer_paths", figure, "Paths over the cost", caption, table)


def _group_runs_by_objective(inputs: RunPlotInputs) -> dict[str, list[RunResult]]:
    """Group by panel title the runs that minimize the same function of the same columns."""
    groups: dict[tuple, list[RunResult]] = defaultdict(list)
    for run in inputs.runs:
        has_plane = run.trajectory and len(get_trainable_indices(run)) > 1
        if has_plane and np.isfinite(run.get_history("cost")[0]):
            groups[run.cost, get_objective_key(run)].append(run)
    panel_counts = Counter(cost for cost, *_ in groups)
    runs_by_title = {}
    for (cost, *_), runs in groups.items():
        optimizers = format_list((run.optimizer for run in runs), 3)
        runs_by_title[cost if panel_counts[cost] == 1 else f"{cost}, {optimizers}"] = runs
    return runs_by_title


def _draw_contours(ax: Axes, surface: pd.DataFrame) -> None:
    grid = surface.pivot(index="y", columns="x", values="value")
    x, y, costs = grid.columns, grid.index, np.ma.masked_invalid(grid.to_numpy())
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), aspect="equal")
    ax.locator_params(nbins=5)
    ax.spines[:].set_visible(True)
    levels = _choose_contour_levels(costs.min(), costs.max())
    if len(levels) < 4:
        return
    gray_levels = [str(gray) for gray in np.linspace(1, 0.82, len(levels) - 1)]
    ax.contourf(x, y, costs, levels, colors=gray_levels, zorder=0)
    contours = ax.contour(x, y, costs, levels[1:-1], colors="#999999", linewidths=0.4, zorder=1)
    ax.clabel(contours, levels[3:-1:2], fmt="%.8g", fontsize="x-small", colors="#555555", zorder=1)


def _choose_contour_levels(low: float, high: float) -> list[float]:
    """Choose round numbers that are denser near the minimum, where most iterates lie."""
    levels = np.unique(low + (high - low) * np.linspace(0, 1, _CONTOUR_COUNT + 2) ** 3)
    decimal_counts = -np.floor(np.log10(np.diff(levels) / 2)).astype(int)
    inner_levels = map(round, levels[1:-1].tolist(), decimal_counts.tolist(), strict=False)
    return sorted({low, high, *inner_levels})


def _draw_trajectory(ax: Axes, trajectory: pd.DataFrame, style: ArtistStyle) -> None:
    points, end_style = trajectory[["x", "y"]].to_numpy(), _END_STYLE
    if trajectory.status.iat[0] == "diverged":
        points, end_style = _clip_to_panel(ax, points), _DIVERGED_STYLE
    # Runs with short steps go on top, since long steps would hide them.
    first_step_length = np.abs(np.diff(points[:2], axis=0)).sum()
    zorder = 2 + 1 / (1 + first_step_length)
    marked_points = points[:-1][: _MARKED_ITERATION_COUNT + 1]
    ax.plot(*points.T, linewidth=0.9, zorder=zorder, **style)
    ax.plot(*marked_points.T, "o", color=style["color"], ms=2, zorder=zorder)
    ax.plot(*points[0], zorder=4, **_START_STYLE)
    ax.plot(*points[-1], color=style["color"], zorder=4, clip_on=False, **end_style)


def _clip_to_panel(ax: Axes, points: Array) -> Array:
    """End the polyline `points`, of shape (points, 2), where it first leaves the axis limits."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    inside_count = count_leading_true(((low <= points) & (points <= high)).all(axis=1))
    if inside_count == len(points):
        return points
    last_inside = points[inside_count - 1]
    step = points[inside_count] - last_inside
    edge_offsets = np.where(step > 0, high, low) - last_inside
    step_fraction = np.min(edge_offsets[step != 0] / step[step != 0])
    return np.vstack([points[:inside_count], last_inside + step_fraction * step])
