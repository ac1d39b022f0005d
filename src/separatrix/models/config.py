"""The settings of one model of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any, Self

from separatrix.data.config import ColumnRef
from separatrix.models.estimator_spec import find_estimator_paths, find_weighted_classes
from separatrix.models.registry import FAMILIES, FamilyRegistration, find_registration_by_estimator
from separatrix.optimization.config import TrainingConfig
from separatrix.preprocessing.config import PreprocessingConfig

PREPROCESSING_KEYS = {setting.name for setting in fields(PreprocessingConfig)}
TRAINING_KEYS = {setting.name for setting in fields(TrainingConfig)} - {"options"}

AUTO_METRIC = "auto"  # the `metric` value that selects a metric by the class sizes
L1_SHARE = "l1_share"  # l1 as a fraction of the smallest l1 that makes all weights zero

type Hyperparameters = dict[str, Any]  # one candidate of a tuning grid


@dataclass(frozen=True)
class PipelineConfig:
    """The preprocessing and training settings of one fit with a cost and an optimizer."""

    prepare: PreprocessingConfig
    training: TrainingConfig

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Split a flat mapping. Keys of neither config are options of the optimizer."""
        prepare = {key: settings[key] for key in settings.keys() & PREPROCESSING_KEYS}
        training = {key: settings[key] for key in settings.keys() & TRAINING_KEYS}
        option_keys = settings.keys() - PREPROCESSING_KEYS - TRAINING_KEYS
        options = {key: settings[key] for key in option_keys}
        return cls(PreprocessingConfig(**prepare), TrainingConfig(**training, options=options))

    def to_settings(self) -> dict[str, Any]:
        """Return the flat mapping that a study file uses."""
        training = {key: getattr(self.training, key) for key in sorted(TRAINING_KEYS)}
        return vars(self.prepare) | training | self.training.options

    def resolve_class_weights(self, class_names: list[str]) -> TrainingConfig:
        """Return the training config with `class_weight` keyed by class index, not by name."""
        by_name = self.training.class_weight
        if not isinstance(by_name, dict):
            return self.training
        by_index = {
            index: by_name[name] for index, name in enumerate(class_names) if name in by_name
        }
        return replace(self.training, class_weight=by_index)


@dataclass(frozen=True)
class ModelConfig:
    """One entry of a study's `models`. `base.get_family` gives the behaviour of the model."""

    prepare: PreprocessingConfig = field(default_factory=PreprocessingConfig)
    training: TrainingConfig | None = None  # of the first candidate; None if there is no `cost`
    estimator: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    tune: dict[str, list[Any]] = field(default_factory=dict)
    columns: list[ColumnRef] | None = None  # None selects all features of the dataset
    drop: list[ColumnRef] = field(default_factory=list)
    members: list[str] = field(default_factory=list)  # the models that an ensemble combines
    metric: str = AUTO_METRIC  # selects among the candidates
    max_rows: int | None = None  # train on a sample if there are more rows
    max_features: int | None = None  # skip the model if there are more features
    l1_share: float | None = None

    @property
    def registration(self) -> FamilyRegistration:
        """The registry entry of the model's family."""
        if self.members:
            return FAMILIES["ensemble"]
        if self.estimator:
            return find_registration_by_estimator(self.estimator)
        return FAMILIES["linear"]

    def list_candidates(self) -> list[Hyperparameters]:
        """List the grid. Keys vary alphabetically, so their order in `tune` changes no result."""
        keys = sorted(self.tune)
        combinations = product(*(self.tune[key] for key in keys))
        return [dict(zip(keys, values, strict=True)) for values in combinations]

    def get_pipeline_config(self, hyperparameters: Hyperparameters) -> PipelineConfig:
        """Apply a candidate. `l1` holds an `l1_share` unscaled, since the scale needs data."""
        assert self.training, "only a model with a `cost` has a pipeline config"
        settings = PipelineConfig(self.prepare, self.training).to_settings() | hyperparameters
        if l1_share := settings.pop(L1_SHARE, self.l1_share):
            settings["l1"] = l1_share
        return PipelineConfig.from_settings(settings)

    def get_preprocessing_values(self, key: str) -> list[Any]:
        """Return the values that a preprocessing setting takes in the grid."""
        tuned_values = self.tune.get(f"prepare.{key}") or self.tune.get(key)
        return tuned_values or [getattr(self.prepare, key)]

    def exceeds_max_features(self, feature_count: int) -> bool:
        selected_counts = self.get_preprocessing_values("select")
        used_count = max(min(feature_count, count or feature_count) for count in selected_counts)
        return self.max_features is not None and used_count > self.max_features

    def get_max_degree(self) -> int:
        key = "prepare.degree" if self.estimator else "degree"  # SVC has its own `degree`
        return max(self.tune.get(key, [self.prepare.degree]))

    def list_estimator_paths(self) -> list[str]:
        """List the import paths of the estimator and of those nested in `params` and `tune`."""
        paths = find_estimator_paths([{"estimator": self.estimator}, self.params, self.tune])
        return [path for path in paths if "." in path]

    def list_required_modules(self) -> list[str]:
        """List the dotted names that fitting imports by string, for the code fingerprint."""
        names = [self.registration.module, *self.list_estimator_paths()]
        may_be_factory = not str(self.estimator).startswith("sklearn.")
        if self.registration is FAMILIES["estimator"] and may_be_factory:
            # A user's function may return an estimator that another family fits and saves.
            names += [entry.module for entry in FAMILIES.values() if entry.estimators]
        return names

    def list_weighted_classes(self) -> list[str]:
        class_weight = self.training.class_weight if self.training else None
        return find_weighted_classes([{"class_weight": class_weight}, self.params, self.tune])
