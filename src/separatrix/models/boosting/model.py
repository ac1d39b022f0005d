"""Gradient-boosted trees as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, StoredModel, make_prediction
from separatrix.models.preprocessed_data import drop_bias_column
from separatrix.models.tree_nodes import TreeNodes
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.private_api import get_boosting_baseline, get_boosting_tree_nodes
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class BoostedTreesModel(FittedModel):
    """Tree i adds to output i % outputs. Two classes have a single output."""

    nodes: TreeNodes
    leaf_values: Array  # (nodes,); zero at internal nodes
    baseline: Array  # (outputs,): the raw prediction before the first tree

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        trees = get_boosting_tree_nodes(estimator.booster_)
        records = np.concatenate(trees)
        is_leaf = records["is_leaf"].astype(bool)
        nodes = TreeNodes.from_trees(
            node_counts=[len(tree) for tree in trees],
            local_children=np.c_[records["left"], records["right"]],
            is_leaf=is_leaf,
            columns=records["feature_idx"],
            thresholds=records["num_threshold"].copy(),
        )
        return cls(nodes, is_leaf * records["value"], get_boosting_baseline(estimator.booster_))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(TreeNodes.from_arrays(arrays), arrays["gains"], arrays["baseline"])

    def export(self) -> StoredModel:
        arrays = self.nodes.export_arrays() | {"gains": self.leaf_values, "baseline": self.baseline}
        return StoredModel("boosted_trees", arrays)

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        features = drop_bias_column(design)
        logits = np.repeat(self.baseline[:, None], len(features), axis=1)
        for tree_index, leaves in enumerate(self.nodes.find_leaves(features)):
            logits[tree_index % len(logits)] += self.leaf_values.take(leaves)
        if len(logits) == 1:
            logits = np.vstack([np.zeros_like(logits), logits])
        return make_prediction(np.exp(logits - np.logaddexp.reduce(logits)).T, with_scores)
