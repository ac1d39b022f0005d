"""The family of `BoostingClassifier`."""

from typing import Any

import numpy as np

from separatrix.models.base import CandidatePredictions, Complexity, StoredModel, make_prediction
from separatrix.models.boosting.model import BoostedTreesModel
from separatrix.models.config import Hyperparameters
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData, drop_bias_column
from separatrix.models.sklearn_adapter import EstimatorFamily, PortableEstimatorModel


class BoostingFamily(EstimatorFamily):
    is_slow = True

    @classmethod
    def is_portable(cls, estimator: Any) -> bool:
        return True

    @classmethod
    def fit_portable(cls, estimator: Any, data: PreprocessedData) -> PortableEstimatorModel:
        estimator.fit(drop_bias_column(data.design), data.classes)
        return PortableEstimatorModel(estimator, data.class_count, BoostedTreesModel.from_estimator)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> BoostedTreesModel:
        return BoostedTreesModel.from_arrays(stored.arrays)

    @property
    def default_complexity(self) -> Complexity:
        return Complexity.BOOSTING

    @property
    def display_name(self) -> str:
        return "gradient-boosted trees"

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        return "rounds" if "rounds" in hyperparameters else None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        """Fit once, with early stopping. Candidates past the stopping round are left out."""
        data, held_out_features = fold.data, fold.held_out_design[:, 1:]
        is_present = np.isin(fold.y_true, data.present_classes)
        held_out_classes = np.where(is_present, data.present_classes.searchsorted(fold.y_true), -1)
        rounds = [candidate["rounds"] for candidate in candidates]
        estimator = self.build_estimator(candidates[0], seed, data.class_names)
        stages = estimator.fit_stages(
            data.design[:, 1:], data.classes, rounds, (held_out_features, held_out_classes)
        )
        probabilities = stages[max(stages)].estimator.predict_staged_probabilities(
            held_out_features, [stage.rounds for stage in stages.values()]
        )
        for index, round_count in enumerate(rounds):
            if stage := stages.get(round_count):
                yield index, make_prediction(probabilities[stage.rounds], fold.with_scores)
