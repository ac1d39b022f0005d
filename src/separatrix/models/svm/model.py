"""A support vector machine with an RBF kernel as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, StoredModel
from separatrix.models.preprocessed_data import drop_bias_column
from separatrix.models.svm.kernel import compute_rbf_kernel
from separatrix.models.voting import compute_vote_scores, list_class_pairs
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

_CHUNK_ROW_COUNT = 256


@dataclass(frozen=True)
class RbfSvmModel(FittedModel):
    """One-vs-one machines that vote. It predicts with matrix products, faster than libsvm."""

    support_vectors: Array  # (vectors, features)
    dual_weights: Array  # (vectors, pairs): a positive margin votes for the pair's first class
    biases: Array  # (pairs,)
    class_pairs: Array  # (pairs, 2)
    gamma: float
    support_indices: Array | None = None  # into the training rows; not saved

    @classmethod
    def from_estimator(cls, estimator: Any, features: Array, gamma: float) -> Self:
        """Convert an SVC that was fitted on `features`, or on their RBF kernel with `gamma`."""
        class_count = len(estimator.n_support_)
        vector_classes = np.repeat(np.arange(class_count), estimator.n_support_)
        class_pairs = list_class_pairs(class_count)
        sign = -1 if class_count == 2 else 1  # scikit-learn flips the signs for two classes
        dual = sign * estimator.dual_coef_
        weights_by_pair = [
            dual[second - 1] * (vector_classes == first) + dual[first] * (vector_classes == second)
            for first, second in class_pairs
        ]
        return cls(
            support_vectors=features[estimator.support_],
            dual_weights=np.transpose(weights_by_pair),
            biases=sign * estimator.intercept_,
            class_pairs=class_pairs,
            gamma=gamma,
            support_indices=estimator.support_,
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(
            support_vectors=arrays["vectors"],
            dual_weights=arrays["weights"],
            biases=arrays["biases"],
            class_pairs=arrays["pairs"],
            gamma=float(arrays["gamma"]),
        )

    def export(self) -> StoredModel:
        arrays = {
            "vectors": self.support_vectors,
            "weights": self.dual_weights,
            "biases": self.biases,
            "pairs": self.class_pairs,
            "gamma": np.array(self.gamma),
        }
        return StoredModel("rbf_machines", arrays)

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        margins = self._compute_pair_margins(drop_bias_column(design))
        class_count = self.class_pairs.max() + 1
        pair_winners = np.where(margins > 0, *self.class_pairs.T)
        votes = [np.sum(pair_winners == index, axis=1) for index in range(class_count)]
        classes = np.argmax(votes, axis=0)
        if not with_scores:
            return Prediction(classes)
        scores = -margins if class_count == 2 else compute_vote_scores(margins, class_count)
        return Prediction(classes, scores)

    def get_support_indices(self) -> Array | None:
        return self.support_indices

    def _compute_pair_margins(self, features: Array) -> Array:
        margins = []
        for chunk in np.array_split(features, 1 + len(features) // _CHUNK_ROW_COUNT):
            kernel = compute_rbf_kernel(chunk, self.support_vectors, self.gamma)
            margins.append(kernel @ self.dual_weights + self.biases)
        return np.concatenate(margins)
