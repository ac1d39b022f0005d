"""The results of one dataset, grouped as the plot functions receive them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from separatrix.analysis.runner import AnalysisResult
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import ModelComparison
from separatrix.config.figures import FigureConfig
from separatrix.data.dataset import Dataset
from separatrix.inspection.results import Coefficients
from separatrix.model_selection.results import CrossValidationResult
from separatrix.model_selection.splits import Splits
from separatrix.optimizer_benchmark.comparison import format_optimizer_names
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots.styles import (
    COST_PALETTE,
    OPTIMIZER_PALETTE,
    ArtistStyle,
    assign_styles,
    sort_by_palette,
)
from separatrix.utils.typing import Array

_MAX_FEATURED_RUN_COUNT = 8


@dataclass(frozen=True)
class PlotInputs:
    section: ClassVar[str]  # the report section that shows the figures

    name: str  # the dataset's name in output paths
    dataset: Dataset
    style: FigureConfig


@dataclass(frozen=True)
class RunPlotInputs(PlotInputs):
    """The runs of the cost × optimizer grid."""

    section = "runs"

    results: list[RunResult]
    not_applicable: list[RunConfig]
    split: Splits
    all_rows: bool

    @cached_property
    def runs(self) -> list[RunResult]:
        """`results` in palette order, by cost and then by optimizer."""
        costs = sort_by_palette((run.cost for run in self.results), COST_PALETTE)
        optimizers = list(self.optimizer_styles)
        return sorted(
            self.results, key=lambda run: (costs.index(run.cost), optimizers.index(run.optimizer))
        )

    @cached_property
    def optimizer_styles(self) -> dict[str, ArtistStyle]:
        styles = assign_styles((run.optimizer for run in self.results), OPTIMIZER_PALETTE)
        if len(styles) > 1:
            return styles
        # Dashes only serve to distinguish several optimizers.
        return {name: style | {"linestyle": "-"} for name, style in styles.items()}

    def get_legend_entries(self, optimizers: Iterable[str]) -> dict[str, ArtistStyle]:
        """Return the styles of `optimizers`, keyed by their full names."""
        full_names = format_optimizer_names(run.config for run in self.runs)
        included = set(optimizers)
        return {
            full_names[name]: style
            for name, style in self.optimizer_styles.items()
            if name in included
        }

    @cached_property
    def featured_runs(self) -> list[RunResult]:
        """All finished runs if they are few, otherwise each cost's best on the training rows."""
        finished_runs = [run for run in self.runs if run.is_finished]
        if len(finished_runs) <= _MAX_FEATURED_RUN_COUNT:
            return finished_runs
        costs = dict.fromkeys(run.cost for run in finished_runs)
        return [
            min((run for run in finished_runs if run.cost == cost), key=_get_training_errors)
            for cost in costs
        ]

    @property
    def test_rows(self) -> Array:
        return self.split.get_test_indices(0)

    @property
    def trains_on_all_rows(self) -> bool:
        return self.all_rows or not len(self.test_rows)

    @property
    def held_out_rows(self) -> Array:
        """The test rows that training did not use."""
        return self.test_rows[:0] if self.trains_on_all_rows else self.test_rows


def _get_training_errors(run: RunResult) -> tuple[int, float]:
    return run.summary_row["train_misclassified"], run.summary_row["kept_cost"]


@dataclass(frozen=True)
class ModelPlotInputs(PlotInputs):
    """The cross-validated models."""

    section = "models"

    evaluations: EvaluationSet
    comparison: ModelComparison

    @cached_property
    def ranked_models(self) -> dict[str, CrossValidationResult]:
        """The successful models: the recommended one, then the others from best to worst."""
        successful_models = self.evaluations.successful_models
        names = [row["model"] for row in self.comparison.tables["comparisons"]]
        names += successful_models
        names.sort(key=lambda name: name != self.comparison.recommended_model)
        return {name: successful_models[name] for name in names}

    @cached_property
    def model_styles(self) -> dict[str, ArtistStyle]:
        return assign_styles(self.evaluations.models)

    def filter_models(
        self, predicate: Callable[[CrossValidationResult], object] = lambda result: True
    ) -> dict[str, CrossValidationResult]:
        """Return the `ranked_models` that satisfy `predicate`, without the baseline."""
        return {
            name: result
            for name, result in self.ranked_models.items()
            if predicate(result) and not result.is_baseline
        }

    @property
    def coefficients(self) -> dict[str, Coefficients]:
        """By model. With two classes, a positive weight favors the positive class."""
        by_model = {
            name: result.coefficients
            for name, result in self.filter_models().items()
            if result.coefficients
        }
        if self.dataset.class_count > 2:
            return by_model
        return {
            name: coefficients.orient_to_class(self.evaluations.positive_class)
            for name, coefficients in by_model.items()
        }


@dataclass(frozen=True)
class DataPlotInputs(PlotInputs):
    """The dataset itself."""

    section = "data"

    models: ModelPlotInputs | None  # their permutation importances select the features to show


@dataclass(frozen=True)
class AnalysisPlotInputs(PlotInputs):
    """The analyses of the out-of-fold predictions."""

    section = "analyses"

    analysis: AnalysisResult
    model_names: list[str]  # all models of the dataset, since each style depends on the whole set

    @cached_property
    def model_styles(self) -> dict[str, ArtistStyle]:
        return assign_styles(self.model_names)


@dataclass(frozen=True)
class ImagePlotInputs(PlotInputs):
    """Image data, shown with the predictions of a model, or of a run if there is no model."""

    section = "images"

    models: ModelPlotInputs | None
    runs: RunPlotInputs | None
