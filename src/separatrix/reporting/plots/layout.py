"""Figures of a journal's width: panel grids, titles, axis labels and legends."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.styles import ArtistStyle

_CHARACTER_WIDTH = 0.62 / 72  # inches per point of font size, for an average character
_REFERENCE_FONT_SIZE = 8  # points
_MAX_LINE_COUNT = 3


@dataclass(frozen=True)
class FigureSpec:
    """A figure that is ready to render.

    Attributes
    ----------
    name : str
        File name without extension, unique among the figures of a dataset.
    figure : Figure
        From `create_figure` or `create_panels`.
    title, caption : str
        Shown in the report. The caption explains how to read the figure.
    data : DataFrame
        All plotted values, saved as the figure's CSV file.
    """

    name: str
    figure: Figure
    title: str
    caption: str
    data: pd.DataFrame


def get_page_width() -> float:
    """Return the figure width in inches."""
    return mpl.rcParams["figure.figsize"][0]


def get_text_scale() -> float:
    """Return the factor that adapts a length designed for 8-point text to the font size."""
    return mpl.rcParams["font.size"] / _REFERENCE_FONT_SIZE


def count_fitting_characters(width: float) -> int:
    """Estimate how many characters fit into `width` inches."""
    return max(6, int(width / (_CHARACTER_WIDTH * mpl.rcParams["font.size"])))


def create_figure(height: float) -> Figure:
    """Create an empty figure of the page width and `height` inches."""
    return Figure(figsize=(get_page_width(), height), layout="constrained")


def choose_column_count(panel_count: int, min_width: float) -> int:
    """Use the fewest rows possible, and distribute the panels evenly over them."""
    max_column_count = max(1, int(get_page_width() / (min_width * get_text_scale())))
    row_count = ceil(panel_count / max_column_count)
    return ceil(panel_count / row_count)


def compute_panel_width(panel_count: int, min_width: float) -> float:
    """Return the width in inches that `create_panels` gives each panel."""
    return get_page_width() / choose_column_count(panel_count, min_width)


def create_panels(
    titles: Sequence[str],
    *,
    min_width: float = 1.5,
    aspect: float | None = 0.85,
    max_height: float = 3.0,
    extra_height: float = 0.3,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Create a figure with one panel per title, in as many rows as the page width requires.

    Parameters
    ----------
    titles : sequence of str
    min_width, max_height : float
        Limits on the size of a panel, in inches at 8-point text.
    aspect : float or None
        Height of a panel divided by its width. With None, the height is `max_height`.
    extra_height : float
        Inches added once to the figure, for axis labels.
    sharex, sharey : bool
        Whether all panels share that axis.

    Returns
    -------
    figure : Figure
    axes : list of Axes
        One per title, in row-major order.
    """
    column_count = choose_column_count(len(titles), min_width)
    row_count = ceil(len(titles) / column_count)
    panel_width = get_page_width() / column_count
    panel_height = max_height * get_text_scale()
    if aspect is not None:
        panel_height = min(panel_width * aspect, panel_height)

    figure = create_figure(row_count * panel_height + extra_height * get_text_scale())
    grid = figure.subplots(row_count, column_count, squeeze=False, sharex=sharex, sharey=sharey)
    axes = list(grid.flat)
    for unused_index in range(len(titles), len(axes)):
        axes[unused_index - column_count].tick_params(labelbottom=True)
        axes[unused_index].remove()
    axes = axes[: len(titles)]
    for ax, title in zip(axes, titles, strict=True):
        set_title(ax, title, panel_width)
    return figure, axes


def set_title(ax: Axes, title: str, panel_width: float) -> None:
    # With an explicit y, matplotlib does not measure every tick label to position the title.
    ax.set_title(wrap_text(title, count_fitting_characters(panel_width * 0.92)), y=1.0)


def wrap_text(text: str, max_length: int) -> str:
    """Wrap to at most three lines, breaking only at a space or after an underscore."""
    lines = [""]
    for word in text.split():
        fragments = re.split("(?<=_)", word) if len(word) > max_length else [word]
        for fragment in fragments:
            overflows = lines[-1] and len(lines[-1] + fragment) > max_length
            if overflows and len(lines) < _MAX_LINE_COUNT:
                lines.append("")
            lines[-1] += fragment
        lines[-1] += " "
    return "\n".join(truncate_label(line, max_length) for line in lines)


def count_grid_columns(axes: Sequence[Axes]) -> int:
    """Return the number of columns in the grid from `create_panels`."""
    grid: Any = axes[0].get_gridspec()
    return grid.ncols


def label_outer_axes(axes: Sequence[Axes], x_label: str = "", y_label: str = "") -> None:
    """Set `y_label` in the left column, and `x_label` on each panel with none below it."""
    column_count = count_grid_columns(axes)
    max_length = min(40, count_fitting_characters(get_page_width() / column_count * 0.85))
    x_label, y_label = truncate_labels([x_label, y_label], max_length)
    for index, ax in enumerate(axes):
        if index % column_count == 0:
            ax.set_ylabel(y_label)
        if index + column_count >= len(axes):
            ax.set_xlabel(x_label)


def add_legend(figure: Figure, entries: Mapping[str, ArtistStyle]) -> None:
    """Add a legend below the panels, where it cannot cover data, and enlarge the figure for it."""
    line_length = count_fitting_characters(get_page_width())
    labels = truncate_labels(entries, min(48 if len(entries) < 16 else 22, line_length))
    entry_length = 0.85 * max(map(len, labels)) + 6
    max_column_count = max(1, int(line_length / entry_length))
    row_count = ceil(len(labels) / max_column_count)
    figure.set_figheight(figure.get_figheight() + 0.16 * row_count * get_text_scale())
    handles = [Line2D([], [], **style) for style in entries.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=ceil(len(labels) / row_count))
