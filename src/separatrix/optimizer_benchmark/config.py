"""The configuration of the cost × optimizer grid and of its runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from separatrix.errors import make_unknown_name_error, require
from separatrix.model_selection.split_config import SplitConfig
from separatrix.models.config import PipelineConfig

_MAX_START_COUNT = 1000
_MAX_SNAPSHOT_COUNT = 24


@dataclass(frozen=True)
class RunConfig:
    """One pair of cost and optimizer, by their names in the study."""

    cost: str
    optimizer: str
    pipeline: PipelineConfig
    not_applicable: str | None  # the reason why the pair cannot be trained
    # Only for a sweep, whose pipeline has no step size.
    step_sizes: list[float] = field(default_factory=list)
    # Only for a member of a sweep: the optimizer's name without the step size.
    sweep_optimizer: str | None = None

    @property
    def name(self) -> str:
        """The name of its job and its history file."""
        return f"{self.cost}-{self.sweep_optimizer or self.optimizer}"

    @property
    def members(self) -> list[RunConfig]:
        """One run for each step size of a sweep; otherwise this run alone."""
        return [self._build_member(step_size) for step_size in self.step_sizes] or [self]

    def _build_member(self, step_size: float) -> RunConfig:
        training = replace(self.pipeline.training, step=step_size)
        return replace(
            self,
            optimizer=f"{self.optimizer} step {step_size:.12g}",
            pipeline=replace(self.pipeline, training=training),
            step_sizes=[],
            sweep_optimizer=self.optimizer,
        )


@dataclass(frozen=True)
class OptimizerGridConfig:
    """The keys of `training` that apply to the grid as a whole."""

    test_fraction: float = 0.2
    stratify: bool = True
    split_seed: int | None = None
    group_copies: bool | None = None
    starts: int | None = None  # None: 3 with random initial weights, otherwise 1
    all_rows: bool = False  # train on all rows; a second fit gives the held-out score
    snapshots: list[int] = field(default_factory=list)  # iterations whose boundary is plotted
    record_weights: bool = False  # of each run's first start, at every iteration
    animate: list[str] = field(default_factory=list)  # run names

    def __post_init__(self) -> None:
        require(
            0 <= self.test_fraction < 1,
            f"test_fraction must be 0 or more and below 1, got {self.test_fraction}.",
        )
        require(
            self.starts is None or 1 <= self.starts <= _MAX_START_COUNT,
            f"starts must be between 1 and {_MAX_START_COUNT:,}, got {self.starts}.",
        )
        require(
            len(self.snapshots) <= _MAX_SNAPSHOT_COUNT,
            f"snapshots can list {_MAX_SNAPSHOT_COUNT} iterations at most, "
            f"got {len(self.snapshots)}.",
        )

    def should_record_weights(self, run: RunConfig) -> bool:
        return self.record_weights or run.name in self.animate

    def check_animated_runs(self, runs: Mapping[str, RunConfig]) -> None:
        for name in self.animate:
            if name not in runs:
                raise make_unknown_name_error("run in `animate`", name, runs)
            require(
                not runs[name].not_applicable,
                f"`animate` lists {name}, which is not trained. Animate another run.",
            )

    @property
    def split_config(self) -> SplitConfig:
        return SplitConfig(
            holdout=self.test_fraction or None,
            stratify=self.stratify,
            split_seed=self.split_seed,
            group_copies=self.group_copies,
        )
