"""Converts the mappings of a study file to dataclasses, with errors that name the key."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from separatrix.errors import StudyError, make_unknown_name_error, require
from separatrix.utils.io import sanitize_file_name


def get_field_names(*dataclass_types: type) -> list[str]:
    return [*_get_field_types(dataclass_type) for dataclass_type in dataclass_types]


def parse_mapping(value: Any, allowed_keys: Collection[str] | None = None) -> dict[str, Any]:
    """Return a copy of a section, where None is empty. Reject keys outside `allowed_keys`."""
    require(
        value is None or isinstance(value, dict), f"expected `key: value` pairs, not {value!r}."
    )
    mapping = dict(value or {})
    for key in mapping:
        if allowed_keys is not None and key not in allowed_keys:
            raise make_unknown_name_error("key", key, allowed_keys)
    return mapping


def parse_named_sections(value: Any) -> dict[str, Any]:
    """Normalize a name, a list, or a mapping from names to settings, to a sorted mapping."""
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list):
        entries = [entry if isinstance(entry, dict) else {str(entry): None} for entry in value]
        value = {**entry for entry in entries}
    sections = parse_mapping(value)
    names_by_file_name: dict[str, str] = {}
    for name in sections:
        check_name(name)
        first_name = names_by_file_name.setdefault(sanitize_file_name(name).lower(), name)
        require(
            first_name == name,
            f"the names '{first_name}' and '{name}' differ only in letter case or a comma, and "
            "would share a file. Rename one.",
        )
    return dict(sorted(sections.items()))


def check_name(name: str) -> None:
    """Raise a StudyError if `name` cannot be part of a file name or a Snakemake wildcard."""
    require(
        re.fullmatch(r"[^./\\{}\x00-\x1f\s-][^/\\{}\x00-\x1f]{0,99}", name),
        f"'{name}' will name a file, so it cannot hold / \\ {{ or }}, start with a dot, a dash or "
        "a space, or be longer than 100 characters. Rename it.",
    )


def parse_dataclass[Config](dataclass_type: type[Config], values: Mapping[str, Any]) -> Config:
    """Validate the `values` that are fields of the dataclass, and ignore the others.

    A scalar is accepted for a list field.
    """
    arguments = {}
    for name, annotation in _get_field_types(dataclass_type).items():
        if name in values:
            value = values[name]
            is_scalar = value is not None and not isinstance(value, list)
            arguments[name] = [value] if is_scalar and _is_list_type(annotation) else value
    try:
        return _validate_value(dataclass_type, arguments)
    except ValidationError as error:
        details = error.errors()[0]
        if isinstance(cause := details.get("ctx", {}).get("error"), StudyError):
            raise cause from None
        key = details["loc"][1]
        if details["type"] == "missing":
            raise StudyError(f"`{key}` is required. Add it.") from None
        raise _make_invalid_value_error(key, error) from None


def parse_option(function: Callable[..., Any], name: str, value: Any) -> Any:
    """Convert `value` to the type of the parameter's default, if that is bool, int or float."""
    option_type = type(inspect.signature(function).parameters[name].default)
    if option_type not in (bool, int, float):
        return value
    # An unannotated default such as `rate=1` in a plug-in does not restrict it to integers.
    if isinstance(value, float) and name not in function.__annotations__:
        option_type = float
    try:
        return _validate_value(option_type, value)
    except ValidationError as error:
        raise _make_invalid_value_error(name, error) from None


def _get_field_types(dataclass_type: type) -> dict[str, Any]:
    return {field.name: field.type for field in fields(dataclass_type)}


def _is_list_type(annotation: Any) -> bool:
    """For a union, the first alternative decides."""
    alternatives = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return get_origin(alternatives[0]) is list


def _make_invalid_value_error(key: object, error: ValidationError) -> StudyError:
    details = error.errors()[0]
    expectation = details["msg"].replace("Input should", "It should")
    return StudyError(f"`{key}` cannot be {details['input']!r}. {expectation}.")


def _validate_value(value_type: Any, value: Any) -> Any:
    return _get_list_adapter(value_type).validate_python([value])[0]


@cache
def _get_list_adapter(item_type: type) -> TypeAdapter:
    # pydantic accepts a `config` for a list of dataclasses, but not for a bare dataclass.
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    return TypeAdapter(list[item_type], config=config)  # type: ignore[valid-type]
