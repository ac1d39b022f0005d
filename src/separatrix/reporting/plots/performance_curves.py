"""ROC, precision-recall and calibration curves from the models' held-out predictions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from separatrix.metrics.classification import METRICS, MetricInput
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import REFERENCE_LINE_STYLE, ArtistStyle
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.utils.formatting import format_score
from separatrix.utils.typing import Array

_RATE_GRID = np.linspace(0, 1, 201)
_MIN_BIN_COUNT, _MAX_BIN_COUNT = 3, 10
_MIN_BIN_SIZE, _TARGET_BIN_SIZE = 5, 60  # rows
# Values of the column `curve` in the figure's CSV file.
_ROC, _PRECISION_RECALL, _CALIBRATION = "ROC", "precision and recall", "calibration"


def plot_performance_curves(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    table = _build_curve_table(inputs)
    if table.empty:
        return
    is_binary = inputs.dataset.class_count == 2
    axis_labels = {
        _ROC: ("false positive rate", "true positive rate"),
        _PRECISION_RECALL: ("recall", "precision"),
        _CALIBRATION: ("predicted probability", "observed share" if is_binary else "share right"),
    }
    kinds = [kind for kind in axis_labels if kind in set(table.curve)]
    figure, axes = layout.create_panels(
        kinds, min_width=1.6, aspect=1.0, max_height=2.4, extra_height=0.1
    )
    for ax, kind in zip(axes, kinds, strict=True):
        curves = table[table.curve == kind].groupby("model", sort=False)
        for rank, (name, curve) in enumerate(curves):
            # Staggered markers keep coinciding curves visible.
            marker_spacing = None if kind == _CALIBRATION else (0.1 + 0.04 * rank, 0.4)
            style: ArtistStyle = inputs.model_styles[name] | {"markevery": marker_spacing}
            x, y = curve.x.to_numpy(), curve.y.to_numpy()
            ax.plot(x, y, linewidth=0.9, zorder=3 - rank / 100, **style)
        if kind != _PRECISION_RECALL:
            ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
        x_label, y_label = axis_labels[kind]
        ax.set(xlabel=x_label, xlim=(-0.02, 1.02), xticks=[0, 0.5, 1])
        ax.set(ylabel=y_label, ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])

    legend_entries = {}
    for row in table.drop_duplicates("model").itertuples():
        auc_text = format_score(row.roc_auc) or "undefined"
        legend_entries[f"{row.model} (AUC {auc_text})"] = inputs.model_styles[row.model]
    layout.add_legend(figure, legend_entries)

    if is_binary:
        scope, calibration_note = f"for the class {inputs.comparison.positive_label}", ""
    else:
        scope = "and averaged over each class against the rest"
        calibration_note = "; here that of the predicted class"
    aggregation = inputs.evaluations.out_of_fold.get_aggregation(METRICS["roc_auc"])
    caption = (
        f"From held-out scores, {aggregation.value}, {scope}. Better ROC curves lie closer to the "
        "top left, and better precision-recall curves closer to the top right. Probabilities are "
        f"reliable where calibration follows the diagonal{calibration_note}."
    )
    title = "ROC, precision-recall and calibration curves"
    yield FigureSpec("curves", figure, title, caption, table)


def _build_curve_table(inputs: ModelPlotInputs) -> pd.DataFrame:
    summary, evaluations = inputs.comparison.tables["summary"], inputs.evaluations
    aucs = {row["model"]: row["mean"] for row in summary if row["metric"] == "roc_auc"}
    scoring_models = inputs.filter_models(lambda result: result.prediction.scores is not None)
    rows = []
    for name, result in scoring_models.items():
        curves = {}
        if evaluations.out_of_fold.ranking_strata:
            true_positive_rates, precisions = _average_curves(evaluations.model_metrics[name])
            curves[_ROC] = _RATE_GRID, true_positive_rates
            curves[_PRECISION_RECALL] = _RATE_GRID, precisions
        if result.prediction.probabilities is not None:
            pooled = evaluations.pool_predictions(result.prediction)
            curves[_CALIBRATION] = _compute_calibration_curve(pooled)
        for kind, coordinates in curves.items():
            rows += [(name, aucs[name], kind, x, y) for x, y in zip(*coordinates, strict=True)]
    return pd.DataFrame(rows, columns=["model", "roc_auc", "curve", "x", "y"])


def _average_curves(metrics: OutOfFoldMetrics) -> Array:
    """Return true positive rates and precisions on the grid, with shape (2, grid).

    The strata and their weights are those of ROC AUC, so the curve's area is the reported score.
    """
    strata, prediction = metrics.out_of_fold.ranking_strata, metrics.ranked_prediction
    curves = []
    for stratum in strata:
        [(true_positives, false_positives)] = stratum.select_predictions(prediction).roc_counts
        recalls = true_positives / true_positives[-1]
        roc = np.interp(_RATE_GRID, false_positives / false_positives[-1], recalls)
        # Index 0 predicts no positives, so its precision is undefined.
        indices = np.maximum(np.searchsorted(recalls, _RATE_GRID), 1)
        precisions = true_positives[indices] / (true_positives + false_positives)[indices]
        curves.append([roc, precisions])
    return np.average(curves, axis=0, weights=[stratum.weight for stratum in strata])


def _compute_calibration_curve(pooled: MetricInput) -> tuple[Array, Array]:
    """Return the mean probability and the observed frequency of each bin with enough rows."""
    if pooled.class_count == 2:
        probabilities = pooled.probabilities[:, pooled.positive_class]
        outcomes = pooled.y_true == pooled.positive_class
    else:
        probabilities = pooled.probabilities.max(axis=1)
        outcomes = pooled.probabilities.argmax(axis=1) == pooled.y_true
    bin_count = int(np.clip(len(outcomes) // _TARGET_BIN_SIZE, _MIN_BIN_COUNT, _MAX_BIN_COUNT))
    bin_indices = np.minimum((probabilities * bin_count).astype(int), bin_count - 1)
    bin_sizes = np.bincount(bin_indices)
    is_kept = bin_sizes >= _MIN_BIN_SIZE
    mean_probabilities = np.bincount(bin_indices, probabilities)[is_kept] / bin_sizes[is_kept]
    observed_frequencies = np.bincount(bin_indices, outcomes)[is_kept] / bin_sizes[is_kept]
    return mean_probabilities, observed_frequencies
