"""Groups the candidates of a grid by shared preprocessing, and then by shared fit."""

from collections import defaultdict
from dataclasses import dataclass

from separatrix.models.base import ModelFamily
from separatrix.preprocessing.config import PreprocessingConfig


@dataclass(frozen=True)
class CandidateGroup:
    """Candidates that differ only in `shared_parameter`. If that is None, they are equal."""

    shared_parameter: str | None
    candidate_indices: list[int]


def group_candidates(family: ModelFamily) -> dict[PreprocessingConfig, list[CandidateGroup]]:
    groups: dict[PreprocessingConfig, dict[str, CandidateGroup]] = defaultdict(dict)
    for index, candidate in enumerate(family.config.list_candidates()):
        shared_parameter = family.get_shared_parameter(candidate)
        fixed = {key: value for key, value in candidate.items() if key != shared_parameter}
        group_key = repr([shared_parameter, fixed])  # the values may be unhashable
        by_key = groups[family.get_preprocessing_config(candidate)]
        group = by_key.setdefault(group_key, CandidateGroup(shared_parameter, []))
        group.candidate_indices.append(index)
    return {preprocessing: list(by_key.values()) for preprocessing, by_key in groups.items()}
