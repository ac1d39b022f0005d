"""Evaluates and compares models on an in-memory dataset, without the workflow."""

from pathlib import Path

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import compare_models
from separatrix.config.resolution import resolve_study
from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.inference.predictor import load_model
from separatrix.model_selection.cross_validation import cross_validate, serialize_refit
from separatrix.model_selection.splitters import draw_splits


def make_numeric_dataset(values, classes):
    fields = [FeatureSpec(f"x{i}", "number") for i in range(values.shape[1])]
    schema = Schema(fields, [str(k) for k in np.unique(classes)], "label")
    return Dataset(schema, values, classes, np.arange(len(classes)))


def make_dataset_config(models, **study):
    content = {"datasets": {"d": {"source": "builtin:iris"}}, "costs": [], "models": models}
    return resolve_study(content | study, "study", Path(), True).datasets["d"]


def evaluate_models(dataset, models, **validation):
    """The `EvaluationSet`, and the refitted models by name."""
    config = make_dataset_config(models, validation=validation)
    splits, scoring = draw_splits(dataset, config.split_config, 0), config.validation.scoring
    results, refits = {}, {}
    for name, model in config.models.items():
        results[name], refits[name] = cross_validate(dataset, splits, model, scoring, 0)
        assert results[name].status not in ("failed", "diverged"), results[name].note
    return EvaluationSet(dataset, splits, results, scoring), refits


def evaluate_and_compare(dataset, models, **validation):
    evaluations, _ = evaluate_models(dataset, models, **validation)
    return evaluations, compare_models(evaluations, 0.01)


def save_and_reload_model(evaluations, refits, name, directory):
    _, archive = serialize_refit(evaluations.models[name], refits[name], evaluations.dataset)
    path = directory / f"{name}.model"
    path.write_bytes(archive)
    return load_model(path)
