"""Reads YAML with restricted implicit types: 1e-3 is a float; no, 01 and 2024-01-01 are strings."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from separatrix.errors import StudyError, require

_PATTERNS_BY_TAG = frozendict(
    null=r"~|null|Null|NULL|",
    bool=r"true|True|TRUE|false|False|FALSE",
    int=r"-?(0|[1-9][0-9_]*)",
    float=r"-?((0|[1-9]\d*)?\.\d+|(0|[1-9]\d*)\.?)([eE][-+]?\d+)?",
    merge=r"<<",
)


class _StudyLoader(yaml.SafeLoader):
    """Keeps mapping keys as strings, and rejects duplicate keys."""

    yaml_implicit_resolvers: ClassVar[dict] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen_keys = []
        for key, _ in node.value:
            line_number = key.start_mark.line + 1
            require(
                key.value not in seen_keys, f"line {line_number}: '{key.value}' is given twice."
            )
            seen_keys.append(key.value)
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, True) for key, value in node.value}


for tag, pattern in _PATTERNS_BY_TAG.items():
    _StudyLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{tag}", re.compile(f"^({pattern})$"), None
    )


def is_study_file(path: Path) -> bool:
    """Tell a study file from a table, by its extension."""
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def read_study_file(path: Path) -> dict[str, Any]:
    """Parse a YAML or JSON study file, without validating its keys."""
    require(path.is_file(), "there is no such file. Check the path.")
    try:
        content = yaml.load(path.read_bytes(), _StudyLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise StudyError(f"this is not valid YAML: {cause}") from None
    require(isinstance(content, dict), "a study is a mapping that has at least `datasets`.")
    return content


def coerce_types(value: Any) -> Any:
    """Recursively parse strings as YAML scalars, since --config may pass numbers as strings."""
    if isinstance(value, dict):
        return {str(key): coerce_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [coerce_types(item) for item in value]
    if isinstance(value, str) and value != "-" and re.fullmatch(r"[-\w.+]+", value):
        return yaml.load(value, _StudyLoader)
    return value


def merge_configs(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge mappings recursively. An empty mapping replaces, so that it can disable a section."""
    merged = dict(base)
    for key, value in overrides.items():
        is_nested = value and isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_configs(base[key], value) if is_nested else value
    return merged
