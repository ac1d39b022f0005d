"""Points, regions and lines in the plane of two features: tabulated, then drawn from the table."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from separatrix.data.dataset import Dataset
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.styles import (
    ArtistStyle,
    build_class_legend,
    get_class_color,
    get_class_style,
    get_class_tint,
)
from separatrix.utils.targets import predict_class_indices
from separatrix.utils.typing import Array

PROBABILITY_BAND_EDGES = np.linspace(0, 1, 11)
MAX_POINT_COUNT = 1500
_MAX_OPAQUE_SUPPORT_VECTOR_COUNT = 100
_SUPPORT_VECTOR_STYLE: ArtistStyle = {
    "marker": "o",
    "mfc": "none",
    "color": "black",
    "linestyle": "",
    "mew": 0.4,
}
_SHAPE_KEY_COLUMNS = ["panel", "part", "class", "level"]
_COLUMNS = [*_SHAPE_KEY_COLUMNS, "piece", "x", "y"]


class PlotLayer(StrEnum):
    """Values of the column `part` in the figure's CSV file."""

    TRAINING_ROW = "training row"  # data rows have no `panel`, and are drawn in all panels
    HELD_OUT_ROW = "held-out row"
    REGION = "region"
    PROBABILITY_BAND = "probability band"
    BOUNDARY = "boundary"
    CLASS_BOUNDARY = "own boundary"
    CONFIDENCE = "confidence"
    SUPPORT_VECTOR = "support vector"
    NORMAL_VECTOR = "normal vector"


def build_shape_table(
    layer: PlotLayer, pieces: list[Array], class_name: str | None = None, level: float = np.nan
) -> pd.DataFrame:
    """Tabulate `pieces` of shape (points, 2): lines, outlines of areas or holes, or points."""
    x, y = np.concatenate([np.empty((0, 2)), *pieces]).T
    piece_indices = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    key = {"part": str(layer), "class": class_name, "level": level}
    return pd.DataFrame(key | {"piece": piece_indices, "x": x, "y": y})


def build_path(shape: pd.DataFrame) -> Path:
    """Convert a table from `build_shape_table` to a path with one subpath per piece."""
    codes = np.where(shape.piece.diff() == 0, Path.LINETO, Path.MOVETO)
    return Path(shape[["x", "y"]].to_numpy(), codes)


def trace_contour_lines(dataset: Dataset, values: Array, level: float) -> list[Array]:
    """Return the lines where `values`, given on the dataset's mesh, cross `level`."""
    return _create_contour_generator(dataset, values).lines(level)


def trace_filled_contours(dataset: Dataset, values: Array, low: float, high: float) -> list[Array]:
    """Return the outlines of the areas where `low < values <= high` on the dataset's mesh."""
    polygons = zip(*_create_contour_generator(dataset, values).filled(low, high), strict=True)
    return [*np.split(points, offsets[1:-1]) for points, offsets in polygons]


def trace_regions(dataset: Dataset, scores: Array) -> Iterator[pd.DataFrame]:
    """Yield the region where each class has the highest of `scores`, of shape (outputs, mesh)."""
    if not scores.any():
        return
    if len(scores) == 1:
        scores = np.vstack([-scores, scores])
    for class_index in np.unique(predict_class_indices(scores)):
        margins = scores[class_index] - np.delete(scores, class_index, axis=0).max(axis=0)
        outlines = trace_filled_contours(dataset, margins, 0, np.inf)
        yield build_shape_table(PlotLayer.REGION, outlines, dataset.schema.classes[class_index])


def build_plane_table(
    dataset: Dataset, held_out_rows: Array, shapes_by_panel: Mapping[str, Iterable[pd.DataFrame]]
) -> pd.DataFrame:
    """Tabulate a sample of the data rows, followed by the shapes of each panel."""
    row_indices = np.random.default_rng(0).permutation(len(dataset.classes))[:MAX_POINT_COUNT]
    points = pd.DataFrame(dataset.values[row_indices], columns=["x", "y"])
    is_held_out = np.isin(row_indices, held_out_rows)
    points["part"] = np.where(is_held_out, PlotLayer.HELD_OUT_ROW, PlotLayer.TRAINING_ROW)
    points["class"] = np.array(dataset.schema.classes)[dataset.classes[row_indices]]
    shape_tables = [
        shape.assign(panel=title) for title, shapes in shapes_by_panel.items() for shape in shapes
    ]
    return pd.concat([points, *shape_tables], ignore_index=True).reindex(columns=_COLUMNS)


def draw_plane_panels(
    dataset: Dataset, table: pd.DataFrame, titles: list[str]
) -> tuple[Figure, list[Axes]]:
    """Draw a table from `build_plane_table`. `dataset` provides only names and axis limits."""
    figure, axes = layout.create_panels(
        titles, aspect=0.95, max_height=3.2, sharex=True, sharey=True
    )
    class_names = dataset.schema.classes
    x, y = dataset.compute_mesh_axes()
    axes[0].set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    axes[0].locator_params(nbins=4)
    axes_by_title = dict(zip(titles, axes, strict=True))
    marker_size = 2.4 if len(axes) > 2 else 4

    shapes = table.groupby(_SHAPE_KEY_COLUMNS, dropna=False, sort=False)
    for (title, layer, class_name, level), shape in shapes:
        points = shape[["x", "y"]].to_numpy()
        class_index = class_names.index(class_name) if pd.notna(class_name) else 0
        match layer:
            case PlotLayer.TRAINING_ROW | PlotLayer.HELD_OUT_ROW:
                fill_color = "white" if layer == PlotLayer.HELD_OUT_ROW else None
                style = get_class_style(class_index)
                for ax in axes:
                    ax.plot(*points.T, ls="", ms=marker_size, mew=0.6, mfc=fill_color, **style)
            case PlotLayer.SUPPORT_VECTOR:
                _draw_support_vectors(axes_by_title[title], points)
            case PlotLayer.NORMAL_VECTOR:
                _draw_arrow(axes_by_title[title], *points)
            case _:
                style = _get_patch_style(layer, class_index, level)
                patch = PathPatch(build_path(shape), in_layout=False, **style)
                axes_by_title[title].add_artist(patch)

    layout.label_outer_axes(axes, *(feature.name for feature in dataset.schema.features))
    legend_entries = build_class_legend(class_names)
    if (table.part == PlotLayer.SUPPORT_VECTOR).any():
        legend_entries[PlotLayer.SUPPORT_VECTOR] = _SUPPORT_VECTOR_STYLE | {"markersize": 6}
    layout.add_legend(figure, legend_entries)
    return figure, axes


def create_band_colormap() -> Colormap:
    """Create a diverging colormap from the first class's color to the second's."""
    colors = [get_class_tint(0, 0.42), (1, 1, 1), get_class_tint(1, 0.42)]
    return LinearSegmentedColormap.from_list("bands", colors, len(PROBABILITY_BAND_EDGES) - 1)


def _draw_support_vectors(ax: Axes, points: Array) -> None:
    alpha = min(1, _MAX_OPAQUE_SUPPORT_VECTOR_COUNT / len(points))
    ax.plot(*points.T, **_SUPPORT_VECTOR_STYLE, markersize=5.5, alpha=alpha, zorder=1.5)


def _draw_arrow(ax: Axes, tail: tuple[float, float], tip: tuple[float, float]) -> None:
    style = {"arrowstyle": "-|>", "color": "black", "linewidth": 1.2, "shrinkA": 0}
    ax.annotate("", tip, tail, arrowprops=style, annotation_clip=False, in_layout=False)


def _get_patch_style(layer: PlotLayer, class_index: int, level: float) -> ArtistStyle:
    line_style = {"fill": False, "linewidth": 0.8, "zorder": 1}
    match layer:
        case PlotLayer.REGION:
            tint = get_class_tint(class_index)
            return {"facecolor": tint, "edgecolor": "#444444", "linewidth": 0.5, "zorder": 0}
        case PlotLayer.PROBABILITY_BAND:
            return {"facecolor": create_band_colormap()(level), "linewidth": 0, "zorder": 0}
        case PlotLayer.CLASS_BOUNDARY:
            return line_style | {"edgecolor": get_class_color(class_index), "linestyle": "dashed"}
        case PlotLayer.CONFIDENCE:
            return line_style | {"edgecolor": "#555555", "linestyle": "dotted", "linewidth": 0.5}
    return line_style


def _create_contour_generator(dataset: Dataset, values: Array) -> Any:
    x, y = dataset.compute_mesh_axes()
    grid = values.reshape(len(y), len(x))
    return contour_generator(x, y, grid, line_type="Separate", fill_type="OuterOffset")
