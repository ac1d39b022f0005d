"""Confusion matrices, and the accuracy of the cost × optimizer grid as a heatmap."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from separatrix.optimizer_benchmark.comparison import format_optimizer_names
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ModelPlotInputs, RunPlotInputs
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import COST_PALETTE, OPTIMIZER_PALETTE, sort_by_palette
from separatrix.utils.formatting import format_score
from separatrix.utils.typing import Array

_MAX_DETAILED_CLASS_COUNT = 4  # up to here, a cell fits both a count and a proportion
_DETAILED_FORMAT, _COUNT_FORMAT, _PERCENT_FORMAT = "{count}\n{share:.0%}", "{count}", "{percent}"
_MATRIX_CAPTION = (
    "Rows are actual classes, so each row's proportions add up to 100%; errors lie off the "
    "diagonal."
)


def plot_accuracy_grid(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    if len(inputs.runs) < 2:
        return
    if any("test_accuracy" in run.summary_row for run in inputs.runs):
        subset_name, accuracy_column = "held-out", "test_accuracy"
    else:
        subset_name, accuracy_column = "training", "train_accuracy"
    configs = [run.config for run in inputs.runs] + inputs.not_applicable
    runs = {(run.cost, run.optimizer): run for run in inputs.runs}
    rows = [
        (cost, optimizer, *_get_accuracy_cell(runs.get((cost, optimizer)), accuracy_column))
        for optimizer in sort_by_palette(
            (config.optimizer for config in configs), OPTIMIZER_PALETTE
        )
        for cost in sort_by_palette((config.cost for config in configs), COST_PALETTE)
    ]
    table = pd.DataFrame(rows, columns=["cost", "optimizer", accuracy_column, "label"])
    accuracies = primitives.pivot_in_order(table, "optimizer", "cost", accuracy_column)
    labels = primitives.pivot_in_order(table, "optimizer", "cost", "label")

    figure = layout.create_figure((0.24 * len(accuracies) + 0.8) * layout.get_text_scale())
    ax, page_width = figure.add_subplot(), layout.get_page_width()
    layout.set_title(ax, f"{subset_name} accuracy", page_width)
    values = accuracies.to_numpy()
    high = np.nanmax(values, initial=0.1)
    low = np.nanmin(values, initial=high - 0.1)  # a narrower color range would exaggerate noise
    primitives.draw_heatmap(
        ax, values, labels.to_numpy(), accuracies.index, accuracies.columns, page_width, (low, high)
    )
    full_names = format_optimizer_names(configs)
    caption = (
        f"Each pair's {subset_name} accuracy from one split and one start, so small differences "
        "are noise. Darker is better; n/a marks a pair that is not applicable. "
        f"The optimizers: {', '.join(full_names[name] for name in accuracies.index)}."
    )
    yield FigureSpec("accuracy_grid", figure, "Accuracy of every pair", caption, table)


def _get_accuracy_cell(run: RunResult | None, accuracy_column: str) -> tuple[float, str]:
    """Return the accuracy and its label. For a missing accuracy, the label gives the reason."""
    if run is None:
        return np.nan, "n/a"
    accuracy = run.summary_row.get(accuracy_column, np.nan)
    reason = "diverged" if run.is_finished else run.summary_row["status"]
    return accuracy, format_score(accuracy) or reason


def plot_run_confusion(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    matrices = {}
    for run in sorted(inputs.featured_runs, key=lambda run: run.summary_row["train_misclassified"]):
        matrix = run.confusion if inputs.trains_on_all_rows else run.test_confusion
        if matrix is not None:
            matrices[run.label] = matrix
    if not matrices:
        return
    table = _build_confusion_table("run", matrices, inputs.dataset.schema.classes)
    subset_name = "training" if inputs.trains_on_all_rows else "held-out"
    title = f"Confusion of runs, on {subset_name} rows"
    caption = (
        f"On {subset_name} rows, for the runs with the fewest training errors. {_MATRIX_CAPTION}"
    )
    yield FigureSpec("run_confusion", _draw_matrices(table, "run"), title, caption, table)


def plot_model_confusion(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    matrices = {
        name: inputs.evaluations.pool_predictions(result.prediction).confusion
        for name, result in inputs.ranked_models.items()
    }
    if not matrices:
        return
    table = _build_confusion_table("model", matrices, inputs.dataset.schema.classes)
    figure = _draw_matrices(table, "model")
    caption = f"Held-out predictions of all folds and repeats. {_MATRIX_CAPTION}"
    yield FigureSpec("confusion", figure, "Confusion matrices", caption, table)


def _build_confusion_table(
    name_column: str, matrices: dict[str, Array], class_names: list[str]
) -> pd.DataFrame:
    """Tabulate all matrices if the classes are few, and otherwise only the first."""
    names = list(matrices)
    if len(class_names) > _MAX_DETAILED_CLASS_COUNT:
        names = names[:1]
    counts = np.array([matrices[name] for name in names])
    proportions = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    index = pd.MultiIndex.from_product(
        [names, class_names, class_names], names=[name_column, "actual", "predicted"]
    )
    table = pd.DataFrame({"count": counts.ravel(), "share": proportions.ravel()}, index)
    return table.reset_index()


def _draw_matrices(table: pd.DataFrame, name_column: str) -> Figure:
    class_names = list(table.actual.unique())
    class_count = len(class_names)
    label_margin = min(0.6, 0.05 * max(map(len, class_names)))
    if class_count <= _MAX_DETAILED_CLASS_COUNT:
        panels = {
            name: (cells, _DETAILED_FORMAT)
            for name, cells in table.groupby(name_column, sort=False)
        }
        min_width = 0.35 + 0.32 * class_count + label_margin / 2
        max_height = 0.6 + 0.35 * class_count
    else:
        name = table[name_column].iat[0]
        panels = {
            f"{name}: counts": (table, _COUNT_FORMAT),
            f"{name}: % of row": (table, _PERCENT_FORMAT),
        }
        min_width = 0.6 + 0.22 * class_count + label_margin
        max_height = min(5.5, min_width + 0.3)

    figure, axes = layout.create_panels(
        list(panels),
        min_width=min_width,
        aspect=0.9,
        max_height=max_height,
        extra_height=label_margin + 0.2,
    )
    column_count = layout.count_grid_columns(axes)
    panel_width = layout.get_page_width() / column_count
    for index, (ax, (cells, cell_format)) in enumerate(zip(axes, panels.values(), strict=True)):
        _draw_matrix(ax, cells, cell_format, class_names, panel_width)
        if index % column_count:
            ax.set_yticks([])
        if index + column_count < len(axes):
            ax.set_xticks([])
    layout.label_outer_axes(axes, "predicted", "actual")
    return figure


def _draw_matrix(
    ax: Axes, cells: pd.DataFrame, cell_format: str, class_names: list[str], panel_width: float
) -> None:
    class_count = len(class_names)
    shape, is_detailed = (class_count, class_count), class_count <= _MAX_DETAILED_CLASS_COUNT
    texts = [
        cell_format.format(count=count, share=proportion, percent=round(100 * proportion))
        if count or is_detailed
        else ""
        for count, proportion in zip(cells["count"], cells.share, strict=True)
    ]
    row_length = max(map(len, texts)) * class_count
    texts_fit = is_detailed or row_length <= layout.count_fitting_characters(panel_width)
    values = cells["count"] / cells["count"].max() if cell_format == _COUNT_FORMAT else cells.share
    primitives.draw_heatmap(
        ax,
        values.to_numpy().reshape(shape),
        annotations=np.reshape(texts, shape) if texts_fit else None,
        row_names=class_names,
        column_names=class_names,
        panel_width=max(panel_width, 2.4),
        limits=(0, 1),
    )
    ax.set_box_aspect(0.8 if panel_width > 2.8 and is_detailed else None)
