"""The validated configuration of a study, with all defaults filled in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from separatrix.config.checks import CheckConfig
from separatrix.config.data_validation import DataRequirements, FeatureSubset, SettingUsage
from separatrix.config.figures import FigureConfig
from separatrix.config.run_requirements import build_run_requirements
from separatrix.config.sources import DataSource
from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.model_selection.config import ValidationConfig
from separatrix.model_selection.split_config import SplitConfig
from separatrix.models.base import get_family
from separatrix.models.config import ModelConfig
from separatrix.optimization.config import TrainingConfig
from separatrix.optimizer_benchmark.config import OptimizerGridConfig, RunConfig


@dataclass(frozen=True)
class DatasetConfig:
    """All settings that apply to one dataset, except those of figures."""

    source: DataSource
    read_options: ReadOptions
    column_config: ColumnConfig
    seed: int
    credit: str | None
    grid: OptimizerGridConfig
    runs: dict[str, RunConfig]
    inapplicable_runs: list[RunConfig]
    models: dict[str, ModelConfig]
    split_config: SplitConfig
    validation: ValidationConfig

    @property
    def sources(self) -> dict[str, DataSource]:
        """The input files, by the study key that names each."""
        sources = {"source": self.source}
        if labels := self.column_config.labels:
            sources["labels"] = DataSource(labels.source, labels.sha256 and labels.sha256.lower())
        if (test_file := self.validation.test_file) is not None:
            sources["test_file"] = DataSource(test_file, self.validation.test_sha256)
        return sources

    @property
    def has_split_seed(self) -> bool:
        """Whether the study reproduces a published split."""
        return self.split_config.split_seed is not None or self.grid.split_seed is not None

    @property
    def has_optimizer_grid(self) -> bool:
        return bool(self.runs or self.inapplicable_runs)

    @property
    def learning_curve_models(self) -> dict[str, ModelConfig]:
        """The models that the learning curve refits. An average reuses its members' fits."""
        if not self.validation.learning_curve:
            return {}
        return {name: model for name, model in self.models.items() if not model.members}

    def build_requirements(self, plotted_classes: list[str]) -> DataRequirements:
        """Collect what the settings assume of the data. `plotted_classes` is `class_errors`."""
        validation = self.validation
        two_class_keys = []
        if validation.threshold is not None:
            two_class_keys.append("threshold")
        if validation.recalibrate:
            two_class_keys.append("recalibrate")
        return DataRequirements(
            classes=self.list_weighted_classes() + plotted_classes,
            positive=validation.positive,
            degree=self.get_max_degree(),
            feature_subsets={
                name: FeatureSubset(model.columns, model.drop)
                for name, model in self.models.items()
                if model.columns is not None or model.drop
            },
            max_features=self._get_contrast_feature_limits(),
            reference=validation.reference,
            two_class_keys=two_class_keys,
            transforms=self._list_usages("transform", ("log", "clr")),
            iterative_fills=self._list_usages("fill", ("iterative",)),
            runs=build_run_requirements(self.runs.values(), self.grid),
        )

    def _get_contrast_feature_limits(self) -> dict[str, int]:
        """Return `max_features` of each contrasted model that is skipped above that limit."""
        limits = {}
        for name in [*pair for pair in self.validation.contrasts]:
            model = self.models[name]
            if model.max_features and model.exceeds_max_features(model.max_features + 1):
                limits[name] = model.max_features
        return limits

    def _list_usages(self, key: str, values: tuple[str, ...]) -> list[SettingUsage]:
        """List each distinct use, by a run or a model, of these values of a preprocessing key."""
        usages = [
            SettingUsage(getattr(run.pipeline.prepare, key), FeatureSubset())
            for run in self.runs.values()
        ]
        usages += [
            SettingUsage(value, FeatureSubset(model.columns, model.drop))
            for model in self.models.values()
            if not get_family(model).ignores_features
            for value in model.get_preprocessing_values(key)
        ]
        distinct_usages = []
        for usage in usages:  # they hold lists, so they are not hashable
            if usage.value in values and usage not in distinct_usages:
                distinct_usages.append(usage)
        return distinct_usages

    def list_weighted_classes(self) -> list[str]:
        """List the class names in any `class_weight`."""
        class_weights = [run.pipeline.training.class_weight for run in self.runs.values()]
        names = {*weights for weights in class_weights if isinstance(weights, dict)}
        names |= {*model.list_weighted_classes() for model in self.models.values()}
        return sorted(names)

    def get_max_degree(self) -> int:
        """Return the highest `degree` of the runs and models that use every column."""
        run_configs = [run.pipeline.prepare for run in self.runs.values()]
        degrees = [config.degree for config in run_configs if not config.select]
        degrees += [
            model.get_max_degree()
            for model in self.models.values()
            if not model.max_features and not all(model.get_preprocessing_values("select"))
        ]
        return max(degrees, default=1)


@dataclass(frozen=True)
class PredictionConfig:
    """An entry of `predict`."""

    dataset: str
    model: str | None  # None: the recommended model
    source: DataSource
    read_options: dict[str, Any]  # explicit keys only; the saved model supplies the others


@dataclass(frozen=True)
class StudyConfig:
    name: str
    base_directory: Path
    datasets: dict[str, DatasetConfig]
    predictions: dict[str, PredictionConfig]
    checks: list[CheckConfig]
    figure_config: FigureConfig
    # Separate from `datasets`, so that changing them reruns only the figures.
    dataset_figure_configs: dict[str, FigureConfig]

    @property
    def sources(self) -> list[DataSource]:
        dataset_sources = [*dataset.sources.values() for dataset in self.datasets.values()]
        return dataset_sources + [prediction.source for prediction in self.predictions.values()]

    @property
    def cost_configs(self) -> list[TrainingConfig]:
        """One configuration for each distinct cost of the grids."""
        runs = [*dataset.runs.values() for dataset in self.datasets.values()]
        cost_names = {str(run.pipeline.training.cost) for run in runs}
        return [TrainingConfig(cost) for cost in sorted(cost_names)]

    @property
    def is_ranked(self) -> bool:
        """Whether at least two datasets have models, and at least two models are common to all."""
        model_names = [set(dataset.models) for dataset in self.datasets.values() if dataset.models]
        return len(model_names) > 1 and len(set.intersection(*model_names)) > 1
