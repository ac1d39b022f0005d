"""The top levels of a decision tree."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import ModelPlotInputs
from separatrix.reporting.plots.label_truncation import truncate_label, truncate_labels
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.styles import get_class_tint
from separatrix.utils.io import TableRow

_EDGE_COLOR = "#777777"


def plot_decision_trees(inputs: ModelPlotInputs) -> Iterator[FigureSpec]:
    class_names = inputs.dataset.schema.classes
    for name, result in inputs.ranked_models.items():
        if not result.tree:
            continue
        table = pd.DataFrame(_flatten_subtree(result.tree, (), itertools.count(), class_names))
        figure = _draw_tree(table, class_names)
        caption = (
            f"The first splits of the model {name}, refitted on all rows. Follow the solid line "
            "for yes and the dashed one for no. An end box gives the majority class and its "
            "proportion of the training rows there; … means that the tree continues."
        )
        yield FigureSpec(f"tree_{name}", figure, "Decision tree", caption, table)


def _flatten_subtree(
    node: dict[str, Any], path: tuple[str, ...], leaf_heights: Iterator[int], class_names: list[str]
) -> list[TableRow]:
    """Return one row per node, in preorder. `path` holds the branches that lead to `node`."""
    subtrees = [
        _flatten_subtree(child, (*path, branch), leaf_heights, class_names)
        for child, branch in zip(node.get("children", []), ("yes", "no"), strict=False)
    ]
    if subtrees:
        test = f"≤ {node['threshold']:.4g}" if "threshold" in node else f"is {node.get('level')}"
        height = np.mean([subtree[0]["height"] for subtree in subtrees])
    else:
        test, height = None, next(leaf_heights)
    root = {
        "answers": " ".join(path),
        "column": node.get("column"),
        "test": test,
        "class": class_names[node["class"]],
        "share": node["share"],
        "rows": node["rows"],
        "is_leaf": node["is_leaf"],
        "level": len(path),
        "height": height,
    }
    return [root, *itertools.chain.from_iterable(subtrees)]


def _draw_tree(table: pd.DataFrame, class_names: list[str]) -> Figure:
    leaf_count, level_count = table.height.max() + 1, table.level.max() + 1
    figure = layout.create_figure((0.42 * leaf_count + 0.2) * layout.get_text_scale())
    ax = figure.add_subplot(xlim=(-0.5, level_count - 0.5), ylim=(leaf_count - 0.5, -0.5))
    ax.set_axis_off()

    max_length = layout.count_fitting_characters(layout.get_page_width() / level_count * 1.1)
    columns = table.column.dropna()
    column_labels = {
        column: layout.wrap_text(label, max_length)
        for column, label in zip(columns, truncate_labels(columns, 2 * max_length), strict=True)
    }
    class_labels = truncate_labels(class_names, max_length)
    heights_by_path = dict(zip(table.answers, table.height, strict=True))

    for node in table.to_dict("records"):
        x, y = node["level"], node["height"]
        if node["answers"]:
            parent_path, _, branch = node["answers"].rpartition(" ")
            edge_x, edge_y = [x - 1, x - 1, x], [heights_by_path[parent_path], y, y]
            line_style = "-" if branch == "yes" else "--"
            ax.plot(edge_x, edge_y, line_style, color=_EDGE_COLOR, linewidth=0.7)
        fill_color: str | tuple[float, ...]
        if pd.notna(node["test"]):
            condition = truncate_label(f"{node['test']}?", max_length)
            text, fill_color = f"{column_labels[node['column']]}\n{condition}", "white"
        else:
            class_index = class_names.index(node["class"])
            text = f"{class_labels[class_index]}\n{node['share']:.0%} of {node['rows']:,}"
            if not node["is_leaf"]:
                text += " …"
            fill_color = get_class_tint(class_index)
        box = {"boxstyle": "round,pad=0.3", "fc": fill_color, "ec": _EDGE_COLOR, "lw": 0.6}
        ax.text(x, y, text, ha="center", va="center", size="small", bbox=box)
    return figure
