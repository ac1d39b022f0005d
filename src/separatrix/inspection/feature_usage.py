"""The features that a fitted model relies on, judged from the model and its training rows."""

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.inspection.results import SelectedFeatures
from separatrix.models.pipeline import FittedPipeline
from separatrix.preprocessing.feature_selection import (
    compute_anova_scores,
    compute_class_offsets,
    select_top_indices,
)
from separatrix.utils.limits import IMPORTANCE_SHORTLIST_SIZE, MAX_IMPORTANCE_FEATURES
from separatrix.utils.typing import Array


def find_selected_features(
    pipeline: FittedPipeline, dataset: Dataset, train_indices: Array
) -> SelectedFeatures:
    """List the columns in use. A model without signed effects gets those of the class means."""
    preprocessor = pipeline.preprocessor
    effects = pipeline.model.get_signed_effects()
    if effects is None:
        design = preprocessor.transform(dataset.values, train_indices)
        effects = compute_class_offsets(design, dataset.classes[train_indices])[:, 1:]
        used_columns = np.arange(design.shape[1] - 1)
    else:
        used_columns = np.flatnonzero(effects.any(axis=0))
    signed_effects = np.zeros((pipeline.class_count, len(used_columns)))
    signed_effects[pipeline.present_classes] = effects[:, used_columns]
    names = preprocessor.get_column_names(dataset.schema.features)
    return SelectedFeatures([names[column] for column in used_columns], signed_effects)


def shortlist_features(
    pipeline: FittedPipeline, dataset: Dataset, train_indices: Array
) -> tuple[Array | None, dict[int, Array]]:
    """Select the features whose permutation importance is worth measuring.

    Returns
    -------
    feature_indices : ndarray or None
        None stands for all features.
    sparse_keys : dict
        For the index of each sparse numeric feature, the keys of its shortlisted columns.
    """
    preprocessor, features = pipeline.preprocessor, dataset.schema.features
    is_wide = sum(feature.kind != "unused" for feature in features) > MAX_IMPORTANCE_FEATURES
    numeric_scalers = [
        (scaler, columns)
        for scaler, columns in preprocessor.get_sparse_column_slices()
        if not scaler.is_text
    ]
    if not is_wide and not numeric_scalers:
        return None, {}
    design = preprocessor.transform(dataset.values, train_indices)
    importances = pipeline.model.compute_importances(design)
    if importances is None:
        importances = compute_anova_scores(design, dataset.classes[train_indices])
    sparse_keys = {
        scaler.feature_index: scaler.keys[_select_most_important(importances[columns])]
        for scaler, columns in numeric_scalers
    }
    if not is_wide:
        return None, sparse_keys
    by_feature = np.bincount(preprocessor.source_features, importances[1:], len(features))
    return _select_most_important(by_feature), sparse_keys


def _select_most_important(importances: Array) -> Array:
    top_indices = select_top_indices(importances.round(12), IMPORTANCE_SHORTLIST_SIZE)
    return top_indices[importances[top_indices] > 0]
