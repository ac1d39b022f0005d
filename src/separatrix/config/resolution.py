"""Validates a study's keys, and resolves the complete settings of each dataset."""

from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from separatrix.config.checks import CheckConfig
from separatrix.config.figures import FigureConfig
from separatrix.config.models import DEFAULT_MODELS, parse_models
from separatrix.config.optimizer_grid import DEFAULT_COSTS, DEFAULT_OPTIMIZERS, build_run_grid
from separatrix.config.parsing import (
    check_name,
    get_field_names,
    parse_dataclass,
    parse_mapping,
    parse_named_sections,
)
from separatrix.config.sources import DataSource
from separatrix.config.study import DatasetConfig, PredictionConfig, StudyConfig
from separatrix.config.training import PIPELINE_KEYS, MethodResolver, rename_epochs_key
from separatrix.data.config import ColumnConfig, LabelFileConfig, ReadOptions, is_column
from separatrix.errors import error_context, make_unknown_name_error, require
from separatrix.model_selection.config import ValidationConfig
from separatrix.model_selection.split_config import SplitConfig
from separatrix.optimizer_benchmark.config import OptimizerGridConfig
from separatrix.preprocessing.config import PreprocessingConfig

STUDY_FORMAT = 1
# A dataset overrides single keys of the merged sections, and the replaced keys as a whole.
_MERGED_SECTIONS = ["prepare", "training", "validation", "figures"]
_REPLACED_KEYS = ["seed", "costs", "optimizers", "models"]


@dataclass(frozen=True)
class StudyMetadata:
    name: str
    format: int = STUDY_FORMAT
    plugins: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_name(self.name)
        require(
            self.format <= STUDY_FORMAT,
            f"the study has format {self.format}, and this release reads format {STUDY_FORMAT}. "
            "Upgrade Separatrix.",
        )


@dataclass(frozen=True)
class DatasetMetadata:
    seed: int = 0
    credit: str | None = None

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**31, f"seed must be 0 or more and below 2^31, got {self.seed}.")


STUDY_KEYS = [
    *get_field_names(StudyMetadata),
    "datasets",
    *_MERGED_SECTIONS,
    *_REPLACED_KEYS,
    "predict",
    "checks",
]
_DATASET_KEYS = [
    *get_field_names(DataSource, ReadOptions, ColumnConfig, DatasetMetadata),
    *_MERGED_SECTIONS,
    *_REPLACED_KEYS,
]
_PREDICTION_KEYS = ["dataset", "model", *get_field_names(DataSource, ReadOptions)]
# The keys of `training` that apply to every run of the grid.
_SHARED_RUN_KEYS = [key for key in PIPELINE_KEYS if key not in ("cost", "optimizer")]


def resolve_study(
    content: dict[str, Any], default_name: str, base_directory: Path, require_files: bool
) -> StudyConfig:
    """Validate the content of a study file, and fill in the defaults.

    Parameters
    ----------
    content : dict
        The parsed YAML.
    default_name : str
        Used if `content` has no `name`.
    base_directory : Path
        What relative paths refer to.
    require_files : bool
        Whether local data files must exist already.

    Returns
    -------
    StudyConfig
    """
    content = parse_mapping(content, STUDY_KEYS)
    metadata = parse_dataclass(StudyMetadata, {"name": default_name} | content)
    with error_context("datasets"):
        dataset_entries = parse_named_sections(content.get("datasets"))
    require(dataset_entries, "`datasets` is required, with a `source` and a `target` for each.")
    datasets, dataset_figure_configs, predictions = {}, {}, {}
    with chdir(base_directory):
        methods = MethodResolver(metadata.plugins)
        for name, entry in dataset_entries.items():
            with error_context(f"datasets.{name}"):
                entry = parse_mapping(entry, _DATASET_KEYS)
                datasets[name] = _parse_dataset(entry, content, methods)
                dataset_figure_configs[name] = _parse_figure_config(content, entry)
                for source in datasets[name].sources.values():
                    source.check_exists(require_files)
        for name, entry in parse_named_sections(content.get("predict")).items():
            with error_context(f"predict.{name}"):
                predictions[name] = _parse_prediction(entry, datasets)
                predictions[name].source.check_exists(require_files)
    return StudyConfig(
        metadata.name,
        base_directory,
        datasets,
        predictions,
        _parse_checks(content.get("checks") or []),
        _parse_figure_config(content, {}),
        dataset_figure_configs,
    )


def _merge_section(
    content: dict[str, Any], entry: dict[str, Any], section: str, allowed_keys: list[str]
) -> dict[str, Any]:
    """Return the study's section, with the overrides in a dataset's entry."""
    study_settings = parse_mapping(content.get(section), allowed_keys)
    return study_settings | parse_mapping(entry.get(section), allowed_keys)


def _parse_dataset(
    entry: dict[str, Any], content: dict[str, Any], methods: MethodResolver
) -> DatasetConfig:
    source = _parse_source(entry)
    inherited = {key: content[key] for key in _REPLACED_KEYS if key in content}
    settings = inherited | source.get_defaults() | entry
    if isinstance(settings.get("classes"), list):  # YAML parses a label such as true as a boolean
        settings["classes"] = [str(name) for name in settings["classes"]]
    if settings.get("labels") is not None:
        settings["labels"] = _parse_label_file(settings["labels"])

    with error_context("prepare"):
        prepare = _merge_section(content, entry, "prepare", get_field_names(PreprocessingConfig))
        preprocessing = parse_dataclass(PreprocessingConfig, prepare)
    with error_context("training"):
        training_keys = get_field_names(OptimizerGridConfig) + _SHARED_RUN_KEYS
        training = rename_epochs_key(_merge_section(content, entry, "training", training_keys))
        grid = parse_dataclass(OptimizerGridConfig, training)
    split_config, validation = _parse_validation(content, entry)

    runs = build_run_grid(
        settings.get("costs", DEFAULT_COSTS),
        settings.get("optimizers", DEFAULT_OPTIMIZERS),
        prepare | {key: value for key, value in training.items() if key in _SHARED_RUN_KEYS},
        methods,
    )
    with error_context("training"):
        grid.check_animated_runs(runs)
    metadata = parse_dataclass(DatasetMetadata, settings)
    read_options = parse_dataclass(ReadOptions, settings)
    column_config = parse_dataclass(ColumnConfig, settings)
    model_section = settings.get("models", list(DEFAULT_MODELS))
    models = parse_models(model_section, preprocessing, validation.metric, methods)
    with error_context("validation"):
        contrasted_names = [*pair for pair in validation.contrasts]
        for name in [*contrasted_names, *validation.focus]:
            if name not in models:
                raise make_unknown_name_error("model", name, models)
    return DatasetConfig(
        source=source,
        read_options=read_options,
        column_config=column_config,
        seed=metadata.seed,
        credit=metadata.credit,
        grid=grid,
        runs={name: run for name, run in runs.items() if not run.not_applicable},
        inapplicable_runs=[run for run in runs.values() if run.not_applicable],
        models=models,
        split_config=split_config,
        validation=validation,
    )


def _parse_source(entry: dict[str, Any]) -> DataSource:
    if isinstance(entry.get("sha256"), str):
        entry = entry | {"sha256": entry["sha256"].lower()}
    return parse_dataclass(DataSource, entry)


def _parse_label_file(section: Any) -> LabelFileConfig:
    with error_context("labels"):
        entry = {"source": section} if isinstance(section, str) else section
        settings = parse_mapping(entry, get_field_names(LabelFileConfig))
        return parse_dataclass(LabelFileConfig, settings)


def _parse_validation(
    content: dict[str, Any], entry: dict[str, Any]
) -> tuple[SplitConfig, ValidationConfig]:
    with error_context("validation"):
        allowed_keys = get_field_names(SplitConfig, ValidationConfig)
        settings = _merge_section(content, entry, "validation", allowed_keys)
        contrasts = settings.get("contrasts")
        if isinstance(contrasts, list) and {type(item) for item in contrasts} == {str}:
            settings["contrasts"] = [contrasts]  # a single pair needs no outer list
        split_config = parse_dataclass(SplitConfig, settings)
        validation = parse_dataclass(ValidationConfig, settings)
        _check_split_conflicts(split_config, validation)
    return split_config, validation


def _check_split_conflicts(split_config: SplitConfig, validation: ValidationConfig) -> None:
    split_settings = [validation.fold_column, validation.test_file, split_config.holdout]
    require(
        sum(setting is not None for setting in split_settings) <= 1,
        "`fold_column`, `test_file` and `holdout` each define the split, and cannot be combined. "
        "Keep one.",
    )
    require(
        not is_column(validation.time)
        or (validation.fold_column is None and split_config.repeats == 1),
        "`time` defines the splits, and cannot be combined with `fold_column` or `repeats`. "
        "Keep one.",
    )


def _parse_figure_config(content: dict[str, Any], entry: dict[str, Any]) -> FigureConfig:
    with error_context("figures"):
        settings = _merge_section(content, entry, "figures", get_field_names(FigureConfig))
        return parse_dataclass(FigureConfig, settings)


def _parse_checks(section: Any) -> list[CheckConfig]:
    require(isinstance(section, list), f"`checks` must be a list, got {section!r}.")
    checks = []
    for number, entry in enumerate(section, 1):
        with error_context(f"check {number}"):
            settings = parse_mapping(entry, get_field_names(CheckConfig))
            checks.append(parse_dataclass(CheckConfig, settings))
    return checks


def _parse_prediction(entry: Any, datasets: dict[str, DatasetConfig]) -> PredictionConfig:
    entry = parse_mapping(entry, _PREDICTION_KEYS)
    require(
        "dataset" in entry or len(datasets) == 1,
        f"`dataset` is required, since the study has {len(datasets)} datasets. Add it.",
    )
    dataset_name = str(entry.get("dataset", next(iter(datasets))))
    model = entry.get("model")
    require(
        not isinstance(model, list | dict),
        f"`model` takes one name, got {model!r}. Add an entry for each model.",
    )
    model_name = None if model is None else str(model)
    if dataset_name not in datasets:
        raise make_unknown_name_error("dataset", dataset_name, datasets)
    models = datasets[dataset_name].models
    require(models, f"{dataset_name} has no models to predict with. Add `models`.")
    if model_name is not None and model_name not in models:
        raise make_unknown_name_error("model", model_name, models)
    read_options = vars(parse_dataclass(ReadOptions, entry))
    explicit_options = {key: value for key, value in read_options.items() if key in entry}
    return PredictionConfig(dataset_name, model_name, _parse_source(entry), explicit_options)
