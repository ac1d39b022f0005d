"""Nested cross-validation of one model, and its refit on all rows."""

import math
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.data.sparse_features import count_stored_values
from separatrix.errors import format_exception, raise_if_transient
from separatrix.inspection.feature_usage import find_selected_features
from separatrix.inspection.model_summary import (
    compute_decision_regions,
    count_parameters,
    describe_dense_reduction,
    summarize_coefficients,
    summarize_tree,
)
from separatrix.metrics.classification import Prediction, UndefinedMetricError
from separatrix.model_selection.config import ScoringConfig, resolve_metric
from separatrix.model_selection.outer_fold import (
    TunedModel,
    predict_inner_folds,
    score_split,
    tune_and_fit,
)
from separatrix.model_selection.results import CrossValidationResult, FoldResult, InnerPredictions
from separatrix.model_selection.splits import Splits
from separatrix.models.base import DivergenceError
from separatrix.models.config import ModelConfig
from separatrix.models.ensemble_base import FittedEnsemble, list_pipelines
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.trainer import ModelTrainer
from separatrix.serialization.archive import SavedModel, serialize_model, serialize_placeholder
from separatrix.utils.seeds import derive_seed
from separatrix.utils.typing import Array

_MAX_CONCURRENT_NONZEROS = 20_000_000  # over all threads, each of which holds its split's designs
_REFIT_CHECK_ROW_COUNT = 200


def cross_validate(
    dataset: Dataset,
    splits: Splits,
    model: ModelConfig,
    scoring: ScoringConfig,
    seed: int,
    threads: int = 1,
) -> tuple[CrossValidationResult, FittedPipeline | None]:
    """Tune, fit and score a model in each outer split, then tune and refit it on all rows.

    Parameters
    ----------
    threads : int
        The maximum number of splits to run at once. It changes no result.

    Returns
    -------
    result : CrossValidationResult
        An error of the model is not raised: it sets the status and the note.
    refit : FittedPipeline or None
        None unless the status is "ok".
    """
    model = replace(model, metric=resolve_metric(model.metric, dataset))
    scoring = replace(scoring, metric=resolve_metric(scoring.metric, dataset))
    dataset = dataset.select_features(model.columns, model.drop)
    feature_count = dataset.schema.used_column_count
    if model.exceeds_max_features(feature_count):
        note = f"meant for at most {model.max_features} features, not {feature_count}"
        return CrossValidationResult(model, "skipped", note), None
    if nonzero_count := count_stored_values(dataset.values):
        threads = max(1, min(threads, _MAX_CONCURRENT_NONZEROS // nonzero_count))
    np.random.seed(seed)  # for estimators that have no random_state
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                trainer = ModelTrainer(model, seed)
                result, refit = _run_splits(dataset, splits, trainer, scoring, threads)
            except UndefinedMetricError:  # such as the log loss of an SVM
                trainer = ModelTrainer(replace(model, metric="accuracy"), seed)
                result, refit = _run_splits(dataset, splits, trainer, scoring, threads)
                result = replace(result, unusable_metric=model.metric)
    except Exception as error:  # an estimator may raise anything, and the other models must go on
        raise_if_transient(error)
        traceback.print_exc()
        if isinstance(error, DivergenceError):
            return CrossValidationResult(model, "diverged", format_exception(error)), None
        return CrossValidationResult(model, "failed", format_exception(error)), None
    for message in sorted({str(warning.message) for warning in caught}):
        print(f"warning: {message}")
    # By name, since other packages define their own class and importing scikit-learn's is slow.
    if any(warning.category.__name__ == "ConvergenceWarning" for warning in caught):
        result = replace(result, hit_iteration_limit=True)
    return result, refit


def serialize_refit(
    result: CrossValidationResult, refit: FittedPipeline | FittedEnsemble | None, dataset: Dataset
) -> tuple[CrossValidationResult, bytes]:
    """Return the result and the model's file. A failure to save sets `save_error` only."""
    if refit is None:
        reason = result.save_error or f"{result.status}, {result.note}"
        return result, serialize_placeholder(reason)
    try:
        schema = _mark_unused_fields(dataset.schema, refit)
        return result, serialize_model(SavedModel(schema, refit))
    except (TypeError, ValueError, AttributeError, NotImplementedError, RecursionError) as error:
        cause = format_exception(error)
        placeholder = serialize_placeholder(f"saving it failed, {cause}")
        return replace(result, save_error=cause), placeholder


def _mark_unused_fields(schema: Schema, refit: FittedPipeline | FittedEnsemble) -> Schema:
    """New rows need not have the columns that the model does not use."""
    if schema.resize:
        return schema
    used_indices = {*pipeline.preprocessor.used_features for pipeline in list_pipelines(refit)}
    fields = [
        field if index in used_indices else FeatureSpec(field.name, "unused")
        for index, field in enumerate(schema.fields)
    ]
    return replace(schema, fields=fields)


def _run_splits(
    dataset: Dataset, splits: Splits, trainer: ModelTrainer, scoring: ScoringConfig, threads: int
) -> tuple[CrossValidationResult, FittedPipeline]:
    family, positive = trainer.family, dataset.resolve_positive_class(scoring.positive)
    importance_row_count = math.ceil(scoring.importance_rows / len(splits))
    first_split_models: list[TunedModel] = []  # the other splits' models are freed at once

    def fit_model(seeded_trainer: ModelTrainer, assignments: Array) -> TunedModel:
        tuned = tune_and_fit(seeded_trainer, dataset, assignments, positive)
        if not scoring.needs_inner_predictions or family.ignores_features:
            return tuned
        inner_predictions = predict_inner_folds(seeded_trainer, dataset, assignments, tuned)
        return replace(tuned, inner_predictions=inner_predictions)

    def run_split(split_index: int) -> tuple[Prediction, FoldResult, InnerPredictions | None]:
        split_trainer = replace(trainer, seed=derive_seed(trainer.seed, split_index))
        tuned = fit_model(split_trainer, splits.assignments[split_index])
        if split_index == 0:
            first_split_models.append(tuned)
        test_indices = splits.get_test_indices(split_index)
        prediction, fold = score_split(
            tuned, dataset, test_indices, positive, scoring.metric, importance_row_count
        )
        if family.selects_features:
            selected = find_selected_features(tuned.pipeline, dataset, tuned.row_indices)
            fold = replace(fold, selected_features=selected)
        return prediction, fold, tuned.inner_predictions

    # Threads take whole splits and BLAS uses one thread, so the thread count changes no digit.
    with ThreadPoolExecutor(threads) as pool:
        refit_future = None
        if splits.refit_inner_folds is not None:
            refit_future = pool.submit(fit_model, trainer, splits.refit_inner_folds)
        split_outputs = pool.map(run_split, range(len(splits)))
        predictions, folds, inner_predictions = zip(*split_outputs, strict=True)
        first = first_split_models[0]
        # With a fixed test set there is no refit: the saved model is the one that was tested.
        refit = refit_future.result() if refit_future else first

    pipeline, hyperparameters = refit.pipeline, refit.tuning.hyperparameters
    # No held-out row tests the refit, so check that its output is finite before it is saved.
    pipeline.predict(dataset.values, refit.row_indices[:_REFIT_CHECK_ROW_COUNT])
    tunings = [refit.tuning, *(fold.tuning for fold in folds)]
    is_sampled = len(refit.row_indices) < dataset.development_counts.sum()
    preprocessing = family.get_preprocessing_config(hyperparameters)
    result = CrossValidationResult(
        trainer.config,
        "ok",
        held_out=Prediction.concatenate(list(predictions)),
        folds=list(folds),
        refit=refit.tuning,
        hit_iteration_limit=any(tuning.hit_iteration_limit for tuning in tunings),
        sampled_row_count=len(refit.row_indices) if is_sampled else None,
        dense_reduction=describe_dense_reduction(pipeline.preprocessor, dataset, preprocessing),
        regions=compute_decision_regions(first.pipeline, dataset, first.row_indices),
        coefficients=summarize_coefficients(
            pipeline, dataset, refit.row_indices, family, hyperparameters
        ),
        tree=summarize_tree(pipeline, dataset),
        parameter_count=count_parameters(
            pipeline, dataset, refit.row_indices, family, hyperparameters
        ),
        event_count=int(np.unique_counts(dataset.classes[refit.row_indices]).counts.min()),
        inner_predictions=list(filter(None, [*inner_predictions, refit.inner_predictions])),
    )
    return result, pipeline
