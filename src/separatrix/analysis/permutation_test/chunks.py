"""Divides a permutation test into jobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil

from separatrix.model_selection.batched_permutations import supports_batched_permutations
from separatrix.models.base import get_family
from separatrix.models.config import ModelConfig

_SEQUENTIAL_PERMUTATIONS_PER_JOB = 50
_BATCHED_PERMUTATIONS_PER_JOB = 1000
_MAX_JOBS_PER_MODEL = 100


@dataclass(frozen=True)
class PermutationChunk:
    """One job: the permutations in `range(start, stop)` for these models."""

    models: list[str]  # one model, or ensembles and their members, which are then fitted once
    start: int
    stop: int


def plan_permutation_chunks(
    models: Mapping[str, ModelConfig], permutation_count: int
) -> dict[str, PermutationChunk]:
    """Assign each permutation of each model to exactly one job. Baselines are not tested.

    Parameters
    ----------
    models : mapping of str to ModelConfig
    permutation_count : int
        0 disables the test.

    Returns
    -------
    dict of str to PermutationChunk
        By job name.
    """
    if not permutation_count:
        return {}
    chunks = {}
    for names in _group_dependent_models(models):
        is_batched = all(
            supports_batched_permutations(models[name]) or models[name].members for name in names
        )
        min_size = _BATCHED_PERMUTATIONS_PER_JOB if is_batched else _SEQUENTIAL_PERMUTATIONS_PER_JOB
        chunk_size = max(min_size, ceil(permutation_count / _MAX_JOBS_PER_MODEL))
        for start in range(0, permutation_count, chunk_size):
            stop = min(start + chunk_size, permutation_count)
            chunks[f"{names[0]}-{start}"] = PermutationChunk(names, start, stop)
    return chunks


def _group_dependent_models(models: Mapping[str, ModelConfig]) -> list[list[str]]:
    """The connected components of the graph that links each ensemble to its members."""
    components: list[set[str]] = []
    for name, model in models.items():
        if get_family(model).is_baseline:
            continue
        linked_names = {name, *model.members}
        overlapping = [component for component in components if component & linked_names]
        components = [component for component in components if not component & linked_names]
        components.append(linked_names.union(*overlapping))
    return sorted(map(sorted, components))
