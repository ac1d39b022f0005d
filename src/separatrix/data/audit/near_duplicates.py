"""Clusters rows that are far closer to each other than to any other row."""

from collections.abc import Iterator

import numpy as np

from separatrix.data.audit.neighbor_test import MAX_SAMPLE_SIZE
from separatrix.data.audit.row_metric import RowMetric
from separatrix.utils.components import find_components
from separatrix.utils.typing import Array

_MAX_CLUSTER_SIZE = 50
_MIN_SQUARED_JUMP = 4  # the next row is at least twice as far away
_MIN_LINK_RATIO = 5  # against a table with independent columns
_RADIUS_QUANTILES = (0.98, 0.9, 0.75, 0.5, 0.25)
_PARTITION_COUNT = 4  # a cluster that one partition cuts is joined by another


def partition_rows(metric: RowMetric, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield cells of similar rows, each small enough for a distance matrix, in random order."""
    if len(rows) <= MAX_SAMPLE_SIZE:
        yield rng.permutation(rows)
        return
    order = np.argsort(metric.project_rows(rows, rng), kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from partition_rows(metric, half, rng)


def link_near_duplicates(distances: Array) -> Array:
    """Link each row to the neighbours before the last jump in its sorted distances.

    Returns a boolean array with the shape of `distances`.
    """
    neighbor_count = max(2, min(_MAX_CLUSTER_SIZE, len(distances) // 8))
    nearest = np.sort(np.partition(distances, neighbor_count, axis=1)[:, :neighbor_count], axis=1)
    is_jump = nearest[:, 1:] > _MIN_SQUARED_JUMP * nearest[:, :-1]
    radii = np.where(is_jump, nearest[:, :-1], -1).max(axis=1)
    is_within_radius = distances <= radii[:, None]
    return is_within_radius & is_within_radius.T


def exceed_coincidence(
    links: Array, metric: RowMetric, rows: Array, rng: np.random.Generator
) -> bool:
    """Whether `links` far outnumber those of independent columns, as few-valued data has many."""
    if metric.sparse_columns:
        return True
    shuffled = metric.shuffle_columns(rows, rng)
    chance_links = link_near_duplicates(shuffled.compute_distances(np.arange(len(rows))))
    return bool(links.sum() >= _MIN_LINK_RATIO * chance_links.sum())


def choose_radius(distances: Array, links: Array) -> float:
    """Return a distance below which all pairs are near-duplicates, with or without a jump.

    A cluster that lies close to another one has no jump. The radius is as large as that of the
    clusters that have one, unless that would chain a large part of the rows together.
    """

    def get_largest_cluster_size(is_linked: Array) -> int:
        return int(np.bincount(find_components(len(is_linked), *np.nonzero(is_linked))).max())

    max_size = max(len(links) / 10, get_largest_cluster_size(links))
    for radius in np.quantile(distances[links], _RADIUS_QUANTILES):
        if get_largest_cluster_size(links | (distances <= radius)) <= max_size:
            return float(radius)
    return 0.0


def cluster_near_duplicates(metric: RowMetric, radius: float, rng: np.random.Generator) -> Array:
    """Return a cluster code for each row of the table, in time linear in the row count."""
    row_count = len(metric.codes)
    edges = []
    for _ in range(1 if row_count <= MAX_SAMPLE_SIZE else _PARTITION_COUNT):
        for rows in partition_rows(metric, np.arange(row_count), rng):
            distances = metric.compute_distances(rows)
            links = link_near_duplicates(distances) | (distances <= radius)
            edges.append(rows[np.argwhere(np.triu(links))])
    return find_components(row_count, *np.concatenate(edges).T)
