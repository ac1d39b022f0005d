"""Validates flat training settings, and resolves their cost and optimizer names."""

from dataclasses import dataclass, replace
from typing import Any

from separatrix.config.parsing import parse_dataclass, parse_mapping, parse_option
from separatrix.errors import make_unknown_name_error
from separatrix.method_registry import (
    COST_ALIASES,
    MethodKind,
    get_option_names,
    list_builtin_methods,
    load_plugin_functions,
)
from separatrix.models.config import PREPROCESSING_KEYS, TRAINING_KEYS, PipelineConfig
from separatrix.optimization.config import TrainingConfig
from separatrix.preprocessing.config import PreprocessingConfig

PIPELINE_KEYS = sorted(PREPROCESSING_KEYS | TRAINING_KEYS | {"epochs"})


@dataclass(frozen=True)
class MethodResolver:
    """Resolves cost and optimizer names among the plug-in files and the built-in methods."""

    plugins: list[str]

    def resolve_name(self, kind: MethodKind, name: Any) -> str:
        """Return a built-in name, or `file.py:function` for a plug-in, which takes precedence."""
        known_names = list(list_builtin_methods(kind))
        for path in self.plugins:
            if name in load_plugin_functions(path):
                return f"{path}:{name}"
            known_names += load_plugin_functions(path)
        normalized_name = str(name).lower().replace("-", "_")
        if kind == "cost":
            normalized_name = COST_ALIASES.get(normalized_name, normalized_name)
        is_auto = kind == "optimizer" and normalized_name == "auto"
        if normalized_name not in known_names and not is_auto:
            raise make_unknown_name_error(kind, name, known_names)
        return normalized_name

    def resolve_pipeline(self, settings: dict[str, Any]) -> PipelineConfig:
        """Parse flat settings. Keys outside PIPELINE_KEYS are options of the optimizer."""
        settings = rename_epochs_key(settings)
        for kind in ("cost", "optimizer"):
            name = settings.get(kind, getattr(TrainingConfig, kind))
            settings[kind] = self.resolve_name(kind, name)
        training = parse_dataclass(TrainingConfig, settings)
        optimizer = training.optimizer_function
        parse_mapping(settings, [*PIPELINE_KEYS, *get_option_names(optimizer)])
        options = {
            key: parse_option(optimizer, key, value)
            for key, value in settings.items()
            if key not in PIPELINE_KEYS
        }
        preprocessing = parse_dataclass(PreprocessingConfig, settings)
        return PipelineConfig(preprocessing, replace(training, options=options))


def rename_epochs_key(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a copy in which the alias `epochs` is `iterations`."""
    return {"iterations" if key == "epochs" else key: value for key, value in settings.items()}
