"""Baselines, which predict from the class frequencies alone."""

from dataclasses import replace

import numpy as np

from separatrix.models.base import ModelFamily
from separatrix.models.config import Hyperparameters
from separatrix.models.linear.model import LinearModel
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.models.sklearn_adapter import EstimatorFamily
from separatrix.preprocessing.config import PreprocessingConfig


class InterceptOnlyModel(LinearModel):
    """A softmax model whose weights are all zero. It is saved as any linear model."""

    def get_coefficients(self) -> None:
        return None


class MajorityFamily(ModelFamily):
    """Predicts the most frequent class, without importing scikit-learn."""

    is_baseline = True
    ignores_features = True

    @property
    def accepts_sparse(self) -> bool:
        return True

    @property
    def display_name(self) -> str:
        return "the commonest class"

    def get_preprocessing_config(self, hyperparameters: Hyperparameters) -> PreprocessingConfig:
        """Iterative imputation would cost time, and limit the width, to no effect."""
        return replace(super().get_preprocessing_config(hyperparameters), fill="median")

    def fit(
        self, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
    ) -> InterceptOnlyModel:
        log_counts = np.log(np.bincount(data.classes))
        weights = np.zeros((len(log_counts), data.design.shape[1]))
        weights[:, 0] = log_counts - log_counts[0]
        return InterceptOnlyModel(weights[1:] if len(log_counts) == 2 else weights, "joint")


class DummyFamily(EstimatorFamily):
    """scikit-learn's `DummyClassifier`."""

    is_baseline = True
