"""The results of one run of the cost × optimizer grid."""

from dataclasses import dataclass, field
from functools import cached_property

from separatrix.metrics.classification import Prediction
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils.io import TableRow
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class DecisionBoundary:
    """A run's scores on the mesh that covers 2-D data, of shape (outputs, points)."""

    scores: Array
    probability: Array | None  # of the second of two classes
    snapshots: dict[int, Array]  # the scores, by iteration


@dataclass(frozen=True)
class WeightTrajectory:
    """The first start's weights at every iteration, for the preprocessed columns."""

    weights: Array  # (iterations, outputs, 1 + columns), the bias first
    column_names: list[str]
    preprocessor: Preprocessor
    is_animated: bool

    def build_table(self, classes: list[str]) -> dict[str, Array]:
        names = ["bias", *(f"weight_{column}" for column in self.column_names)]
        if self.weights.shape[1] > 1:
            names = [f"{name}[{label}]" for label in classes for name in names]
        return dict(zip(names, self.weights.reshape(len(self.weights), -1).T, strict=True))


@dataclass(frozen=True)
class RunResult:
    """The fields from `weights` on describe the first start, and are None if that diverged."""

    config: RunConfig
    starts: list[TableRow]
    histories: dict[str, Array] = field(default_factory=dict)  # each (iterations, starts, ...)
    weights: Array | None = None
    confusion: Array | None = None
    test_confusion: Array | None = None
    test_prediction: Prediction | None = None  # kept for images only
    boundary: DecisionBoundary | None = None
    trajectory: WeightTrajectory | None = None  # on request; kept even after divergence

    @property
    def cost(self) -> str:
        return self.config.cost

    @property
    def optimizer(self) -> str:
        return self.config.optimizer

    @property
    def label(self) -> str:
        return f"{self.cost}, {self.optimizer}"

    @cached_property
    def summary_row(self) -> TableRow:
        """The row of the first start that diverged, or else of the first start."""
        return next((row for row in self.starts if row["status"] == "diverged"), self.starts[0])

    @property
    def is_finished(self) -> bool:
        return self.summary_row["status"] in ("converged", "stopped")

    def get_history(self, name: str, start: int = 0) -> Array:
        """Return one start's history up to its last iteration, of shape (iterations + 1, ...)."""
        return self.histories[name][: self.starts[start]["iterations"] + 1, start]

    def build_history_table(self, classes: list[str]) -> dict[str, list]:
        """Return the columns of the first start's history; choosing a start would bias it."""
        if not self.histories:
            return {"iteration": [], "cost": [], "misclassified": []}
        train_errors = self.get_history("errors")
        errors_by_prefix = {"": train_errors}
        columns = {
            "cost": self.get_history("cost"),
            "misclassified": train_errors.sum(axis=1),
            "gradient_norm": self.get_history("gradient_norm"),
            "passes": self.get_history("passes"),
        }
        if "test_errors" in self.histories:
            test_errors = self.get_history("test_errors")
            errors_by_prefix["test_"] = test_errors
            columns["test_cost"] = self.get_history("test_cost")
            columns["test_misclassified"] = test_errors.sum(axis=1)
        for prefix, errors in errors_by_prefix.items():
            for class_name, counts in zip(classes, errors.T, strict=True):
                columns[f"{prefix}misclassified_{class_name}"] = counts
        if self.trajectory:
            columns |= self.trajectory.build_table(classes)
        table = {"iteration": list(range(len(columns["cost"])))}
        return table | {name: values.tolist() for name, values in columns.items()}
