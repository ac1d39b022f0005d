"""Each model's score against its null distribution under label permutation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns

from separatrix.analysis.runner import AnalysisResult
from separatrix.metrics.classification import METRICS
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import AnalysisPlotInputs
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.utils.formatting import format_p_value

_MAX_BIN_COUNT = 25


def plot_permutation_test(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = _build_score_table(inputs.analysis)
    if table.empty:
        return
    model_names = list(table.model.unique())
    figure, axes = layout.create_panels(
        model_names, min_width=1.6, aspect=0.7, max_height=2.0, sharex=True
    )
    for ax, name in zip(axes, model_names, strict=True):
        rows = table[table.model == name]
        permuted, observed = rows[rows.labels == "shuffled"], rows[rows.labels == "true"].iloc[0]
        color = inputs.model_styles[name]["color"]
        edges = _choose_bin_edges(permuted.score)
        sns.histplot(permuted, x="score", bins=edges, color=color, linewidth=0, alpha=0.6, ax=ax)
        ax.axvline(observed.score, ymax=0.82, color="black")
        ax.margins(y=0.25)
        side, x = ("right", 0.97) if observed.score > permuted.score.median() else ("left", 0.03)
        p_text = format_p_value(observed.p)  # starts with "<" below 0.001
        text = f"p {p_text}" if observed.p < 0.001 else f"p = {p_text}"
        ax.text(x, 0.95, text, transform=ax.transAxes, ha=side, va="top")
        ax.set(xlabel="", ylabel="")
    layout.label_outer_axes(axes, f"held-out {METRICS[table.metric.iloc[0]].label}", "shuffles")
    caption = (
        "The bars count each model's scores when its whole validation is repeated on shuffled "
        "labels. The black line is its score on the true labels, and p is the proportion of "
        "shuffles that score at least as well."
    )
    yield FigureSpec("permutation", figure, "Permutation test", caption, table)


def _build_score_table(analysis: AnalysisResult) -> pd.DataFrame:
    """Tabulate each model's observed score, followed by its score on each permutation."""
    model_tables = []
    for test in analysis.tables["permutation"]:
        if test["p"] is None:
            continue
        null_scores = analysis.null_scores[test["model"]]
        null_scores = null_scores[~np.isnan(null_scores)]
        columns = {
            "model": test["model"],
            "metric": test["metric"],
            "labels": ["true"] + ["shuffled"] * len(null_scores),
            "score": np.append(test["observed"], null_scores),
            "p": test["p"],
        }
        model_tables.append(pd.DataFrame(columns))
    return pd.concat(model_tables, ignore_index=True) if model_tables else pd.DataFrame()


def _choose_bin_edges(scores: pd.Series) -> list[float]:
    """Align the bins with the lattice of count-based scores, to avoid aliasing in the histogram."""
    spacings = np.diff(np.unique(scores.round(9)))
    lattice_step = float(np.quantile(spacings, 0.75)) if len(spacings) else 0.01
    max_bin_count = min(_MAX_BIN_COUNT, len(scores) ** 0.5)
    steps_per_bin = max(1, np.ceil(np.ptp(scores) / lattice_step / max_bin_count))
    bin_width = lattice_step * steps_per_bin
    return np.arange(scores.min() - lattice_step / 2, scores.max() + bin_width, bin_width).tolist()
