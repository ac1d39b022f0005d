"""Parses `costs` and `optimizers` into the runs of one dataset's grid."""

from dataclasses import replace
from typing import Any

from separatrix.config.parsing import parse_mapping, parse_named_sections
from separatrix.config.training import MethodResolver, rename_epochs_key
from separatrix.errors import error_context, make_unknown_name_error, require
from separatrix.optimizer_benchmark.config import RunConfig

DEFAULT_COSTS = ["softmax", "perceptron", "hinge", "squared_hinge", "least_squares"]
DEFAULT_OPTIMIZERS = ["gd", "normalized_gd", "momentum", "adam", "sgd", "cg", "lbfgs", "newton"]
_MAX_STEP_SIZE_COUNT = 12  # the number of distinct colors in a figure


def build_run_grid(
    costs: Any, optimizers: Any, shared_settings: dict[str, Any], methods: MethodResolver
) -> dict[str, RunConfig]:
    """Return a run for each pair of cost and optimizer, by run name.

    An optimizer's settings override the cost's, which override `shared_settings`.
    """
    with error_context("costs"):
        settings_by_cost = _parse_variants(costs, "cost")
    with error_context("optimizers"):
        settings_by_optimizer = _parse_variants(optimizers, "optimizer")
    runs: dict[str, RunConfig] = {}
    used_labels: set[tuple[str, str]] = set()
    for cost, cost_settings in settings_by_cost.items():
        for optimizer, optimizer_settings in settings_by_optimizer.items():
            with error_context(f"cost {cost} with optimizer {optimizer}"):
                settings = {"start": "random"} | shared_settings | cost_settings
                settings |= optimizer_settings
                if isinstance(step_by_cost := settings.get("step"), dict):
                    for name in step_by_cost.keys() - settings_by_cost.keys():
                        raise make_unknown_name_error("cost in `step`", name, settings_by_cost)
                    settings["step"] = step_by_cost.get(cost)
                run = _build_run(cost, optimizer, settings, methods)
                labels = {(cost, member.optimizer) for member in run.members}
                require(
                    run.name not in runs and labels.isdisjoint(used_labels),
                    "another pair has this name. Rename the cost or the optimizer.",
                )
            runs[run.name] = run
            used_labels |= labels
    return runs


def _build_run(
    cost: str, optimizer: str, settings: dict[str, Any], methods: MethodResolver
) -> RunConfig:
    """A list under `step` makes the run a sweep, if the optimizer uses a step size."""
    step_setting = settings.get("step")
    listed_steps = step_setting if isinstance(step_setting, list) else [step_setting]
    require(
        1 <= len(listed_steps) <= _MAX_STEP_SIZE_COUNT,
        f"`step` can list 1 to {_MAX_STEP_SIZE_COUNT} steps, got {len(listed_steps)}.",
    )
    pipelines = [methods.resolve_pipeline(settings | {"step": step}) for step in listed_steps]
    training = pipelines[0].training
    require(training.optimizer != "auto", "`auto` is only valid under `models`. Name an optimizer.")
    run = RunConfig(cost, optimizer, pipelines[0], training.incompatibility_reason)
    if len(listed_steps) == 1:
        return run
    step_sizes = sorted(
        {pipeline.training.step for pipeline in pipelines if pipeline.training.step}
    )
    require(
        len(step_sizes) == len(listed_steps),
        f"`step` must list numbers, each of them once, got {listed_steps}.",
    )
    run = replace(run, pipeline=methods.resolve_pipeline(settings | {"step": None}))
    is_sweep = training.uses_step_size and not run.not_applicable
    return replace(run, step_sizes=step_sizes) if is_sweep else run


def _parse_variants(section: Any, kind: str) -> dict[str, dict[str, Any]]:
    """An entry's name is its method, unless the entry has the key `method`."""
    variants = {}
    for name, entry in parse_named_sections(section).items():
        with error_context(name):
            settings = rename_epochs_key(parse_mapping(entry))
        variants[name] = {kind: settings.pop("method", name)} | settings
    return variants
