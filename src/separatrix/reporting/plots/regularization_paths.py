"""Regularization paths: a linear model's weights against the strength of its penalty."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import GENERIC_PALETTE

_MAX_L2_CURVE_COUNT = 68
_LABELLED_L2_CURVE_COUNT = 8
_LABELLED_LASSO_CURVE_COUNT = 6


def plot_l2_path(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    by_model = {
        name: coefficients
        for name, coefficients in inputs.coefficients.items()
        if coefficients.path is not None
    }
    if not by_model:
        return
    model_name = min(by_model, key=lambda name: len(by_model[name].names))
    coefficients, class_names = by_model[model_name], inputs.dataset.schema.classes
    assert coefficients.path is not None and coefficients.penalties is not None
    penalty_count, output_count, column_count = coefficients.path.shape
    curves = coefficients.path.reshape(penalty_count, -1)
    curves_by_magnitude = np.argsort(-np.abs(curves).mean(axis=0), kind="stable")
    rows = []
    for rank, curve_index in enumerate(curves_by_magnitude[:_MAX_L2_CURVE_COUNT]):
        output_index, column_index = divmod(curve_index, column_count)
        class_name = class_names[coefficients.classes[output_index]]
        key = model_name, rank, coefficients.names[column_index], class_name
        points = zip(coefficients.penalties, curves[:, curve_index], strict=True)
        rows += [(*key, l2, weight) for l2, weight in points]
    table = pd.DataFrame(rows, columns=["model", "rank", "column", "class", "l2", "weight"])

    labelled = table.drop_duplicates("rank").head(_LABELLED_L2_CURVE_COUNT)
    figure, _ = _draw_paths(model_name, table, "l2", "rank", labelled, output_count)
    caption = "Weights fitted on all rows, at each strength of the penalty. The largest are named."
    yield FigureSpec("penalty_path", figure, "Weights against the penalty", caption, table)


def plot_lasso_path(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    by_model = {
        name: coefficients
        for name, coefficients in inputs.coefficients.items()
        if coefficients.lasso and coefficients.lasso.names
    }
    if not by_model:
        return
    model_name, coefficients = next(iter(by_model.items()))
    path, class_names = coefficients.lasso, inputs.dataset.schema.classes
    assert path
    # The columns of the path are ordered by when they enter the model.
    nonzero_curves = np.argwhere(np.any(path.weights, axis=0).T)
    rows = []
    for curve_index, (column_index, output_index) in enumerate(nonzero_curves):
        class_name = class_names[coefficients.classes[output_index]]
        key = model_name, curve_index, path.names[column_index], class_name
        weights = path.weights[:, output_index, column_index]
        rows += [
            (*key, l1, l1 == path.selected_penalty, count, weight)
            for l1, count, weight in zip(path.penalties, path.nonzero_counts, weights, strict=True)
        ]
    columns = ["model", "line", "column", "class", "l1", "chosen", "columns_used", "weight"]
    table = pd.DataFrame(rows, columns=columns)

    # Label the largest weights of the saved model, or of the whole path if it has none.
    candidates = table[table.chosen] if table.weight[table.chosen].any() else table
    candidates = candidates[candidates.weight != 0]
    candidates = candidates.sort_values("weight", key=abs, ascending=False, kind="stable")
    labelled = candidates.drop_duplicates("line").head(_LABELLED_LASSO_CURVE_COUNT)
    figure, ax = _draw_paths("", table, "l1", "line", labelled, len(coefficients.classes))

    path_points = table.drop_duplicates("l1")
    for l1 in path_points.l1[path_points.chosen]:
        ax.axvline(l1, color="black", linewidth=0.6, linestyle="dotted")
    max_tick_count = layout.count_fitting_characters(layout.get_page_width() / 8)
    ticks = path_points[:: 1 + len(path_points) // max_tick_count]
    count_axis = ax.secondary_xaxis("top")
    count_axis.set_ticks(ticks.l1, [f"{count:,}" for count in ticks.columns_used])
    count_axis.minorticks_off()
    count_axis.set_xlabel(f"columns that {truncate_label(model_name)} uses")
    caption = (
        "Weights fitted on all training rows, starting at the smallest penalty that makes them all "
        "zero. The dotted line is the penalty of the saved model, whose largest weights are named."
    )
    yield FigureSpec("lasso_path", figure, "The lasso's path", caption, table)


def _draw_paths(
    title: str,
    table: pd.DataFrame,
    penalty_column: str,
    curve_column: str,
    labelled: pd.DataFrame,
    output_count: int,
) -> tuple[Figure, Axes]:
    """Draw one curve per value of `curve_column`: in color if in `labelled`, otherwise in gray."""
    figure, (ax,) = layout.create_panels([title], aspect=0.7, max_height=2.5)
    weights = primitives.pivot_in_order(table, penalty_column, curve_column, "weight")
    unlabelled_weights = weights.drop(columns=labelled[curve_column]).to_numpy()
    ax.plot(weights.index, unlabelled_weights, color="#d5d5d5", linewidth=0.5)
    for slot, curve_id in enumerate(labelled[curve_column]):
        ax.plot(weights.index, weights[curve_id], **GENERIC_PALETTE.get_style(slot))
    ax.set_xmargin(0)
    primitives.set_log_scale(ax.xaxis, tick_count=8)
    ax.invert_xaxis()  # so that the weights grow to the right

    entry_length = min(44, layout.count_fitting_characters(layout.get_page_width()) - 8)
    if output_count == 1:
        labels = truncate_labels(labelled.column, entry_length - 2)
        y_label = f"weight toward {truncate_label(table['class'].iloc[0])}"
    else:
        column_labels = truncate_labels(labelled.column, entry_length // 2 - 2)
        class_labels = truncate_labels(labelled["class"], entry_length // 2 - 2)
        labels = [" → ".join(pair) for pair in zip(column_labels, class_labels, strict=True)]
        y_label = "weight"
    ax.set(xlabel=f"penalty {penalty_column}", ylabel=y_label)
    layout.add_legend(
        figure, {label: GENERIC_PALETTE.get_style(slot) for slot, label in enumerate(labels)}
    )
    return figure, ax
