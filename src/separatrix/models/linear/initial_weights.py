"""Adapts a `start` list to the columns of a fitted preprocessor."""

from dataclasses import replace

from separatrix.optimization.config import TrainingConfig
from separatrix.preprocessing.preprocessor import Preprocessor


def resolve_start(training: TrainingConfig, preprocessor: Preprocessor) -> TrainingConfig:
    """Start the missing indicators at 0 if `start` omits them: they depend on the training rows."""
    if (weights := training.initial_weights) is None:
        return training
    return replace(training, start=preprocessor.pad_initial_weights(weights).tolist())
