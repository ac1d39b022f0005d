"""Vectorized traversal of decision trees that are stored as plain arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from separatrix.utils.typing import Array

_BATCH_PAIR_COUNT = 16_000  # (row, tree) pairs that descend together
_LEVELS_PER_PASS = 4  # between removals of the pairs that have reached a leaf


@dataclass(frozen=True)
class TreeNodes:
    """The nodes of several trees in one list."""

    roots: Array  # (trees,)
    children: Array  # (nodes, 2): for values up to the threshold and above it; -1 at a leaf
    columns: Array
    thresholds: Array

    def find_leaves(self, features: Array) -> Iterator[Array]:
        """Yield each tree's leaf indices, of shape (rows,), for dense (rows, features) input."""
        row_count, column_count = features.shape
        flat_features = features.ravel()
        is_internal, columns, children = self._traversal_arrays
        batch_size = 1 + _BATCH_PAIR_COUNT // (1 + row_count)
        for roots in np.split(self.roots, range(batch_size, len(self.roots), batch_size)):
            leaves = nodes = roots.astype(np.intp).repeat(row_count)
            pair_indices = np.arange(len(nodes))
            row_offsets = np.tile(np.arange(row_count) * column_count, len(roots))
            while len(nodes):
                for _ in range(_LEVELS_PER_PASS):
                    values = flat_features.take(row_offsets + columns.take(nodes))
                    nodes = children.take(2 * nodes + (values > self.thresholds.take(nodes)))
                leaves[pair_indices] = nodes
                active = np.flatnonzero(is_internal.take(nodes))
                nodes = nodes.take(active)
                pair_indices = pair_indices.take(active)
                row_offsets = row_offsets.take(active)
            yield from leaves.reshape(len(roots), row_count)

    @cached_property
    def _traversal_arrays(self) -> tuple[Array, Array, Array]:
        """Each leaf is its own child here, so a step down needs no test for leaves."""
        is_internal = self.children[:, 0] >= 0
        node_indices = np.arange(len(is_internal))
        children = np.where(is_internal[:, None], self.children, node_indices[:, None])
        return is_internal, (self.columns * is_internal).astype(np.intp), children.ravel()

    def export_arrays(self) -> dict[str, Array]:
        return {
            "roots": self.roots,
            "children": self.children,
            "columns": self.columns,
            "thresholds": self.thresholds,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["roots"], arrays["children"], arrays["columns"], arrays["thresholds"])

    @classmethod
    def from_trees(
        cls,
        node_counts: list[int],
        local_children: Array,
        is_leaf: Array,
        columns: Array,
        thresholds: Array,
    ) -> Self:
        """Join trees whose concatenated `local_children`, (nodes, 2), count from each root."""
        roots = np.cumsum([0, *node_counts[:-1]])
        children = local_children + roots.repeat(node_counts)[:, None]
        children = np.where(is_leaf[:, None], -1, children)
        return cls(roots, children.astype(np.int32), columns.astype(np.int32), thresholds)
