r"""Defines the values of the LaTeX macro \result{dataset}{subject}{quantity}."""

from collections.abc import Callable, Mapping

from separatrix.reporting.manuscript.escaping import escape_latex, make_latex_key
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.utils.formatting import format_p_value, format_ratio, format_score, is_blank
from separatrix.utils.io import TableRow

type MacroValues = dict[tuple[str, str], str]  # by (subject, quantity)

# By table: the templates of a row's subject and quantity, and the formatter of its numbers.
_ANALYSIS_MACROS: Mapping[str, tuple[str, str, Callable[[float], str]]] = frozendict(
    {
        "contrasts": ("{first}-{second}", "difference", "{:.4f}".format),
        "calibration": ("{model}", "{measure}", format_score),
        "thresholds": ("{model}", "{measure}", format_score),
        "odds_ratios": ("{model}", "odds {term}", format_ratio),
        "subgroups": ("{model}", "{column} {value}", format_score),
        "learning_curve": ("{model}", "rows {rows}", format_score),
    }
)


def render_macro_definitions(study: StudyResults) -> str:
    """Render one definition per line, sorted by dataset, subject and quantity."""
    lines = []
    for dataset in sorted(study.datasets):
        results = study.datasets[dataset]
        values = (
            _collect_data_values(results)
            | _collect_model_values(results)
            | _collect_analysis_values(results)
            | _collect_run_values(results)
        )
        for (subject, quantity), value in sorted(values.items()):
            key = f"{make_latex_key(dataset)}/{subject}/{quantity}"
            lines.append(rf"\separatrixdefine{{{key}}}{{{escape_latex(value)}}}")
    return "\n".join(lines) + "\n"


def _collect_data_values(results: DatasetResults) -> MacroValues:
    row = results.tables["datasets"][0]
    values = {("data", column): f"{row[column]:,}" for column in ("rows", "features", "classes")}
    values["data", "events_per_parameter"] = f"{row['events_per_parameter']:.1f}"
    return values


def _collect_model_values(results: DatasetResults) -> MacroValues:
    """Collect each model's scores, also under the subjects `(best)` and `(recommended)`.

    No model's key has parentheses. They may be omitted unless a model has that name.
    """
    model_by_subject = {make_latex_key(model): model for model in results.config.models}
    values: MacroValues = {}
    for role, model in (("best", results.best_model), ("recommended", results.recommended_model)):
        if model:
            for alias in {f"({role})", role} - model_by_subject.keys():
                model_by_subject[alias] = model
                values[alias, "name"] = model
    for subject, model in model_by_subject.items():
        for row in results.tables["models"]:
            if row["model"] == model and row["events_per_parameter"]:
                values[subject, "parameters"] = f"{row['parameters']:,}"
                values[subject, "events_per_parameter"] = f"{row['events_per_parameter']:.1f}"
        for row in results.tables["summary"]:
            if row["model"] == model:
                values |= _collect_interval(row, subject, row["metric"], "mean", format_score)
    if results.comparison and (corrected := results.comparison.bias_corrected_estimate):
        for alias in {"(best)", "best"} - results.config.models.keys():
            values[alias, "corrected"] = format_score(corrected.value)
    return values


def _collect_analysis_values(results: DatasetResults) -> MacroValues:
    values: MacroValues = {}
    for table, (subject_template, quantity_template, format_number) in _ANALYSIS_MACROS.items():
        for row in results.tables[table]:
            subject = make_latex_key(subject_template.format_map(row))
            quantity = make_latex_key(quantity_template.format_map(row))
            values |= _collect_interval(row, subject, quantity, "estimate", format_number)
            if not is_blank(row.get("p")):
                values[subject, f"{quantity}_p"] = format_p_value(row["p"])
            if "threshold" in row:
                values[subject, "threshold"] = f"{row['threshold']:.3g}"
    return values


def _collect_run_values(results: DatasetResults) -> MacroValues:
    return {
        (make_latex_key(f"{row['cost']}-{row['optimizer']}"), column): format_score(row[column])
        for row in results.tables["runs"]
        for column in ("train_accuracy", "test_accuracy")
        if column in row
    }


def _collect_interval(
    row: TableRow,
    subject: str,
    quantity: str,
    estimate_column: str,
    format_number: Callable[[float], str],
) -> MacroValues:
    """Collect an estimate and its confidence limits, omitting those that are undefined."""
    columns = {
        quantity: estimate_column,
        f"{quantity}_low": "ci_low",
        f"{quantity}_high": "ci_high",
    }
    return {
        (subject, key): format_number(row[column])
        for key, column in columns.items()
        if not is_blank(row[column])
    }
