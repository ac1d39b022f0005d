"""Downsampling and axis scaling for unsmoothed cost histories."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from separatrix.reporting.plots import primitives
from separatrix.utils.typing import Array

_BIN_COUNT = 500
_MAX_VISIBLE_COST_RATIO = 3  # relative to the initial cost


def count_leading_true(mask: Array) -> int:
    """Count the elements of `mask` before its first False."""
    return int(mask.cumprod().sum())


def downsample_iterations(costs: Array) -> Array:
    """Return the iterations to plot, up to the first cost that is not finite.

    A long run keeps the minimum and maximum of each log-spaced bin, so oscillations stay visible.
    """
    finite_count = count_leading_true(np.isfinite(costs))
    if finite_count <= 2 * _BIN_COUNT + 1:
        return np.arange(finite_count)
    edges = np.union1d(np.geomspace(1, finite_count, _BIN_COUNT).round().astype(int), [0])
    bins = np.split(costs[:finite_count], edges[1:-1])
    extremes = edges[:-1, None] + [[values.argmin(), values.argmax()] for values in bins]
    return np.union1d(extremes, [finite_count - 1])


def count_visible_iterations(costs: Array) -> int:
    """Count the iterates of a diverging run that the axes cover. More would flatten other runs."""
    return max(1, count_leading_true(costs <= _MAX_VISIBLE_COST_RATIO * costs[0]))


def scale_loss_axes(ax: Axes, last_iteration: float, costs: Array) -> None:
    """Set scales and limits that cover the iterations up to `last_iteration`, and `costs`."""
    if last_iteration > 100:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xticks([0, *10 ** np.arange(int(np.log10(last_iteration)) + 1)])
        primitives.use_plain_tick_labels(ax.xaxis)
    else:
        ax.locator_params(axis="x", nbins=5, integer=True)
    ax.set_xlim(0, 1.03 * max(1, last_iteration))

    low, high = costs.min(), costs.max()
    if low > 0 and high > 8 * low:
        margin_factor = (high / low) ** 0.06
        ax.set_ylim(low / margin_factor, high * margin_factor)
        primitives.set_log_scale(ax.yaxis)
        if high < 300 * low:  # powers of ten alone may give a single tick
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=12))
    else:
        set_padded_y_limits(ax, low, high)


def set_padded_y_limits(ax: Axes, low: float, high: float) -> None:
    margin = 0.06 * (high - low) or 0.5
    ax.set_ylim(low - margin, high + margin)
