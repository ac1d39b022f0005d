"""Draws the outer splits and their inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.data.duplicate_rows import find_duplicate_rows
from separatrix.errors import require
from separatrix.model_selection.kfold import (
    assign_folds,
    assign_group_folds,
    assign_stratified_folds,
    assign_stratified_group_folds,
    draw_test_mask,
)
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import TEST, UNUSED, Splits
from separatrix.model_selection.time_series_split import (
    assign_time_blocks,
    assign_time_series_inner_folds,
    assign_time_series_splits,
)
from separatrix.utils.components import merge_groupings
from separatrix.utils.seeds import derive_seed
from separatrix.utils.typing import Array

# With more groups, assigning them one by one is slow and does not improve the balance.
_MAX_BALANCED_GROUP_COUNT = 2000
_MIN_HOLDOUT_FOLD_COUNT = 20  # so that whole folds approximate the test fraction


@dataclass(frozen=True)
class _SplitInput:
    """The per-row arrays that determine a split."""

    classes: Array
    sampling_units: Array | None  # rows with one code stay together
    fold_labels: Array | None = None  # from the user's fold column or test file
    times: Array | None = None

    @property
    def unit_count(self) -> int:
        return len(self.classes if self.sampling_units is None else np.unique(self.sampling_units))

    @property
    def has_many_groups(self) -> bool:
        return self.sampling_units is not None and self.unit_count > _MAX_BALANCED_GROUP_COUNT

    def select_rows(self, mask: Array) -> Self:
        sampling_units = None if self.sampling_units is None else self.sampling_units[mask]
        times = None if self.times is None else self.times[mask]
        return type(self)(self.classes[mask], sampling_units, times=times)

    def collapse_units(self) -> tuple[Self, Array]:
        """Return one row for each unit, with its majority class, and each row's unit index."""
        assert self.sampling_units is not None
        unit_indices = np.unique(self.sampling_units, return_inverse=True)[1]
        class_count = int(self.classes.max()) + 1
        pair_codes, pair_counts = np.unique(
            unit_indices * class_count + self.classes, return_counts=True
        )
        pair_units, pair_classes = np.divmod(pair_codes, class_count)
        order = np.lexsort((-pair_counts, pair_units))
        first_pair_indices = np.unique(pair_units[order], return_index=True)[1]
        majority_classes = pair_classes[order][first_pair_indices]
        return type(self)(majority_classes, None), unit_indices


def draw_splits(dataset: Dataset, config: SplitConfig, seed: int) -> Splits:
    """Draw the outer splits, each with inner folds of its training rows.

    Parameters
    ----------
    dataset : Dataset
        Its groups, times, fold column and duplicate rows constrain the splits.
    config : SplitConfig
    seed : int
        scikit-learn's `random_state` for the first repeat, unless `config.split_seed` is set.

    Returns
    -------
    Splits
        With `assignments` of shape (splits, rows).
    """
    split_input, duplicate_codes = _build_split_input(dataset, config)
    is_deterministic = dataset.folds is not None or dataset.times is not None
    assignments, split_numbers = [], []
    for repeat in range(1 if is_deterministic else config.repeats):
        outer_seed = _derive_outer_seed(config, seed, repeat)
        for fold, assignment in enumerate(_draw_outer_splits(split_input, config, outer_seed)):
            is_train = assignment == 0
            assignment[is_train] = _draw_inner_folds(
                split_input.select_rows(is_train), config, derive_seed(seed, repeat, fold)
            )
            assignments.append(assignment)
            split_numbers.append((repeat, fold))
    refit_inner_folds = None
    if not dataset.has_test_rows:
        refit_seed = derive_seed(seed, "final")
        refit_inner_folds = _draw_inner_folds(split_input, config, refit_seed).astype(np.int8)
    time_blocks = None
    if dataset.times is not None and dataset.folds is None:
        time_blocks = assign_time_blocks(dataset.times, dataset.classes, split_input.sampling_units)
    repeats, folds = np.array(split_numbers).T
    return Splits(
        np.array(assignments),
        repeats,
        folds,
        refit_inner_folds,
        split_input.sampling_units,
        duplicate_codes,
        None if dataset.folds is None else _list_test_folds(dataset.folds),
        time_blocks,
    )


def draw_grid_split(dataset: Dataset, config: SplitConfig, seed: int) -> Splits:
    """Draw the single split of the cost × optimizer grid.

    Parameters
    ----------
    dataset : Dataset
    config : SplitConfig
        Without `holdout`, all rows are training rows.
    seed : int

    Returns
    -------
    Splits
        With `assignments` of shape (1, rows), and no inner folds.
    """
    assignment = np.zeros(len(dataset.classes), np.int8)
    if config.holdout is not None:
        split_input, duplicate_codes = _build_split_input(dataset, config)
        outer_seed = _derive_outer_seed(config, seed, 0)
        assignment = next(_draw_outer_splits(split_input, config, outer_seed))
        is_drawn = split_input.fold_labels is None
        if duplicate_codes is not None and config.groups_duplicates and is_drawn:
            # Test each distinct row once: the grid's scores have no confidence interval that
            # would reveal one duplicated row dominating them.
            test_indices = np.flatnonzero(assignment == TEST)
            first_occurrences = np.unique(duplicate_codes[test_indices], return_index=True)[1]
            assignment[np.delete(test_indices, first_occurrences)] = UNUSED
    return Splits(assignment[None], np.zeros(1, int), np.zeros(1, int))


def _build_split_input(dataset: Dataset, config: SplitConfig) -> tuple[_SplitInput, Array | None]:
    """Also return the codes of duplicate rows, even if they are not kept together."""
    duplicate_codes = find_duplicate_rows(dataset.values, dataset.classes)
    units = None if dataset.groups is None else np.unique(dataset.groups, return_inverse=True)[1]
    if duplicate_codes is not None and config.groups_duplicates:
        units = duplicate_codes if units is None else _merge_linked_groups(units, duplicate_codes)
    return _SplitInput(dataset.classes, units, dataset.folds, dataset.times), duplicate_codes


def _merge_linked_groups(groups: Array, duplicate_codes: Array) -> Array:
    """Merge groups that share a duplicate row, unless that creates a giant component."""
    merged_groups = merge_groupings(groups, duplicate_codes)
    max_allowed_size = max(3 * int(np.bincount(groups).max()), len(groups) / 10)
    return merged_groups if np.bincount(merged_groups).max() <= max_allowed_size else groups


def _derive_outer_seed(config: SplitConfig, seed: int, repeat: int) -> int:
    base_seed = seed if config.split_seed is None else config.split_seed
    return derive_seed(base_seed, "repeat", repeat) if repeat else base_seed


def _draw_outer_splits(split_input: _SplitInput, config: SplitConfig, seed: int) -> Iterator[Array]:
    """Yield each split's assignments, with 0 for a training row."""
    if split_input.times is not None and split_input.fold_labels is None:
        assignments = assign_time_series_splits(
            split_input.times, split_input.sampling_units, config
        )
        # The earliest rows may all have one class. Testing starts once there are two.
        while len(assignments) > 1 and np.ptp(split_input.classes[assignments[0] == 0]) == 0:
            del assignments[0]
    else:
        test_masks = _draw_test_masks(split_input, config, seed)
        assignments = [np.where(is_test, TEST, 0).astype(np.int8) for is_test in test_masks]
    for assignment in assignments:
        require(
            len(np.unique(split_input.classes[assignment == 0])) > 1,
            "one split leaves a single class to train on. Add rows (or groups) of the rare class, "
            "or lower `folds`.",
        )
        yield assignment


def _list_test_folds(fold_labels: Array) -> list[str]:
    names = sorted(set(fold_labels.tolist()), key=lambda name: (len(name), name))
    require(
        1 < len(names) <= 1000,
        f"`fold_column` needs between 2 and 1,000 different values, got {len(names):,}.",
    )
    return ["test"] if names == ["test", "train"] else names


def _draw_test_masks(split_input: _SplitInput, config: SplitConfig, seed: int) -> list[Array]:
    if (fold_labels := split_input.fold_labels) is not None:
        return [fold_labels == name for name in _list_test_folds(fold_labels)]
    if config.holdout is not None:
        return [_draw_holdout_mask(split_input, config.holdout, config.stratify, seed)]
    unit_name = "rows" if split_input.sampling_units is None else "groups"
    require(
        split_input.unit_count >= config.folds,
        f"{config.folds} folds need as many {unit_name}, and there are {split_input.unit_count}. "
        "Lower `validation.folds`.",
    )
    folds = _draw_folds(split_input, config.folds, config.stratify, seed)
    return [folds == fold for fold in np.unique(folds)]


def _draw_holdout_mask(
    split_input: _SplitInput, test_fraction: float, stratify: bool, seed: int
) -> Array:
    if split_input.has_many_groups:
        collapsed, unit_indices = split_input.collapse_units()
        return _draw_holdout_mask(collapsed, test_fraction, stratify, seed)[unit_indices]
    row_count = len(split_input.classes)
    class_counts = np.bincount(split_input.classes)
    smaller_side_size = min(test_fraction, 1 - test_fraction) * row_count
    can_stratify = class_counts.min() > 1 and smaller_side_size > len(class_counts)
    if split_input.sampling_units is None and (can_stratify or not stratify):
        require(
            smaller_side_size >= 1,
            f"a test fraction of {test_fraction:g} leaves no rows on one side, with {row_count} "
            "rows in all. Change `holdout` or `test_fraction`.",
        )
        return draw_test_mask(split_input.classes, test_fraction, stratify, seed)

    # With groups or very rare classes, the test set is a union of whole folds.
    fold_count = max(_MIN_HOLDOUT_FOLD_COUNT, round(1 / test_fraction))
    fold_count = min(fold_count, split_input.unit_count)
    require(fold_count > 1, "held-out rows need at least two groups. Check `validation.group`.")
    folds = _draw_folds(split_input, fold_count, stratify, seed)
    folds = np.unique(folds, return_inverse=True)[1]
    nonempty_count = folds.max() + 1
    test_fold_count = np.clip(round(test_fraction * nonempty_count), 1, nonempty_count - 1)
    return folds >= nonempty_count - test_fold_count


def _draw_inner_folds(split_input: _SplitInput, config: SplitConfig, seed: int) -> Array:
    if split_input.times is not None:
        return assign_time_series_inner_folds(
            split_input.times, split_input.sampling_units, config.inner_folds
        )
    fold_count = min(config.inner_folds, split_input.unit_count)
    if fold_count < 2:
        return np.zeros(len(split_input.classes), int)
    return _draw_folds(split_input, fold_count, config.stratify, seed)


def _draw_folds(split_input: _SplitInput, fold_count: int, stratify: bool, seed: int) -> Array:
    if split_input.has_many_groups:
        collapsed, unit_indices = split_input.collapse_units()
        return _draw_folds(collapsed, fold_count, stratify, seed)[unit_indices]
    classes, groups = split_input.classes, split_input.sampling_units
    if not stratify or np.bincount(classes).max() < fold_count:
        if groups is None:
            return assign_folds(len(classes), fold_count, seed)
        return assign_group_folds(groups, fold_count, seed)
    if groups is None:
        return assign_stratified_folds(classes, fold_count, seed)
    return assign_stratified_group_folds(classes, groups, fold_count, seed)
