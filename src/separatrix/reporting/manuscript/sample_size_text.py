"""Relates the size of the rarest class to the number of a model's parameters."""

from separatrix.reporting.study_summary import DatasetResults
from separatrix.utils.formatting import format_count, format_identifier


def describe_events_per_parameter(results: DatasetResults) -> str:
    """Return a clause on the recommended model, or else on the first linear model in focus."""
    rows = {row["model"]: row for row in results.tables["models"] if row["events_per_parameter"]}
    focus_models = results.analysis.focus_models if results.analysis else []
    name = next((name for name in [results.recommended_model, *focus_models] if name in rows), None)
    if name is None:
        event_count = min(results.dataset_summary.class_counts.values())
        return f"the rarest class had {format_count(event_count, 'row')}"
    row = rows[name]
    is_selected = any(results.config.models[name].get_preprocessing_values("select"))
    return (
        f"the model {format_identifier(name)} had {format_count(row['parameters'], 'parameter')}"
        f"{' after feature selection' if is_selected else ''}, with "
        f"{row['events_per_parameter']:.1f} training rows of the rarest class per parameter"
    )
