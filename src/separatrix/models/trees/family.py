"""scikit-learn's decision tree, random forest and extra trees."""

from typing import Any

import numpy as np

from separatrix.models.base import CandidatePredictions, Complexity, StoredModel, make_prediction
from separatrix.models.config import Hyperparameters
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData, drop_bias_column
from separatrix.models.sklearn_adapter import EstimatorFamily, PortableEstimatorModel
from separatrix.models.trees.model import ForestModel

# With any of these parameters, a truncated deep tree differs from the shallow tree.
_NON_NESTING_PARAMETERS = {
    "ccp_alpha",
    "max_features",
    "max_leaf_nodes",
    "monotonic_cst",
    "splitter",
}


class TreeFamily(EstimatorFamily):
    @classmethod
    def is_portable(cls, estimator: Any) -> bool:
        return True

    @classmethod
    def fit_portable(cls, estimator: Any, data: PreprocessedData) -> PortableEstimatorModel:
        estimator.fit(drop_bias_column(data.design), data.classes)
        return PortableEstimatorModel(estimator, data.class_count, ForestModel.from_estimator)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> ForestModel:
        return ForestModel.from_arrays(stored.arrays)

    @property
    def default_complexity(self) -> Complexity:
        return Complexity.FOREST if self._has_class("RandomForestClassifier") else Complexity.OTHER

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        depth = hyperparameters.get("max_depth", 0)
        is_valid_depth = depth is None or (isinstance(depth, int) and depth > 0)
        is_nesting = _NON_NESTING_PARAMETERS.isdisjoint(self.config.params | hyperparameters)
        is_single_tree = self._has_class("DecisionTreeClassifier")
        return "max_depth" if is_single_tree and is_valid_depth and is_nesting else None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        """Truncate the deepest tree. Only ties between splits may differ from separate fits."""
        depths = [candidate["max_depth"] or np.inf for candidate in candidates]
        deepest = candidates[int(np.argmax(depths))]
        tree = self.build_estimator(deepest, seed, fold.data.class_names)
        tree.fit(drop_bias_column(fold.data.design), fold.data.classes)
        paths = tree.decision_path(fold.held_out_design[:, 1:])  # each row's nodes, root first
        root_offsets, leaf_offsets = paths.indptr[:-1], paths.indptr[1:] - 1
        for index, depth in enumerate(depths):
            nodes = paths.indices[np.minimum(root_offsets + depth, leaf_offsets).astype(np.intp)]
            yield index, make_prediction(tree.tree_.value[nodes, 0], fold.with_scores)

    def _has_class(self, class_name: str) -> bool:
        return str(self.config.estimator).endswith(f".{class_name}")
