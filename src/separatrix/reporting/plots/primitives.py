"""Log axes, heatmaps and bar charts, shared by several figures."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from separatrix.reporting.plots.label_truncation import truncate_labels
from separatrix.reporting.plots.layout import count_fitting_characters
from separatrix.reporting.plots.styles import ArtistStyle
from separatrix.utils.typing import Array

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CELL_TEXT_STYLE: ArtistStyle = {
    "ha": "center",
    "va": "center",
    "size": "small",
    "in_layout": False,
}


def set_scale(axis: Axis, scale: str, **options: Any) -> None:
    """Call `set_xscale` or `set_yscale`, whichever applies to `axis`."""
    if axis is axis.axes.xaxis:
        axis.axes.set_xscale(scale, **options)
    else:
        axis.axes.set_yscale(scale, **options)


def set_log_scale(axis: Axis, tick_count: int = 5) -> None:
    """Use a log scale with ticks that suit the limits. Call this after plotting the data."""
    set_scale(axis, "log")
    low, high = sorted(axis.get_view_interval())
    if high / low < 4:
        axis.set_major_locator(MaxNLocator(4))
    elif high / low < 40:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=9))
    else:
        axis.set_major_locator(LogLocator(numticks=tick_count))
    use_plain_tick_labels(axis)


def use_plain_tick_labels(axis: Axis) -> None:
    """Label a log axis without mathtext, which is disabled because names may contain `$`."""
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: format_tick_value(value))


def format_tick_value(value: float) -> str:
    if value <= 0 or 1e-2 <= value < 1e4:
        return f"{value:.4g}"
    mantissa, exponent = f"{value:.1e}".split("e")
    factor = "" if mantissa == "1.0" else f"{float(mantissa):g}×"
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def pivot_in_order(table: pd.DataFrame, index: str, columns: str, values: str) -> pd.DataFrame:
    """Like `DataFrame.pivot`, but keep the order of `table`, and the first of duplicate cells."""
    unique_cells = table.drop_duplicates([index, columns])
    matrix = unique_cells.pivot(index=index, columns=columns, values=values)
    return matrix.reindex(index=table[index].unique(), columns=table[columns].unique())


def draw_heatmap(
    ax: Axes,
    values: Array,
    annotations: Sequence[Sequence[str]] | Array | None,
    row_names: Iterable[str],
    column_names: Iterable[str],
    panel_width: float,
    limits: tuple[float, float] | None = None,
    colormap: str = "Blues",
) -> QuadMesh:
    """Draw `values` of shape (rows, columns), with NaN in gray. `panel_width` is in inches."""
    if limits is None:
        finite_values = values[np.isfinite(values)]
        limits = (finite_values.min(), finite_values.max()) if finite_values.size else (0, 1)
    low, high = limits
    cell_texts = None if annotations is None else np.array(annotations, object)
    sns.heatmap(
        values,
        vmin=low,
        vmax=max(high, low + 1e-9),
        cmap=colormap,
        annot=cell_texts,
        fmt="",
        annot_kws=_CELL_TEXT_STYLE,
        cbar=False,
        xticklabels=False,
        yticklabels=False,
        ax=ax,
    )
    ax.set_facecolor("#e6e6e6")
    if cell_texts is not None:  # seaborn does not annotate NaN cells
        for row, column in np.argwhere(np.isnan(values)):
            text = cell_texts[row, column]
            ax.text(column + 0.5, row + 0.5, text, color="#555555", **_CELL_TEXT_STYLE)
    _label_heatmap(ax, row_names, column_names, panel_width)
    return ax.findobj(QuadMesh)[0]


def _label_heatmap(
    ax: Axes, row_names: Iterable[str], column_names: Iterable[str], panel_width: float
) -> None:
    max_label_length = min(22, count_fitting_characters(panel_width * 0.3))
    axis_length = count_fitting_characters(panel_width * 0.7)
    column_labels = truncate_labels(column_names, max_label_length)
    row_labels = truncate_labels(row_names, max_label_length)
    max_tick_count = max(20, axis_length / 2)
    for axis, labels in ((ax.xaxis, column_labels), (ax.yaxis, row_labels)):
        stride = ceil(len(labels) / max_tick_count)
        axis.set_ticks(np.arange(len(labels))[::stride] + 0.5, labels[::stride])
    max_horizontal_length = max(2, 1.5 * axis_length / len(column_labels) - 1)
    if max(map(len, column_labels)) > max_horizontal_length:
        rotate_x_labels(ax)
    ax.tick_params(length=0)


def rotate_x_labels(ax: Axes) -> None:
    for label in ax.get_xticklabels():
        label.set(rotation=45, ha="right", rotation_mode="anchor")


def draw_bars(
    ax: Axes, names: Sequence[str], values: Array, panel_width: float, **style: Any
) -> None:
    """Draw labelled horizontal bars, with the first at the top."""
    ax.barh(range(len(names)), values, height=0.7, **style)
    label_bars(ax, names, panel_width)


def label_bars(ax: Axes, names: Sequence[str], panel_width: float) -> None:
    max_length = min(34, count_fitting_characters(panel_width * 0.5))
    ax.set_yticks(range(len(names)), truncate_labels(names, max_length))
    ax.set(ylim=(len(names) - 0.4, -0.6), ylabel="")
    ax.axvline(0, color="black", linewidth=0.5)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=3)
