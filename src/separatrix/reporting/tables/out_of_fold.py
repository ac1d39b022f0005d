"""Builds the table of each model's prediction for each test row."""

from collections.abc import Iterator

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.utils.typing import Array


def build_out_of_fold_table(evaluations: EvaluationSet) -> tuple[list[str], Iterator[tuple]]:
    """Return the header and the rows. Scores are given only by models without probabilities."""
    classes = evaluations.dataset.schema.classes
    header = ["model", "repeat", "fold", "row", "label", "prediction"]
    header += [f"probability_{label}" for label in classes]
    header += [f"score_{label}" for label in classes]
    return header, _iter_rows(evaluations)


def _iter_rows(evaluations: EvaluationSet) -> Iterator[tuple]:
    dataset, splits = evaluations.dataset, evaluations.splits
    labels = np.array(dataset.schema.classes, object)
    row_count = len(evaluations.y_true)
    shared_columns = [
        splits.repeats[splits.test_split_indices].tolist(),
        splits.folds[splits.test_split_indices].tolist(),
        dataset.source_rows[splits.test_row_indices].tolist(),
        labels[evaluations.y_true],
    ]

    def to_class_columns(values: Array | None) -> list[list]:
        return [[None] * row_count] * len(labels) if values is None else values.T.tolist()

    for model, result in evaluations.successful_models.items():
        prediction = result.prediction
        scores = prediction.scores if prediction.probabilities is None else None
        yield from zip(
            [model] * row_count,
            *shared_columns,
            labels[prediction.classes],
            *to_class_columns(prediction.probabilities),
            *to_class_columns(scores),
            strict=True,
        )
