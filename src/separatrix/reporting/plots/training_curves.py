"""Training histories: each cost's runs by iteration, and the order in which they converge."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from separatrix.optimizer_benchmark.convergence import (
    CONVERGENCE_DEFINITION,
    ConvergenceStatus,
    summarize_convergence,
)
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.loss_curve_helpers import count_leading_true, set_padded_y_limits
from separatrix.reporting.plots.styles import WARNING_COLOR
from separatrix.utils.formatting import format_list
from separatrix.utils.typing import Array

type _HistoryGetter = Callable[[RunResult], Array]

_COST_MEASURE = "cost"
_COLUMNS = "cost optimizer outcome settled_at measure iteration first last mean low high"
_BIN_COUNT = 50  # a longer run is summarized in this many log-spaced bins
_MIN_THREE_COLUMN_WIDTH = 4.8  # inches
_CURVE_CAPTION = (
    "Curves are of the first start; for sgd an iteration is an epoch. Along a long run, a line is "
    "the mean over a bin of iterations and its band their whole range, so a wide band means "
    "oscillation. A cross ends a run that diverged."
)


def plot_histories(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    table = _build_history_table(
        inputs, {_COST_MEASURE: _get_costs, "misclassified": _count_training_errors}
    )
    if table.empty:
        return
    is_wide = layout.get_page_width() >= _MIN_THREE_COLUMN_WIDTH * layout.get_text_scale()
    show_ranking = is_wide and len(inputs.optimizer_styles) > 1
    figure = _draw_history_grid(inputs, table, show_ranking)
    caption = (
        f"The cost and the misclassified training rows. {CONVERGENCE_DEFINITION} Dots mark when. "
        f"{_CURVE_CAPTION}"
    )
    yield FigureSpec("histories", figure, "Training histories", caption, table)


def plot_class_errors(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    for class_name in inputs.style.class_errors:
        class_index = inputs.dataset.schema.classes.index(class_name)
        measures: dict[str, _HistoryGetter] = {
            _COST_MEASURE: _get_costs,
            f"missed {truncate_label(class_name, 14)}": partial(_get_class_errors, class_index),
        }
        table = _build_history_table(inputs, measures)
        if table.empty:
            continue
        figure = _draw_history_grid(inputs, table, show_ranking=False)
        title = f"Missed: {class_name}"
        caption = f"Misclassified training rows of the class {class_name}. {_CURVE_CAPTION}"
        yield FigureSpec(f"class_errors_{class_index}", figure, title, caption, table)


def plot_held_out_errors(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    if inputs.trains_on_all_rows:
        return
    table = _build_history_table(inputs, {"misclassified": _count_test_errors})
    if table.empty:
        return
    costs = list(table.cost.unique())
    figure, axes = layout.create_panels(costs, max_height=2.2, sharex=True, sharey=True)
    for ax, cost in zip(axes, costs, strict=True):
        _draw_curves(ax, inputs, table[table.cost == cost])
    _scale_iteration_axis(axes[0], table)
    _scale_error_axis(axes[0], table)
    layout.label_outer_axes(axes, "iteration", "misclassified")
    layout.add_legend(figure, inputs.get_legend_entries(table.optimizer))
    caption = (
        f"Errors among the {len(inputs.test_rows):,} held-out rows, which take no part in "
        f"training. A curve that turns upward indicates overfitting. {_CURVE_CAPTION}"
    )
    yield FigureSpec("held_out_errors", figure, "Held-out errors", caption, table)


def _get_costs(run: RunResult) -> Array:
    return run.get_history("cost")


def _get_class_errors(class_index: int, run: RunResult) -> Array:
    return run.get_history("errors")[:, class_index]


def _count_training_errors(run: RunResult) -> Array:
    return run.get_history("errors").sum(axis=1)


def _count_test_errors(run: RunResult) -> Array:
    return run.get_history("test_errors").sum(axis=1)


def _build_history_table(
    inputs: RunPlotInputs, measures: dict[str, _HistoryGetter]
) -> pd.DataFrame:
    rows = [
        (run.cost, run.optimizer, str(summary.status), summary.iteration, measure, *statistics)
        for run, summary in zip(inputs.runs, summarize_convergence(inputs.runs), strict=True)
        if run.histories
        for measure, get_values in measures.items()
        for statistics in _summarize_bins(get_values(run))
    ]
    return pd.DataFrame(rows, columns=_COLUMNS.split())


def _summarize_bins(history: Array) -> Iterator[tuple[float, ...]]:
    """Yield each bin's middle, first and last iteration, and its mean, minimum and maximum.

    The earliest iterations and the last one each have a bin to themselves.
    """
    finite_count = count_leading_true(np.isfinite(history))
    edges = np.arange(finite_count + 1)
    if finite_count > _BIN_COUNT + 1:
        log_spaced_edges = np.geomspace(1, finite_count - 1, _BIN_COUNT).round().astype(int)
        edges = np.union1d(log_spaced_edges, [0, finite_count // 2, finite_count])
    all_values = history.tolist()
    for first, end in pairwise(edges.tolist()):
        values, last = all_values[first:end], end - 1
        yield (first + last) / 2, first, last, sum(values) / len(values), min(values), max(values)


def _draw_history_grid(inputs: RunPlotInputs, table: pd.DataFrame, show_ranking: bool) -> Figure:
    """Draw one row per cost: the cost, the errors, and optionally the convergence ranking."""
    costs, optimizer_count = table.cost.unique(), len(inputs.optimizer_styles)
    error_rows = table[table.measure != _COST_MEASURE]
    row_height = 1.15 if len(costs) > 2 else 1.7
    width_ratios = [1.0, 1.0]
    if show_ranking:
        row_height = max(row_height, 0.125 * optimizer_count + 0.2)
        width_ratios.append(0.7)
    figure = layout.create_figure((row_height * len(costs) + 0.3) * layout.get_text_scale())
    grid = figure.subplots(
        len(costs), len(width_ratios), sharex=True, squeeze=False, width_ratios=width_ratios
    )
    _scale_iteration_axis(grid[0, 0], table)
    max_title_length = layout.count_fitting_characters(layout.get_page_width())

    for axes, cost in zip(grid, costs, strict=True):
        cost_ax, error_ax = axes[:2]
        cost_rows = table[(table.cost == cost) & (table.measure == _COST_MEASURE)]
        _draw_curves(cost_ax, inputs, cost_rows, mark_convergence=True)
        _scale_cost_axis(cost_ax, cost_rows)
        _draw_curves(error_ax, inputs, error_rows[error_rows.cost == cost])
        _scale_error_axis(error_ax, error_rows)
        cost_ax.set_ylabel(_COST_MEASURE)
        error_ax.set_ylabel(error_rows.measure.iloc[0])

        ranking = cost_rows.drop_duplicates("optimizer").sort_values("settled_at", kind="stable")
        title = truncate_label(cost, 30)
        if optimizer_count > 1:
            title += f": {_describe_fastest(ranking)}"
        cost_ax.set_title(truncate_label(title, max_title_length), loc="left", y=1.0)
        if show_ranking:
            _draw_ranking(axes[2], inputs, ranking)

    for ax, label in zip(grid[-1], ["iteration", "iteration", "settled at"], strict=False):
        ax.set_xlabel(label)
    figure.align_ylabels()
    layout.add_legend(figure, inputs.get_legend_entries(table.optimizer))
    return figure


def _describe_fastest(ranking: pd.DataFrame) -> str:
    fastest = ranking.optimizer[ranking.settled_at == ranking.settled_at.min()]
    if fastest.empty:
        return "none settles"
    names = [truncate_label(name, 16) for name in fastest]
    verb = "settles" if len(names) == 1 else "settle"
    return f"{format_list(names, 3)} {verb} first"


def _draw_curves(
    ax: Axes, inputs: RunPlotInputs, table: pd.DataFrame, mark_convergence: bool = False
) -> None:
    for optimizer, curve in table.groupby("optimizer", sort=False):
        style = inputs.optimizer_styles[optimizer]
        color, status = style["color"], curve.outcome.iat[0]
        x, mean, low, high = (curve[key].to_numpy() for key in ("iteration", "mean", "low", "high"))
        zorder = 2 if status == ConvergenceStatus.OSCILLATING else 3
        ax.plot(x, mean, linewidth=0.9, zorder=zorder, **style)
        if (low < high).any():
            outline = np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])
            ax.add_artist(Polygon(outline, color=color, alpha=0.13, linewidth=0))
        if status == ConvergenceStatus.DIVERGED:  # at the top edge, where it leaves the panel
            ax.plot(x[-1], 1, "x", color=color, transform=ax.get_xaxis_transform(), clip_on=False)
        elif mark_convergence and status == ConvergenceStatus.CONVERGED:
            iteration = curve.settled_at.iat[0]
            value = np.interp(iteration, x, mean)
            ax.plot(iteration, value, "o", color=color, markersize=3, zorder=4)


def _draw_ranking(ax: Axes, inputs: RunPlotInputs, ranking: pd.DataFrame) -> None:
    """Draw a line to each run's iteration of convergence, or else write its status."""
    for y, run in enumerate(ranking.itertuples()):
        if run.outcome == ConvergenceStatus.CONVERGED:
            x, text, text_color = run.settled_at, f"{run.settled_at:,.0f}", "black"
            style = inputs.optimizer_styles[run.optimizer]
            ax.plot([0, x], [y, y], marker="o", markevery=[1], markersize=3, **style)
        elif run.outcome in (ConvergenceStatus.SUBOPTIMAL, ConvergenceStatus.FLUCTUATING):
            x, text, text_color = 0, run.outcome, "#666666"
        else:
            x, text, text_color = 0, run.outcome, WARNING_COLOR
        label = ax.annotate(text, (x, y), (4, 0), textcoords="offset points", va="center_baseline")
        label.set(color=text_color, size="small")
    ax.set_yticks(range(len(ranking)), truncate_labels(ranking.optimizer, 16))
    ax.set_ylim(len(inputs.optimizer_styles) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def _scale_iteration_axis(ax: Axes, table: pd.DataFrame) -> None:
    last_iteration = max(1, table["last"].max())
    if last_iteration > _BIN_COUNT:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xticks([0, *10 ** np.arange(1, int(np.log10(last_iteration)) + 1)])
        primitives.use_plain_tick_labels(ax.xaxis)
    else:
        ax.locator_params(axis="x", nbins=4, integer=True)
    ax.set_xlim(0, 1.04 * last_iteration)


def _scale_cost_axis(ax: Axes, table: pd.DataFrame) -> None:
    low, high = _compute_value_range(table)
    min_positive = table.low[table.low > 0].min()
    if low >= 0 and high > 20 * min_positive:
        ax.set_ylim(min_positive / 1.4, high * 1.4)
        primitives.set_log_scale(ax.yaxis, tick_count=4)
    else:
        set_padded_y_limits(ax, low, high)
        ax.locator_params(axis="y", nbins=4)


def _scale_error_axis(ax: Axes, table: pd.DataFrame) -> None:
    low, high = _compute_value_range(table)
    if high > 30 and high > 10 * low:
        ax.set_yscale("symlog", linthresh=1, linscale=0.4)
        ax.set_ylim(0.8 * low - 0.2, 1.2 * high)
        primitives.use_plain_tick_labels(ax.yaxis)
    else:
        set_padded_y_limits(ax, low, high)
        ax.locator_params(axis="y", nbins=4, integer=True)


def _compute_value_range(table: pd.DataFrame) -> tuple[float, float]:
    """Use only the initial value of a diverged run, which would otherwise flatten the others."""
    is_diverged = table.outcome == ConvergenceStatus.DIVERGED
    if not is_diverged.all():
        table = table[~is_diverged | (table["first"] == 0)]
    return table.low.min(), table.high.max()
