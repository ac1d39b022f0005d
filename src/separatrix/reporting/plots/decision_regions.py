"""Decision regions, for data with two numeric features."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from separatrix.data.dataset import Dataset
from separatrix.inspection.results import DecisionRegions
from separatrix.optimizer_benchmark.results import DecisionBoundary
from separatrix.reporting.plots.decision_boundary_geometry import (
    MAX_POINT_COUNT,
    PROBABILITY_BAND_EDGES,
    PlotLayer,
    build_plane_table,
    build_shape_table,
    create_band_colormap,
    draw_plane_panels,
    trace_contour_lines,
    trace_filled_contours,
    trace_regions,
)
from separatrix.reporting.plots.inputs import ModelPlotInputs, RunPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.utils.io import sanitize_file_name
from separatrix.utils.typing import Array

_MAX_CONTOUR_CLASS_COUNT = 5  # with more classes, additional lines would obscure the regions
_CONFIDENCE_LEVELS = (0.75, 0.9)
_POINT_CAPTION = "Filled points were trained on, and hollow ones held out."


def plot_run_regions(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    dataset = inputs.dataset
    panels = {
        label: _trace_run_shapes(dataset, boundary.scores)
        for label, boundary in _get_boundaries(inputs).items()
    }
    if not panels:
        return
    table = build_plane_table(dataset, inputs.held_out_rows, panels)
    figure, _ = draw_plane_panels(dataset, table, list(panels))
    caption = f"Each shade is where a class is predicted. {_POINT_CAPTION}"
    if (table.part == PlotLayer.CLASS_BOUNDARY).any():
        caption += " Dashed: each class's own boundary, where its score is 0. The highest wins."
    yield FigureSpec("run_regions", figure, "Decision regions of runs", caption, table)


def plot_probability_contours(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    dataset = inputs.dataset
    panels = {
        label: _trace_probability_bands(dataset, boundary.probability)
        for label, boundary in _get_boundaries(inputs).items()
        if boundary.probability is not None
    }
    if not panels:
        return
    table = build_plane_table(dataset, inputs.held_out_rows, panels)
    figure, axes = draw_plane_panels(dataset, table, list(panels))
    label = f"probability of {truncate_label(dataset.schema.classes[1], 16)}"
    figure.colorbar(ScalarMappable(Normalize(0, 1), create_band_colormap()), ax=axes, label=label)
    caption = f"The fitted probability, with the boundary at 0.5 in black. {_POINT_CAPTION}"
    yield FigureSpec("probability_contours", figure, "Probability contours", caption, table)


def plot_snapshots(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    dataset = inputs.dataset
    for run in inputs.featured_runs:
        if not run.boundary or not run.boundary.snapshots:
            continue
        is_line = dataset.class_count == 2 and run.config.pipeline.prepare.degree == 1
        panels = {}
        for iteration, scores in run.boundary.snapshots.items():
            shapes = list(trace_regions(dataset, scores))
            if is_line:
                shapes += _trace_normal_vector(dataset, scores[0])
            panels[f"iteration {iteration}"] = shapes
        table = build_plane_table(dataset, inputs.held_out_rows, panels)
        figure, axes = draw_plane_panels(dataset, table, list(panels))
        caption = f"The boundary as training proceeds. {_POINT_CAPTION}"
        if is_line:
            caption += f" The arrow, its normal vector, points toward {dataset.schema.classes[1]}."
            # Constrained layout clips the titles of square panels.
            figure.set_layout_engine("compressed")
            for ax in axes:
                ax.set_box_aspect(1)
        name = sanitize_file_name(f"snapshots_{run.cost}-{run.optimizer}")
        yield FigureSpec(name, figure, f"Snapshots: {run.label}", caption, table)


def plot_model_regions(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    dataset = inputs.dataset
    panels = {
        name: _trace_model_shapes(dataset, result.regions)
        for name, result in inputs.ranked_models.items()
        if result.regions
    }
    if not panels:
        return
    table = build_plane_table(dataset, inputs.evaluations.splits.get_test_indices(0), panels)
    figure, _ = draw_plane_panels(dataset, table, list(panels))
    caption = (
        f"Each model as fitted in the first fold. {_POINT_CAPTION} Any dotted contours mark where "
        "the predicted class reaches a probability of 0.75 and 0.9."
    )
    yield FigureSpec("regions", figure, "Decision regions", caption, table)


def _get_boundaries(inputs: RunPlotInputs) -> dict[str, DecisionBoundary]:
    return {run.label: run.boundary for run in inputs.featured_runs if run.boundary}


def _trace_run_shapes(dataset: Dataset, scores: Array) -> Iterator[pd.DataFrame]:
    yield from trace_regions(dataset, scores)
    if 2 < dataset.class_count <= _MAX_CONTOUR_CLASS_COUNT:
        for class_name, class_scores in zip(dataset.schema.classes, scores, strict=True):
            lines = trace_contour_lines(dataset, class_scores, 0)
            yield build_shape_table(PlotLayer.CLASS_BOUNDARY, lines, class_name, level=0)


def _trace_model_shapes(dataset: Dataset, regions: DecisionRegions) -> Iterator[pd.DataFrame]:
    one_hot_scores = np.eye(dataset.class_count)[regions.classes].T
    yield from trace_regions(dataset, one_hot_scores)
    if regions.confidence is not None and dataset.class_count <= _MAX_CONTOUR_CLASS_COUNT:
        for level in _CONFIDENCE_LEVELS:
            lines = trace_contour_lines(dataset, regions.confidence, level)
            yield build_shape_table(PlotLayer.CONFIDENCE, lines, level=level)
    if regions.support_rows is not None:
        support_vectors = dataset.values[regions.support_rows[:MAX_POINT_COUNT]]
        yield build_shape_table(PlotLayer.SUPPORT_VECTOR, [support_vectors])


def _trace_probability_bands(dataset: Dataset, probabilities: Array) -> Iterator[pd.DataFrame]:
    """Yield each band, with its midpoint as `level`, and then the boundary."""
    for low, high in pairwise(PROBABILITY_BAND_EDGES):
        exclusive_low = low if low > 0 else -1  # so that the first band includes 0
        outlines = trace_filled_contours(dataset, probabilities, exclusive_low, high)
        yield build_shape_table(PlotLayer.PROBABILITY_BAND, outlines, level=(low + high) / 2)
    boundary = trace_contour_lines(dataset, probabilities, 0.5)
    yield build_shape_table(PlotLayer.BOUNDARY, boundary, level=0.5)


def _trace_normal_vector(dataset: Dataset, scores: Array) -> Iterator[pd.DataFrame]:
    """Yield an arrow from the boundary point nearest the center, if that is inside the panel.

    It is computed in the unit square, so it is perpendicular to the boundary in a square panel.
    """
    mesh_axes = dataset.compute_mesh_axes()
    grid = scores.reshape(mesh_axes.shape[1], -1)
    gradient = np.array([grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]])
    if not gradient.any():
        return
    tail = 0.5 - grid.mean() * gradient / (gradient @ gradient)
    tip = tail + 0.25 * gradient / np.linalg.norm(gradient)
    if tail.min() >= 0 and tail.max() <= 1:
        arrow = mesh_axes[:, 0] + np.array([tail, tip]) * np.ptp(mesh_axes, axis=1)
        yield build_shape_table(PlotLayer.NORMAL_VECTOR, [arrow])
