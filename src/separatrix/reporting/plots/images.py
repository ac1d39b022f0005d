"""Figures for image data: held-out images with their predictions, and weights as images."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from separatrix.metrics.classification import MetricInput, Prediction
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import ImagePlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import WARNING_COLOR, ArtistStyle
from separatrix.utils.typing import Array

_TARGET_MOSAIC_IMAGE_COUNT = 100
_MAX_MOSAIC_ROW_COUNT = 8
_MIN_MOSAIC_ERROR_COUNT = 5
_EXAMPLE_COUNT = 4
_TOP_CLASS_COUNT = 5
_MAX_WEIGHT_IMAGE_COUNT = 30
_PIXEL_COLUMN_PATTERN = r"^pixel_\d+$"  # these columns hold an image in row-major order
_ERROR_LABEL_STYLE: ArtistStyle = {"color": "white", "bbox": {"color": WARNING_COLOR, "pad": 0.8}}


@dataclass(frozen=True)
class _HeldOutPredictions:
    name: str  # of a model or a run
    row_indices: Array  # (samples,)
    y_true: Array  # (samples,)
    y_predicted: Array  # (samples,)
    probabilities: Array | None  # (samples, classes)


def plot_image_predictions(inputs: ImagePlotInputs) -> Iterator[FigureSpec]:
    candidates = _collect_predictions(inputs)
    if not candidates:
        return
    predictions, page_width = candidates[0], layout.get_page_width()
    column_count = max(4, int(page_width / (0.42 * layout.get_text_scale())))
    max_row_count = min(_TARGET_MOSAIC_IMAGE_COUNT // column_count + 1, _MAX_MOSAIC_ROW_COUNT)
    sample_indices = _sample_examples(
        predictions, max_row_count * column_count, _MIN_MOSAIC_ERROR_COUNT
    )
    table = _build_image_table(inputs, predictions, sample_indices)
    images = _extract_images(inputs, table)

    # One mosaic renders far faster than a hundred panels.
    height, width = images.shape[1:]
    row_count = ceil(len(images) / column_count)
    cell_shape = np.array([round(1.45 * height), round(1.15 * width)])
    mosaic = np.full(cell_shape * [row_count, column_count], np.nan)
    figure = layout.create_figure(page_width * mosaic.shape[0] / mosaic.shape[1] + 0.3)
    ax = figure.add_subplot()
    class_names = inputs.dataset.schema.classes
    labels = dict(zip(class_names, truncate_labels(class_names, 6), strict=True))
    for index, (predicted, actual) in enumerate(zip(table.predicted, table.actual, strict=True)):
        top, left = cell_shape * divmod(index, column_count)
        mosaic[top : top + height, left : left + width] = images[index]
        if predicted == actual:
            text, style = labels[predicted], {}
        else:
            text, style = f"{labels[predicted][:3]} ≠ {labels[actual][:3]}", _ERROR_LABEL_STYLE
        x, y = left + width / 2 - 0.5, top + 1.04 * height
        ax.text(x, y, text, ha="center", va="top", size="small", **style)
    ax.imshow(mosaic, cmap="gray_r", interpolation="none")
    ax.set_axis_off()
    layout.set_title(ax, predictions.name, page_width)
    caption = (
        "Held-out images with their predictions, chosen so that some errors show. "
        "These come last, boxed, as predicted ≠ actual."
    )
    yield FigureSpec("image_predictions", figure, "Images and predictions", caption, table)


def plot_image_probabilities(inputs: ImagePlotInputs) -> Iterator[FigureSpec]:
    candidates = [
        candidate
        for candidate in _collect_predictions(inputs)
        if candidate.probabilities is not None
    ]
    if not candidates:
        return
    dataset = inputs.dataset
    predictions = min(
        candidates, key=lambda candidate: _compute_log_loss(candidate, dataset.class_count)
    )
    assert predictions.probabilities is not None
    sample_indices = _sample_examples(predictions, _EXAMPLE_COUNT, _EXAMPLE_COUNT // 2)
    probabilities = predictions.probabilities[sample_indices]
    top_classes = np.argsort(-probabilities, kind="stable")[:, :_TOP_CLASS_COUNT]
    example_count, bar_count = top_classes.shape
    table = _build_image_table(inputs, predictions, sample_indices.repeat(bar_count))
    table.insert(4, "class", np.array(dataset.schema.classes)[top_classes.ravel()])
    table.insert(5, "probability", np.take_along_axis(probabilities, top_classes, axis=1).ravel())

    panel_width = layout.get_page_width() / example_count
    figure = layout.create_figure(1.9 * layout.get_text_scale() + 0.2)
    grid = figure.subplots(2, example_count, squeeze=False, height_ratios=[1, 1.2])
    examples = table.groupby(table.index // bar_count)
    for (image_ax, bar_ax), (_, rows) in zip(grid.T, examples, strict=True):
        image_ax.imshow(_extract_images(inputs, rows)[0], cmap="gray_r", interpolation="none")
        image_ax.set_axis_off()
        layout.set_title(image_ax, f"actual: {truncate_label(rows.actual.iat[0], 12)}", panel_width)
        colors = np.where(rows["class"] == rows.actual, "black", "#bbbbbb")
        primitives.draw_bars(
            bar_ax, list(rows["class"]), rows.probability.to_numpy(), panel_width, color=colors
        )
        bar_ax.set(xlim=(0, 1), xticks=[0, 1], xlabel="probability")
    caption = (
        f"The most probable classes of some held-out images, by {predictions.name}; errors come "
        "last. The actual class is in black."
    )
    yield FigureSpec("image_probabilities", figure, "Class probabilities", caption, table)


def plot_weight_images(inputs: ImagePlotInputs) -> Iterator[FigureSpec]:
    table = _build_weight_table(inputs)
    if table is None:
        return
    figure, axes = layout.create_panels(
        list(table["class"]), min_width=1.1, aspect=1.0, max_height=2.0, extra_height=0.1
    )
    images = _extract_images(inputs, table)
    limit = np.quantile(np.abs(images), 0.995) or 1
    for ax, image in zip(axes, images, strict=True):
        artist = ax.imshow(image, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
        ax.set_axis_off()
    figure.colorbar(artist, ax=axes, label="weight", shrink=0.8, aspect=30)
    caption = (
        f"The weights of {table.model.iat[0]}. Red pixels raise the score of the class, and blue "
        "ones lower it."
    )
    yield FigureSpec("weight_images", figure, "Weights as images", caption, table)


def _build_weight_table(inputs: ImagePlotInputs) -> pd.DataFrame | None:
    """Tabulate the first model, or else run, that has one weight per output and pixel."""
    image_shape, class_names = inputs.dataset.schema.image_shape, inputs.dataset.schema.classes
    if not image_shape:
        return None
    output_count = 1 if len(class_names) == 2 else len(class_names)
    candidates = []
    if inputs.models:
        for name, coefficients in inputs.models.coefficients.items():
            output_names = [class_names[index] for index in coefficients.classes]
            candidates.append((name, coefficients.weights, output_names))
    if inputs.runs:
        candidates += [
            (run.label, run.weights[:, 1:], list(class_names[-output_count:]))
            for run in inputs.runs.featured_runs
            if run.weights is not None
        ]
    pixel_count = image_shape[0] * image_shape[1]
    for name, weights, output_names in candidates:
        # Up to one missing indicator for each pixel follows the pixels. Polynomials have more.
        if len(weights) == output_count and pixel_count <= weights.shape[1] <= 2 * pixel_count:
            metadata = pd.DataFrame({"model": name, "class": output_names})
            pixel_weights = weights[:, :pixel_count]
            return _append_pixel_columns(metadata, pixel_weights).head(_MAX_WEIGHT_IMAGE_COUNT)
    return None


def _collect_predictions(inputs: ImagePlotInputs) -> list[_HeldOutPredictions]:
    """Return the predictions of the models in ranked order, then those of the runs."""
    if not inputs.dataset.schema.image_shape:
        return []
    sources: list[tuple[str, Array, Prediction | None]] = []
    if models := inputs.models:
        test_rows = models.evaluations.splits.test_row_indices
        sources += [
            (name, test_rows, result.prediction) for name, result in models.filter_models().items()
        ]
    if runs := inputs.runs:
        sources += [(run.label, runs.test_rows, run.test_prediction) for run in runs.featured_runs]
    return [
        _HeldOutPredictions(
            name, rows, inputs.dataset.classes[rows], prediction.classes, prediction.probabilities
        )
        for name, rows, prediction in sources
        if prediction
    ]


def _compute_log_loss(predictions: _HeldOutPredictions, class_count: int) -> float:
    prediction = Prediction(predictions.y_predicted, None, predictions.probabilities)
    return MetricInput(predictions.y_true, prediction, class_count).compute_metric("log_loss")


def _sample_examples(
    predictions: _HeldOutPredictions, sample_count: int, min_error_count: int
) -> Array:
    """Return random indices into the predictions, with the misclassified ones last."""
    order = np.random.default_rng(0).permutation(len(predictions.y_true))
    is_error = predictions.y_predicted[order] != predictions.y_true[order]
    error_count = max(min_error_count, is_error[:sample_count].sum())
    error_indices = order[is_error][:error_count]
    correct_indices = order[~is_error][: sample_count - len(error_indices)]
    return np.concatenate([correct_indices, error_indices])


def _build_image_table(
    inputs: ImagePlotInputs, predictions: _HeldOutPredictions, sample_indices: Array
) -> pd.DataFrame:
    dataset, row_indices = inputs.dataset, predictions.row_indices[sample_indices]
    class_names = np.array(dataset.schema.classes)
    metadata = pd.DataFrame(
        {
            "model": predictions.name,
            "row": dataset.source_rows[row_indices],
            "actual": class_names[predictions.y_true[sample_indices]],
            "predicted": class_names[predictions.y_predicted[sample_indices]],
        }
    )
    return _append_pixel_columns(metadata, dataset.values[row_indices])


def _append_pixel_columns(metadata: pd.DataFrame, pixels: Array) -> pd.DataFrame:
    return metadata.join(pd.DataFrame(pixels).add_prefix("pixel_"))


def _extract_images(inputs: ImagePlotInputs, table: pd.DataFrame) -> Array:
    """Return the pixel columns with shape (rows, height, width)."""
    assert inputs.dataset.schema.image_shape
    pixels = table.filter(regex=_PIXEL_COLUMN_PATTERN).to_numpy()
    return pixels.reshape(len(table), *inputs.dataset.schema.image_shape)
