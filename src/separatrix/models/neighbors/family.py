"""scikit-learn's k-nearest neighbors classifier."""

import json
from functools import partial
from typing import Any

import numpy as np

from separatrix.models.base import CandidatePredictions, StoredModel, make_prediction
from separatrix.models.config import Hyperparameters
from separatrix.models.neighbors.model import KNeighborsModel
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData, drop_bias_column
from separatrix.models.sklearn_adapter import EstimatorFamily, PortableEstimatorModel


class NeighborsFamily(EstimatorFamily):
    @classmethod
    def is_portable(cls, estimator: Any) -> bool:
        try:
            json.dumps(estimator.get_params())
        except TypeError:
            return False
        return True

    @classmethod
    def fit_portable(cls, estimator: Any, data: PreprocessedData) -> PortableEstimatorModel:
        features = drop_bias_column(data.design)
        estimator.fit(features, data.classes)
        convert = partial(KNeighborsModel.from_estimator, features=features, classes=data.classes)
        return PortableEstimatorModel(estimator, data.class_count, convert)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> KNeighborsModel:
        return KNeighborsModel.from_arrays(stored.arrays)

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        neighbor_count = hyperparameters.get("n_neighbors")
        is_valid_count = isinstance(neighbor_count, int) and neighbor_count > 0
        weights = (self.config.params | hyperparameters).get("weights", "uniform")
        return "n_neighbors" if is_valid_count and weights == "uniform" else None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        """Search once. Only ties between equidistant rows may differ from separate fits."""
        data = fold.data
        neighbor_counts = [candidate["n_neighbors"] for candidate in candidates]
        largest = candidates[int(np.argmax(neighbor_counts))]
        estimator = self.build_estimator(largest, seed, data.class_names)
        estimator.fit(drop_bias_column(data.design), data.classes)
        max_count = min(max(neighbor_counts), len(data.classes))
        neighbor_indices = estimator.kneighbors(
            fold.held_out_design[:, 1:], max_count, return_distance=False
        )
        neighbor_classes = data.classes[neighbor_indices]
        # In ascending order, so that a count that raises an error comes after the valid ones.
        for index in np.argsort(neighbor_counts).tolist():
            if neighbor_counts[index] > max_count:  # scikit-learn raises its own error
                model = self.fit(data, candidates[index], seed)
                yield index, model.predict(fold.held_out_design, fold.with_scores)
                continue
            nearest = neighbor_classes[:, : neighbor_counts[index]]
            fractions = [(nearest == label).mean(axis=1) for label in range(data.class_count)]
            yield index, make_prediction(np.transpose(fractions), fold.with_scores)
