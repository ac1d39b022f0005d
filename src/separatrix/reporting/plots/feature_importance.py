"""Permutation importances and coefficients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns

from separatrix.metrics.classification import METRICS
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.layout import FigureSpec

_MAX_BAR_COUNT = 15
_MAX_MODEL_COUNT = 4


def plot_importance(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.comparison.tables["importance"])
    if table.empty:
        return
    measured_models = inputs.filter_models(lambda result: result.importance.size)
    model_names = list(measured_models)[:_MAX_MODEL_COUNT]
    table = table[table.model.isin(model_names)]
    totals = table.groupby("column", sort=False).importance.sum()
    if len(totals) > _MAX_BAR_COUNT:
        totals = totals[totals != 0]
    top_columns = list(totals.sort_values(ascending=False, kind="stable").index[:_MAX_BAR_COUNT])
    table = table[table.column.isin(top_columns)].astype({"spread": float})
    if table.empty:
        return

    height = 0.14 * len(top_columns) + 0.5
    figure, axes = layout.create_panels(
        model_names, aspect=None, max_height=height, sharex=True, sharey=True
    )
    for ax, name in zip(axes, model_names, strict=True):
        rows = table[table.model == name]
        sns.barplot(
            rows,
            x="importance",
            y="column",
            order=top_columns,
            errorbar=None,
            saturation=1,
            color=inputs.model_styles[name]["color"],
            width=0.7,
            ax=ax,
        )
        low, high = rows.importance - rows.spread, rows.importance + rows.spread
        ax.hlines(rows.column.map(top_columns.index), low, high, color="#999999", linewidth=0.6)
        ax.set_xlabel("")
    for ax in axes:  # after all bars, since seaborn resets the labels of the shared axis
        primitives.label_bars(ax, top_columns, layout.get_page_width() * 0.6)
    layout.label_outer_axes(axes, f"{METRICS[inputs.evaluations.metric].label} lost")
    caption = (
        "How much worse the leading models do on held-out rows when one source column is shuffled, "
        "with the standard deviation over folds. Columns that carry the same information "
        "mask each other."
    )
    yield FigureSpec("importance", figure, "Permutation importance", caption, table)


def plot_coefficients(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    by_model = inputs.coefficients
    if not by_model or inputs.dataset.schema.image_shape:
        return
    model_name = min(by_model, key=lambda name: by_model[name].weights.shape[1])
    coefficients, class_names = by_model[model_name], inputs.dataset.schema.classes
    magnitudes = np.abs(coefficients.weights).max(axis=0)
    top_indices = np.argsort(-magnitudes, kind="stable")[:_MAX_BAR_COUNT]
    rows = [
        (model_name, coefficients.names[column_index], class_names[class_index], weight)
        for column_index in top_indices
        for class_index, weight in zip(
            coefficients.classes, coefficients.weights[:, column_index], strict=True
        )
    ]
    table = pd.DataFrame(rows, columns=["model", "column", "class", "weight"])

    weights = primitives.pivot_in_order(table, "column", "class", "weight")
    has_one_output, page_width = len(weights.columns) == 1, layout.get_page_width()
    figure, (ax,) = layout.create_panels(
        [model_name],
        aspect=None,
        max_height=0.15 * len(top_indices) + 0.5,
        extra_height=0.2 if has_one_output else 0.8,
    )
    if has_one_output:
        color = inputs.model_styles[model_name]["color"]
        primitives.draw_bars(
            ax, list(table.column), table.weight.to_numpy(), page_width, color=color
        )
        max_length = layout.count_fitting_characters(page_width / 4)
        ax.set_xlabel(f"weight toward {truncate_label(weights.columns[0], max_length)}")
    else:
        max_magnitude = table.weight.abs().max()
        mesh = primitives.draw_heatmap(
            ax,
            weights.to_numpy(),
            annotations=None,
            row_names=weights.index,
            column_names=weights.columns,
            panel_width=page_width,
            limits=(-max_magnitude, max_magnitude),
            colormap="RdBu_r",
        )
        figure.colorbar(mesh, ax=ax, label="weight")
    caption = (
        f"The largest weights of {model_name}, refitted on all rows. Unless scaling is off, the "
        "weight of a numeric feature is per standard deviation."
    )
    yield FigureSpec("coefficients", figure, "Coefficients", caption, table)
