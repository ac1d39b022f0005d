"""Inner cross-validation scores by hyperparameter: validation curves and grid heatmaps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from separatrix.metrics.classification import METRICS
from separatrix.model_selection.results import CrossValidationResult
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import ArtistStyle
from separatrix.utils.formatting import format_score, format_setting_value
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array

_FINAL_SEARCH = "all rows"  # in the column `search`: the search that tuned the saved model
_MIN_GRID_PANEL_WIDTH = 2.8  # inches


def plot_validation_curves(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(
        {"model": name} | row
        for name, result in _get_tuned_models(inputs).items()
        for row in _generate_curve_rows(result)
    )
    if table.empty:
        return
    curves = table.groupby(["model", "setting"], sort=False)
    figure, axes = layout.create_panels([name for (name, _), _ in curves], max_height=2.2)
    for ax, ((name, parameter), rows) in zip(axes, curves, strict=True):
        _draw_validation_curve(ax, rows, inputs.model_styles[name] | {"linestyle": "-"})
        ax.set(xlabel=truncate_label(parameter), ylabel=METRICS[rows.metric.iat[0]].label)
        ax.locator_params(axis="y", nbins=4)
        ax.set_ymargin(0.1)
    caption = (
        "The inner folds' score against each tuned setting, with the others at their best, in the "
        "search on all rows. The ring marks the selected value, which the saved model has. These "
        "scores made that selection, so they are optimistic. Bands span the same searches within "
        "the outer folds."
    )
    if table.inner_score[table.search == _FINAL_SEARCH].isna().any():
        caption += " Values without a score have no point; boosting stops once its loss rises."
    yield FigureSpec("validation_curves", figure, "Validation curves", caption, table)


def _draw_validation_curve(ax: Axes, rows: pd.DataFrame, style: ArtistStyle) -> None:
    """Draw the final search as a line, and the range of the outer folds' searches as a band."""
    is_final = rows.search == _FINAL_SEARCH
    positions = _configure_parameter_axis(ax, list(rows.value[is_final]))
    search_count = len(rows) // len(positions)
    rows = rows.assign(position=np.tile(positions, search_count))
    final_rows = rows[is_final].sort_values("position")
    scored_positions = final_rows.position[final_rows.inner_score.notna()]
    fold_rows = rows[~is_final & rows.position.isin(scored_positions)]
    if fold_rows.inner_score.notna().any():
        sns.lineplot(
            fold_rows,
            x="position",
            y="inner_score",
            color=style["color"],
            lw=0,
            errorbar=("pi", 100),
            err_kws={"alpha": 0.13, "linewidth": 0},
            ax=ax,
        )
    ax.plot(final_rows.position, final_rows.inner_score, **style)
    selected = final_rows[final_rows.chosen]
    ax.plot(selected.position, selected.inner_score, "o", color="black", mfc="none", ms=8, mew=0.7)


def _generate_curve_rows(result: CrossValidationResult) -> Iterator[TableRow]:
    scores_by_search = {_FINAL_SEARCH: result.refit.inner_scores} | {
        f"fold {index}": fold.tuning.inner_scores for index, fold in enumerate(result.folds)
    }
    for parameter in _list_varied_parameters(result):
        values = result.model.tune[parameter]
        selected_index = values.index(result.refit.hyperparameters[parameter])
        table_values = values if _are_numeric(values) else list(map(format_setting_value, values))
        for search, scores in scores_by_search.items():
            if scores is None:
                continue
            for index, score in enumerate(_compute_profile_scores(result, scores, parameter)):
                yield {
                    "setting": parameter,
                    "value": table_values[index],
                    "search": search,
                    "metric": result.model.metric,
                    "inner_score": score,
                    "chosen": search == _FINAL_SEARCH and index == selected_index,
                }


def plot_tuning_grids(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    models = {
        name: result
        for name, result in _get_tuned_models(inputs).items()
        if len(_list_varied_parameters(result)) > 1
    }
    if not models:
        return
    table = pd.DataFrame(
        {"model": name} | row
        for name, result in models.items()
        for row in _generate_grid_rows(result)
    )
    titles = [f"{name}: {METRICS[result.model.metric].label}" for name, result in models.items()]
    figure, axes = layout.create_panels(
        titles, min_width=_MIN_GRID_PANEL_WIDTH, aspect=0.55, max_height=1.6
    )
    panel_width = layout.compute_panel_width(len(models), _MIN_GRID_PANEL_WIDTH)
    for ax, (_, rows) in zip(axes, table.groupby("model", sort=False), strict=True):
        _draw_tuning_grid(ax, rows, panel_width)
    caption = (
        "The inner folds' score of each pair of settings, in the search on all rows. Darker is "
        "better, and the darkest was chosen. A grey cell has no score."
    )
    yield FigureSpec("tuning_grids", figure, "Tuning grids", caption, table)


def _draw_tuning_grid(ax: Axes, rows: pd.DataFrame, panel_width: float) -> None:
    grid = primitives.pivot_in_order(rows, "down_value", "across_value", "inner_score")
    scores, first_row = grid.to_numpy(float), rows.iloc[0]
    row_count, column_count = scores.shape
    annotations = None
    if row_count <= 10 and 6 * column_count <= layout.count_fitting_characters(panel_width):
        annotations = [[format_score(score) or "–" for score in row] for row in scores]
    colormap = "Blues" if METRICS[first_row.metric].sign > 0 else "Blues_r"
    mesh = primitives.draw_heatmap(
        ax, scores, annotations, grid.index, grid.columns, panel_width, colormap=colormap
    )
    if annotations is None:
        ax.figure.colorbar(mesh, ax=ax)
    ax.set(xlabel=truncate_label(first_row.across), ylabel=truncate_label(first_row.down))


def _generate_grid_rows(result: CrossValidationResult) -> Iterator[TableRow]:
    """Yield the scores over the two parameters with the most candidate values."""
    candidates, scores = result.model.tune, result.refit.inner_scores
    assert scores is not None
    parameters = sorted(_list_varied_parameters(result), key=lambda name: len(candidates[name]))
    row_parameter, column_parameter = parameters[-2:]
    grid = _compute_profile_scores(result, scores, row_parameter, column_parameter)
    for (row, column), score in np.ndenumerate(grid):
        yield {
            "down": row_parameter,
            "down_value": format_setting_value(candidates[row_parameter][row]),
            "across": column_parameter,
            "across_value": format_setting_value(candidates[column_parameter][column]),
            "metric": result.model.metric,
            "inner_score": score,
        }


def _get_tuned_models(inputs: ModelPlotInputs) -> dict[str, CrossValidationResult]:
    return inputs.filter_models(lambda result: result.refit.inner_scores is not None)


def _list_varied_parameters(result: CrossValidationResult) -> list[str]:
    return [name for name in sorted(result.model.tune) if len(result.model.tune[name]) > 1]


def _compute_profile_scores(
    result: CrossValidationResult, scores: Array, *parameters: str
) -> Array:
    """Return the best of `scores` over all other parameters, with one axis per parameter."""
    candidates, sign = result.model.tune, METRICS[result.model.metric].sign
    all_parameters = sorted(candidates)
    signed_scores = sign * scores.reshape([len(candidates[name]) for name in all_parameters])
    kept_axes = [all_parameters.index(name) for name in parameters]
    signed_scores = np.moveaxis(signed_scores, kept_axes, range(len(parameters)))
    kept_shape = signed_scores.shape[: len(parameters)]
    return sign * np.fmax.reduce(signed_scores.reshape(*kept_shape, -1), axis=-1)


def _are_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _configure_parameter_axis(ax: Axes, values: list[Any]) -> Array:
    """Set the scale and ticks of the x axis, and return the position of each value."""
    is_numeric = _are_numeric(values)
    positions = np.array(values, float) if is_numeric else np.arange(len(values), dtype=float)
    is_skewed = positions.mean() > 1.15 * np.median(positions)
    if is_numeric and positions.min() > 0 and is_skewed:
        ax.set_xlim(positions.min() / 1.5, positions.max() * 1.5)
        primitives.set_log_scale(ax.xaxis, tick_count=4)
    if not is_numeric or len(values) <= 4:
        max_length = max(4, 24 // len(values))
        labels = [truncate_label(format_setting_value(value), max_length) for value in values]
        ax.set_xticks(positions, labels)
        ax.set_xmargin(0.1)
    return positions
