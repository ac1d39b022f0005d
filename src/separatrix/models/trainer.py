"""Fits the candidates of one model with one seed."""

from dataclasses import dataclass
from functools import cached_property

from separatrix.data.dataset import Dataset
from separatrix.models.base import ModelFamily, get_family
from separatrix.models.config import Hyperparameters, ModelConfig
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class ModelTrainer:
    config: ModelConfig
    seed: int

    @cached_property
    def family(self) -> ModelFamily:
        return get_family(self.config)

    def preprocess(
        self, dataset: Dataset, row_indices: Array, hyperparameters: Hyperparameters
    ) -> PreprocessedData:
        preprocessing = self.family.get_preprocessing_config(hyperparameters)
        return PreprocessedData.from_dataset(dataset, row_indices, preprocessing)

    def fit(self, data: PreprocessedData, hyperparameters: Hyperparameters) -> FittedPipeline:
        return FittedPipeline.from_data(data, self.family.fit(data, hyperparameters, self.seed))
