"""The cost history for each step size of a sweep, on common axes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.loss_curve_helpers import (
    count_visible_iterations,
    downsample_iterations,
    scale_loss_axes,
)
from separatrix.reporting.plots.styles import ArtistStyle
from separatrix.utils.typing import Array


def plot_step_sweeps(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    runs = [run for run in inputs.runs if run.config.sweep_optimizer and run.histories]
    if not runs:
        return
    table = pd.concat(map(_build_curve_table, runs), ignore_index=True)
    sweeps = table.groupby(["cost", "optimizer"], sort=False)
    titles = [f"{cost}, {optimizer}" for (cost, optimizer), _ in sweeps]
    figure, axes = layout.create_panels(titles, min_width=2.0, max_height=2.6)
    for ax, ((cost, _), sweep) in zip(axes, sweeps, strict=True):
        visible_costs = _collect_visible_costs(table[table.cost == cost])
        scale_loss_axes(ax, table.iteration.max(), visible_costs)
        for _, curve in sweep.groupby("step"):
            _draw_curve(ax, curve, inputs.optimizer_styles[curve.line.iat[0]])
    layout.label_outer_axes(axes, "iteration", "cost")
    curve_names = table.sort_values(["optimizer", "step"]).line.unique()
    layout.add_legend(figure, {name: inputs.optimizer_styles[name] for name in curve_names})
    caption = (
        "The cost on the training rows for each step size, from the same start. The panels of one "
        "cost have the same axes. A dot ends a run that converged, and a cross one that diverged."
    )
    yield FigureSpec("step_sweeps", figure, "Step sizes", caption, table)


def _build_curve_table(run: RunResult) -> pd.DataFrame:
    costs, first_start = run.get_history("cost"), run.starts[0]
    iterations = downsample_iterations(costs)
    return pd.DataFrame(
        {
            "cost": run.cost,
            "optimizer": run.config.sweep_optimizer,
            "step": first_start["step"],
            "line": run.optimizer,
            "status": first_start["status"],
            "iteration": iterations,
            "value": costs[iterations],
        }
    )


def _collect_visible_costs(table: pd.DataFrame) -> Array:
    visible_costs = []
    for _, curve in table.groupby("line"):
        costs = curve.value.to_numpy()
        if curve.status.iat[0] == "diverged":
            costs = costs[: count_visible_iterations(costs)]
        visible_costs.append(costs)
    return np.concatenate(visible_costs)


def _draw_curve(ax: Axes, curve: pd.DataFrame, style: ArtistStyle) -> None:
    x, y, status = curve.iteration.to_numpy(), curve.value.to_numpy(), curve.status.iat[0]
    ax.plot(x, y, **style)
    if status == "converged":
        ax.plot(x[-1], y[-1], "o", color=style["color"], markersize=3)
    elif status == "diverged":
        end_point = _find_visible_end(ax, x, y)
        ax.plot(*end_point, "x", color=style["color"], markersize=6, mew=1.4, clip_on=False)


def _find_visible_end(ax: Axes, x: Array, y: Array) -> tuple[float, ...]:
    """Return where the curve first crosses the top of the panel, or else its last point."""
    top = ax.get_ylim()[1]
    if not (y > top).any():
        return x[-1], y[-1]
    segment_indices = np.argmax(y > top) + np.array([-1, 0])
    # The segment is straight in scaled coordinates, not in data coordinates.
    segment = ax.transScale.transform(np.column_stack([x[segment_indices], y[segment_indices]]))
    scaled_top = ax.transScale.transform((0, top))[1]
    scaled_x = np.interp(scaled_top, segment[:, 1], segment[:, 0])
    return tuple(ax.transScale.inverted().transform((scaled_x, scaled_top)))
