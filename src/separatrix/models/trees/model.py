"""A decision tree or forest as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, StoredModel, make_prediction
from separatrix.models.preprocessed_data import drop_bias_column
from separatrix.models.tree_nodes import TreeNodes
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class ForestModel(FittedModel):
    nodes: TreeNodes
    leaf_probabilities: Array  # (nodes, classes); zero at internal nodes, which compresses well

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
        left, right, columns, thresholds, values = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        node_counts, is_leaf = [tree.node_count for tree in trees], left < 0
        nodes = TreeNodes.from_trees(node_counts, np.c_[left, right], is_leaf, columns, thresholds)
        return cls(nodes, is_leaf[:, None] * values[:, 0])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(TreeNodes.from_arrays(arrays), arrays["shares"])

    def export(self) -> StoredModel:
        arrays = self.nodes.export_arrays() | {"shares": self.leaf_probabilities}
        return StoredModel("trees", arrays)

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        features = drop_bias_column(design).astype(np.float32)  # as scikit-learn compares them
        total = np.zeros((len(features), self.leaf_probabilities.shape[1]))
        for leaves in self.nodes.find_leaves(features):
            total += self.leaf_probabilities.take(leaves, axis=0)
        return make_prediction(total / len(self.nodes.roots), with_scores)
