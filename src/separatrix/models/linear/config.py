"""Validates and queries the config of a linear model, without importing a solver."""

from dataclasses import replace
from typing import Any

from separatrix.errors import require
from separatrix.models.base import SettingsParser
from separatrix.models.config import L1_SHARE, Hyperparameters, ModelConfig


def resolve_linear_config(
    config: ModelConfig, settings: dict[str, Any], parser: SettingsParser
) -> ModelConfig:
    """Parse the training settings, and validate and normalize each value in `tune`."""
    require(not config.params, "`params` needs an `estimator`. Put the settings beside `cost`.")
    tune = parser.rename_aliases(config.tune)
    l1_shares = tune.pop(L1_SHARE, [] if config.l1_share is None else [config.l1_share])
    first_settings = settings | {key: values[0] for key, values in tune.items()}
    if l1_shares:
        require("l1" not in first_settings, "`l1_share` sets `l1`. Keep one of them.")
        for share in l1_shares:
            require(
                type(share) in (int, float) and 0 < share <= 1,
                f"l1_share must be above 0, and at most 1, got {share!r}.",
            )
        first_settings["l1"] = l1_shares[0]
    for key, values in tune.items():
        pipelines = (parser.parse_pipeline(first_settings | {key: value}) for value in values)
        tune[key] = [pipeline.to_settings()[key] for pipeline in pipelines]
    first = parser.parse_pipeline(first_settings)
    if L1_SHARE in config.tune:
        tune[L1_SHARE] = list(map(float, l1_shares))
    return replace(config, prepare=first.prepare, training=first.training, tune=tune)


def has_relative_l1(config: ModelConfig) -> bool:
    """Whether `l1_share` sets l1, which then depends on the training rows and their labels."""
    return L1_SHARE in config.tune or bool(config.l1_share)


def get_path_parameter(config: ModelConfig, hyperparameters: Hyperparameters) -> str | None:
    """Name the penalty setting that a regularization path can vary for this candidate."""
    if not config.get_pipeline_config(hyperparameters).training.allows_solver_selection:
        return None
    return next((key for key in (L1_SHARE, "l1") if len(config.tune.get(key, [])) > 1), "l2")
