"""Formats model settings for the methods text."""

from collections.abc import Mapping
from typing import Any

from separatrix.optimization.config import TrainingConfig
from separatrix.utils.formatting import format_identifier, format_setting_value


def format_cost(training: TrainingConfig) -> str:
    """Return the cost's name, without the file of a plug-in."""
    return format_identifier(str(training.cost).rpartition(":")[2])


def format_params(params: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{format_identifier(key)} {format_param_value(value)}"
        for key, value in sorted(params.items())
    )


def format_param_value(value: Any) -> str:
    if isinstance(value, dict) and "estimator" in value:
        return str(value["estimator"]).rpartition(".")[2]
    if isinstance(value, dict):
        return f"({format_params(value)})"
    if isinstance(value, list):
        return f"({', '.join(map(format_param_value, value))})"
    return format_setting_value(value)
