"""Validates an ensemble from its members' results, with no further fits."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from separatrix.model_selection.results import CrossValidationResult, InnerPredictions
from separatrix.models.config import ModelConfig
from separatrix.models.ensemble_base import EnsembleFamily, FittedEnsemble, get_ensemble_family
from separatrix.models.pipeline import FittedPipeline


def average_results(
    config: ModelConfig, members: Mapping[str, CrossValidationResult]
) -> CrossValidationResult:
    """Combine the results of `config.members`, given by name, which share their splits."""
    for name, member in members.items():
        if member.status != "ok":
            note = f"it needs {name}, which has no result"
            if member.status == "skipped":
                return CrossValidationResult(config, "skipped", note)
            return CrossValidationResult(config, "failed", note)
        if member.prediction.probabilities is None:
            note = f"{name} gives no probabilities. Leave it out"
            return CrossValidationResult(config, "failed", note)
    family = get_ensemble_family(config)
    save_errors = (
        f"{name}: {member.save_error}" for name, member in members.items() if member.save_error
    )
    # Not strict: the baseline has no inner predictions, and then neither has the ensemble.
    inner_by_split = zip(*(member.inner_predictions for member in members.values()), strict=False)
    return CrossValidationResult(
        config,
        "ok",
        held_out=family.combine_predictions([member.prediction for member in members.values()]),
        save_error=next(save_errors, None),
        inner_predictions=[_combine_inner_predictions(family, inner) for inner in inner_by_split],
    )


def combine_refits(
    config: ModelConfig, members: Iterable[FittedPipeline | FittedEnsemble]
) -> FittedEnsemble:
    """Build the ensemble to save from its members' refits, none of which is an ensemble."""
    pipelines = [member for member in members if isinstance(member, FittedPipeline)]
    return get_ensemble_family(config).combine_pipelines(pipelines)


def _combine_inner_predictions(
    family: EnsembleFamily, members: Sequence[InnerPredictions]
) -> InnerPredictions:
    """Combine the rows that all members have, since a member may train on a sample."""
    common_rows = reduce(np.intersect1d, (member.row_indices for member in members))
    predictions = []
    for member in members:
        positions = np.intersect1d(common_rows, member.row_indices, return_indices=True)[2]
        predictions.append(member.prediction.take(positions))
    return InnerPredictions(common_rows, family.combine_predictions(predictions))
