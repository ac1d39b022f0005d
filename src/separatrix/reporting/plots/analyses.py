"""Figures for a paper about a prediction model: calibration, odds ratios, subgroups and others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from separatrix.analysis.odds_ratios import INTERCEPT_TERM
from separatrix.analysis.thresholds import TREAT_ALL, TREAT_NONE
from separatrix.metrics.classification import METRICS
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import AnalysisPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import (
    REFERENCE_LINE_STYLE,
    ArtistStyle,
    get_class_color,
    get_class_style,
)
from separatrix.utils.typing import Array

_MAX_TERM_COUNT = 30
_MAX_SUBGROUP_COUNT = 60
_INTERVAL_COLUMNS = ["estimate", "ci_low", "ci_high"]
_DEFAULT_STRATEGY_STYLES: dict[str, ArtistStyle] = {
    TREAT_ALL: {"color": "#777777", "linestyle": "dashed"},
    TREAT_NONE: {"color": "black"},
}


def plot_contrasts(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.analysis.tables["contrasts"])
    if table.empty:
        return
    figure, (ax,) = layout.create_panels([""], aspect=None, max_height=0.2 * len(table) + 0.3)
    _draw_intervals(ax, table, list(table["first"] + " − " + table["second"]), "black")
    ax.axvline(0, **REFERENCE_LINE_STYLE)
    ax.set_xlabel(f"difference in {_format_metric_label(table)}")
    caption = "Each planned comparison, on the same held-out rows, with its 95% interval."
    yield FigureSpec("contrasts", figure, "Contrasts", caption, table)


def plot_calibration(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    curves = pd.DataFrame(inputs.analysis.curves["calibration"])
    if curves.empty:
        return
    histograms = pd.DataFrame(inputs.analysis.curves["risks"])
    table = pd.concat([curves, histograms], ignore_index=True)
    model_names = list(curves.model.unique())
    class_colors = {
        name: get_class_color(index) for index, name in enumerate(inputs.dataset.schema.classes)
    }
    figure, axes = layout.create_panels(
        model_names, min_width=1.6, aspect=1.15, max_height=2.8, sharey=True
    )
    for ax, name in zip(axes, model_names, strict=True):
        model_rows = table[table.model == name]
        is_histogram_row = model_rows["class"].notna()
        style = inputs.model_styles[name] | {"markevery": 0.2}
        _draw_curve_with_band(ax, model_rows[~is_histogram_row], "risk", style)
        ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
        ax.set(xlim=(0, 1), ylim=(-0.25, 1), yticks=[0, 0.5, 1], xticks=[0, 0.5, 1])
        _draw_risk_histogram(ax, model_rows[is_histogram_row], class_colors)
    layout.label_outer_axes(axes, f"risk of {_format_outcome(inputs)}", "observed share")
    layout.add_legend(
        figure,
        {
            name: {"linewidth": 5, "alpha": 0.6, "color": color}
            for name, color in class_colors.items()
        },
    )
    caption = (
        "The observed frequency of the outcome at each held-out risk, smoothed, with a 95% band. "
        "A calibrated model follows the diagonal. The bars below count the rows at each risk."
    )
    yield FigureSpec("calibration", figure, "Calibration", caption, table)


def _draw_risk_histogram(ax: Axes, counts: pd.DataFrame, class_colors: dict[str, str]) -> None:
    inset = ax.inset_axes((0, 0, 1, 0.18), xlim=(0, 1))
    sns.histplot(
        counts,
        x="risk",
        weights="rows",
        hue="class",
        palette=class_colors,
        bins=counts.risk.nunique(),
        binrange=(0, 1),
        multiple="stack",
        element="step",
        alpha=0.6,
        linewidth=0,
        legend=False,
        ax=inset,
    )
    inset.set_axis_off()


def plot_decision_curves(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.analysis.curves["decisions"])
    if table.empty:
        return
    figure, (ax,) = layout.create_panels([""], aspect=0.6, max_height=2.4)
    styles = inputs.model_styles | _DEFAULT_STRATEGY_STYLES
    legend_entries = {name: styles[name] for name in table.model.unique()}
    for name, style in legend_entries.items():
        curve = table[table.model == name]
        if name in _DEFAULT_STRATEGY_STYLES:
            ax.plot(curve.threshold, curve.estimate, linewidth=0.8, **style)
        else:
            _draw_curve_with_band(ax, curve, "threshold", style | {"markevery": 0.15})
    max_benefit = max(table.estimate.max(), 0.01)
    ax.set(xlabel="threshold", ylabel="net benefit", xlim=(0, table.threshold.max()))
    ax.set_ylim(-0.15 * max_benefit, 1.15 * max_benefit)
    layout.add_legend(figure, legend_entries)
    caption = (
        "True positives per held-out row, minus false positives weighted by the threshold's odds, "
        "with 95% bands. A model is useful at the thresholds where it lies above treating all and "
        "treating none."
    )
    yield FigureSpec("decision_curves", figure, "Decision curves", caption, table)


def plot_odds_ratios(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    all_terms = pd.DataFrame(inputs.analysis.tables["odds_ratios"])
    if all_terms.empty:
        return
    all_terms = all_terms[(all_terms.term != INTERCEPT_TERM) & (all_terms.coefficient != 0)]
    if all_terms.empty:
        return
    models_with_intervals = list(all_terms.model[all_terms.ci_low.notna()].unique())
    term_counts = all_terms.model.value_counts()
    model_name = max(
        models_with_intervals or all_terms.model.unique(),
        key=lambda name: (term_counts[name], name in inputs.analysis.focus_models),
    )
    terms = all_terms[all_terms.model == model_name]
    largest_index = terms.coefficient.abs().nlargest(_MAX_TERM_COUNT).index
    table = terms.loc[largest_index.sort_values()]

    figure, (ax,) = layout.create_panels(
        [model_name], aspect=None, max_height=0.15 * len(table) + 0.4
    )
    clipped_intervals = table[_INTERVAL_COLUMNS].clip(1e-12, 1e12)
    color = inputs.model_styles[model_name]["color"]
    _draw_intervals(ax, clipped_intervals, list(table.term), color)
    ax.axvline(1, **REFERENCE_LINE_STYLE)
    primitives.set_log_scale(ax.xaxis)
    ax.set_xlabel(f"odds ratio for {_format_outcome(inputs)}")

    caption = (
        f"For {inputs.analysis.outcome}, per unit of a numeric feature or against the "
        "named level, in the saved model"
    )
    if len(table) < len(terms):
        caption += f"; the {len(table)} largest of {len(terms)}"
    caption += ". Lines are 95% intervals." if models_with_intervals else f" ({terms.note.iat[0]})."
    yield FigureSpec("odds_ratios", figure, "Odds ratios", caption, table)


def plot_partial_dependence(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.analysis.curves["effects"])
    if table.empty:
        return
    panels = list(dict.fromkeys(zip(table.model, table.column, strict=True)))
    figure, axes = layout.create_panels(
        [model_name for model_name, _ in panels],
        min_width=1.4,
        aspect=1.25 if table.level.notna().any() else 0.95,  # rotated labels need more height
        max_height=2.0,
        sharey=True,
    )
    class_styles = {
        name: get_class_style(index)
        for index, name in enumerate(inputs.dataset.schema.classes)
        if name in set(table["class"])
    }
    column_count = layout.count_grid_columns(axes)
    for panel_index, (ax, (model_name, column)) in enumerate(zip(axes, panels, strict=True)):
        panel_rows = table[(table.model == model_name) & (table.column == column)]
        for index, (class_name, style) in enumerate(class_styles.items()):
            curve = panel_rows[panel_rows["class"] == class_name]
            if curve.level.isna().all():
                _draw_numeric_dependence(ax, curve, style)
            else:
                offset = 0.12 * (index - (len(class_styles) - 1) / 2)
                _draw_categorical_dependence(ax, curve, style, offset)
        ax.set_xlabel(truncate_label(column, 22))
        ax.set_ylabel("probability" if panel_index % column_count == 0 else "")
    layout.add_legend(figure, class_styles)
    caption = (
        "Partial dependence: the saved model's mean probability when one leading column is set to "
        "each value and the others stay as they are. Bands are interquartile ranges over the rows, "
        "not confidence intervals. A model without probabilities shows the proportion of rows that "
        "it assigns to the class."
    )
    yield FigureSpec("effects", figure, "Effects of the leading columns", caption, table)


def _draw_numeric_dependence(ax: Axes, curve: pd.DataFrame, style: ArtistStyle) -> None:
    ax.fill_between(curve.value, curve.q1, curve.q3, color=style["color"], alpha=0.2, linewidth=0)
    ax.plot(curve.value, curve["mean"], markersize=2, **style)
    ax.locator_params(axis="x", nbins=4)


def _draw_categorical_dependence(
    ax: Axes, levels: pd.DataFrame, style: ArtistStyle, offset: float
) -> None:
    positions = np.arange(len(levels)) + offset
    ax.vlines(positions, levels.q1, levels.q3, style["color"], alpha=0.3, linewidth=4)
    ax.plot(positions, levels["mean"], linestyle="none", **style)
    ax.set_xticks(range(len(levels)), truncate_labels(levels.level, 14))
    primitives.rotate_x_labels(ax)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def plot_subgroups(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.analysis.tables["subgroups"])
    model_names = inputs.analysis.focus_models
    if table.empty or not model_names:
        return
    table = table[table.model.isin(model_names)].groupby("model").head(_MAX_SUBGROUP_COUNT)
    subgroup_count = (table.model == model_names[0]).sum()
    figure, axes = layout.create_panels(
        model_names,
        min_width=1.8,
        aspect=None,
        max_height=0.17 * subgroup_count + 0.5,
        sharex=True,
        sharey=True,
    )
    for ax, name in zip(axes, model_names, strict=True):
        subgroups = table[table.model == name]
        labels = [f"{row.column}: {row.value} ({row.rows})" for row in subgroups.itertuples()]
        color = inputs.model_styles[name]["color"]
        _draw_intervals(ax, subgroups, labels, color, is_hollow=subgroups.too_small.to_numpy())
    layout.label_outer_axes(axes, _format_metric_label(table))
    caption = (
        "With 95% intervals, and row counts in brackets. Hollow points mark subgroups that are too "
        "small to judge."
    )
    yield FigureSpec("subgroups", figure, "Subgroups", caption, table)


def plot_learning_curve(inputs: AnalysisPlotInputs) -> Iterator[FigureSpec]:
    table = pd.DataFrame(inputs.analysis.tables["learning_curve"])
    if table.empty:
        return
    figure, (ax,) = layout.create_panels([""], aspect=0.6, max_height=2.4)
    legend_entries = {name: inputs.model_styles[name] for name in table.model.unique()}
    for name, style in legend_entries.items():
        curve = table[table.model == name]
        if name in inputs.analysis.focus_models:
            _draw_curve_with_band(ax, curve, "rows", style)
        else:
            ax.plot(curve.rows, curve.estimate.astype(float), linewidth=0.7, **style)
    primitives.set_log_scale(ax.xaxis)
    ax.set(xlabel="training rows", ylabel=_format_metric_label(table))
    layout.add_legend(figure, legend_entries)
    caption = (
        "Each model tuned and fitted on part of its training rows, and scored on the same held-out "
        "rows. Bands are 95% intervals. A model whose curve still improves at its end would gain "
        "from more rows."
    )
    yield FigureSpec("learning_curve", figure, "Learning curves", caption, table)


def _format_metric_label(table: pd.DataFrame) -> str:
    return f"held-out {METRICS[table.metric.iat[0]].label}"


def _format_outcome(inputs: AnalysisPlotInputs) -> str:
    """Prefix a short class label such as 1 or yes with the name of the target column."""
    label = inputs.analysis.positive_label
    if len(label) < 6:
        return f"{truncate_label(inputs.dataset.schema.target, 14)} = {label}"
    return truncate_label(label, 18)


def _draw_curve_with_band(ax: Axes, table: pd.DataFrame, x_column: str, style: ArtistStyle) -> None:
    estimate, low, high = table[_INTERVAL_COLUMNS].to_numpy(float).T
    ax.fill_between(table[x_column], low, high, color=style["color"], alpha=0.18, linewidth=0)
    ax.plot(table[x_column], estimate, **style)


def _draw_intervals(
    ax: Axes, table: pd.DataFrame, labels: list[str], color: str, is_hollow: Array | bool = False
) -> None:
    """Draw a forest plot: one estimate and its interval per row of `table`."""
    estimate, low, high = table[_INTERVAL_COLUMNS].to_numpy(float).T
    positions = np.arange(len(table))
    ax.hlines(positions, low, high, color, linewidth=1.2)
    fill_colors = np.where(np.broadcast_to(is_hollow, len(table)), "white", color)
    ax.scatter(estimate, positions, 14, fill_colors, edgecolors=color, zorder=3)
    for position in positions[np.isnan(estimate)]:
        ax.text(0.02, position, "no estimate", transform=ax.get_yaxis_transform(), va="center")
    max_length = min(40, layout.count_fitting_characters(layout.get_page_width() * 0.45))
    ax.set_yticks(positions, truncate_labels(labels, max_length))
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
