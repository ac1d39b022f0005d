"""Formatting of names and numbers for sentences, tables and labels."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_OPTIMIZER_DISPLAY_NAMES = frozendict(
    gd="gradient descent",
    normalized_gd="normalized gradient descent",
    momentum="gradient descent with momentum",
    adam="Adam",
    sgd="stochastic gradient descent",
    cg="conjugate gradients",
    lbfgs="limited-memory BFGS",
    preconditioned_lbfgs="preconditioned limited-memory BFGS",
    newton="Newton's method",
    proximal_gd="proximal gradient descent",
    fista="accelerated proximal gradient descent",
    proximal_newton="proximal Newton's method",
)


def format_list(names: Iterable[str], max_items: int = 12) -> str:
    """Format as "a, b and c". If there are over `max_items`, the last item is "N more"."""
    items = list(names)
    if len(items) > max_items:
        items[max_items - 1 :] = [f"{len(items) - max_items + 1} more"]
    leading_items = ", ".join(items[:-1])
    return " and ".join(filter(None, [leading_items, *items[-1:]]))


def quote_names(names: Iterable[str]) -> list[str]:
    return [f"'{name}'" for name in names]


def format_count(count: int, noun: str) -> str:
    """Format as "1 row", "1,200 rows" or "3 classes"."""
    if count == 1:
        return f"{count:,} {noun}"
    plural_suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural_suffix}"


def is_blank(value: Any) -> bool:
    """Return whether `value` is None or NaN, which tables show as an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def format_score(value: float | None) -> str:
    return "" if is_blank(value) else f"{value:.3f}"


def format_mean_with_interval(row: Mapping[str, Any]) -> str:
    """Format the `mean`, `ci_low` and `ci_high` of a row of the summary table."""
    if is_blank(row.get("ci_low")):
        return format_score(row.get("mean"))
    mean, low, high = (format_score(row[key]) for key in ("mean", "ci_low", "ci_high"))
    return f"{mean} [{low}, {high}]"


def format_ratio(value: float) -> str:
    """Format to three significant digits, or more where three would hide a difference from 1."""
    if abs(value - 1) < 0.002:
        return f"{value:.4f}"
    digit_count = 4 if 1 <= value < 1.1 else 3
    return f"{value:#.{digit_count}g}".rstrip(".")


def format_estimate(
    row: Mapping[str, Any], format_number: Callable[[float], str] = format_score
) -> str:
    """Format the `estimate`, `ci_low` and `ci_high` of a table row."""
    if is_blank(row["estimate"]):
        return "undefined"
    estimate = format_number(row["estimate"])
    if is_blank(row["ci_low"]):
        return estimate
    return f"{estimate} [{format_number(row['ci_low'])}, {format_number(row['ci_high'])}]"


def format_identifier(name: str) -> str:
    """Turn a snake_case name into words."""
    return name.replace("_", " ")


def format_optimizer_name(optimizer: str) -> str:
    return _OPTIMIZER_DISPLAY_NAMES.get(optimizer, format_identifier(optimizer))


def format_p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else format_score(value)


def format_setting_value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_settings(settings: Mapping[str, Any]) -> str:
    """Format as "a=1, b=2", sorted by name."""
    return ", ".join(
        f"{name}={format_setting_value(value)}" for name, value in sorted(settings.items())
    )


def format_yaml_string(text: str) -> str:
    """Quote a name so that it can be pasted into a study file."""
    return json.dumps(text, ensure_ascii=False)
