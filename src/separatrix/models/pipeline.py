"""A fitted preprocessor and model: from a dataset's values to predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.sparse_features import FeatureMatrix
from separatrix.metrics.classification import Prediction
from separatrix.models.base import FittedModel, check_finite_outputs
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

_CHUNK_CELL_COUNT = 4_000_000
_CELLS_PER_SPARSE_ROW = 200  # the dense row width that costs about as much as a sparse row
_ABSENT_CLASS_SCORE = -1e30


@dataclass(frozen=True)
class FittedPipeline:
    preprocessor: Preprocessor
    model: FittedModel
    present_classes: Array  # the dataset's class index for each of the model's classes
    class_count: int  # of the dataset

    @classmethod
    def from_data(cls, data: PreprocessedData, model: FittedModel) -> Self:
        return cls(data.preprocessor, model, data.present_classes, data.dataset.class_count)

    def predict(
        self, values: FeatureMatrix, row_indices: Array | None = None, with_scores: bool = True
    ) -> Prediction:
        """Preprocess and predict rows, in chunks of bounded memory.

        Parameters
        ----------
        values : matrix of shape (rows, source features)
        row_indices : ndarray, optional
            The rows to predict. By default, all.
        with_scores : bool
            If False, only the classes are computed.

        Returns
        -------
        Prediction
            Scores and probabilities have shape (len(row_indices), class_count).
        """
        if row_indices is None:
            row_indices = np.arange(len(values))
        preprocessor = self.preprocessor
        row_width = _CELLS_PER_SPARSE_ROW if preprocessor.is_sparse else preprocessor.column_count
        chunks = np.array_split(row_indices, 1 + len(row_indices) * row_width // _CHUNK_CELL_COUNT)
        designs = (preprocessor.transform(values, chunk) for chunk in chunks)
        predictions = [self.predict_design(design, with_scores) for design in designs]
        return Prediction.concatenate(predictions)

    def predict_design(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        prediction = self.model.predict(design, with_scores)
        return align_classes(prediction, self.present_classes, self.class_count)


def align_classes(prediction: Prediction, present_classes: Array, class_count: int) -> Prediction:
    """Map a `FittedModel` prediction to the dataset's classes, also those absent from training.

    Raises NonFinitePredictionError if a score or a probability is NaN or infinite.
    """
    check_finite_outputs(prediction.scores)
    check_finite_outputs(prediction.probabilities)

    def expand_columns(columns: Array | None, fill_value: float) -> Array | None:
        if columns is None or columns.shape[1] != len(present_classes):
            return None
        expanded = np.full((len(columns), class_count), fill_value)
        expanded[:, present_classes] = columns
        return expanded

    classes = present_classes[prediction.classes]
    probabilities = expand_columns(prediction.probabilities, 0.0)
    if probabilities is not None:
        return Prediction(classes, probabilities, probabilities)
    scores = prediction.scores
    if scores is not None and scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    return Prediction(classes, expand_columns(scores, _ABSENT_CLASS_SCORE))
