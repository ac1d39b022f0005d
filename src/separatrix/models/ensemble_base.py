"""The interfaces of families that combine other models of the study instead of fitting."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from separatrix.data.sparse_features import FeatureMatrix
from separatrix.errors import require
from separatrix.metrics.classification import Prediction
from separatrix.models.base import Complexity, FittedModel, ModelFamily, SettingsParser, get_family
from separatrix.models.config import Hyperparameters, ModelConfig
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class FittedEnsemble(ABC):
    """Predicts like a `FittedPipeline`. Each member has its own preprocessor."""

    saved_kind: ClassVar[str]  # listed in the `saved_kinds` of its family
    members: tuple[FittedPipeline, ...]

    @abstractmethod
    def predict(
        self, values: FeatureMatrix, row_indices: Array | None = None, with_scores: bool = True
    ) -> Prediction: ...


class EnsembleFamily(ModelFamily):
    """The family of a model that has `members`."""

    @classmethod
    @abstractmethod
    def combine_pipelines(cls, members: Sequence[FittedPipeline]) -> FittedEnsemble:
        """Build the ensemble from refitted or loaded members."""

    @abstractmethod
    def combine_predictions(self, predictions: Sequence[Prediction]) -> Prediction:
        """Combine the members' predictions for the same rows."""

    def resolve_config(
        self, entry: dict[str, Any], settings: dict[str, Any], parser: SettingsParser
    ) -> ModelConfig:
        members = self.config.members
        non_empty_entry = {key: value for key, value in entry.items() if value}
        parser.check_keys(non_empty_entry, ["members", "metric"])
        require(
            len(set(members)) == len(members) > 1,
            f"`members` needs two or more different models, got {members}.",
        )
        return ModelConfig(members=members)

    def fit(
        self, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
    ) -> FittedModel:
        raise NotImplementedError("an ensemble is built from its members by combine_pipelines")

    @property
    def default_complexity(self) -> Complexity:
        return Complexity.ENSEMBLE


def get_ensemble_family(config: ModelConfig) -> EnsembleFamily:
    family = get_family(config)
    assert isinstance(family, EnsembleFamily), "the config has no `members`"
    return family


def list_pipelines(classifier: FittedPipeline | FittedEnsemble) -> tuple[FittedPipeline, ...]:
    return classifier.members if isinstance(classifier, FittedEnsemble) else (classifier,)
