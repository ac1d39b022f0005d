"""Restricted permutations of labels, under the null hypothesis of independence from features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.model_selection.splits import TEST, Splits
from separatrix.utils.typing import Array

_MIN_UNITS_PER_FOLD = 5  # in the median fold; fewer allow too few within-fold permutations


@dataclass(frozen=True)
class LabelPermuter:
    """Permutes labels between blocks of rows, within exchangeability strata.

    A group or a set of duplicate rows that has a single label is one block. A group with several
    labels is a stratum, in which each row or set of duplicates is a block.

    Stratified folds are balanced for the observed labels but not for freely permuted ones, which
    would bias the null scores and the p-value downward. So either each fold is a stratum, or the
    splits are redrawn for each permutation.

    Attributes
    ----------
    row_blocks : ndarray of shape (rows,)
        The block index of each row.
    block_labels : ndarray of shape (blocks,)
    block_strata : ndarray of shape (blocks,)
        In ascending order.
    reuses_splits : bool
        Whether the folds are strata. If False, the caller must redraw the splits.
    """

    row_blocks: Array
    block_labels: Array
    block_strata: Array
    reuses_splits: bool

    @classmethod
    def from_dataset(cls, dataset: Dataset, splits: Splits) -> Self:
        classes = dataset.classes
        duplicate_codes = splits.duplicate_codes
        if duplicate_codes is None:
            duplicate_codes = np.arange(len(classes))
        unit_codes = duplicate_codes if splits.sampling_units is None else splits.sampling_units
        units = _encode_combinations(unit_codes)
        reuses_splits = _can_reuse_splits(dataset, splits, units)
        if reuses_splits:
            # Inner fold numbers (0 and above) all mean "training row".
            folds = _encode_combinations(*np.minimum(splits.assignments, 0))
        else:
            folds = np.zeros_like(units)
        min_class, max_class = _compute_unit_ranges(units, classes)
        has_mixed_labels = min_class < max_class
        # A user-defined split may divide a unit, which is then exchangeable with the units that
        # span the same folds.
        between_unit_strata = _encode_combinations(*_compute_unit_ranges(units, folds))
        within_unit_strata = _encode_combinations(units, folds)
        strata = _encode_combinations(
            has_mixed_labels, np.where(has_mixed_labels, within_unit_strata, between_unit_strata)
        )
        blocks = _encode_combinations(strata, units, has_mixed_labels * duplicate_codes, classes)
        first_rows = np.unique(blocks, return_index=True)[1]
        return cls(blocks, classes[first_rows], strata[first_rows], reuses_splits)

    def permute_labels(self, seed: int, permutation_index: int) -> Array:
        """Class indices of shape (rows,), from a random stream that only this permutation uses."""
        rng = np.random.default_rng([seed, permutation_index])
        random_keys = rng.random(len(self.block_strata))
        # Keys below 1/2 reorder the blocks within each stratum only.
        block_order = np.argsort(self.block_strata + random_keys / 2)
        return self.block_labels[block_order][self.row_blocks]


def _can_reuse_splits(dataset: Dataset, splits: Splits, units: Array) -> bool:
    if splits.repeats.any():  # a permutation within one repeat's folds unbalances the others
        return False
    if dataset.has_test_rows or dataset.times is not None:
        return True
    unit_counts = [len(np.unique(units[assignment == TEST])) for assignment in splits.assignments]
    return bool(np.median(unit_counts) >= _MIN_UNITS_PER_FOLD)


def _encode_combinations(*keys: Array) -> Array:
    """Number the distinct combinations of `keys` from 0, in lexicographic order."""
    codes = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        key_codes = np.unique(key, return_inverse=True)[1]
        codes = np.unique(codes * (key_codes.max() + 1) + key_codes, return_inverse=True)[1]
    return codes


def _compute_unit_ranges(units: Array, values: Array) -> tuple[Array, Array]:
    """For each row, the minimum and maximum of `values` within its unit."""
    order = np.lexsort((values, units))
    starts = np.searchsorted(units[order], units, "left")
    stops = np.searchsorted(units[order], units, "right")
    return values[order[starts]], values[order[stops - 1]]
