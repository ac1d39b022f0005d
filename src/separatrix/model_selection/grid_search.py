"""Searches a model's grid in inner folds. It only ever gets an outer split's training rows."""

from dataclasses import dataclass, field

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.errors import raise_if_transient, require
from separatrix.metrics.classification import METRICS, MetricInput, Prediction, UndefinedMetricError
from separatrix.model_selection.candidate_groups import CandidateGroup, group_candidates
from separatrix.model_selection.shared_design import SharedDesignFolds
from separatrix.model_selection.splits import build_inner_fold_masks
from separatrix.models.base import CandidatePredictions, NonFinitePredictionError
from separatrix.models.config import Hyperparameters
from separatrix.models.pipeline import align_classes
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.models.trainer import ModelTrainer
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.utils.typing import Array


@dataclass
class GridSearch:
    """An exhaustive search, in which the model's family shares work between candidates.

    Parameters
    ----------
    row_indices : ndarray of shape (rows,)
        The rows of `dataset` to search on.
    inner_fold_indices : ndarray of shape (rows,)
        For each of those rows, the inner fold that holds it out.
    positive : int
        The index of the positive class.

    Attributes
    ----------
    scores : ndarray of shape (candidates, folds)
        Filled by `run`. NaN where a candidate failed or was left out.
    errors : list of Exception
        What the failed candidates raised.
    """

    trainer: ModelTrainer
    dataset: Dataset
    row_indices: Array
    inner_fold_indices: Array
    positive: int
    errors: list[Exception] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.candidates = self.trainer.config.list_candidates()
        self.train_masks, self.held_out_masks = build_inner_fold_masks(
            self.inner_fold_indices, self.dataset.times is not None
        )
        self.scores = np.full((len(self.candidates), len(self.train_masks)), np.nan)
        self._metric = self.trainer.config.metric
        self._with_scores = METRICS[self._metric].needs_scores

    def run(self) -> tuple[Hyperparameters, Array]:
        """Return the best candidate, the first among ties, and each candidate's mean score."""
        require(
            self.train_masks.any(), "tuning needs at least two groups or times of training rows."
        )
        for preprocessing, groups in group_candidates(self.trainer.family).items():
            if remaining_groups := self._search_folds_together(preprocessing, groups):
                for fold_index in range(len(self.train_masks)):
                    self._search_fold(preprocessing, remaining_groups, fold_index)
        best_index, mean_scores = select_best_candidate(self.scores, self._metric)
        if best_index is not None:
            return self.candidates[best_index], mean_scores
        if self.errors:
            raise self.errors[0]
        raise UndefinedMetricError(f"{self._metric} is undefined in the inner folds")

    def _search_folds_together(
        self, preprocessing: PreprocessingConfig, groups: list[CandidateGroup]
    ) -> list[CandidateGroup]:
        """Score the groups that can share one design across folds, and return the others."""
        family = self.trainer.family
        shareable_groups = [
            group
            for group in groups
            if group.shared_parameter
            and family.can_fit_folds_together(self.candidates[group.candidate_indices[0]])
        ]
        if not shareable_groups:
            return groups
        shared = SharedDesignFolds.from_dataset(
            self.dataset, self.row_indices, self.train_masks, self.held_out_masks, preprocessing
        )
        if shared is None:
            return groups
        for group in shareable_groups:
            candidates = [self.candidates[index] for index in group.candidate_indices]
            models_by_fold = family.fit_folds(
                shared.data, shared.train_masks, shared.column_scales, candidates
            )
            for fold_index, models in enumerate(models_by_fold):
                fold = shared.get_fold(fold_index, self._with_scores)
                self.scores[group.candidate_indices, fold_index] = [
                    self._compute_score(model.predict(fold.held_out_design, fold.with_scores), fold)
                    for model in models
                ]
        return [group for group in groups if group not in shareable_groups]

    def _search_fold(
        self, preprocessing: PreprocessingConfig, groups: list[CandidateGroup], fold_index: int
    ) -> None:
        train_indices = self.row_indices[self.train_masks[fold_index]]
        data = PreprocessedData.from_dataset(self.dataset, train_indices, preprocessing)
        if data.class_count < 2:
            return
        held_out_indices = self.row_indices[self.held_out_masks[fold_index]]
        fold = InnerFold.from_rows(data, held_out_indices, self._with_scores)
        for group in groups:
            indices = self._filter_eligible(group.candidate_indices, fold_index)
            if not indices:
                continue
            try:
                for position, prediction in self._predict_group(group, indices, fold):
                    score = self._compute_score(prediction, fold)
                    self.scores[indices[position], fold_index] = score
            except Exception as error:  # such as more neighbors than rows
                raise_if_transient(error)
                self.errors.append(error)

    def _filter_eligible(self, candidate_indices: list[int], fold_index: int) -> list[int]:
        """Drop candidates that lack a score in an earlier fold where others have one."""
        is_missing = np.isnan(self.scores[candidate_indices, :fold_index])
        is_scored_fold = ~is_missing.all(axis=0)
        is_eliminated = is_missing[:, is_scored_fold].any(axis=1)
        return np.array(candidate_indices)[~is_eliminated].tolist()

    def _predict_group(
        self, group: CandidateGroup, candidate_indices: list[int], fold: InnerFold
    ) -> CandidatePredictions:
        family, seed = self.trainer.family, self.trainer.seed
        candidates = [self.candidates[index] for index in candidate_indices]
        if group.shared_parameter:
            return family.predict_candidates(fold, candidates, seed)
        model = family.fit(fold.data, candidates[0], seed)
        return enumerate([model.predict(fold.held_out_design, fold.with_scores)] * len(candidates))

    def _compute_score(self, prediction: Prediction, fold: InnerFold) -> float:
        class_count = self.dataset.class_count
        try:
            aligned = align_classes(prediction, fold.data.present_classes, class_count)
        except NonFinitePredictionError as error:  # the group's other candidates go on
            self.errors.append(error)
            return np.nan
        metric_input = MetricInput(fold.y_true, aligned, class_count, self.positive)
        return metric_input.compute_metric(self._metric)


def select_best_candidate(scores: Array, metric: str) -> tuple[int | None, Array]:
    """Select by the mean of `scores`, of shape (candidates, folds), over the scored folds.

    Returns
    -------
    best_index : int or None
        The first among ties. None if no candidate has a mean.
    mean_scores : ndarray of shape (candidates,)
    """
    is_scored_fold = ~np.isnan(scores).all(axis=0)
    mean_scores = scores[:, is_scored_fold].mean(axis=1) if is_scored_fold.any() else scores[:, 0]
    if np.isnan(mean_scores).all():
        return None, mean_scores
    return int(np.nanargmax(METRICS[metric].sign * mean_scores.round(12))), mean_scores
