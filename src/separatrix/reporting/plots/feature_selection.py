"""How often each feature is selected, and the top-weighted terms of text features."""

from collections.abc import Iterator

import pandas as pd

from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import GENERIC_PALETTE, get_class_color

_MAX_BAR_COUNT = 15
_MAX_MODEL_COUNT = 4
_MAX_CLASS_COUNT = 12
_MIN_SELECTION_PANEL_WIDTH, _MIN_TERM_PANEL_WIDTH = 3.0, 2.0  # inches


def plot_selection_frequency(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    selections = pd.DataFrame(inputs.comparison.tables["selection"])
    if selections.empty or inputs.dataset.schema.image_shape:
        return
    selecting_models = set(selections.model)
    model_names = [name for name in inputs.ranked_models if name in selecting_models]
    model_names = model_names[:_MAX_MODEL_COUNT]
    table = pd.concat(
        selections[selections.model == name].head(_MAX_BAR_COUNT) for name in model_names
    )

    figure, axes = layout.create_panels(
        model_names,
        min_width=_MIN_SELECTION_PANEL_WIDTH,
        aspect=None,
        max_height=0.14 * table.model.value_counts().max() + 0.55,
        sharex=True,
    )
    panel_width = layout.compute_panel_width(len(model_names), _MIN_SELECTION_PANEL_WIDTH)
    is_binary = inputs.dataset.class_count == 2
    positive_color = GENERIC_PALETTE.get_style(2)["color"]
    negative_color = GENERIC_PALETTE.get_style(1)["color"]
    for ax, (_, rows) in zip(axes, table.groupby("model", sort=False), strict=True):
        labels = rows.column if is_binary else rows.column + " → " + rows["class"]
        primitives.draw_bars(
            ax, list(labels), rows.share_positive.to_numpy(), panel_width, color=positive_color
        )
        ax.barh(range(len(rows)), -rows.share_negative, height=0.7, color=negative_color)
        ax.set_xticks([-1, -0.5, 0, 0.5, 1], ["100%", "50%", "0", "50%", "100%"])
        ax.set_xlim(-1.05, 1.05)
    layout.label_outer_axes(axes, "share of the fits that use it")

    class_label = truncate_label(table["class"].iloc[0]) if is_binary else "its class"
    swatch = {"marker": "s", "linestyle": ""}
    legend_entries = {
        f"higher speaks against {class_label}": swatch | {"color": negative_color},
        f"higher speaks for {class_label}": swatch | {"color": positive_color},
    }
    layout.add_legend(figure, legend_entries)
    caption = (
        "How often each column is used by the fits of the outer folds, and with which sign. Folds "
        "share most of their rows, so a full bar is no proof. Of columns that carry the same "
        "information, a lasso tends to select one."
    )
    yield FigureSpec("selection", figure, "Selected columns", caption, table)


def plot_top_terms(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    text_models = [
        name for name, coefficients in inputs.coefficients.items() if coefficients.top_terms
    ]
    if not text_models:
        return
    recommended_model = inputs.comparison.recommended_model
    model_name = recommended_model if recommended_model in text_models else text_models[0]
    terms = pd.DataFrame(
        row for row in inputs.comparison.tables["words"] if row["model"] == model_name
    ).sort_values("weight", ascending=False, kind="stable")
    all_class_names = inputs.dataset.schema.classes
    class_names = [name for name in all_class_names if name in set(terms["class"])]
    class_names = class_names[:_MAX_CLASS_COUNT]
    table = pd.concat(terms[terms["class"] == name].head(_MAX_BAR_COUNT) for name in class_names)

    figure, axes = layout.create_panels(
        class_names,
        min_width=_MIN_TERM_PANEL_WIDTH,
        aspect=None,
        max_height=0.14 * table["class"].value_counts().max() + 0.55,
        sharex=True,
    )
    panel_width = layout.compute_panel_width(len(class_names), _MIN_TERM_PANEL_WIDTH)
    for ax, (class_name, rows) in zip(axes, table.groupby("class", sort=False), strict=True):
        labels = list(rows.word)
        if table.column.nunique() > 1:
            columns = truncate_labels(rows.column, 10)
            labels = [f"{column}: {term}" for column, term in zip(columns, labels, strict=True)]
        color = get_class_color(all_class_names.index(class_name))
        primitives.draw_bars(ax, labels, rows.weight.to_numpy(), panel_width, color=color)
    layout.label_outer_axes(axes, "weight")
    caption = (
        f"The words and pairs of words with the largest weights for each class in {model_name}, "
        "refitted on all training rows."
    )
    yield FigureSpec("telling_words", figure, "Top-weighted terms", caption, table)
