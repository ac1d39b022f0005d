"""What the tables and figures show of a fitted model, as plain data that needs no model."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from separatrix.utils.typing import Array


@dataclass(frozen=True)
class SelectedFeatures:
    """The design columns that one fit of a feature-selecting model uses."""

    names: list[str]
    signed_effects: Array  # (classes, names): positive where a higher value favors the class


@dataclass(frozen=True)
class DecisionRegions:
    """A model's predictions on the mesh that covers two-dimensional data."""

    classes: Array
    confidence: Array | None  # the largest class probability
    support_rows: Array | None  # the dataset's row indices of the support vectors


@dataclass(frozen=True)
class LassoPath:
    penalties: Array  # values of l1, descending
    selected_penalty: float
    names: list[str]  # of the first columns to become nonzero
    weights: Array  # (penalties, outputs, names)
    nonzero_counts: Array  # (penalties,), over all columns


@dataclass(frozen=True)
class WeightedTerm:
    column: str
    class_index: int
    term: str
    weight: float


@dataclass(frozen=True)
class Coefficients:
    """A linear model's weights. Of a sparse design, only the largest are kept."""

    weights: Array  # (outputs, columns), without the bias
    names: list[str]
    classes: Array  # the class index of each output
    penalties: Array | None = None  # values of l2
    path: Array | None = None  # (penalties, outputs, columns)
    lasso: LassoPath | None = None
    top_terms: list[WeightedTerm] = field(default_factory=list)  # of each class and text column

    def orient_to_class(self, positive: int) -> Self:
        """Make a single output's weights favor the class `positive`, as the odds ratios do."""
        if len(self.classes) > 1 or self.classes[0] == positive:
            return self
        return replace(
            self,
            weights=-self.weights,
            classes=np.array([positive]),
            path=None if self.path is None else -self.path,
            lasso=self.lasso and replace(self.lasso, weights=-self.lasso.weights),
        )
