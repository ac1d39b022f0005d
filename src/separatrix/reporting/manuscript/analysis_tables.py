"""Formats the analysis tables for the manuscript and the report."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

from separatrix.analysis.odds_ratios import INTERCEPT_TERM, TermStatus
from separatrix.analysis.runner import AnalysisResult
from separatrix.comparison.operating_point import THRESHOLD_MEASURES
from separatrix.metrics.classification import METRICS
from separatrix.reporting.manuscript.result_tables import FormattedTable
from separatrix.utils.formatting import (
    format_estimate,
    format_list,
    format_p_value,
    format_ratio,
    format_score,
    is_blank,
)
from separatrix.utils.io import TableRow

CALIBRATION_LABELS = frozendict(
    slope="slope", intercept="intercept", observed_to_expected="observed / expected"
)


def format_contrast_table(analysis: AnalysisResult) -> FormattedTable:
    rows = [
        [
            f"{row['first']} − {row['second']}",
            METRICS[row["metric"]].label,
            format_estimate(row, "{:.4f}".format),
            format_p_value(row["p"]),
        ]
        for row in analysis.tables["contrasts"]
    ]
    header = ["contrast", "metric", "difference [95% CI]", "p"]
    return FormattedTable(header, rows, text_column_count=2)


def format_threshold_table(analysis: AnalysisResult) -> FormattedTable:
    rows = [
        [model, f"{model_rows[0]['threshold']:.3g}", *map(format_estimate, model_rows)]
        for model, model_rows in _group_by_model(analysis, "thresholds")
    ]
    header = [f"model of {analysis.outcome}", "threshold", *THRESHOLD_MEASURES.values()]
    return FormattedTable(header, rows)


def format_calibration_table(analysis: AnalysisResult) -> FormattedTable:
    rows = [
        [model, *map(format_estimate, model_rows)]
        for model, model_rows in _group_by_model(analysis, "calibration")
    ]
    return FormattedTable([f"model of {analysis.outcome}", *CALIBRATION_LABELS.values()], rows)


def format_odds_ratio_table(analysis: AnalysisResult) -> FormattedTable:
    rows = [
        [model, row["term"], _format_odds_ratio(row), format_p_value(row["p"])]
        for model, model_rows in _group_by_model(analysis, "odds_ratios")
        for row in model_rows
    ]
    header = ["model", "term", f"odds ratio for {analysis.outcome} [95% CI]", "p"]
    return FormattedTable(header, rows, text_column_count=2)


def format_subgroup_table(analysis: AnalysisResult) -> FormattedTable:
    scores = [row for row in analysis.tables["subgroups"] if row["model"] in analysis.focus_models]
    get_subgroup = itemgetter("column", "value", "rows", "too_small")
    rows = []
    for (column, value, row_count, is_too_small), subgroup_scores in groupby(scores, get_subgroup):
        label = f"{value} (too small to judge)" if is_too_small else value
        rows.append([column, label, str(row_count), *map(format_estimate, subgroup_scores)])
    metric_label = METRICS[scores[0]["metric"]].label if scores else ""
    models = dict.fromkeys(row["model"] for row in scores)
    header = ["column", "value", "rows", *(f"{model}: {metric_label}" for model in models)]
    return FormattedTable(header, rows, text_column_count=2)


def format_learning_curve_table(analysis: AnalysisResult) -> FormattedTable:
    rows = [
        [model, METRICS[row["metric"]].label, f"{row['rows']:,}", format_estimate(row)]
        for model, model_rows in _group_by_model(analysis, "learning_curve")
        if model in analysis.focus_models
        for row in model_rows
    ]
    header = ["model", "metric", "training rows", "score [95% CI]"]
    return FormattedTable(header, rows, text_column_count=2)


def format_cohort_table(analysis: AnalysisResult) -> FormattedTable:
    cohort = analysis.tables["cohort"]
    group_sizes = {row["group"]: row["rows"] for row in cohort}
    rows = [["rows", "", *(f"{size:,}" for size in group_sizes.values())]] if cohort else []
    for column, column_rows in groupby(cohort, itemgetter("column")):
        cells_by_level: dict[str, dict[str, str]] = {}
        missing_counts = {}
        for row in column_rows:
            level = "median [quartiles]" if row["level"] is None else row["level"]
            cells_by_level.setdefault(level, {})[row["group"]] = _format_cohort_cell(row)
            missing_counts[row["group"]] = row["gaps"]
        rows += [[column, level, *cells.values()] for level, cells in cells_by_level.items()]
        if any(missing_counts.values()):
            rows.append([column, "missing values", *map(str, missing_counts.values())])
    return FormattedTable(["column", "", *group_sizes], rows, text_column_count=2)


def format_permutation_table(analysis: AnalysisResult) -> FormattedTable:
    tests = analysis.tables["permutation"]
    rows = [
        [
            row["model"],
            format_score(row["observed"]),
            _format_interval(row["null_mean"], row["null_low"], row["null_high"]),
            f"{row['permutations']:,}",
            format_p_value(row["p"]),
            format_p_value(row["p_adjusted"]),
        ]
        for row in tests
    ]
    metric_label = METRICS[tests[0]["metric"]].label if tests else "score"
    header = ["model", metric_label, "shuffled [middle 95%]", "shuffles", "p", "adjusted p"]
    return FormattedTable(header, rows)


# The keys are public: they name the files under paper/.
ANALYSIS_TABLE_FORMATTERS: Mapping[str, Callable[[AnalysisResult], FormattedTable]] = frozendict(
    {
        "contrasts": format_contrast_table,
        "thresholds": format_threshold_table,
        "calibration": format_calibration_table,
        "odds_ratios": format_odds_ratio_table,
        "subgroups": format_subgroup_table,
        "cohort": format_cohort_table,
        "learning_curve": format_learning_curve_table,
        "permutation": format_permutation_table,
    }
)


def format_equations(analysis: AnalysisResult) -> Iterator[str]:
    """Yield, for each logistic model, a paragraph that suffices to compute its probabilities."""
    for model, rows in _group_by_model(analysis, "odds_ratios"):
        predictor = _format_linear_predictor(rows)
        text = f"In {model}, the probability of {analysis.outcome} is 1 / (1 + exp(−z)), where "
        if recalibration := analysis.recalibrations.get(model):
            intercept, slope = recalibration
            text += f"z = {intercept:.7g} + {slope:.7g} × s, and s = {predictor}."
        else:
            text += f"z = {predictor}."
        if any(row["level"] for row in rows):
            text += " A term in brackets is 1 if it holds, and otherwise 0."
        imputed_values = [
            f"{row['column']} {row['fill']:.7g}" for row in rows if row["fill"] is not None
        ]
        if imputed_values:
            text += f" A missing value counts as: {', '.join(imputed_values)}."
        numeric_rows = (row for row in rows if row["column"] and row["level"] is None)
        if names := [row["column"] for row in numeric_rows if row["fill"] is None]:
            text += (
                f" The saved model imputes a missing value of {format_list(names)} from the other "
                "numeric columns."
            )
        yield text


def get_odds_ratio_notes(analysis: AnalysisResult) -> list[str]:
    """Return the distinct reasons why an odds ratio has no value or no interval."""
    rows = analysis.tables["odds_ratios"]
    return list(dict.fromkeys(f"{row['model']}: {row['note']}." for row in rows if row["note"]))


def describe_learning_curve_gain(analysis: AnalysisResult) -> str | None:
    """Describe the gain from the last doubling of the training set, for the first focus model."""
    first_model = analysis.focus_models[:1]
    points = [row for row in analysis.tables["learning_curve"] if row["model"] in first_model]
    if len(points) < 2 or is_blank(points[-2].get("gain")):
        return None
    half, full = points[-2:]
    metric = METRICS[half["metric"]]
    gain = _format_interval(half["gain"], half["gain_low"], half["gain_high"])
    is_significant = min(metric.sign * half["gain_low"], metric.sign * half["gain_high"]) > 0
    conclusion = "would probably help" if is_significant else "are not shown to help"
    return (
        f"Going from {half['rows']:,} to {full['rows']:,} training rows changed the "
        f"{metric.label} of {half['model']} by {gain}, so more rows {conclusion}."
    )


def _group_by_model(analysis: AnalysisResult, table_name: str) -> list[tuple[str, list[TableRow]]]:
    """Group a table's rows by model, with the focus models first."""
    table = analysis.tables[table_name]
    groups = {model: list(rows) for model, rows in groupby(table, itemgetter("model"))}
    models = dict.fromkeys([*analysis.focus_models, *groups])
    return [(model, groups[model]) for model in models if model in groups]


def _format_interval(estimate: float, low: float, high: float) -> str:
    return format_estimate({"estimate": estimate, "ci_low": low, "ci_high": high})


def _format_odds_ratio(row: TableRow) -> str:
    if row["status"] in (TermStatus.SEPARATED, TermStatus.ALIASED):
        return row["status"].value
    return format_estimate(row, format_ratio)


def _format_linear_predictor(rows: list[TableRow]) -> str:
    terms = [f"{rows[0]['coefficient']:.7g}"]
    for row in rows:
        coefficient = row["coefficient"]
        if row["term"] == INTERCEPT_TERM or not coefficient:
            continue
        sign = "−" if coefficient < 0 else "+"
        factor = row["column"] if row["level"] is None else f"[{row['column']} is {row['level']}]"
        terms.append(f"{sign} {abs(coefficient):.7g} × {factor}")
    return " ".join(terms)


def _format_cohort_cell(row: TableRow) -> str:
    if row["level"] is not None:
        percentage = "" if row["share"] is None else f" ({row['share']:.1%})"
        return f"{row['count']:,}{percentage}"
    if "median" not in row:
        return ""
    median, first_quartile, third_quartile = (
        value if isinstance(value, str) else f"{value:.5g}"
        for value in (row["median"], row["q1"], row["q3"])
    )
    return f"{median} [{first_quartile}, {third_quartile}]"
