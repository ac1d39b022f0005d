"""Validates the initial weights, weight recording and animation of runs against the data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.errors import error_context, require
from separatrix.models.linear.training_data import get_weight_shape
from separatrix.optimization.history import check_recording_size
from separatrix.optimization.initialization import check_initial_weights, parse_initial_weights
from separatrix.optimizer_benchmark.config import OptimizerGridConfig, RunConfig
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor


@dataclass(frozen=True)
class RunRequirements:
    """The settings of one run that constrain the shape of its weights."""

    run_name: str
    preprocessing: PreprocessingConfig
    start: str | list
    recorded_iterations: int
    is_animated: bool


def build_run_requirements(
    runs: Iterable[RunConfig], grid: OptimizerGridConfig
) -> list[RunRequirements]:
    """Return the requirements of the runs that record weights or have explicit initial weights."""
    requirements = []
    for run in runs:
        training = run.pipeline.training
        records_weights = grid.should_record_weights(run)
        if records_weights or training.initial_weights is not None:
            requirements.append(
                RunRequirements(
                    run_name=run.name,
                    preprocessing=run.pipeline.prepare,
                    start=training.start,
                    recorded_iterations=training.max_iterations if records_weights else 0,
                    is_animated=run.name in grid.animate,
                )
            )
    return requirements


def validate_run_requirements(dataset: Dataset, runs: list[RunRequirements]) -> None:
    # With categories or words, the columns depend on the training rows; the run checks itself.
    has_fixed_columns = all(
        feature.kind in ("number", "unused") for feature in dataset.schema.features
    )
    preprocessors: dict[PreprocessingConfig, Preprocessor] = {}
    for run in runs:
        with error_context(f"run {run.run_name}"):
            require(
                dataset.schema.is_two_dimensional or not run.is_animated,
                "`animate` needs data with just two features, both numbers. Choose two with "
                "`columns`, or remove it.",
            )
            if has_fixed_columns:
                config = run.preprocessing
                if config not in preprocessors:
                    preprocessors[config] = _fit_on_all_rows(dataset, config)
                _check_weight_shape(run, dataset, preprocessors[config])


def _check_weight_shape(run: RunRequirements, dataset: Dataset, preprocessor: Preprocessor) -> None:
    shape = get_weight_shape(dataset.class_count, preprocessor.column_count)
    check_recording_size(run.recorded_iterations, math.prod(shape))
    if not isinstance(run.start, str):
        weights = preprocessor.pad_initial_weights(parse_initial_weights(run.start, has_bias=True))
        column_names = preprocessor.get_column_names(dataset.schema.features)
        # The selected columns depend on the training rows, so the message cannot name them.
        known_names = [] if run.preprocessing.select else column_names
        check_initial_weights(weights, shape, known_names)


def _fit_on_all_rows(dataset: Dataset, config: PreprocessingConfig) -> Preprocessor:
    features = dataset.schema.features
    row_indices = np.arange(len(dataset.classes))
    return Preprocessor.fit(dataset.values, row_indices, features, config, dataset.classes)
