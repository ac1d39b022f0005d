"""Formats settings as compact YAML, in the style of a study file."""

from collections.abc import Iterator
from typing import Any

import yaml

_MAX_INLINE_WIDTH = 50  # a nested mapping that fits in this many characters stays on one line


def format_yaml(settings: dict[str, Any]) -> str:
    """Format `settings`. An empty mapping becomes a bare key, commented as unchanged."""
    return "\n".join(_iter_lines(settings, ""))


def _iter_lines(settings: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in settings.items():
        key_line = indent + _format_entry(key, {}).removesuffix(" {}")
        inline = indent + _format_entry(key, value)
        needs_block_style = not indent or len(inline) > _MAX_INLINE_WIDTH or "{}" in inline
        if value == {}:
            yield f"{key_line}  # as it is"
        elif isinstance(value, dict) and needs_block_style:
            yield key_line
            yield from _iter_lines(value, indent + "  ")
        else:
            yield inline


def _format_entry(key: str, value: Any) -> str:
    """Format `key: value` in flow style, on one line."""
    mapping = yaml.safe_dump(
        {key: value}, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9
    )
    return mapping.strip()[1:-1]
