"""A study of one dataset, computed by the stage functions without the workflow."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import compare_models
from separatrix.config.resolution import resolve_study
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.model_selection.cross_validation import cross_validate
from separatrix.model_selection.splitters import draw_grid_split, draw_splits
from separatrix.optimizer_benchmark.comparison import compare_optimizers
from separatrix.optimizer_benchmark.training import train_run
from separatrix.reporting.plots.inputs import (
    DataPlotInputs,
    ImagePlotInputs,
    ModelPlotInputs,
    RunPlotInputs,
)
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.reporting.tables.dataset_summary import summarize_dataset


@dataclass
class InProcessStudy:
    content: dict
    directory: Path = Path()

    def __post_init__(self):
        study = resolve_study(self.content, "study", self.directory.absolute(), True)
        [(self.name, config)] = study.datasets.items()
        self.dataset_config = config
        self.style = study.dataset_figure_configs[self.name]
        path = self.directory / config.source.get_path()
        split_columns = SplitColumns(config.validation.group)
        self.dataset = read_dataset(path, config.read_options, config.column_config, split_columns)

    @cached_property
    def run_inputs(self):
        config, dataset = self.dataset_config, self.dataset
        split = draw_grid_split(dataset, config.grid.split_config, 0)
        results = [train_run(dataset, split, run, config.grid, 0) for run in config.runs.values()]
        return RunPlotInputs(
            self.name, dataset, self.style, results, config.inapplicable_runs, split, all_rows=False
        )

    @cached_property
    def model_inputs(self):
        config, dataset = self.dataset_config, self.dataset
        splits = draw_splits(dataset, config.split_config, 0)
        results = {
            name: cross_validate(dataset, splits, model, config.validation.scoring, 0)[0]
            for name, model in config.models.items()
        }
        evaluations = EvaluationSet(dataset, splits, results, config.validation.scoring)
        comparison = compare_models(evaluations, config.validation.margin)
        return ModelPlotInputs(self.name, dataset, self.style, evaluations, comparison)

    @property
    def data_inputs(self):
        return DataPlotInputs(self.name, self.dataset, self.style, None)

    @property
    def image_inputs(self):
        return ImagePlotInputs(self.name, self.dataset, self.style, self.model_inputs, None)

    @cached_property
    def dataset_results(self):
        config, optimizer_comparison = self.dataset_config, None
        if config.runs:
            runs = self.run_inputs.results
            optimizer_comparison = compare_optimizers(runs, config.inapplicable_runs)
        model_comparison = self.model_inputs.comparison if config.models else None
        summary = summarize_dataset(self.dataset)
        return DatasetResults(config, summary, optimizer_comparison, model_comparison, None)

    @property
    def study_results(self):
        return StudyResults({self.name: self.dataset_results}, None, [])
