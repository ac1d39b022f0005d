"""The assignment of rows to training and test sets, which all models of a dataset share."""

from dataclasses import dataclass

import numpy as np

from separatrix.utils.typing import Array

TEST = -1
UNUSED = -2  # neither a training nor a test row, such as a row later than the test period
NEVER_HELD_OUT = 127  # a training row that belongs to no inner fold


@dataclass(frozen=True)
class Splits:
    """Outer splits with their inner folds.

    Attributes
    ----------
    assignments : ndarray of shape (splits, rows)
        TEST, UNUSED, or the inner fold in which a training row is held out.
    repeats, folds : ndarray of shape (splits,)
        The repeat and the fold number of each split.
    refit_inner_folds : ndarray of shape (rows,) or None
        The inner folds of the refit on all rows. None if the user's test rows must stay unseen.
    sampling_units : ndarray of shape (rows,) or None
        Rows with one code (groups and duplicate rows) were kept together.
    duplicate_codes : ndarray of shape (rows,) or None
        Duplicate rows share a code. None if there are none.
    fold_names : list of str or None
        The values of the fold column, if there is one.
    time_blocks : ndarray of shape (rows,) or None
        Blocks of consecutive rows, if the labels are serially correlated. They contain whole
        sampling units, and replace them in confidence intervals.
    """

    assignments: Array
    repeats: Array
    folds: Array
    refit_inner_folds: Array | None = None
    sampling_units: Array | None = None
    duplicate_codes: Array | None = None
    fold_names: list[str] | None = None
    time_blocks: Array | None = None

    def __len__(self) -> int:
        return len(self.assignments)

    def format_fold_name(self, split: int) -> str:
        return f"'{self.fold_names[split]}'" if self.fold_names else str(self.folds[split])

    @property
    def independent_units(self) -> Array | None:
        """The unit of each row for confidence intervals, or None if rows are independent."""
        return self.sampling_units if self.time_blocks is None else self.time_blocks

    @property
    def duplicate_row_count(self) -> int:
        if self.duplicate_codes is None:
            return 0
        unique_row_count = int(self.duplicate_codes.max()) + 1
        return len(self.duplicate_codes) - unique_row_count

    def count_leaked_rows(self) -> int:
        """Count the first repeat's test rows that have a duplicate or their group in training."""
        code_arrays = [
            codes for codes in (self.duplicate_codes, self.sampling_units) if codes is not None
        ]
        if not code_arrays:
            return 0
        leaked_count = 0
        for split in np.flatnonzero(self.repeats == 0).tolist():
            train_indices = self.get_train_indices(split)
            test_indices = self.get_test_indices(split)
            is_seen = [np.isin(codes[test_indices], codes[train_indices]) for codes in code_arrays]
            leaked_count += int(np.any(is_seen, axis=0).sum())
        return leaked_count

    def get_train_indices(self, split: int) -> Array:
        return np.flatnonzero(self.assignments[split] >= 0)

    def get_test_indices(self, split: int) -> Array:
        return np.flatnonzero(self.assignments[split] == TEST)

    @property
    def test_row_indices(self) -> Array:
        """The test rows of all splits, concatenated in the order of the splits."""
        return np.nonzero(self.assignments == TEST)[1]

    @property
    def test_split_indices(self) -> Array:
        """The split of each element of `test_row_indices`."""
        return np.nonzero(self.assignments == TEST)[0]


def build_inner_fold_masks(inner_folds: Array, is_time_series: bool) -> tuple[Array, Array]:
    """Return the training masks and the held-out masks, each of shape (folds, rows)."""
    folds = np.unique(inner_folds[inner_folds != NEVER_HELD_OUT])[:, None]
    if is_time_series:
        return inner_folds < folds[1:], inner_folds == folds[1:]
    return inner_folds != folds, inner_folds == folds
