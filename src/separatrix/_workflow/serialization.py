"""Canonical JSON for typed settings: jobs read it, and fingerprints hash it."""

import json
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

_TYPE_KEY = "\0type"  # cannot collide with a key of a study


def serialize_settings(value: Any, on_dataclass: Callable[[Any], None] | None = None) -> str:
    """Encode JSON values, paths and dataclasses. `on_dataclass` is called with each dataclass."""

    def encode_object(instance: Any) -> dict[str, Any]:
        if isinstance(instance, Path):
            return {_TYPE_KEY: "path", "path": str(instance)}
        if on_dataclass:
            on_dataclass(instance)
        type_name = f"{type(instance).__module__}:{type(instance).__name__}"
        values = {field.name: getattr(instance, field.name) for field in fields(instance)}
        return {_TYPE_KEY: type_name} | values

    return json.dumps(value, sort_keys=True, default=encode_object)


def deserialize_settings(text: str) -> Any:
    return json.loads(text, object_hook=_decode_object)


def _decode_object(values: dict[str, Any]) -> Any:
    type_name = values.pop(_TYPE_KEY, None)
    if type_name is None:
        return values
    if type_name == "path":
        return Path(values["path"])
    module_name, class_name = type_name.split(":")
    return getattr(import_module(module_name), class_name)(**values)
