"""Builds an estimator from its import path, its `params` and a hyperparameter candidate."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from separatrix.errors import format_quoted_names, require
from separatrix.models.estimator_spec import is_class_weight_key, is_estimator_spec


def build_estimator(
    path: str,
    params: dict[str, Any],
    hyperparameters: dict[str, Any],
    seed: int,
    class_names: Sequence[str],
) -> Any:
    """Build an unfitted estimator.

    Parameters
    ----------
    path : str
        The import path of a class, or of a function that returns an estimator.
    params, hyperparameters : dict
        Arguments for the constructor and for `set_params`. At any depth, a mapping with an
        `estimator` key is built as an estimator, and `class_weight` has class names as keys.
    seed : int
        Replaces each `random_state` that is None.
    class_names : sequence of str
        The class names, in the order of the class indices that `fit` will get.
    """
    builder = _EstimatorBuilder(seed, class_names)
    estimator = builder.build(path, params)
    if hyperparameters:
        estimator.set_params(**builder.convert_arguments(hyperparameters, estimator.get_params()))
    return _set_missing_seeds(estimator, seed)


@dataclass(frozen=True)
class _EstimatorBuilder:
    seed: int
    class_names: Sequence[str]

    def build(self, path: str, params: dict[str, Any]) -> Any:
        module, _, name = path.rpartition(".")
        require(module, f"estimator '{path}' needs a full path, such as sklearn.svm.SVC.")
        constructor = getattr(import_module(module), name)
        parameters = inspect.signature(constructor).parameters
        defaults = {key: parameter.default for key, parameter in parameters.items()}
        return constructor(**self.convert_arguments(params, defaults))

    def convert_arguments(
        self, arguments: dict[str, Any], defaults: dict[str, Any]
    ) -> dict[str, Any]:
        converted = {}
        for key, value in arguments.items():
            converted[key] = self._convert_value(key, value)
            # YAML has no tuples.
            if isinstance(converted[key], list) and isinstance(defaults.get(key), tuple):
                converted[key] = tuple(converted[key])
        return converted

    def _convert_value(self, key: object, value: Any) -> Any:
        if isinstance(value, list):
            items = [self._convert_value(key, item) for item in value]
            is_step = len(value) > 1 and isinstance(value[0], str) and is_estimator_spec(value[1])
            return tuple(items) if is_step else items
        if not isinstance(value, dict):
            return value
        if is_class_weight_key(key):
            weights = {str(name): weight for name, weight in value.items()}
            return {index: weights.get(name, 1.0) for index, name in enumerate(self.class_names)}
        if not is_estimator_spec(value):
            return self.convert_arguments(value, {})
        path = value["estimator"]
        extra_keys = sorted(value.keys() - {"estimator", "params"})
        require(
            not extra_keys,
            f"{format_quoted_names(extra_keys)} beside {path} has no effect. "
            "Put it under `params`.",
        )
        return _set_missing_seeds(self.build(path, value.get("params") or {}), self.seed)


def _set_missing_seeds(estimator: Any, seed: int) -> Any:
    if hasattr(estimator, "get_params"):
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed})
    elif getattr(estimator, "random_state", seed) is None:  # a splitter that is passed as `cv`
        estimator.random_state = seed
    return estimator
