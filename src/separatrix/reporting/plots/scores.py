"""The models' mean scores, with confidence intervals and the scores of single folds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from separatrix.metrics.classification import METRICS
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import ArtistStyle
from separatrix.statistics.multiple_comparisons import Verdict
from separatrix.utils.formatting import format_score

_INTERVAL_COLUMNS = ["estimate", "ci_low", "ci_high"]
_FOLD_STYLE: ArtistStyle = {
    "marker": "|",
    "size": 7,
    "linewidth": 0.6,
    "color": "#aaaaaa",
    "zorder": 1,
}


def plot_scores(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    table, metric = _build_score_table(inputs), METRICS[inputs.comparison.metric]
    if table.empty:
        return
    means = table[table.fold.isna()]
    folds = table[table.fold.notna()].dropna(subset="estimate")
    names, has_several_folds = list(means.model), len(folds) > len(means)

    figure = layout.create_figure((0.2 * len(means) + 0.6) * layout.get_text_scale())
    ax = figure.add_subplot()
    if has_several_folds:
        sns.stripplot(
            folds, x="estimate", y="model", order=names, jitter=False, ax=ax, **_FOLD_STYLE
        )
    left, right = _compute_score_limits(table)
    for y, row in enumerate(means.itertuples()):
        if row.recommended:
            ax.axhspan(y - 0.5, y + 0.5, color="#f1f1f1", linewidth=0, zorder=0)
        if np.isnan(row.estimate):
            _add_edge_text(ax, y, row.status.replace("ok", "undefined"), "left")
        elif row.estimate < left:
            _add_edge_text(ax, y, f"← {format_score(row.estimate)}", "left")
        elif row.estimate > right:
            _add_edge_text(ax, y, f"{format_score(row.estimate)} →", "right")
        else:
            style: ArtistStyle = inputs.model_styles[row.model] | {"linestyle": "", "markersize": 5}
            ax.plot([row.ci_low, row.ci_high], [y, y], color=style["color"], linewidth=1.4)
            fill_color = "white" if row.verdict == Verdict.WORSE else style["color"]
            ax.plot(row.estimate, y, markerfacecolor=fill_color, **style)

    max_length = layout.count_fitting_characters(layout.get_page_width() / 2.3)
    ax.set_yticks(range(len(names)), truncate_labels(names, max_length))
    ax.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5))
    ax.set(xlabel=f"held-out {metric.label}", ylabel="")
    ax.grid(axis="x", color="#e8e8e8", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(axis="y", length=0)

    fold_note = "grey ticks are single folds, and " if has_several_folds else ""
    better_side = "left" if metric.sign < 0 else "right"
    caption = (
        f"Means with 95% intervals; {fold_note}further {better_side} is better. Filled points are "
        "the best model and those that the paired test cannot tell from it."
    )
    if means.recommended.any():
        caption += " The recommended model is shaded."
    yield FigureSpec("scores", figure, "Scores with intervals", caption, table)


def _build_score_table(inputs: ModelPlotInputs) -> pd.DataFrame:
    """Tabulate each model's mean and then its folds, starting with the best model."""
    tables, metric = inputs.comparison.tables, inputs.comparison.metric
    summaries = {row["model"]: row for row in tables["summary"] if row["metric"] == metric}
    comparisons = {row["model"]: row for row in tables["comparisons"]}
    rows = []
    for name in dict.fromkeys([*comparisons, *summaries]):
        result, summary = inputs.evaluations.models[name], summaries[name]
        comparison = comparisons.get(name, {})
        key = {"model": name, "metric": metric, "is_baseline": result.is_baseline}
        mean_columns = {
            "fold": None,
            "estimate": summary["mean"],
            "status": result.status,
            "ci_low": summary["ci_low"],
            "ci_high": summary["ci_high"],
            "verdict": comparison.get("verdict"),
            "recommended": comparison.get("recommended", False),
        }
        rows.append(key | mean_columns)
        fold_scores = [row[metric] for row in tables["scores"] if row["model"] == name]
        rows += [key | {"fold": fold, "estimate": score} for fold, score in enumerate(fold_scores)]
    if not rows:
        return pd.DataFrame()
    return pd.DataFrame(rows).astype(dict.fromkeys(_INTERVAL_COLUMNS, float))


def _compute_score_limits(table: pd.DataFrame) -> tuple[float, float]:
    """Exclude a baseline that is far from the other models, since it would compress them."""
    values = table[_INTERVAL_COLUMNS]
    low, high = values.min().min(), values.max().max()
    model_values = values[~table.is_baseline]
    model_low, model_high = model_values.min().min(), model_values.max().max()
    if model_high - model_low < 0.7 * (high - low):
        low, high = model_low, model_high
    if np.isnan(low):
        return 0, 1
    margin = 0.05 * (high - low) or 0.01
    return low - margin, high + margin


def _add_edge_text(ax: Axes, y: int, text: str, side: str) -> None:
    x = 0.99 if side == "right" else 0.01
    transform = ax.get_yaxis_transform()
    ax.text(x, y, text, transform=transform, ha=side, va="center", size="small", color="#555555")
