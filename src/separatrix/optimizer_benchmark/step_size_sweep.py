"""Trains several step sizes of one cost and optimizer as one batch."""

from collections.abc import Iterable
from dataclasses import dataclass

from separatrix.data.dataset import Dataset
from separatrix.model_selection.splits import Splits
from separatrix.optimizer_benchmark.config import OptimizerGridConfig, RunConfig
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.optimizer_benchmark.training import train_members


@dataclass(frozen=True)
class SweepResult:
    members: list[RunResult]  # one for each step size

    def build_history_table(self, classes: list[str]) -> dict[str, list]:
        """Concatenate the members' histories, with a leading `step` column."""
        table: dict[str, list] = {}
        for run in self.members:
            history = run.build_history_table(classes)
            step_column = [run.config.pipeline.training.step] * len(history["iteration"])
            for name, values in ({"step": step_column} | history).items():
                table.setdefault(name, []).extend(values)
        return table


def train_sweep(
    dataset: Dataset, split: Splits, run: RunConfig, grid: OptimizerGridConfig, seed: int
) -> SweepResult:
    """Train a run that has `step_sizes`. The parameters are those of `train_run`."""
    return SweepResult(train_members(dataset, split, run, grid, seed))


def flatten_run_results(results: Iterable[RunResult | SweepResult]) -> list[RunResult]:
    """Replace each sweep with its members."""
    return [
        *(result.members if isinstance(result, SweepResult) else [result]) for result in results
    ]
