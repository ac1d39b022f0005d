"""Soft voting: the mean of the members' probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.data.sparse_features import FeatureMatrix
from separatrix.errors import require
from separatrix.metrics.classification import Prediction
from separatrix.models.ensemble_base import EnsembleFamily, FittedEnsemble
from separatrix.models.pipeline import FittedPipeline
from separatrix.utils.formatting import format_identifier, format_list
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class SoftVotingEnsemble(FittedEnsemble):
    saved_kind = "average"

    def predict(
        self, values: FeatureMatrix, row_indices: Array | None = None, with_scores: bool = True
    ) -> Prediction:
        mean = average_predictions([member.predict(values, row_indices) for member in self.members])
        return mean if with_scores else Prediction(mean.classes)


class SoftVotingFamily(EnsembleFamily):
    @classmethod
    def combine_pipelines(cls, members: Sequence[FittedPipeline]) -> SoftVotingEnsemble:
        return SoftVotingEnsemble(tuple(members))

    def combine_predictions(self, predictions: Sequence[Prediction]) -> Prediction:
        return average_predictions(predictions)

    def describe(self) -> list[str]:
        member_names = format_list(map(format_identifier, self.config.members))
        return [f"the mean probability of {member_names}"]


def average_predictions(predictions: Sequence[Prediction]) -> Prediction:
    probabilities = [
        prediction.probabilities
        for prediction in predictions
        if prediction.probabilities is not None
    ]
    require(
        len(probabilities) == len(predictions),
        "a model in the average gives no probabilities. Remove it from `members`.",
    )
    mean = np.mean(probabilities, axis=0)
    return Prediction(mean.argmax(axis=1), mean, mean)
