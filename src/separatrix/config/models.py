"""Parses the `models` section, and defines the default models."""

from dataclasses import asdict, dataclass
from math import prod
from typing import Any

from separatrix.config.parsing import (
    get_field_names,
    parse_dataclass,
    parse_mapping,
    parse_named_sections,
)
from separatrix.config.training import MethodResolver, rename_epochs_key
from separatrix.errors import error_context, make_unknown_name_error, require
from separatrix.model_selection.config import check_metric
from separatrix.models.base import get_family
from separatrix.models.config import L1_SHARE, ModelConfig, PipelineConfig
from separatrix.models.estimator_spec import migrate_estimator_paths
from separatrix.models.registry import BOOSTING, MAJORITY
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.utils.limits import MAX_GRID_CANDIDATES

_L1_SHARES = [round(share / 10**power, 6) for power in range(3) for share in (1, 0.6, 0.35, 0.2)]

# Each grid is ordered from simple to flexible, because ties go to the first candidate.
DEFAULT_MODELS: dict[str, dict[str, Any]] = {
    "majority": {"estimator": MAJORITY},
    "logistic": {
        "cost": "softmax",
        "tune": {"l2": [1, 0.1, 0.01, 1e-3, 1e-4, 1e-5]},
        "metric": "log_loss",
    },
    "lasso": {"cost": "softmax", "l2": 0, "tune": {L1_SHARE: _L1_SHARES}, "metric": "log_loss"},
    "perceptron": {
        "cost": "perceptron",
        "optimizer": "sgd",
        "batch_size": 1,
        "step": 1,
        "l2": 0,
        "multiclass": "one_vs_all",
        "tune": {"epochs": [1, 3, 10, 30]},
    },
    "linear_svm": {
        "cost": "squared_hinge",
        "multiclass": "one_vs_all",
        "tune": {"l2": [10, 1, 0.1, 0.01, 1e-3]},
    },
    "adaline": {"cost": "least_squares", "tune": {"l2": [10, 1, 0.1, 0.01, 1e-3]}},
    "rbf_svm": {"estimator": "sklearn.svm.SVC", "tune": {"C": [0.3, 3, 30]}, "max_rows": 5000},
    "tree": {
        "estimator": "sklearn.tree.DecisionTreeClassifier",
        "tune": {"max_depth": [3, 6, 12], "min_samples_leaf": [10, 1]},
        "max_rows": 100_000,
    },
    "forest": {"estimator": "sklearn.ensemble.RandomForestClassifier", "max_rows": 50_000},
    "boosting": {
        "estimator": BOOSTING,
        "tune": {"rounds": [3, 10, 20, 30, 50, 75, 110, 160, 240, 360, 500]},
        "metric": "log_loss",
        "max_rows": 50_000,
    },
    "average": {"members": ["logistic", "forest", "boosting"]},
    "neighbours": {
        "estimator": "sklearn.neighbors.KNeighborsClassifier",
        "tune": {"n_neighbors": [31, 15, 5, 1]},
        "max_rows": 20_000,
    },
    "polynomial_logistic": {
        "cost": "softmax",
        "tune": {"degree": [2, 3], "l2": [1, 0.1, 0.01, 1e-3, 1e-4]},
        "metric": "log_loss",
        "max_features": 10,
        "max_rows": 50_000,
    },
}
# Any other key of an entry is a preprocessing, training or optimizer setting.
_MODEL_KEYS = [name for name in get_field_names(ModelConfig) if name not in ("prepare", "training")]
_MIN_MAX_ROWS = 10


def parse_models(
    section: Any, preprocessing: PreprocessingConfig, metric: str, methods: MethodResolver
) -> dict[str, ModelConfig]:
    """Parse the `models` section of one dataset.

    Parameters
    ----------
    section : str, list or dict
        Model names, or a mapping from names to settings.
    preprocessing : PreprocessingConfig
        The dataset's `prepare` section, whose keys a model may override.
    metric : str
        The tuning metric of models that set none.
    methods : MethodResolver

    Returns
    -------
    dict of str to ModelConfig
        Sorted by name. Includes the default models that an average lists as members.
    """

    def parse_entry(name: str, entry: Any) -> ModelConfig:
        with error_context(f"models.{name}"):
            entry = migrate_estimator_paths(rename_epochs_key(parse_mapping(entry)))
            entry = _apply_defaults(name, entry)
            return _parse_model({"metric": metric} | entry, preprocessing, methods)

    entries = parse_named_sections(section)
    models = {name: parse_entry(name, entry) for name, entry in entries.items()}
    for name in entries:
        with error_context(f"models.{name}"):
            for member in models[name].members:
                if member not in models:
                    if member not in DEFAULT_MODELS:
                        raise make_unknown_name_error("member", member, models)
                    models[member] = parse_entry(member, None)
                require(not models[member].members, f"{member} is an average. List its members.")
    return dict(sorted(models.items()))


def _apply_defaults(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """An entry without `cost`, `estimator` or `members` overrides the default model of its name."""
    if entry.keys() & {"cost", "estimator", "members"} or (entry and name not in DEFAULT_MODELS):
        return entry
    if name not in DEFAULT_MODELS:
        raise make_unknown_name_error("default model", name, DEFAULT_MODELS)
    default = DEFAULT_MODELS[name]
    fixed_keys = entry.keys() | parse_mapping(entry.get("params")).keys()
    if "l1" in entry:
        fixed_keys.add(L1_SHARE)
    default_tune = rename_epochs_key(default.get("tune", {}))
    tune = {key: values for key, values in default_tune.items() if key not in fixed_keys}
    return default | {"tune": tune} | entry


def _parse_model(
    entry: dict[str, Any], preprocessing: PreprocessingConfig, methods: MethodResolver
) -> ModelConfig:
    model = parse_dataclass(
        ModelConfig,
        {key: value for key, value in entry.items() if key in _MODEL_KEYS}
        | {"tune": parse_mapping(entry.get("tune"))},
    )
    check_metric(model.metric)
    _check_limits(model)
    overrides = {key: value for key, value in entry.items() if key not in _MODEL_KEYS}
    settings = asdict(preprocessing) | overrides
    return get_family(model).resolve_config(entry, settings, _StudySettingsParser(methods))


def _check_limits(model: ModelConfig) -> None:
    for key, values in model.tune.items():
        require(values, f"the list of `{key}` under `tune` is empty. Give it values, or remove it.")
    candidate_count = prod(map(len, model.tune.values()))
    require(
        candidate_count <= MAX_GRID_CANDIDATES,
        f"`tune` has {candidate_count:,} combinations, and the limit is {MAX_GRID_CANDIDATES:,}. "
        "Remove values from `tune`.",
    )
    require(
        model.max_rows is None or model.max_rows >= _MIN_MAX_ROWS,
        f"max_rows must be {_MIN_MAX_ROWS} or more, got {model.max_rows}.",
    )


@dataclass(frozen=True)
class _StudySettingsParser:
    """The `SettingsParser` with which a model family validates its entry."""

    methods: MethodResolver

    def check_keys(self, entry: dict[str, Any], allowed_keys: list[str]) -> None:
        parse_mapping(entry, allowed_keys)

    def parse_preprocessing(self, settings: dict[str, Any]) -> PreprocessingConfig:
        return parse_dataclass(PreprocessingConfig, settings)

    def parse_pipeline(self, settings: dict[str, Any]) -> PipelineConfig:
        pipeline = self.methods.resolve_pipeline(settings)
        pipeline.training.check_methods()
        return pipeline

    def rename_aliases(self, settings: dict[str, Any]) -> dict[str, Any]:
        return rename_epochs_key(settings)
