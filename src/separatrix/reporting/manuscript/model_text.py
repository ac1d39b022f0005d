"""Describes one model for the methods text."""

from collections.abc import Iterator

from separatrix.config.study import DatasetConfig
from separatrix.method_registry import COST_ALIASES, list_builtin_methods
from separatrix.metrics.classification import METRICS
from separatrix.models.base import get_family
from separatrix.models.config import ModelConfig
from separatrix.models.estimator_spec import is_class_weight_key
from separatrix.models.registry import FAMILIES
from separatrix.utils.formatting import format_identifier, format_list
from separatrix.utils.io import TableRow

_MAX_LISTED_COLUMNS = 30


def describe_model(row: TableRow, model: ModelConfig) -> str:
    """Return "name (clause; clause)", from the model's config and its row of the models table."""
    clauses = [*get_family(model).describe(), *_describe_features(row, model)]
    if model.tune:
        tuned_params = format_list(map(format_identifier, sorted(model.tune)))
        clauses.append(f"{tuned_params} tuned by {METRICS[row['tuned_by']].label}")
    if row["sampled_rows"]:
        clauses.append(f"trained on a sample of {model.max_rows:,} rows")
    if row["status"] != "ok":
        clauses.append(row["status"])
    return f"{format_identifier(row['model'])} ({'; '.join(clauses)})"


def rules_out_imbalance_correction(config: DatasetConfig) -> bool:
    """Whether there are models, and none can have weighted or resampled the classes."""
    return bool(config.models) and not any(map(_may_correct_imbalance, config.models.values()))


def _may_correct_imbalance(model: ModelConfig) -> bool:
    """An arbitrary estimator or a plug-in cost may do so by means that its settings do not show."""
    if model.registration is FAMILIES["estimator"]:
        return True
    if model.training:
        costs = {model.training.cost, *model.tune.get("cost", [])}
        if model.training.class_weight or costs - {*list_builtin_methods("cost"), *COST_ALIASES}:
            return True
    settings = model.params | model.tune
    return any(is_class_weight_key(key) and value for key, value in settings.items())


def _describe_features(row: TableRow, model: ModelConfig) -> Iterator[str]:
    if model.prepare.degree > 1 and "degree" not in model.tune:
        yield f"degree {model.prepare.degree}"
    selected_counts = model.get_preprocessing_values("select")
    if any(selected_counts) and not get_family(model).ignores_features:
        columns = f"{selected_counts[0]:,} columns" if len(selected_counts) == 1 else "columns"
        yield f"on the {columns} with the highest ANOVA F in its training rows"
    if row["reduction"]:
        yield f"on {row['reduction']}"
    if model.columns is not None:
        yield f"on {format_list(map(str, model.columns), _MAX_LISTED_COLUMNS)}"
    if model.drop:
        yield f"without {format_list(map(str, model.drop), _MAX_LISTED_COLUMNS)}"
