"""The results of a whole study, from which the manuscript and the report are rendered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from separatrix.analysis.runner import AnalysisResult
from separatrix.comparison.model_comparison import ModelComparison
from separatrix.config.checks import TABLE_COLUMNS, CheckConfig
from separatrix.config.study import DatasetConfig
from separatrix.diagnostics.base import Diagnostic
from separatrix.optimizer_benchmark.comparison import OptimizerComparison
from separatrix.reporting.tables.checks import run_check
from separatrix.reporting.tables.dataset_summary import DatasetSummary
from separatrix.statistics.friedman import CrossDatasetRanking
from separatrix.utils.formatting import format_count, format_p_value
from separatrix.utils.io import TableRow, Tables

type StageResult = OptimizerComparison | ModelComparison | AnalysisResult | DatasetSummary


@dataclass(frozen=True)
class DatasetResults:
    """The config of one dataset and the result of each stage. None if the stage did not run."""

    config: DatasetConfig
    dataset_summary: DatasetSummary
    optimizer_comparison: OptimizerComparison | None
    comparison: ModelComparison | None
    analysis: AnalysisResult | None

    @property
    def _stage_results(self) -> list[StageResult]:
        results = self.optimizer_comparison, self.comparison, self.analysis, self.dataset_summary
        return [result for result in results if result]

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return [*result.diagnostics for result in self._stage_results]

    @cached_property
    def tables(self) -> Tables:
        """Every public table by name, without the `dataset` column."""
        tables = {
            name: [*result.tables.get(name, []) for result in self._stage_results]
            for name in TABLE_COLUMNS
        }
        tables["notices"] = [diagnostic.to_row() for diagnostic in self.diagnostics]
        return tables

    @property
    def best_model(self) -> str | None:
        return self.comparison.best_model if self.comparison else None

    @property
    def recommended_model(self) -> str | None:
        return self.comparison.recommended_model if self.comparison else None

    @property
    def answer(self) -> str:
        if self.comparison:
            return " ".join([self.comparison.answer, *self._describe_permutation_test()])
        optimizers = self.optimizer_comparison
        if optimizers and optimizers.accuracy_summary:
            return f"{optimizers.speed_summary} {optimizers.accuracy_summary}"
        return "This dataset was only read: it has neither runs nor models."

    def _describe_permutation_test(self) -> Iterator[str]:
        for row in self.tables["permutation"]:
            p_value = format_p_value(row["p_adjusted"])
            if row["model"] == self.recommended_model and p_value:
                permutations = format_count(row["permutations"], "shuffle")
                yield (
                    f"Against {permutations} of the labels, the p-value of {row['model']} is "
                    f"{p_value}."
                )


@dataclass(frozen=True)
class StudyResults:
    datasets: dict[str, DatasetResults]
    ranking: CrossDatasetRanking | None
    checks: list[TableRow]
    library_versions: dict[str, str] = field(default_factory=dict)

    def get_table(self, name: str) -> list[TableRow]:
        """Return the rows of all datasets, with a leading `dataset` column."""
        dataset_tables = ((dataset, results.tables) for dataset, results in self.datasets.items())
        return concatenate_tables(name, dataset_tables)


def summarize_study(
    datasets: dict[str, DatasetResults],
    ranking: CrossDatasetRanking | None,
    checks: list[CheckConfig],
    library_versions: dict[str, str],
) -> StudyResults:
    """Combine the results of all datasets, and evaluate the study's checks.

    Parameters
    ----------
    datasets : dict of str to DatasetResults
        The results of each dataset, by its name.
    ranking : CrossDatasetRanking or None
        The ranking of the models across datasets, if there is one.
    checks : list of CheckConfig
        The study's `checks`. A failure is recorded, not raised.
    library_versions : dict of str to str
        By name, the third-party distributions that its estimators and plug-ins import.

    Returns
    -------
    StudyResults
    """
    study = StudyResults(datasets, ranking, checks=[], library_versions=library_versions)

    def get_checked_table(check: CheckConfig) -> list[TableRow]:
        if check.table == "ranks":
            return ranking.rows if ranking else []
        return study.get_table(check.table)

    return replace(study, checks=[run_check(check, get_checked_table(check)) for check in checks])


def concatenate_tables(name: str, dataset_tables: Iterable[tuple[str, Tables]]) -> list[TableRow]:
    """Concatenate the table `name` of each dataset, adding a leading `dataset` column."""
    return [
        {"dataset": dataset} | row for dataset, tables in dataset_tables for row in tables[name]
    ]
