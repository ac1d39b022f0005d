"""A pair plot of the classes over the most informative features."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import get_dense_values
from separatrix.preprocessing.feature_selection import compute_anova_scores
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import DataPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import ArtistStyle, get_class_style
from separatrix.utils.typing import Array

_MAX_FEATURE_COUNT = 3
_MAX_ROW_COUNT = 600
_MAX_CLASS_COUNT = 10
_MAX_LEVEL_COUNT = 8
_LOG_SCALE_RATIO = 20  # a feature whose maximum exceeds its median by this factor gets a log axis


def plot_pairs(inputs: DataPlotInputs) -> Iterator[FigureSpec]:
    dataset, schema = inputs.dataset, inputs.dataset.schema
    if schema.image_shape:  # single pixels are uninformative, and images have their own figures
        return
    classes_by_size = np.argsort(-dataset.development_counts, kind="stable")
    class_indices = np.sort(classes_by_size[:_MAX_CLASS_COUNT])
    row_indices = _sample_rows(dataset, class_indices)
    feature_indices, criterion = _select_features(inputs, row_indices)
    if not feature_indices:
        return

    features = [schema.features[index] for index in feature_indices]
    columns = get_dense_values(dataset.values)[row_indices][:, feature_indices].T
    table = pd.DataFrame(
        {
            feature.name: _decode_values(feature, values, schema.divide_by)
            for feature, values in zip(features, columns, strict=True)
        }
    )
    labels = np.array(schema.classes)[dataset.classes[row_indices]]
    table.insert(0, schema.target, labels, allow_duplicates=True)
    class_styles = {
        schema.classes[index]: get_class_style(index)
        for index in class_indices
        if schema.classes[index] in labels
    }
    figure = _draw_pair_grid(table, features, class_styles)

    caption = (
        f"{len(table):,} of {len(dataset.classes):,} rows, over the columns that {criterion}. "
        "Histograms show proportions within each class. Rows with a missing value are not drawn"
    )
    if any(feature.levels for feature in features):
        caption += ", and categories are jittered"
    if len(class_indices) < dataset.class_count:
        caption += f". Only the {len(class_indices)} largest classes are shown"
    yield FigureSpec("pairs", figure, "A first look at the data", f"{caption}.", table)


def _sample_rows(dataset: Dataset, class_indices: Array) -> Array:
    """Sample up to the same number of rows from each class, so that rare classes are visible."""
    shuffled_rows = np.random.default_rng(0).permutation(dataset.development_rows)
    max_rows_per_class = _MAX_ROW_COUNT // len(class_indices)
    rows_by_class = [
        shuffled_rows[dataset.classes[shuffled_rows] == index][:max_rows_per_class]
        for index in class_indices
    ]
    return shuffled_rows[np.isin(shuffled_rows, np.concatenate(rows_by_class))]


def _select_features(inputs: DataPlotInputs, row_indices: Array) -> tuple[list[int], str]:
    """Return the indices of the features to plot, and the criterion as a phrase for the caption."""
    features = inputs.dataset.schema.features
    values = pd.DataFrame(get_dense_values(inputs.dataset.values)[row_indices])
    scores, criterion = _score_features(inputs, values, inputs.dataset.classes[row_indices])
    is_varying = (values.max() - values.min() > 1e-9 * values.abs().max()).to_numpy()
    plottable_indices = [
        int(index)
        for index in np.argsort(-scores, kind="stable")
        if is_varying[index]
        and features[index].kind in ("number", "category")
        and len(features[index].levels) <= _MAX_LEVEL_COUNT
    ]
    return plottable_indices[:_MAX_FEATURE_COUNT], criterion


def _score_features(
    inputs: DataPlotInputs, values: pd.DataFrame, y_true: Array
) -> tuple[Array, str]:
    """Use the leading model's permutation importances, or else univariate ANOVA scores."""
    models = inputs.models
    if models and (measured_models := models.filter_models(lambda result: result.importance.size)):
        model_name, result = next(iter(measured_models.items()))
        importances = result.importance.mean(axis=0)
        # A model that spreads its weight over thousands of features depends on no single one.
        required_count = min(_MAX_FEATURE_COUNT, len(inputs.dataset.schema.features))
        if (importances > 0).sum() >= required_count:
            return importances, f"matter most to {model_name}"
    imputed_values = values.fillna(values.mean()).fillna(0).to_numpy()
    return compute_anova_scores(imputed_values, y_true), "best separate the classes individually"


def _decode_values(feature: FeatureSpec, values: Array, divisor: float) -> Array | pd.Categorical:
    """Restore the values of the source file."""
    if feature.levels:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, feature.levels)
    return values * divisor


def _draw_pair_grid(
    table: pd.DataFrame, features: list[FeatureSpec], class_styles: dict[str, ArtistStyle]
) -> Figure:
    """Draw the lower triangle. The first column of `table` holds the class labels."""
    feature_count, labels = len(features), table.iloc[:, 0].to_numpy()
    panel_width = min(layout.get_page_width() / feature_count, 2.6)
    aspect = 0.72 if panel_width > 1.5 else 1
    figure = layout.create_figure(aspect * panel_width * feature_count + 0.5)
    grid = figure.add_gridspec(feature_count, feature_count)

    coordinates = [_to_coordinates(table.iloc[:, 1 + index]) for index in range(feature_count)]
    jitters = np.random.default_rng(0).uniform(-0.3, 0.3, (feature_count, len(table)))
    jittered = [
        values + jitter if feature.levels else values
        for feature, values, jitter in zip(features, coordinates, jitters, strict=True)
    ]
    max_length = layout.count_fitting_characters(0.6 * panel_width)
    names = truncate_labels((feature.name for feature in features), max_length)
    marker_size = 2.4 if len(table) > 200 or panel_width < 1.5 else 3.4

    for column, row in combinations_with_replacement(range(feature_count), 2):
        ax = figure.add_subplot(grid[row, column])
        _scale_axis(ax.xaxis, features[column], coordinates[column])
        if row == column:
            _draw_histograms(ax, features[column], coordinates[column], labels, class_styles)
        else:
            _scale_axis(ax.yaxis, features[row], coordinates[row])
            for class_name, style in class_styles.items():
                in_class = labels == class_name
                x, y = jittered[column][in_class], jittered[row][in_class]
                ax.plot(x, y, ls="", markersize=marker_size, alpha=0.65, mew=0, **style)
        is_bottom, is_left = row == feature_count - 1, column == 0 and row > 0
        ax.tick_params(labelbottom=is_bottom, labelleft=is_left)
        ax.set(xlabel=names[column] if is_bottom else "", ylabel=names[row] if is_left else "")
        ax.set_xlim(*_compute_limits(ax.xaxis, features[column], coordinates[column]))
        if is_bottom and features[column].levels:
            primitives.rotate_x_labels(ax)
    figure.align_labels()
    layout.add_legend(figure, {name: style | {"ls": ""} for name, style in class_styles.items()})
    return figure


def _draw_histograms(
    ax: Axes,
    feature: FeatureSpec,
    values: Array,
    labels: Array,
    class_styles: dict[str, ArtistStyle],
) -> None:
    sns.histplot(
        x=values,
        hue=labels,
        palette={name: style["color"] for name, style in class_styles.items()},
        bins=16,
        discrete=bool(feature.levels),
        stat="proportion",
        common_norm=False,
        element="step",
        alpha=0.3 / len(class_styles) ** 0.5,
        linewidth=0.8,
        legend=False,
        ax=ax,
    )
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


def _to_coordinates(column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes)
    return column.to_numpy()


def _scale_axis(axis: Axis, feature: FeatureSpec, values: Array) -> None:
    positives = values[values > 0]
    if feature.levels:
        axis.set_ticks(range(len(feature.levels)), truncate_labels(feature.levels, 14))
    elif np.nanmin(values) >= 0 and positives.max() > _LOG_SCALE_RATIO * np.median(positives):
        linear_threshold = 10 ** np.floor(np.log10(np.median(positives)))
        primitives.set_scale(axis, "symlog", linthresh=linear_threshold)
        primitives.use_plain_tick_labels(axis)
    else:
        axis.set_major_locator(MaxNLocator(4))


def _compute_limits(axis: Axis, feature: FeatureSpec, values: Array) -> Array:
    """Compute limits that align a feature's histogram with its scatter plots."""
    if feature.levels:
        return np.array([-0.6, len(feature.levels) - 0.4])
    scale = axis.get_transform()
    low, high = scale.transform(np.array([np.nanmin(values), np.nanmax(values)]))
    margin = 0.05 * (high - low)
    return scale.inverted().transform(np.array([low - margin, high + margin]))
