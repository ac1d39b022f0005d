"""One design matrix for all inner folds, with no fold's held-out rows leaking into its model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.data.sparse_features import get_dense_values
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.constant_columns import find_constant_columns
from separatrix.preprocessing.missing_indicator import needs_indicator
from separatrix.utils.design_matrix import is_sparse
from separatrix.utils.limits import MAX_DENSE_CATEGORIES
from separatrix.utils.typing import Array

# Below this, an outlier has set the common scale, and the fold's columns lose precision.
_MIN_COLUMN_SCALE = 1e-3
# Above this and a tenth of the rows, replicating rows costs more than sharing saves.
_MAX_REPLICATED_CELLS = 20_000


@dataclass(frozen=True)
class SharedDesignFolds:
    """Folds as row masks. A row with missing values appears once per fold, as that imputes it."""

    data: PreprocessedData
    train_masks: Array  # (folds, rows)
    held_out_masks: Array
    column_scales: Array  # (folds, columns): what each fold would divide the common design by

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        row_indices: Array,
        train_masks: Array,
        held_out_masks: Array,
        config: PreprocessingConfig,
    ) -> Self | None:
        """Return None where the folds need separate matrices, or are faster with them."""
        if not _differ_only_in_scaling_and_imputation(dataset, row_indices, train_masks, config):
            return None
        features = dataset.schema.features
        numeric_indices = [index for index, feature in enumerate(features) if feature.is_numeric]
        numeric_columns = get_dense_values(dataset.values).T[numeric_indices]
        numeric_values = numeric_columns.take(row_indices, axis=1).T
        is_missing = np.isnan(numeric_values)
        replicated_rows = is_missing.any(axis=1).sum() * len(train_masks)
        replicated_cells = replicated_rows * dataset.schema.used_column_count
        if replicated_rows > len(row_indices) / 10 and replicated_cells > _MAX_REPLICATED_CELLS:
            return None
        data = PreprocessedData.from_dataset(dataset, row_indices, config)
        is_constant = data.preprocessor.imputer.is_constant
        if is_sparse(data.design) or not _agree_on_constants(
            numeric_values, train_masks, is_constant
        ):
            return None
        if replicated_rows:
            data, is_in_fold, source_rows = _impute_per_fold(data, is_missing, train_masks, config)
            train_masks = train_masks[:, source_rows] & is_in_fold
            held_out_masks = held_out_masks[:, source_rows] & is_in_fold
        column_scales = _compute_column_scales(data, train_masks, config)
        if column_scales.min() >= _MIN_COLUMN_SCALE:
            return cls(data, train_masks, held_out_masks, column_scales)
        return None

    def get_fold(self, fold_index: int, with_scores: bool) -> InnerFold:
        """Return the fold's held-out rows. Its `data` is that of all folds."""
        data, is_held_out = self.data, self.held_out_masks[fold_index]
        y_true = data.present_classes[data.classes[is_held_out]]
        return InnerFold(data, data.design[is_held_out], y_true, with_scores)


def _differ_only_in_scaling_and_imputation(
    dataset: Dataset, row_indices: Array, train_masks: Array, config: PreprocessingConfig
) -> bool:
    """Compare the preprocessors that the folds would fit with one that is fitted on all rows."""
    features, classes = dataset.schema.features, dataset.classes[row_indices]
    # Any other setting, such as `select` or `transform`, gives each fold its own matrix.
    shareable_config = PreprocessingConfig(
        scale=config.scale, fill=config.fill, missing_indicator=config.missing_indicator
    )
    if dataset.is_sparse or config != shareable_config or config.fill == "iterative":
        return False
    if len(row_indices) <= len(features):  # wide data is solved faster in its row space
        return False
    class_count = len(np.unique(classes))
    if any(len(np.unique(classes[mask])) < class_count for mask in train_masks):
        return False
    categorical = (feature for feature in features if feature.kind == "category")
    return all(len(feature.levels) < MAX_DENSE_CATEGORIES for feature in categorical)


def _agree_on_constants(values: Array, train_masks: Array, is_constant: Array) -> bool:
    """Whether each fold finds the same columns constant up to rounding as all rows do."""
    for is_train in train_masks:
        train_values = values.T.compress(is_train, axis=1).T
        disputed = train_values[:, find_constant_columns(train_values) != is_constant]
        # An exactly constant column gets weight 0 either way.
        if (np.fmin.reduce(disputed) < np.fmax.reduce(disputed)).any():
            return False
    return True


def _impute_per_fold(
    data: PreprocessedData, is_missing: Array, train_masks: Array, config: PreprocessingConfig
) -> tuple[PreprocessedData, Array, Array]:
    """Replicate each incomplete row once per fold, and impute it from that fold's training rows.

    A missing indicator that a fold would not have is 0 in that fold's rows.

    Returns
    -------
    data : PreprocessedData
    is_in_fold : ndarray of shape (folds, new rows)
        The rows that each fold may use.
    source_rows : ndarray of shape (new rows,)
    """
    fold_count, is_incomplete = len(train_masks), is_missing.any(axis=1)
    complete_rows, incomplete_rows = np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete)
    source_rows = np.concatenate([complete_rows, np.tile(incomplete_rows, fold_count)])
    row_counts = [len(complete_rows)] + [len(incomplete_rows)] * fold_count
    row_folds = np.repeat(np.arange(-1, fold_count), row_counts)  # -1 belongs to every fold
    design = data.design[source_rows]
    compute_fill = np.mean if config.fill == "mean" else np.median
    preprocessor = data.preprocessor
    for column in np.flatnonzero(is_missing.any(axis=0) & ~preprocessor.imputer.is_constant):
        for fold_index, is_train in enumerate(train_masks):
            observed = data.design[is_train & ~is_missing[:, column], 1 + column]
            if len(observed):  # otherwise the column is constant in the fold, with any fill
                needs_fill = (row_folds == fold_index) & is_missing[source_rows, column]
                design[needs_fill, 1 + column] = compute_fill(observed)
    indicator_columns = preprocessor.indicator_columns
    for fold_index, is_train in enumerate(train_masks):
        missing_counts = data.design[is_train, indicator_columns].sum(axis=0)
        has_indicator = needs_indicator(missing_counts, is_train.sum(), config.missing_indicator)
        design[row_folds == fold_index, indicator_columns] *= has_indicator
    is_in_fold = (row_folds < 0) | (row_folds == np.arange(fold_count)[:, None])
    return replace(data, design=design, classes=data.classes[source_rows]), is_in_fold, source_rows


def _compute_column_scales(
    data: PreprocessedData, train_masks: Array, config: PreprocessingConfig
) -> Array:
    scales = np.ones((len(train_masks), data.design.shape[1]))
    if config.scale == "standard":
        numeric_columns = data.preprocessor.numeric_columns
        for fold_scales, is_train in zip(scales, train_masks, strict=True):
            values = data.design[is_train, numeric_columns]
            # A column that is constant in a fold gets weight 0 under any penalty.
            is_varying = np.ptp(values, axis=0) > 0
            fold_scales[numeric_columns] = np.where(is_varying, values.std(axis=0), 1)
    return scales
