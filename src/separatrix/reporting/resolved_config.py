"""Collects a dataset's effective settings, including searched step sizes and tuned values."""

import json
from dataclasses import asdict
from typing import Any

from separatrix.models.base import get_family
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.reporting.study_summary import DatasetResults
from separatrix.reporting.tuned_params import get_selected_params
from separatrix.reporting.yaml_formatting import format_yaml


def build_resolved_config(results: DatasetResults) -> dict[str, Any]:
    """Build the dataset's entry under `settings` in provenance.json."""
    config = results.config
    step_sizes = {
        (row["cost"], row["optimizer"]): row.get("step") for row in results.tables["runs"]
    }
    runs = {
        name: _serialize_run(run, run.pipeline.to_settings())
        | {"step_used": run.step_sizes or step_sizes[run.cost, run.optimizer]}
        for name, run in config.runs.items()
    }
    inapplicable_runs = [
        _serialize_run(
            run,
            {"prepare": asdict(run.pipeline.prepare), "training": asdict(run.pipeline.training)},
        )
        for run in config.inapplicable_runs
    ]
    # These keys are a stored format. The keys inside a section are those of the study file.
    return {
        "source": asdict(config.source),
        "layout": asdict(config.read_options),
        "selection": asdict(config.column_config),
        "seed": config.seed,
        "credit": config.credit,
        "grid": asdict(config.grid),
        "runs": runs,
        "not_applicable": inapplicable_runs,
        "models": {name: _serialize_model(results, name) for name in config.models},
        "splitting": asdict(config.split_config),
        "validation": asdict(config.validation),
    }


def _serialize_run(run: RunConfig, pipeline: dict[str, Any]) -> dict[str, Any]:
    return {
        "cost": run.cost,
        "optimizer": run.optimizer,
        "recipe": pipeline,
        "not_applicable": run.not_applicable,
        "steps": run.step_sizes,
        "sweep": run.sweep_optimizer,
    }


def _serialize_model(results: DatasetResults, name: str) -> dict[str, Any]:
    """Serialize a model's config. A tuned key has the selected value, or None if there is none."""
    model, selected_params = results.config.models[name], get_selected_params(results, name)
    settings = asdict(model)
    for key in model.tune:
        *section_names, field_name = get_family(model).locate_setting(key)
        section = settings
        for section_name in section_names:
            section = section[section_name]
        section[field_name] = selected_params.get(key)
    return settings | {"chosen": selected_params}


def format_config_summary(resolved_config: dict[str, Any]) -> str:
    """Format a resolved config as YAML, without unset keys and with shared run settings once."""
    settings = json.loads(json.dumps(resolved_config, default=str))
    runs = {
        name: run["recipe"] | {"step": run["step_used"]} for name, run in settings["runs"].items()
    }
    first_run: dict[str, Any] = next(iter(runs.values()), {})
    shared_settings = {
        key: value
        for key, value in first_run.items()
        if all(run.get(key) == value for run in runs.values())
    }
    omitted_keys = {*shared_settings, "cost", "optimizer"}  # a run's name contains the last two
    settings["runs"] = {"all": shared_settings} | {
        name: {key: value for key, value in run.items() if key not in omitted_keys}
        for name, run in runs.items()
    }
    return format_yaml(_drop_empty_values(settings | {"not_applicable": None, "credit": None}))


def _drop_empty_values(settings: dict[str, Any]) -> dict[str, Any]:
    pruned = {
        key: _drop_empty_values(value) if isinstance(value, dict) else value
        for key, value in settings.items()
    }
    return {key: value for key, value in pruned.items() if value not in (None, [], {})}
