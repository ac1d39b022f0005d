"""The data that a model family gets: preprocessed training rows, and an inner fold."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils.design_matrix import DesignMatrix, is_sparse
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class PreprocessedData:
    """Training rows, with a preprocessor and class indices that depend on no other rows.

    Attributes
    ----------
    design : matrix of shape (rows, 1 + features)
        Dense or CSR. The first column is all ones.
    classes : ndarray of shape (rows,)
        Indices into `present_classes`.
    present_classes : ndarray
        The dataset's class indices that occur in these rows.
    cache : dict
        Values that a family derives from these rows and reuses for all candidates.
    """

    dataset: Dataset
    preprocessor: Preprocessor
    design: DesignMatrix
    classes: Array
    present_classes: Array
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, row_indices: Array, config: PreprocessingConfig
    ) -> Self:
        preprocessor = Preprocessor.fit(
            dataset.values, row_indices, dataset.schema.features, config, dataset.classes
        )
        present_classes, classes = np.unique(dataset.classes[row_indices], return_inverse=True)
        design = preprocessor.transform(dataset.values, row_indices)
        return cls(dataset, preprocessor, design, classes, present_classes)

    @property
    def class_count(self) -> int:
        return len(self.present_classes)

    @property
    def class_names(self) -> list[str]:
        return [self.dataset.schema.classes[index] for index in self.present_classes]


@dataclass(frozen=True)
class InnerFold:
    """One fold of a grid search."""

    data: PreprocessedData  # the training rows
    held_out_design: DesignMatrix
    y_true: Array  # of the held-out rows, as class indices of the dataset
    with_scores: bool  # whether the tuning metric needs more than the predicted classes

    @classmethod
    def from_rows(cls, data: PreprocessedData, held_out_indices: Array, with_scores: bool) -> Self:
        design = data.preprocessor.transform(data.dataset.values, held_out_indices)
        return cls(data, design, data.dataset.classes[held_out_indices], with_scores)


def drop_bias_column(design: DesignMatrix) -> DesignMatrix:
    """Return the features as an estimator takes them: C-contiguous, if they are dense."""
    return design[:, 1:] if is_sparse(design) else np.ascontiguousarray(design[:, 1:])
