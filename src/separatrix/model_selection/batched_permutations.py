"""Cross-validates many label vectors at once, with the results of `cross_validate` on each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.metrics.classification import METRICS, MetricInput, Prediction
from separatrix.model_selection.candidate_groups import group_candidates
from separatrix.model_selection.grid_search import select_best_candidate
from separatrix.model_selection.splits import Splits, build_inner_fold_masks
from separatrix.models.base import ModelFamily, NonFinitePredictionError, get_family
from separatrix.models.config import Hyperparameters, ModelConfig
from separatrix.models.pipeline import align_classes
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.utils.typing import Array

_MAX_WEIGHT_COUNT = 10_000_000  # in memory at once


def supports_batched_permutations(config: ModelConfig) -> bool:
    return get_family(config).supports_batched_permutations


def predict_permutations(
    dataset: Dataset,
    splits: Splits,
    config: ModelConfig,
    label_vectors: Array,
    positive: int,
    with_scores: bool = True,
) -> list[Prediction | None]:
    """Tune, fit and predict each split under each label vector.

    Parameters
    ----------
    label_vectors : ndarray of shape (vectors, rows)
        Class indices that replace the dataset's.
    positive : int
        The index of the positive class.

    Returns
    -------
    list of Prediction or None
        Each vector's held-out prediction. None where the vector must be cross-validated alone,
        as when a fold lacks one of its classes.
    """
    predictions: list[Prediction | None] = [None] * len(label_vectors)
    dataset, family = dataset.select_features(config.columns, config.drop), get_family(config)
    if not family.supports_batched_permutations or not _has_suitable_size(family, dataset, splits):
        return predictions
    vector_indices = np.flatnonzero(_has_all_classes(dataset, splits, config, label_vectors))
    if not len(vector_indices):
        return predictions
    relabelled = replace(dataset, classes=label_vectors[vector_indices[0]])
    batch = _PermutationBatch(family, relabelled, label_vectors[vector_indices], positive)
    try:
        by_split = [batch.predict_split(splits, index, with_scores) for index in range(len(splits))]
    except NonFinitePredictionError:  # separate fits show which vectors fail
        return predictions
    for vector_index, *split_predictions in zip(vector_indices, *by_split, strict=True):
        if all(split_predictions):
            predictions[vector_index] = Prediction.concatenate(split_predictions)
    return predictions


def slice_prediction(prediction: Prediction, rows: slice) -> Prediction:
    """Like `Prediction.take`, but without a copy, since a batch makes thousands of these."""
    scores, probabilities = prediction.scores, prediction.probabilities
    return Prediction(
        prediction.classes[rows],
        None if scores is None else scores[rows],
        None if probabilities is None else probabilities[rows],
    )


def _has_suitable_size(family: ModelFamily, dataset: Dataset, splits: Splits) -> bool:
    train_sizes = (splits.assignments >= 0).sum(axis=1)
    max_rows = family.config.max_rows
    if max_rows and train_sizes.max() > max_rows:  # the sample is stratified by the labels
        return False
    first_train_indices, min_size = splits.get_train_indices(0), int(train_sizes.min())
    return family.has_enough_rows_for_permutations(dataset, first_train_indices, min_size)


def _has_all_classes(
    dataset: Dataset, splits: Splits, config: ModelConfig, label_vectors: Array
) -> Array:
    """For each vector, whether every set of training rows has every class."""
    class_masks = [label_vectors == index for index in range(dataset.class_count)]
    is_tuned = len(config.list_candidates()) > 1
    is_complete = np.ones(len(label_vectors), bool)
    for split_index, assignments in enumerate(splits.assignments):
        train_indices = splits.get_train_indices(split_index)
        inner_masks, _ = build_inner_fold_masks(
            assignments[train_indices], dataset.times is not None
        )
        train_sets = [train_indices[mask] for mask in inner_masks] if is_tuned else [train_indices]
        is_complete &= bool(train_sets)
        for rows in train_sets:
            is_complete &= np.all([mask[:, rows].any(axis=1) for mask in class_masks], axis=0)
    return is_complete


@dataclass(frozen=True)
class _PermutationBatch:
    family: ModelFamily
    dataset: Dataset
    label_vectors: Array
    positive: int

    def predict_split(
        self, splits: Splits, split_index: int, with_scores: bool
    ) -> list[Prediction | None]:
        """Predict the test rows for each vector. None where tuning selected no candidate."""
        train_indices = splits.get_train_indices(split_index)
        test_indices = splits.get_test_indices(split_index)
        candidates = self.family.config.list_candidates()
        selected = np.zeros(len(self.label_vectors), int)
        if len(candidates) > 1:
            inner_fold_indices = splits.assignments[split_index][train_indices]
            selected = self._select_candidates(train_indices, inner_fold_indices)
        predictions: list[Prediction | None] = [None] * len(self.label_vectors)
        for candidate_index in np.unique(selected[selected >= 0]):
            candidate = candidates[candidate_index]
            preprocessing = self.family.get_preprocessing_config(candidate)
            fold = self._make_fold(train_indices, test_indices, preprocessing, with_scores)
            vector_indices = np.flatnonzero(selected == candidate_index)
            results = self._predict_fold(fold, train_indices, [candidate], vector_indices)
            for _, vector_index, prediction in results:
                predictions[vector_index] = prediction
        return predictions

    def _select_candidates(self, row_indices: Array, inner_fold_indices: Array) -> Array:
        """Return each vector's best candidate index, or -1."""
        candidates, metric = self.family.config.list_candidates(), self.family.config.metric
        train_masks, held_out_masks = build_inner_fold_masks(
            inner_fold_indices, self.dataset.times is not None
        )
        scores = np.full((len(self.label_vectors), len(candidates), len(train_masks)), np.nan)
        all_vectors, class_count = np.arange(len(self.label_vectors)), self.dataset.class_count
        with_scores = METRICS[metric].needs_scores
        for preprocessing, groups in group_candidates(self.family).items():
            for fold_index, is_train in enumerate(train_masks):
                train_indices = row_indices[is_train]
                held_out_indices = row_indices[held_out_masks[fold_index]]
                fold = self._make_fold(train_indices, held_out_indices, preprocessing, with_scores)
                y_true = self.label_vectors[:, held_out_indices]
                for group in groups:
                    indices = group.candidate_indices
                    members = [candidates[index] for index in indices]
                    results = self._predict_fold(fold, train_indices, members, all_vectors)
                    for position, vector_index, prediction in results:
                        scores[vector_index, indices[position], fold_index] = MetricInput(
                            y_true[vector_index], prediction, class_count, self.positive
                        ).compute_metric(metric)
        best_indices = (select_best_candidate(matrix, metric)[0] for matrix in scores)
        return np.array([-1 if index is None else index for index in best_indices])

    def _make_fold(
        self,
        train_indices: Array,
        held_out_indices: Array,
        preprocessing: PreprocessingConfig,
        with_scores: bool,
    ) -> InnerFold:
        data = PreprocessedData.from_dataset(self.dataset, train_indices, preprocessing)
        return InnerFold.from_rows(data, held_out_indices, with_scores)

    def _predict_fold(
        self,
        fold: InnerFold,
        train_indices: Array,
        candidates: list[Hyperparameters],
        vector_indices: Array,
    ) -> Iterator[tuple[int, int, Prediction]]:
        """Yield a position in `candidates`, a vector index and the held-out prediction."""
        row_count, column_count = fold.held_out_design.shape
        class_count = self.dataset.class_count
        chunk_size = max(1, _MAX_WEIGHT_COUNT // (len(candidates) * class_count * column_count))
        for start in range(0, len(vector_indices), chunk_size):
            chunk = vector_indices[start : start + chunk_size]
            labels = self.label_vectors[np.ix_(chunk, train_indices)]
            for position, stacked in self.family.predict_permutations(fold, candidates, labels):
                aligned = align_classes(stacked, fold.data.present_classes, class_count)
                for offset, vector_index in enumerate(chunk.tolist()):
                    rows = slice(offset * row_count, (offset + 1) * row_count)
                    yield position, vector_index, slice_prediction(aligned, rows)
