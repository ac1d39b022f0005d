"""Queries on the nested `estimator` and `params` mappings of a study file. Imports no estimator."""

from collections.abc import Iterator
from typing import Any

from separatrix.models.registry import BOOSTING

# Import paths that reports showed and skops files store, with the present location of each class.
MOVED_ESTIMATORS = frozendict({"separatrix.evaluate.boosting.BoostingClassifier": BOOSTING})


def is_estimator_spec(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("estimator"), str)


def is_class_weight_key(key: object) -> bool:
    """Also match the parameter of a nested estimator, such as `svm__class_weight`."""
    return str(key).endswith("class_weight")


def find_estimator_paths(settings: Any) -> Iterator[str]:
    """Yield each `estimator` string at any depth of `settings`."""
    if is_estimator_spec(settings):
        yield settings["estimator"]
    if isinstance(settings, dict | list):
        for child in settings.values() if isinstance(settings, dict) else settings:
            yield from find_estimator_paths(child)


def migrate_estimator_paths(settings: Any) -> Any:
    """Copy `settings`, with each `estimator` in MOVED_ESTIMATORS replaced by its present path."""
    if isinstance(settings, list):
        return [migrate_estimator_paths(item) for item in settings]
    if not isinstance(settings, dict):
        return settings
    migrated = {key: migrate_estimator_paths(value) for key, value in settings.items()}
    if is_estimator_spec(migrated):
        migrated["estimator"] = MOVED_ESTIMATORS.get(migrated["estimator"], migrated["estimator"])
    return migrated


def find_weighted_classes(settings: Any) -> list[str]:
    """List the classes that a `class_weight` names, at any depth of `settings`."""
    return list(dict.fromkeys(_iterate_weighted_classes(settings, "")))


def _iterate_weighted_classes(value: Any, key: object) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_weighted_classes(item, key)
    elif isinstance(value, dict) and is_class_weight_key(key):
        yield from map(str, value)
    elif isinstance(value, dict):
        for child_key, child in value.items():
            yield from _iterate_weighted_classes(child, child_key)
