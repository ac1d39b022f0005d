"""Builds the patch to the study file that resolves a diagnostic.

A fix reads the diagnostic's typed fields and the results, never the message.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from separatrix.comparison.diagnostics import find_edge_neighbor
from separatrix.config.study import DatasetConfig
from separatrix.diagnostics.base import Diagnostic
from separatrix.models.base import get_family
from separatrix.models.config import ModelConfig
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.reporting.tuned_params import get_scored_candidates, get_selected_params
from separatrix.utils.formatting import is_blank

type ConfigPatch = dict[str, Any]  # a fragment of a study file; empty if no setting helps


@dataclass(frozen=True)
class DiagnosticContext:
    """A diagnostic, with the study and the name of the dataset that it belongs to."""

    study: StudyResults
    dataset: str
    diagnostic: Diagnostic

    @property
    def results(self) -> DatasetResults:
        return self.study.datasets[self.dataset]

    @property
    def config(self) -> DatasetConfig:
        return self.results.config

    @property
    def models(self) -> dict[str, ModelConfig]:
        """The configs of the affected models."""
        return {name: self.config.models[name] for name in self.diagnostic.models}

    def make_dataset_patch(self, **settings: Any) -> ConfigPatch:
        return {"datasets": {self.dataset: settings}}

    def make_validation_patch(self, **settings: Any) -> ConfigPatch:
        return self.make_dataset_patch(validation=settings)

    def make_models_patch(self, **settings: Any) -> ConfigPatch:
        """Apply the same `settings` to each affected model."""
        return self.make_section_patch("models", dict.fromkeys(self.models, settings))

    def make_column_patch(self, key: str, current_columns: list[Any]) -> ConfigPatch:
        """Append the affected columns to the dataset's list `key`.

        Derived columns, such as the words of a text, are omitted: a study cannot name them.
        """
        file_columns = (row["column"] for row in self.results.tables["columns"])
        affected_columns = set(self.diagnostic.columns)
        columns = [name for name in file_columns if name in affected_columns]
        return self.make_dataset_patch(**{key: [*current_columns, *columns]}) if columns else {}

    def make_section_patch(
        self, section: str, changes: Mapping[str, ConfigPatch | None]
    ) -> ConfigPatch:
        """Apply `changes`, by entry name, to `models`, `costs` or `optimizers`.

        None removes an entry. The patch lists the unchanged entries too, since a study disables
        those that it omits.
        """
        names = _list_entry_names(self.config, section)
        entries = {name: change for name in names if (change := changes.get(name, {})) is not None}
        if not changes or not entries:
            return {}
        is_shared_by_datasets = all(
            _list_entry_names(results.config, section) in (names, [])
            for results in self.study.datasets.values()
        )
        patch = {section: entries}
        return patch if is_shared_by_datasets else self.make_dataset_patch(**patch)


def _list_entry_names(config: DatasetConfig, section: str) -> list[str]:
    runs = [*config.runs.values(), *config.inapplicable_runs]
    names_by_section = {
        "models": list(config.models),
        "costs": list(dict.fromkeys(run.cost for run in runs)),
        "optimizers": list(dict.fromkeys(run.optimizer for run in runs)),
    }
    return names_by_section[section]


def drop_columns(context: DiagnosticContext) -> ConfigPatch:
    return context.make_column_patch("drop", context.config.column_config.drop)


def include_columns(context: DiagnosticContext) -> ConfigPatch:
    return context.make_column_patch("keep", context.config.column_config.keep)


def disable_normalization(context: DiagnosticContext) -> ConfigPatch:
    return context.make_column_patch("as_written", context.config.column_config.as_written)


def mark_categorical(context: DiagnosticContext) -> ConfigPatch:
    return context.make_column_patch("categorical", context.config.column_config.categorical)


def enable_recalibration(context: DiagnosticContext) -> ConfigPatch:
    """Suggest it only for random splits, whose training and test rows share one population."""
    validation = context.config.validation
    split_keys = validation.test_file, validation.fold_column, validation.time
    if validation.recalibrate or any(key is not None for key in split_keys):
        return {}
    return context.make_validation_patch(recalibrate=True)


def add_missing_markers(context: DiagnosticContext) -> ConfigPatch:
    markers = [*context.config.read_options.missing, *context.diagnostic.values]
    return context.make_dataset_patch(missing=list(dict.fromkeys(markers)))


def group_duplicate_rows(context: DiagnosticContext) -> ConfigPatch:
    validation = context.config.validation
    has_given_splits = validation.test_file is not None or validation.fold_column is not None
    return {} if has_given_splits else context.make_validation_patch(group_copies=True)


def reduce_fold_count(context: DiagnosticContext) -> ConfigPatch:
    current_count = context.config.split_config.folds
    rarest_class_size = min(context.results.dataset_summary.class_counts.values())
    fold_count = min(rarest_class_size, max(2, current_count // 2))
    if not 2 <= fold_count < current_count:
        return {}
    return context.make_validation_patch(folds=fold_count)


def exclude_rare_classes(context: DiagnosticContext) -> ConfigPatch:
    classes = context.results.dataset_summary.class_counts
    remaining_classes = [label for label in classes if label not in context.diagnostic.values]
    if len(remaining_classes) < 2:
        return {}
    return context.make_dataset_patch(classes=remaining_classes)


def include_stray_labels(context: DiagnosticContext) -> ConfigPatch:
    if not context.diagnostic.values:
        return {}
    classes = context.results.dataset_summary.class_counts
    return context.make_dataset_patch(classes=[*classes, *context.diagnostic.values])


def remove_models(context: DiagnosticContext) -> ConfigPatch:
    return context.make_section_patch("models", dict.fromkeys(context.models))


def remove_weak_models(context: DiagnosticContext) -> ConfigPatch:
    """Remove the affected models or, if even the recommended one is weak, add a learning curve."""
    recommended_model = context.results.recommended_model
    if recommended_model is None or recommended_model in context.models:
        return context.make_validation_patch(learning_curve=True)
    return remove_models(context)


def remove_failed_entries(context: DiagnosticContext) -> ConfigPatch:
    cost, optimizer = context.diagnostic.cost, context.diagnostic.optimizer
    if cost is None or optimizer is None:
        return _remove_failed_models(context)
    statuses = [row["status"] for row in context.results.tables["runs"] if row["cost"] == cost]
    if all(status == "failed" for status in statuses):
        return context.make_section_patch("costs", {cost: None})
    return context.make_section_patch("optimizers", {optimizer: None})


def _remove_failed_models(context: DiagnosticContext) -> ConfigPatch:
    """Remove the affected models without a result, and the ensembles and contrasts that use them.

    An ensemble's failed members are affected too.
    """
    member_names = [*model.members for model in context.models.values()]
    affected_models = {*context.models, *member_names}
    failed_models = {
        row["model"]
        for row in context.results.tables["models"]
        if row["status"] != "ok" and row["model"] in affected_models
    }
    failed_models |= {
        name
        for name, model in context.config.models.items()
        if not failed_models.isdisjoint(model.members)
    }
    patch = context.make_section_patch("models", dict.fromkeys(failed_models))
    contrasts = context.config.validation.contrasts
    remaining_contrasts = [pair for pair in contrasts if failed_models.isdisjoint(pair)]
    if len(remaining_contrasts) < len(contrasts):
        dataset_patch = patch.setdefault("datasets", {}).setdefault(context.dataset, {})
        dataset_patch["validation"] = {"contrasts": remaining_contrasts}
    return patch


def reduce_step_size(context: DiagnosticContext) -> ConfigPatch:
    """Leave a configured step size to the search, and divide a searched one by 10."""
    optimizer = context.diagnostic.optimizer
    if optimizer is None:
        changes = {
            name: fix
            for name, model in context.models.items()
            if (fix := get_family(model).suggest_divergence_fix())
        }
        return context.make_section_patch("models", changes)
    steps_by_cost: ConfigPatch = {
        run.cost: run.step_sizes or run.pipeline.training.step
        for run in context.config.runs.values()
        if run.optimizer == optimizer
    }
    for row in context.results.tables["runs"]:
        if row["optimizer"] != optimizer or row["status"] != "diverged":
            continue
        cost, diverged_step = row["cost"], row["step"]
        if not diverged_step:
            return remove_failed_entries(context)
        if row.get("swept"):
            other_steps = [step for step in steps_by_cost[cost] if step != diverged_step]
            steps_by_cost[cost] = other_steps or None
        elif steps_by_cost[cost]:
            steps_by_cost[cost] = None
        else:
            steps_by_cost[cost] = float(f"{diverged_step / 10:.1g}")
    return context.make_section_patch("optimizers", {optimizer: {"step": steps_by_cost}})


def raise_iteration_limit(context: DiagnosticContext) -> ConfigPatch:
    changes = {
        name: get_family(model).suggest_more_iterations() for name, model in context.models.items()
    }
    return context.make_section_patch("models", changes)


def raise_row_limit(context: DiagnosticContext) -> ConfigPatch:
    return context.make_models_patch(max_rows=context.results.tables["datasets"][0]["rows"])


def remove_failed_candidates(context: DiagnosticContext) -> ConfigPatch:
    """Keep the values of `tune` that occur in at least one candidate with a score."""
    changes = {}
    for name, model in context.models.items():
        successful_candidates = [
            params
            for params, row in get_scored_candidates(context.results, name)
            if not is_blank(row["inner_score"])
        ]
        if not successful_candidates:
            continue
        tune = {}
        for key, values in model.tune.items():
            successful_values = [params[key] for params in successful_candidates]
            tune[key] = [value for value in values if value in successful_values]
        changes[name] = {"tune": tune}
    return context.make_section_patch("models", changes)


def extend_grid(context: DiagnosticContext) -> ConfigPatch:
    changes = {}
    for name, model in context.models.items():
        selected_params = get_selected_params(context.results, name)
        tune = {
            key: _extend_values(values, selected_params.get(key))
            for key, values in model.tune.items()
        }
        changes[name] = {"tune": tune}
    return context.make_section_patch("models", changes)


def _extend_values(values: list[Any], selected: Any) -> list[Any]:
    """Continue `values` geometrically by two steps, if `selected` is their minimum or maximum."""
    neighbor = find_edge_neighbor(values, selected)
    if not neighbor or selected <= 0:
        return values
    extension = [float(f"{selected * (selected / neighbor) ** power:.2g}") for power in (1, 2)]
    if all(isinstance(value, int) for value in values):
        extension = [max(1, round(value)) for value in extension]
    new_values = [value for value in dict.fromkeys(extension) if value not in values]
    return [*reversed(new_values), *values] if selected == values[0] else [*values, *new_values]
