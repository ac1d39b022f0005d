"""Fits the candidates of a linear model: alone, along a path, or from one run's checkpoints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from separatrix.models.base import (
    CandidatePredictions,
    DivergenceError,
    FittedModel,
    RegularizationPath,
)
from separatrix.models.config import L1_SHARE, Hyperparameters, ModelConfig
from separatrix.models.linear.config import get_path_parameter
from separatrix.models.linear.initial_weights import resolve_start
from separatrix.models.linear.model import LinearModel
from separatrix.models.linear.regularization_path import (
    PenaltyName,
    compute_l1_max,
    solve_path,
    solve_permutation_paths,
)
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.typing import Array


def resolve_training_config(
    config: ModelConfig, data: PreprocessedData, hyperparameters: Hyperparameters
) -> TrainingConfig:
    """Apply a candidate, and resolve `class_weight`, `start` and `l1_share` on the data."""
    training = config.get_pipeline_config(hyperparameters).resolve_class_weights(data.class_names)
    training = resolve_start(training, data.preprocessor)
    if l1_share := hyperparameters.get(L1_SHARE, config.l1_share):
        return replace(training, l1=l1_share * _get_l1_max(data, training))
    return training


def fit_candidate(
    config: ModelConfig, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
) -> LinearModel:
    training = resolve_training_config(config, data, hyperparameters)
    result = fit_linear(_to_training_data(data), training, seed)
    if result.status[0] == "diverged":
        raise DivergenceError("training diverged. Lower `step`, or leave it out.")
    is_meant_to_stop = training.keeps_best or "iterations" in hyperparameters
    hit_iteration_limit = result.status[0] == "stopped" and not is_meant_to_stop
    model = LinearModel.from_config(training, result.weights[0])
    return replace(model, hit_iteration_limit=hit_iteration_limit)


def fit_iteration_checkpoints(
    config: ModelConfig, data: PreprocessedData, candidates: list[Hyperparameters], seed: int
) -> Iterator[tuple[int, LinearModel]]:
    """Run once for all values of `iterations`. Those past a divergence are left out."""
    trainings = [resolve_training_config(config, data, candidate) for candidate in candidates]
    iteration_counts = [training.max_iterations for training in trainings]
    longest = replace(trainings[0], iterations=max(iteration_counts))
    result = fit_linear(_to_training_data(data), longest, seed, checkpoints=set(iteration_counts))
    final_weights = None if result.status[0] == "diverged" else result.weights
    for index, iteration_count in enumerate(iteration_counts):
        weights = result.checkpoint_weights.get(iteration_count, final_weights)
        if weights is not None:
            yield index, LinearModel.from_config(longest, weights[0])


def fit_paths(
    config: ModelConfig,
    data: PreprocessedData,
    candidates: list[Hyperparameters],
    train_masks: Array | None = None,
    column_scales: Array | None = None,
) -> Iterator[list[FittedModel]]:
    """Yield each fold's models along one path. Without `train_masks`, all rows are one fold."""
    training, penalties, penalty_name = _get_path_penalties(config, data, candidates)
    paths = solve_path(
        _to_training_data(data), training, penalties, train_masks, column_scales, penalty_name
    )
    for fold_path in paths.swapaxes(0, 1):
        yield [LinearModel.from_config(training, weights) for weights in fold_path]


def predict_permutation_paths(
    config: ModelConfig, fold: InnerFold, candidates: list[Hyperparameters], label_vectors: Array
) -> CandidatePredictions:
    training, penalties, penalty_name = _get_path_penalties(config, fold.data, candidates)
    paths = solve_permutation_paths(
        _to_training_data(fold.data), training, label_vectors, penalties, penalty_name=penalty_name
    )
    output_count = paths.shape[-2]
    row_count, column_count = fold.held_out_design.shape
    for index, weights in enumerate(paths):
        scores = weights.reshape(-1, column_count) @ fold.held_out_design.T
        # (vectors, outputs, rows) to (outputs, vectors × rows)
        scores = scores.reshape(-1, output_count, row_count).swapaxes(0, 1)
        stacked_scores = np.ascontiguousarray(scores).reshape(output_count, -1)
        model = LinearModel.from_config(training, weights[0])  # for the link, which all share
        yield index, model.predict_from_scores(stacked_scores, fold.with_scores)


def compute_tuned_path(
    config: ModelConfig,
    data: PreprocessedData,
    hyperparameters: Hyperparameters,
    l1_candidates: list[Hyperparameters],
    l2_penalties: list[float],
) -> RegularizationPath | None:
    """Solve the l1 path if there are several `l1_candidates`, and otherwise the l2 path."""
    training = resolve_training_config(config, data, hyperparameters)
    if not training.allows_solver_selection:
        return None
    penalty_name: PenaltyName = "l2"
    penalties, selected_penalty = l2_penalties, training.l2
    if len(l1_candidates) > 1:
        l1_penalties = {
            resolve_training_config(config, data, candidate).l1 for candidate in l1_candidates
        }
        penalty_name, selected_penalty = "l1", training.l1
        penalties = sorted(l1_penalties, reverse=True)
        if not penalties[-1]:  # all columns are constant
            return None
    path = solve_path(_to_training_data(data), training, penalties, penalty_name=penalty_name)
    return RegularizationPath(penalty_name, penalties, selected_penalty, path[:, 0, :, 1:])


def _get_path_penalties(
    config: ModelConfig, data: PreprocessedData, candidates: list[Hyperparameters]
) -> tuple[TrainingConfig, list[float], PenaltyName]:
    """Return the candidates' common settings, their penalties, and the name of that penalty."""
    trainings = [resolve_training_config(config, data, candidate) for candidate in candidates]
    if get_path_parameter(config, candidates[0]) == "l2":
        return trainings[0], [training.l2 for training in trainings], "l2"
    return trainings[0], [training.l1 for training in trainings], "l1"


def _get_l1_max(data: PreprocessedData, training: TrainingConfig) -> float:
    """Return the smallest l1 that makes all weights zero. Every candidate needs it."""
    key = repr(["l1_max", training.cost, training.multiclass, training.class_weight, training.bias])
    if key not in data.cache:
        data.cache[key] = compute_l1_max(_to_training_data(data), replace(training, options={}))
    return data.cache[key]


def _to_training_data(data: PreprocessedData) -> TrainingData:
    return TrainingData(data.design, data.classes, data.class_count)
