"""Figures about the whole study: the ranking across datasets, and the loss functions."""

import numpy as np
import pandas as pd

from separatrix.config.figures import FigureConfig
from separatrix.models.linear.model import LinearModel
from separatrix.optimization.config import TrainingConfig
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.rendered_figure import RenderedFigure
from separatrix.reporting.plots.rendering import apply_style, render_figure
from separatrix.reporting.plots.styles import COST_PALETTE, GENERIC_PALETTE, assign_styles
from separatrix.statistics.friedman import CrossDatasetRanking
from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.utils.typing import Array


def render_overview(
    ranking: CrossDatasetRanking | None,
    is_ranked: bool,
    trainings: list[TrainingConfig],
    style: FigureConfig,
) -> list[RenderedFigure]:
    """Render the figures that belong to no single dataset.

    Parameters
    ----------
    ranking : CrossDatasetRanking or None
        None if fewer than two models have a score on every dataset.
    is_ranked : bool
        Whether the workflow expects `critical_difference`. Without a ranking it is a placeholder.
    trainings : list of TrainingConfig
        The configurations whose costs `primer` shows. If empty, that figure is omitted.
    style : FigureConfig

    Returns
    -------
    list of RenderedFigure
        `critical_difference` and then `primer`, where they apply.
    """
    apply_style(style)
    specs = []
    if is_ranked:
        specs.append(plot_critical_difference(ranking) if ranking else _plot_missing_ranking())
    if trainings:
        specs.append(plot_loss_functions(trainings))
    return [render_figure(spec, style, "overview") for spec in specs]


def _plot_missing_ranking() -> FigureSpec:
    message = "No two models have a score on every dataset."
    figure = layout.create_figure(0.5)
    figure.text(0.5, 0.5, message, ha="center", va="center", wrap=True)
    table = pd.DataFrame(columns=["model", "mean_rank"])
    return FigureSpec("critical_difference", figure, "No ranking", message, table)


def plot_critical_difference(ranking: CrossDatasetRanking) -> FigureSpec:
    table = pd.DataFrame(ranking.mean_ranks.items(), columns=["model", "mean_rank"]).assign(
        critical_difference=ranking.critical_difference, friedman_p=ranking.p
    )
    names, ranks = list(table.model), table.mean_rank.to_numpy()
    is_significant = ranking.p < SIGNIFICANCE_LEVEL
    cliques = _find_cliques(ranks, ranking.critical_difference if is_significant else np.inf)
    top = -0.5 * len(cliques) - 0.6

    figure = layout.create_figure((0.17 * (len(names) - top) + 0.7) * layout.get_text_scale())
    ax, styles = figure.add_subplot(), assign_styles(names)
    for y, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        color = styles[name]["color"]
        ax.plot([rank, rank, 0.7], [top, y, y], color=color, linewidth=0.7)
        ax.plot(rank, y, color=color, marker=styles[name]["marker"])
    for number, (first, last) in enumerate(cliques, 1):
        bar_y = top + 0.5 * number
        ax.plot(ranks[[first, last]], [bar_y, bar_y], "k", linewidth=2.5, solid_capstyle="round")

    max_length = layout.count_fitting_characters(layout.get_page_width() / 3)
    labels = [
        f"{truncate_label(name, max_length)} ({rank:.1f})"
        for name, rank in zip(names, ranks, strict=True)
    ]
    ax.set_yticks(range(len(names)), labels)
    ax.set(xlim=(0.7, len(names) + 0.3), ylim=(len(names) - 0.5, top))
    ax.set_xlabel(f"mean rank; critical difference {ranking.critical_difference:.2f}")
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.locator_params(axis="x", integer=True)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    caption = (
        f"Mean ranks over {ranking.dataset_count} datasets, 1 being best. Models under one black "
        "bar cannot be told apart by Friedman's test and then Nemenyi's, at the 5% level."
    )
    return FigureSpec("critical_difference", figure, "Critical-difference diagram", caption, table)


def _find_cliques(sorted_ranks: Array, max_difference: float) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal group of ranks within `max_difference`."""
    last_indices = np.searchsorted(sorted_ranks, sorted_ranks + max_difference, side="right") - 1
    return [
        (first, last)
        for first, last in enumerate(last_indices)
        if last > first and (first == 0 or last > last_indices[first - 1])
    ]


def plot_loss_functions(trainings: list[TrainingConfig]) -> FigureSpec:
    """Plot the losses, the sigmoid and the tree impurities. The first two use the study's code."""
    margins, proportions = np.linspace(-3, 3, 241), np.linspace(0, 1, 241)[1:-1]
    losses = _evaluate_losses(trainings, margins)
    scores = 2 * margins
    sigmoid = LinearModel(np.zeros((1, 1)), "joint").compute_probabilities(scores[None])[:, 1]
    complements = 1 - proportions
    impurities = {
        "entropy (bits)": -proportions * np.log2(proportions) - complements * np.log2(complements),
        "Gini": 2 * proportions * complements,
        "error": np.minimum(proportions, complements),
    }
    panels = {
        "costs": (margins, losses),
        "sigmoid": (scores, {"sigmoid": sigmoid}),
        "impurity": (proportions, impurities),
    }
    table = pd.concat(
        pd.DataFrame({"panel": panel, "curve": name, "x": x, "y": y})
        for panel, (x, curves) in panels.items()
        for name, y in curves.items()
    )

    figure, axes = layout.create_panels(list(panels), min_width=1.6, max_height=2.2)
    axes_by_panel = dict(zip(panels, axes, strict=True))
    legend_entries = assign_styles(losses, COST_PALETTE) | {
        name: GENERIC_PALETTE.get_style(slot) for slot, name in enumerate(impurities, 1)
    }
    for (panel, name), curve in table.groupby(["panel", "curve"], sort=False):
        style = legend_entries.get(name, GENERIC_PALETTE.get_style(0))
        axes_by_panel[panel].plot(curve.x, curve.y, **style)
    axes_by_panel["costs"].set(xlabel="margin: label × score", ylabel="loss", ylim=(-0.1, 4))
    axes_by_panel["sigmoid"].set(xlabel="score", ylabel="probability")
    axes_by_panel["impurity"].set(xlabel="share of one class", ylabel="impurity")
    layout.add_legend(figure, legend_entries)
    caption = (
        "The loss of one row under each cost, where a negative margin is a misclassification; how "
        "a score becomes a probability; and the impurities by which trees choose their splits."
    )
    return FigureSpec("primer", figure, "Costs, sigmoid and impurity", caption, table)


def _evaluate_losses(trainings: list[TrainingConfig], margins: Array) -> dict[str, Array]:
    losses_by_cost = {}
    for training in trainings:
        cost = training.cost_function
        try:
            losses = cost(margins[None, None], np.ones((1, 1, 1)))
            losses_by_cost[cost.__name__] = np.reshape(losses, margins.shape)
        except Exception as error:  # the runs of this cost failed too, which the report shows
            print(f"{cost.__name__} is not drawn: {error}")
    return losses_by_cost
