"""Reports the analyses that have no result, and miscalibrated models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from separatrix.analysis.odds_ratios import TermStatus
from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.utils.formatting import format_list, is_blank, quote_names
from separatrix.utils.io import TableRow, Tables

_MAX_LISTED_TERMS = 6
_MAX_CALIBRATION_FACTOR = 1.25  # a slope or an O:E ratio from 0.8 to 1.25 is tolerated


def diagnose_analyses(tables: Tables, focus_models: Sequence[str]) -> list[Diagnostic]:
    """List contrasts without a value, infinite odds ratios, and miscalibrated focus models."""
    return [
        *_check_contrasts(tables["contrasts"]),
        *_check_separation(tables["odds_ratios"]),
        *(*_check_calibration(model, tables["calibration"]) for model in focus_models),
    ]


def _check_calibration(model: str, rows: list[TableRow]) -> Iterator[Diagnostic]:
    measures = {row["measure"]: row for row in rows if row["model"] == model}
    clauses = []
    if (slope := measures.get("slope")) and _is_far_from_one(slope):
        direction = "too extreme" if slope["estimate"] < 1 else "not extreme enough"
        clauses.append(f"{direction}, with a calibration slope of {_format_measure(slope)}")
    if (ratio := measures.get("observed_to_expected")) and _is_far_from_one(ratio):
        direction = "too high" if ratio["estimate"] < 1 else "too low"
        clauses.append(
            f"{direction} on average for the class '{ratio['class']}', with an "
            f"observed-to-expected ratio of {_format_measure(ratio)}"
        )
    if clauses:
        yield Diagnostic(
            DiagnosticKind.MISCALIBRATION,
            f"On held-out rows, the probabilities of {model} are {', and '.join(clauses)}.",
            models=(model,),
        )


def _is_far_from_one(row: TableRow) -> bool:
    """Whether the difference is both significant and large.

    A slope of 0 or less is a lack of discrimination, which the test against chance reports.
    """
    if is_blank(row["ci_low"]) or row["estimate"] <= 0:
        return False
    is_significant = row["ci_low"] > 1 or row["ci_high"] < 1
    return is_significant and max(row["estimate"], 1 / row["estimate"]) > _MAX_CALIBRATION_FACTOR


def _format_measure(row: TableRow) -> str:
    return f"{row['estimate']:.2f} (95% interval {row['ci_low']:.2f} to {row['ci_high']:.2f})"


def _check_contrasts(rows: list[TableRow]) -> Iterator[Diagnostic]:
    for row in rows:
        if row["note"]:
            yield Diagnostic(
                DiagnosticKind.FAILED,
                f"The contrast of {row['first']} and {row['second']} has no value: "
                f"{row['note'].rstrip('.')}. Fix that model, or change `contrasts`.",
                models=(row["first"], row["second"]),
            )


def _check_separation(rows: list[TableRow]) -> Iterator[Diagnostic]:
    rows_by_model = defaultdict(list)
    for row in rows:
        if row["status"] is TermStatus.SEPARATED:
            rows_by_model[row["model"]].append(row)
    for model, separated_rows in rows_by_model.items():
        terms = format_list(quote_names(row["term"] for row in separated_rows), _MAX_LISTED_TERMS)
        yield Diagnostic(
            DiagnosticKind.SEPARATION,
            f"In {model}, the classes are separated along {terms}, so no finite odds ratio "
            "exists. Merge rare levels, or give it a penalty `l2`.",
            models=(model,),
            columns=tuple(dict.fromkeys(row["column"] for row in separated_rows if row["column"])),
        )
