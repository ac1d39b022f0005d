"""Formats the result tables for the manuscript and the report."""

from dataclasses import dataclass, field

from separatrix.comparison.model_comparison import ModelComparison
from separatrix.metrics.classification import CLASS_METRIC_LABELS, METRICS
from separatrix.optimizer_benchmark.comparison import OptimizerComparison
from separatrix.reporting.study_summary import StudyResults
from separatrix.statistics.friedman import CrossDatasetRanking
from separatrix.statistics.multiple_comparisons import Verdict
from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.utils.formatting import (
    format_list,
    format_mean_with_interval,
    format_p_value,
    format_score,
)
from separatrix.utils.io import TableRow

_SECONDARY_METRICS = ("accuracy", "balanced_accuracy", "roc_auc")


@dataclass(frozen=True)
class FormattedTable:
    """A table of strings, ready to be rendered as HTML, LaTeX or Markdown.

    Parameters
    ----------
    header : list of str
        The column titles.
    rows : list of list of str
        The cells, of shape (row_count, len(header)).
    text_column_count : int, default=1
        The number of leading, left-aligned columns. The others are numeric.
    bold_rows : set of int
        Indices of the rows whose first two cells are bold.
    recommended_row : int, optional
        Index of the row that the report shows first.
    """

    header: list[str]
    rows: list[list[str]]
    text_column_count: int = 1
    bold_rows: set[int] = field(default_factory=set)
    recommended_row: int | None = None


def index_scores(comparison: ModelComparison) -> dict[tuple[str, str], TableRow]:
    """Index the summary table by (model, metric)."""
    return {(row["model"], row["metric"]): row for row in comparison.tables["summary"]}


def format_model_table(comparison: ModelComparison) -> FormattedTable:
    """List the models by rank, in bold if not significantly worse than the best."""
    primary_metric = comparison.metric
    secondary_metrics = [metric for metric in _SECONDARY_METRICS if metric != primary_metric][:2]
    scores = index_scores(comparison)
    tests = {row["model"]: row for row in comparison.tables["comparisons"]}
    statuses = {row["model"]: row["status"] for row in comparison.tables["models"]}
    rows = []
    for model in dict.fromkeys([*tests, *statuses]):
        primary_score = format_mean_with_interval(scores.get((model, primary_metric), {}))
        placeholder = "undefined" if statuses[model] == "ok" else statuses[model]
        secondary_scores = [
            format_score(scores.get((model, metric), {}).get("mean"))
            for metric in secondary_metrics
        ]
        adjusted_p = format_p_value(tests.get(model, {}).get("p_adjusted"))
        rows.append([model, primary_score or placeholder, *secondary_scores, adjusted_p])
    header = [
        "model",
        f"{METRICS[primary_metric].label} [95% CI]",
        *(METRICS[metric].label for metric in secondary_metrics),
        "adjusted p",
    ]
    indexed_tests = list(enumerate(tests.values()))
    return FormattedTable(
        header,
        rows,
        bold_rows={index for index, test in indexed_tests if test["verdict"] != Verdict.WORSE},
        recommended_row=next((index for index, test in indexed_tests if test["recommended"]), None),
    )


def format_metric_table(comparison: ModelComparison) -> FormattedTable:
    rows = [
        [
            row["model"],
            METRICS[row["metric"]].label,
            row["note"] or "",
            format_mean_with_interval(row),
        ]
        for row in comparison.tables["summary"]
    ]
    return FormattedTable(["model", "metric", "note", "mean [95% CI]"], rows, text_column_count=3)


def format_class_table(comparison: ModelComparison) -> FormattedTable:
    """List the per-class metrics of the recommended model."""
    rows = [
        [
            row["class"],
            str(row["support"]),
            *(format_score(row[metric]) for metric in CLASS_METRIC_LABELS),
        ]
        for row in comparison.tables["classes"]
        if row["model"] == comparison.recommended_model
    ]
    return FormattedTable(["class", "rows", *CLASS_METRIC_LABELS.values()], rows)


def format_run_table(comparison: OptimizerComparison) -> FormattedTable:
    rows = [
        [
            row["cost"],
            row["optimizer"] + (f" step {row['step']:.12g}" if row.get("swept") else ""),
            row["status"],
            str(row.get("iterations", "")),
            str(row["outcome"] if row["settled_at"] is None else row["settled_at"]),
            f"{row['final_cost']:.5g}" if "final_cost" in row else "",
            format_score(row.get("train_accuracy")),
            format_score(row.get("test_accuracy")),
        ]
        for row in comparison.tables["runs"]
    ]
    header = [
        "cost",
        "optimizer",
        "status",
        "iterations",
        "settled at",
        "final cost",
        "training accuracy",
        "held-out accuracy",
    ]
    return FormattedTable(header, rows, text_column_count=3)


def format_overall_table(study: StudyResults) -> FormattedTable:
    """List each dataset's recommended model."""
    rows = []
    for dataset, results in study.datasets.items():
        comparison, model = results.comparison, results.recommended_model
        if not comparison or not model:
            continue
        tests = comparison.tables["comparisons"]
        tied_count = sum(test["verdict"] != Verdict.WORSE for test in tests) - 1
        score = format_mean_with_interval(index_scores(comparison)[model, comparison.metric])
        metric_label = METRICS[comparison.metric].label
        rows.append([dataset, model, metric_label, score, f"{tied_count} of {len(tests) - 1}"])
    header = ["dataset", "recommended", "metric", "score [95% CI]", "rivals not shown worse"]
    return FormattedTable(header, rows, text_column_count=3)


def describe_ranking(ranking: CrossDatasetRanking) -> str:
    """Describe the mean ranks across datasets and the outcome of Friedman's test."""
    (best_model, best_rank), *other_ranks = ranking.mean_ranks.items()
    text = (
        f"Over {ranking.dataset_count} datasets, {best_model} has the best mean rank, "
        f"{best_rank:.1f}."
    )
    p_value = "p < 0.001" if ranking.p < 0.001 else f"p = {format_p_value(ranking.p)}"
    if ranking.p >= SIGNIFICANCE_LEVEL:
        text += (
            f" Friedman's test finds no difference ({p_value}): the datasets are too few to tell."
        )
    else:
        tied_models = [
            model for model, rank in other_ranks if rank - best_rank <= ranking.critical_difference
        ]
        text += f" The models differ (Friedman's test, {p_value})"
        if tied_models:
            text += f", but {format_list(tied_models)} cannot be told from it."
        else:
            text += ", and it beats all."
    if ranking.excluded_models:
        excluded_models = format_list(ranking.excluded_models)
        text += f" Not ranked, for want of a score on every dataset: {excluded_models}."
    return text
