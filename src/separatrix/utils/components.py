"""Connected components, for joining groups of rows."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from separatrix.utils.typing import Array


def find_components(node_count: int, first_nodes: Array, second_nodes: Array) -> Array:
    """Return the connected component of each node of an undirected graph."""
    edges = np.ones(len(first_nodes), bool), (first_nodes, second_nodes)
    return connected_components(coo_array(edges, (node_count, node_count)), directed=False)[1]


def merge_groupings(first: Array, second: Array) -> Array:
    """Return the finest grouping that separates no group of either. Codes start at 0."""
    first_count = int(first.max()) + 1
    components = find_components(first_count + int(second.max()) + 1, first, first_count + second)
    return np.unique(components[first], return_inverse=True)[1]
