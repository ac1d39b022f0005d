"""Summarizes the cost × optimizer grid of one dataset in tables and sentences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.optimizer_benchmark.convergence import (
    ConvergenceSummary,
    get_objective_settings,
    get_second_half,
    has_oscillating_errors,
    summarize_convergence,
)
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.utils.formatting import (
    format_count,
    format_identifier,
    format_list,
    format_optimizer_name,
    format_settings,
)
from separatrix.utils.io import TableRow, Tables


@dataclass(frozen=True)
class OptimizerComparison:
    accuracy_summary: str | None
    speed_summary: str
    oscillation_summaries: list[str]
    tables: Tables
    diagnostics: list[Diagnostic]


def compare_optimizers(
    runs: list[RunResult], inapplicable_runs: list[RunConfig]
) -> OptimizerComparison:
    """Compare the runs of one dataset.

    Parameters
    ----------
    runs : list of RunResult
        With one element for each step size of a sweep.
    inapplicable_runs : list of RunConfig
        The pairs of cost and optimizer that were not trained.

    Returns
    -------
    OptimizerComparison
        With the tables `runs`, `starts` and `not_applicable`.
    """
    tables = {
        "runs": list(map(_build_run_row, runs, summarize_convergence(runs), strict=True)),
        "starts": [
            _build_key_columns(run.config) | {"start": index} | start_row
            for run in runs
            for index, start_row in enumerate(run.starts)
        ],
        "not_applicable": [
            _build_key_columns(run) | {"reason": run.not_applicable} for run in inapplicable_runs
        ],
    }
    return OptimizerComparison(
        describe_accuracy_range(runs),
        describe_fastest_optimizers(runs),
        list(describe_oscillations(runs)),
        tables,
        list(_diagnose_runs(runs)),
    )


def _diagnose_runs(runs: list[RunResult]) -> Iterator[Diagnostic]:
    # A sweep is meant to include step sizes that diverge, so it is reported only if none finished.
    finished_names = {run.config.name for run in runs if run.is_finished}
    for run in runs:
        if run.config.name not in finished_names:
            status, note = run.summary_row["status"], run.summary_row["note"]
            message = f"{run.cost} with {run.optimizer} {status}: {note}".rstrip(".") + "."
            kind = DiagnosticKind.DIVERGED if status == "diverged" else DiagnosticKind.FAILED
            key = _build_key_columns(run.config)
            yield Diagnostic(kind, message, cost=key["cost"], optimizer=key["optimizer"])


def describe_accuracy_range(runs: list[RunResult]) -> str | None:
    """Report the range, since the best held-out score of many runs is biased upward."""
    finished_rows = [run.summary_row for run in runs if run.is_finished]
    if not finished_rows:
        return f"None of {format_count(len(runs), 'run')} finished." if runs else None
    test_accuracies = [row["test_accuracy"] for row in finished_rows if "test_accuracy" in row]
    accuracies = test_accuracies or [row["train_accuracy"] for row in finished_rows]
    lowest, highest = f"{min(accuracies):.3f}", f"{max(accuracies):.3f}"
    accuracy_range = lowest if lowest == highest else f"{lowest} to {highest}"
    metric = "held-out accuracy" if test_accuracies else "accuracy on the training rows"
    total = format_count(len(runs), "cost × optimizer run")
    return f"{len(finished_rows)} of {total} finished, with {metric} {accuracy_range}."


def describe_fastest_optimizers(runs: list[RunResult]) -> str:
    """For each objective, name the optimizers that converge in the fewest iterations."""
    display_names = format_optimizer_names(run.config for run in runs)
    labels = _label_objectives(runs)
    iterations_by_cost: dict[str, dict[str, int]] = {label: {} for label in labels}
    for run, label, convergence in zip(runs, labels, summarize_convergence(runs), strict=True):
        if convergence.iteration is not None:
            iterations_by_cost[label][display_names[run.optimizer]] = convergence.iteration

    costs_by_fastest: dict[str, list[str]] = {}
    unconverged_costs = []
    for cost, iterations in iterations_by_cost.items():
        if not iterations:
            unconverged_costs.append(cost)
            continue
        min_count = min(iterations.values())
        fastest = format_list(name for name, count in iterations.items() if count == min_count)
        cost_text = f"{cost} ({format_count(min_count, 'iteration')})"
        costs_by_fastest.setdefault(fastest, []).append(cost_text)

    sentences = []
    if costs_by_fastest:
        opening = "Fastest to settle" if len(display_names) > 1 else "Settled"
        clauses = [f"{names} for {format_list(costs)}" for names, costs in costs_by_fastest.items()]
        sentences.append(f"{opening}: {'; '.join(clauses)}.")
    if unconverged_costs:
        sentences.append(
            f"With {format_list(unconverged_costs)}, no run settles within its budget."
        )
    return " ".join(sentences)


def _label_objectives(runs: list[RunResult]) -> list[str]:
    """Name each run's objective: its cost, and the settings in which that cost's runs differ."""
    objectives = [get_objective_settings(run) for run in runs]
    labels = []
    for run, objective in zip(runs, objectives, strict=True):
        peers = [
            other for peer, other in zip(runs, objectives, strict=True) if peer.cost == run.cost
        ]
        differences = {
            key: value
            for key, value in objective.items()
            if any(other[key] != value for other in peers)
        }
        labels.append(
            f"{run.cost} with {format_settings(differences)}" if differences else run.cost
        )
    return labels


def describe_oscillations(runs: list[RunResult]) -> Iterator[str]:
    """For each cost whose error count oscillates, name the optimizers and the range."""
    for cost in dict.fromkeys(run.cost for run in runs):
        cost_runs = [run for run in runs if run.cost == cost and run.is_finished]
        oscillating = [_format_error_range(run) for run in cost_runs if has_oscillating_errors(run)]
        if not oscillating:
            continue
        text = (
            f"With the {cost} cost, training errors swing up and down in the second half of "
            f"training under {format_list(oscillating)}."
        )
        if stable := [run.optimizer for run in cost_runs if not has_oscillating_errors(run)]:
            text += f" Under {format_list(stable)} they swing little, or the run converges."
        yield text


def format_optimizer_names(runs: Iterable[RunConfig]) -> dict[str, str]:
    """Map each optimizer's name to a display name, with the method's full name if it differs."""
    display_names = {}
    for run in runs:
        name = run.optimizer
        method = str(run.pipeline.training.optimizer).rpartition(":")[2]  # from file.py:function
        full_name = format_optimizer_name(method)
        is_redundant = full_name.lower() == format_identifier(name).lower()
        display_names[name] = name if is_redundant else f"{name} ({full_name})"
    return display_names


def _build_run_row(run: RunResult, convergence: ConvergenceSummary) -> TableRow:
    row = _build_key_columns(run.config) | run.summary_row
    row |= {
        "starts": len(run.starts),
        "outcome": str(convergence.status),
        "settled_at": convergence.iteration,
    }
    if run.config.sweep_optimizer:
        row["swept"] = True
    return row


def _build_key_columns(run: RunConfig) -> TableRow:
    return {"cost": run.cost, "optimizer": run.sweep_optimizer or run.optimizer}


def _format_error_range(run: RunResult) -> str:
    late_errors = get_second_half(run.get_history("errors").sum(axis=1))
    return f"{run.optimizer} (between {late_errors.min():,} and {late_errors.max():,})"
