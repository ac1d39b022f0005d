"""Repeats the whole validation, including selection and tuning, on permuted labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, pairwise

import numpy as np

from separatrix.analysis.permutation_test.label_permutation import LabelPermuter
from separatrix.comparison.out_of_fold import build_out_of_fold_index
from separatrix.data.dataset import Dataset
from separatrix.errors import StudyError
from separatrix.metrics.classification import METRICS, MetricInput, Prediction, UndefinedMetricError
from separatrix.model_selection.averaging import average_results
from separatrix.model_selection.batched_permutations import predict_permutations, slice_prediction
from separatrix.model_selection.config import PostProcessingConfig, ScoringConfig, resolve_metric
from separatrix.model_selection.cross_validation import cross_validate
from separatrix.model_selection.results import CrossValidationResult
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import Splits
from separatrix.model_selection.splitters import draw_splits
from separatrix.model_selection.threshold_tuning import tune_postprocessing
from separatrix.models.config import ModelConfig
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.statistics.out_of_fold import OutOfFoldIndex
from separatrix.utils.seeds import derive_seed
from separatrix.utils.typing import Array

_MAX_BATCH_CELLS = 5_000_000  # permutations × rows × classes


@dataclass(frozen=True)
class PermutationTest:
    """The complete procedure from a dataset's labels to its models' scores.

    Attributes
    ----------
    dataset : Dataset
    splits : Splits
        The splits of the observed scores.
    models : mapping of str to ModelConfig
        By name. The members of every ensemble must be included.
    scoring : ScoringConfig
    split_config : SplitConfig
        Used if the splits must be redrawn for each permutation; see `LabelPermuter`.
    postprocessing : PostProcessingConfig, optional
    """

    dataset: Dataset
    splits: Splits
    models: Mapping[str, ModelConfig]
    scoring: ScoringConfig
    split_config: SplitConfig
    postprocessing: PostProcessingConfig | None = None

    def compute_null_scores(
        self, seed: int, permutation_indices: Sequence[int], use_batches: bool = True
    ) -> dict[str, Array]:
        """Cross-validate every model on permuted labels.

        Parameters
        ----------
        seed : int
        permutation_indices : sequence of int
            A permutation depends only on `seed` and its index, so jobs can divide the indices.
        use_batches : bool
            Whether to fit many permutations at once where a model supports it.

        Returns
        -------
        dict of str to ndarray of shape (permutations,)
            Scores by model name; NaN where the fit failed or the metric is undefined.
        """
        if not self.models:
            return {}
        cells_per_permutation = self.splits.assignments.shape[1] * self.dataset.class_count
        batch_size = max(1, _MAX_BATCH_CELLS // cells_per_permutation)
        permutation_scores = [
            *self._score_batch(seed, batch, use_batches)
            for batch in batched(permutation_indices, batch_size, strict=False)
        ]
        return {
            name: np.array([scores.get(name, np.nan) for scores in permutation_scores], float)
            for name in self.models
        }

    def _score_batch(
        self, seed: int, permutation_indices: Sequence[int], use_batches: bool
    ) -> Iterator[dict[str, float]]:
        label_vectors = np.array(
            [self._permuter.permute_labels(seed, index) for index in permutation_indices]
        )
        batch_predictions = self._predict_batch(label_vectors) if use_batches else {}
        for position, permutation_index in enumerate(permutation_indices):
            precomputed = {
                name: predictions[position] for name, predictions in batch_predictions.items()
            }
            permutation_seed = derive_seed(seed, permutation_index)
            yield self._score_permutation(label_vectors[position], precomputed, permutation_seed)

    def _predict_batch(self, label_vectors: Array) -> dict[str, Sequence[Prediction | None]]:
        """By model, a prediction per label vector; None where it needs a separate fit."""
        scoring = self._resolved_scoring
        if not self._permuter.reuses_splits or scoring.needs_inner_predictions:
            return {}
        has_ensemble = len(self._base_models) < len(self.models)
        needs_scores = (
            bool(self._effective_postprocessing)
            or has_ensemble
            or METRICS[scoring.metric].needs_scores
        )
        return {
            name: predict_permutations(
                self.dataset, self.splits, model, label_vectors, self._positive_class, needs_scores
            )
            for name, model in self._base_models.items()
        }

    def _score_permutation(
        self, classes: Array, precomputed: Mapping[str, Prediction | None], seed: int
    ) -> dict[str, float]:
        dataset = replace(self.dataset, classes=classes)
        if self._permuter.reuses_splits:
            splits, out_of_fold = self.splits, self._out_of_fold
            y_true = classes[self._test_row_indices]
        else:
            try:
                splits = draw_splits(dataset, self.split_config, seed)
            except StudyError:  # a training set has a single class
                return {}
            out_of_fold = self._index_test_rows(classes, splits)
            y_true = out_of_fold.y_true
        results = self._cross_validate_models(dataset, splits, precomputed, seed)
        metric_name = self._resolved_scoring.metric
        return {
            name: _compute_score(out_of_fold, y_true, result.prediction, metric_name)
            for name, result in results.items()
            if result.status == "ok"
        }

    def _cross_validate_models(
        self,
        dataset: Dataset,
        splits: Splits,
        precomputed: Mapping[str, Prediction | None],
        seed: int,
    ) -> dict[str, CrossValidationResult]:
        results, model_seed = {}, derive_seed(seed, "evaluate")
        for name, model in self._base_models.items():
            if prediction := precomputed.get(name):
                results[name] = CrossValidationResult(model, "ok", held_out=prediction)
                continue
            splits_without_refit = replace(splits, refit_inner_folds=None)
            results[name], _ = cross_validate(
                dataset, splits_without_refit, model, self._resolved_scoring, model_seed
            )
        for name, model in self.models.items():
            if model.members:
                member_results = {member: results[member] for member in model.members}
                results[name] = average_results(model, member_results)
        if postprocessing := self._effective_postprocessing:
            for name, result in results.items():
                results[name] = tune_postprocessing(
                    result, dataset.classes, splits, self._positive_class, postprocessing
                )
        return results

    def _index_test_rows(self, classes: Array, splits: Splits) -> OutOfFoldIndex:
        return build_out_of_fold_index(classes, splits, splits.sampling_units, self._positive_class)

    @cached_property
    def _permuter(self) -> LabelPermuter:
        return LabelPermuter.from_dataset(self.dataset, self.splits)

    @cached_property
    def _test_row_indices(self) -> Array:
        return self.splits.test_row_indices

    @cached_property
    def _out_of_fold(self) -> OutOfFoldIndex:
        return self._index_test_rows(self.dataset.classes, self.splits)

    @cached_property
    def _effective_postprocessing(self) -> PostProcessingConfig | None:
        """None if it cannot affect the metric: a threshold changes only the predicted classes."""
        metric = METRICS[resolve_metric(self.scoring.metric, self.dataset)]
        if self.postprocessing and metric.needs_scores and not self.postprocessing.recalibrate:
            return None
        return self.postprocessing

    # Permuting groups changes the class counts, on which the default metric and positive class
    # depend. The following properties resolve them once, from the observed labels.

    @cached_property
    def _positive_class(self) -> int:
        return self.dataset.resolve_positive_class(self.scoring.positive)

    @cached_property
    def _resolved_scoring(self) -> ScoringConfig:
        postprocessing = self._effective_postprocessing
        return ScoringConfig(
            metric=resolve_metric(self.scoring.metric, self.dataset),
            positive=self.dataset.schema.classes[self._positive_class],
            importance_rows=0,
            needs_inner_predictions=bool(postprocessing and postprocessing.needs_inner_predictions),
        )

    @cached_property
    def _base_models(self) -> dict[str, ModelConfig]:
        """The models that are not ensembles."""
        return {
            name: replace(model, metric=resolve_metric(model.metric, self.dataset))
            for name, model in self.models.items()
            if not model.members
        }


def _compute_score(
    out_of_fold: OutOfFoldIndex, y_true: Array, prediction: Prediction, metric_name: str
) -> float:
    """The value of `compute_statistic`, skipping the influence function unless rows are pooled."""
    if not out_of_fold.is_pooled:
        fold_ends = out_of_fold.test_class_counts.sum(axis=1).cumsum().tolist()
        fold_values = []
        for start, stop in pairwise([0, *fold_ends]):
            fold = MetricInput(
                y_true[start:stop],
                slice_prediction(prediction, slice(start, stop)),
                out_of_fold.class_count,
                out_of_fold.positive_class,
            )
            fold_values.append(fold.compute_metric(metric_name))
        if not np.isnan(mean := sum(fold_values) / len(fold_values)):
            return mean
    metrics = OutOfFoldMetrics(replace(out_of_fold, y_true=y_true), prediction)
    try:
        return metrics.compute_statistic(metric_name).value
    except UndefinedMetricError:
        return np.nan
