"""The family of linear models: any cost with any optimizer."""

from collections.abc import Iterator
from typing import Any

from separatrix.data.dataset import Dataset
from separatrix.models.base import (
    MIN_SUGGESTED_ITERATIONS,
    CandidatePredictions,
    FittedModel,
    ModelFamily,
    RegularizationPath,
    SettingsParser,
    StoredModel,
)
from separatrix.models.config import (
    L1_SHARE,
    PREPROCESSING_KEYS,
    TRAINING_KEYS,
    Hyperparameters,
    ModelConfig,
)
from separatrix.models.linear.config import (
    get_path_parameter,
    has_relative_l1,
    resolve_linear_config,
)
from separatrix.models.linear.description import describe_linear_model
from separatrix.models.linear.model import LinearModel
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.typing import Array
lazy from separatrix.models.linear import tuning  # planning and loading need no solver

# With fewer rows, permuted classes may be separable, and an unpenalized cost has no optimum.
_MIN_ROWS_PER_COLUMN = 10
_MAX_SUGGESTED_ITERATIONS = 1_000_000


class LinearFamily(ModelFamily):
    has_penalty_setting = True

    def resolve_config(
        self, entry: dict[str, Any], settings: dict[str, Any], parser: SettingsParser
    ) -> ModelConfig:
        return resolve_linear_config(self.config, settings, parser)

    @property
    def accepts_sparse(self) -> bool:
        """Single-sample SGD is compiled for dense rows only."""
        fixed_batch_size = self._training.options.get("batch_size")
        return 1 not in self.config.tune.get("batch_size", [fixed_batch_size])

    @property
    def selects_features(self) -> bool:
        has_l1 = bool(self._training.l1) or any(self.config.tune.get("l1", []))
        return has_l1 or super().selects_features

    def fit(
        self, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
    ) -> LinearModel:
        return tuning.fit_candidate(self.config, data, hyperparameters, seed)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> LinearModel:
        return LinearModel.from_stored(stored)

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        if penalty_key := get_path_parameter(self.config, hyperparameters):
            return penalty_key
        training = self.config.get_pipeline_config(hyperparameters).training
        return "iterations" if training.iterations else None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        models: Iterator[tuple[int, FittedModel]]
        if get_path_parameter(self.config, candidates[0]):
            models = enumerate(next(tuning.fit_paths(self.config, fold.data, candidates)))
        else:
            models = tuning.fit_iteration_checkpoints(self.config, fold.data, candidates, seed)
        for index, model in models:
            yield index, model.predict(fold.held_out_design, fold.with_scores)

    def can_fit_folds_together(self, hyperparameters: Hyperparameters) -> bool:
        """The bias must absorb the folds' different means, and l1 must be equal in all folds."""
        if not get_path_parameter(self.config, hyperparameters) or has_relative_l1(self.config):
            return False
        return self.config.get_pipeline_config(hyperparameters).training.bias

    def fit_folds(
        self,
        data: PreprocessedData,
        train_masks: Array,
        column_scales: Array,
        candidates: list[Hyperparameters],
    ) -> Iterator[list[FittedModel]]:
        return tuning.fit_paths(self.config, data, candidates, train_masks, column_scales)

    @property
    def supports_batched_permutations(self) -> bool:
        """Each fit must be an optimum, with preprocessing and a penalty that ignore the labels."""
        pipelines = map(self.config.get_pipeline_config, self.config.list_candidates())
        return not has_relative_l1(self.config) and all(
            pipeline.training.allows_solver_selection and not pipeline.prepare.select
            for pipeline in pipelines
        )

    def has_enough_rows_for_permutations(
        self, dataset: Dataset, row_indices: Array, min_row_count: int
    ) -> bool:
        unpenalized_preprocessing = {
            pipeline.prepare
            for pipeline in map(self.config.get_pipeline_config, self.config.list_candidates())
            if not (pipeline.training.l2 or pipeline.training.l1)
        }
        column_counts = (
            PreprocessedData.from_dataset(dataset, row_indices, preprocessing).design.shape[1]
            for preprocessing in unpenalized_preprocessing
        )
        return all(_MIN_ROWS_PER_COLUMN * count <= min_row_count for count in column_counts)

    def predict_permutations(
        self, fold: InnerFold, candidates: list[Hyperparameters], label_vectors: Array
    ) -> CandidatePredictions:
        return tuning.predict_permutation_paths(self.config, fold, candidates, label_vectors)

    def compute_regularization_path(
        self, dataset: Dataset, row_indices: Array, hyperparameters: Hyperparameters
    ) -> RegularizationPath | None:
        tune = self.config.tune
        l2_penalties = sorted(l2 for l2 in tune.get("l2", []) if l2 > 0)
        l1_candidates = [
            hyperparameters | {key: value}
            for key in ("l1", L1_SHARE)
            for value in tune.get(key, [])
            if value
        ]
        if len(l2_penalties) < 2 and len(l1_candidates) < 2:
            return None
        preprocessing = self.get_preprocessing_config(hyperparameters)
        data = PreprocessedData.from_dataset(dataset, row_indices, preprocessing)
        return tuning.compute_tuned_path(
            self.config, data, hyperparameters, l1_candidates, l2_penalties
        )

    def is_logistic_regression(self, hyperparameters: Hyperparameters) -> bool:
        return self.config.get_pipeline_config(hyperparameters).training.cost == "softmax"

    def describe(self) -> list[str]:
        return describe_linear_model(self.config)

    def locate_setting(self, key: str) -> tuple[str, ...]:
        if key in PREPROCESSING_KEYS:
            return "prepare", key
        return ("training", key) if key in TRAINING_KEYS else ("training", "options", key)

    def suggest_more_iterations(self) -> dict[str, Any]:
        iterations = max(MIN_SUGGESTED_ITERATIONS, 10 * (self._training.iterations or 0))
        return {"iterations": min(_MAX_SUGGESTED_ITERATIONS, iterations)}

    def suggest_divergence_fix(self) -> dict[str, Any] | None:
        """Leave a fixed step size to the step size search."""
        return {"step": None} if self._training.step else None

    @property
    def _training(self) -> TrainingConfig:
        assert self.config.training, "the config has not been resolved"
        return self.config.training
