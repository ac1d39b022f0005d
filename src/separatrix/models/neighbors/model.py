"""A k-nearest neighbors classifier as plain arrays."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from sklearn.neighbors import KNeighborsClassifier

from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, StoredModel, make_prediction
from separatrix.models.preprocessed_data import drop_bias_column
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.private_api import get_neighbors_algorithm
from separatrix.utils.threads import limit_openmp_threads
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class KNeighborsModel(FittedModel):
    """The training rows and the parameters. The search index is rebuilt on first use."""

    features: Array
    classes: Array
    params: dict[str, Any]  # JSON values

    @classmethod
    def from_estimator(cls, estimator: Any, features: Array, classes: Array) -> Self:
        # The algorithm and its leaf size break ties between equidistant rows, so both are kept.
        fixed_params = {"algorithm": get_neighbors_algorithm(estimator), "n_jobs": None}
        return cls(features, classes, estimator.get_params() | fixed_params)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["features"], arrays["classes"], json.loads(str(arrays["params"])))

    def export(self) -> StoredModel:
        params = np.array(json.dumps(self.params))
        arrays = {"features": self.features, "classes": self.classes, "params": params}
        return StoredModel("neighbours", arrays)

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        features = drop_bias_column(design)
        with limit_openmp_threads():  # as in cross-validation: the thread count also breaks ties
            if with_scores:
                return make_prediction(self._estimator.predict_proba(features), with_scores)
            return Prediction(self._estimator.predict(features))

    @cached_property
    def _estimator(self) -> Any:
        return KNeighborsClassifier(**self.params).fit(self.features, self.classes)
