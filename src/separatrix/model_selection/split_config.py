"""The keys of `validation` that define the splits."""

from dataclasses import dataclass

from separatrix.errors import require


@dataclass(frozen=True)
class SplitConfig:
    folds: int = 5
    repeats: int = 1
    inner_folds: int = 3
    holdout: float | None = None  # the fraction of test rows; replaces `folds`
    stratify: bool = True
    split_seed: int | None = None  # scikit-learn's random_state, to reproduce a published split
    group_copies: bool | None = None  # None: true unless `split_seed` is set

    def __post_init__(self) -> None:
        require(self.folds >= 2, f"folds must be 2 or more, got {self.folds}.")
        require(
            2 <= self.inner_folds <= 100,
            f"inner_folds must be between 2 and 100, got {self.inner_folds}.",
        )
        require(self.repeats >= 1, f"repeats must be 1 or more, got {self.repeats}.")
        require(
            self.folds * self.repeats <= 1000,
            f"folds × repeats must be 1,000 or less, got {self.folds} × {self.repeats}.",
        )
        require(
            self.holdout is None or 0 < self.holdout < 1,
            f"holdout must lie between 0 and 1, got {self.holdout}.",
        )
        require(
            0 <= (self.split_seed or 0) < 2**31,
            f"split_seed must be 0 or more and below 2^31, got {self.split_seed}.",
        )

    @property
    def groups_duplicates(self) -> bool:
        """Whether duplicate rows stay on one side of each split."""
        return self.split_seed is None if self.group_copies is None else self.group_copies
