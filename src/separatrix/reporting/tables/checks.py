"""Evaluates the study's `checks` against the result tables."""

from collections.abc import Callable, Mapping
from statistics import fmean, median
from typing import Any

from separatrix.config.checks import CheckConfig
from separatrix.errors import require
from separatrix.utils.formatting import format_setting_value, is_blank
from separatrix.utils.io import TableRow

_AGGREGATIONS: Mapping[str, Callable] = frozendict(mean=fmean, median=median, min=min, max=max)


def run_check(check: CheckConfig, table: list[TableRow]) -> TableRow:
    """Return the check's row of tables/checks.csv. A check that matches no value fails."""
    measured, passed = _evaluate_check(check, table)
    return {
        "check": check.name,
        "expected": _format_expected(check),
        "measured": measured,
        "passed": passed,
        "published": check.published,
        "source": check.source,
    }


def require_checks_passed(checks: list[TableRow]) -> None:
    """Raise a StudyError that lists the failed checks, if there are any."""
    failures = [
        f"{row['check']}: expected {row['expected']}, measured {row['measured']}"
        for row in checks
        if not row["passed"]
    ]
    heading = f"{len(failures)} of {len(checks)} checks failed (tables/checks.csv)."
    require(not failures, "\n  ".join([heading, *failures]))


def _evaluate_check(check: CheckConfig, table: list[TableRow]) -> tuple[str, bool]:
    """Return the measured value as text, and whether the check passes."""
    for column in [check.column, *check.where]:
        if not any(column in row for row in table):
            return f"{check.table} has no column '{column}'", False
    rows = [row for row in table if _matches_filter(row, check.where)]
    if not rows:
        return "no row matches `where`", False
    values: list[Any] = [row.get(check.column) for row in rows]
    if any(map(is_blank, values)):
        reason = next((row["note"] for row in rows if row.get("note")), "no value")
        return f"blank: {reason}", False
    if any(isinstance(value, str | bool) for value in values):
        distinct_values = ", ".join(dict.fromkeys(map(str, values)))
        return distinct_values, distinct_values == str(check.equals)
    if check.over != "each":
        values = [_AGGREGATIONS[check.over](values)]
    # Round to the 12 digits of the CSV files, so that 76/94 cannot fail by a rounding error.
    minimum, maximum = float(f"{min(values):.12g}"), float(f"{max(values):.12g}")
    measured = " to ".join(dict.fromkeys([f"{minimum:.6g}", f"{maximum:.6g}"]))
    return measured, _is_within_bounds(check, minimum, maximum)


def _is_within_bounds(check: CheckConfig, minimum: float, maximum: float) -> bool:
    lower, upper = (check.min, check.max) if check.equals is None else (check.equals, check.equals)
    if isinstance(lower, str) or isinstance(upper, str):
        return False
    return (lower is None or minimum >= float(lower)) and (upper is None or maximum <= float(upper))


def _matches_filter(row: TableRow, where: Mapping[str, Any]) -> bool:
    for column, expected in where.items():
        allowed_values = expected if isinstance(expected, list) else [expected]
        if str(row.get(column)) not in map(str, allowed_values):
            return False
    return True


def _format_expected(check: CheckConfig) -> str:
    if check.equals is not None:
        return format_setting_value(check.equals)
    if check.min is None:
        return f"at most {check.max:g}"
    if check.max is None:
        return f"at least {check.min:g}"
    return f"{check.min:g} to {check.max:g}"
