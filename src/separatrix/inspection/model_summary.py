"""Summarizes a fitted model as plain data, so that the figures need no model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.data.sparse_features import get_dense_values
from separatrix.inspection.results import Coefficients, DecisionRegions, LassoPath, WeightedTerm
from separatrix.models.base import ModelFamily, RegularizationPath
from separatrix.models.config import Hyperparameters
from separatrix.models.pipeline import FittedPipeline
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.feature_selection import select_top_indices
from separatrix.preprocessing.one_hot import MISSING_CODE
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils.formatting import format_list
from separatrix.utils.limits import MAX_DENSE_CATEGORIES, MAX_DENSIFIED_COLUMNS, MAX_LISTED_COLUMNS
from separatrix.utils.typing import Array

_MAX_TREE_DEPTH = 3
_MAX_LASSO_PATH_COLUMNS = 100
_MAX_TERMS_PER_CLASS = 20


def compute_decision_regions(
    pipeline: FittedPipeline, dataset: Dataset, train_indices: Array
) -> DecisionRegions | None:
    """Predict the dataset's mesh. Return None unless the data are two-dimensional."""
    if not dataset.schema.is_two_dimensional:
        return None
    prediction = pipeline.predict(dataset.compute_mesh_points())
    support_indices = pipeline.model.get_support_indices()
    return DecisionRegions(
        prediction.classes.astype(np.int16),
        None if prediction.probabilities is None else prediction.probabilities.max(axis=1),
        None if support_indices is None else train_indices[support_indices],
    )


def get_column_coefficients(pipeline: FittedPipeline) -> Array | None:
    """Return the (outputs, features) weights, unless the model made its own features."""
    weights = pipeline.model.get_coefficients()
    feature_count = pipeline.preprocessor.column_count - 1
    return weights if weights is not None and weights.shape[1] == feature_count else None


def count_parameters(
    pipeline: FittedPipeline,
    dataset: Dataset,
    train_indices: Array,
    family: ModelFamily,
    hyperparameters: Hyperparameters,
) -> int | None:
    """Count a linear model's weights, without intercepts, constant columns and reference levels.

    Return None for any other model: its complexity is no fixed number of parameters.
    """
    weights = get_column_coefficients(pipeline)
    if weights is None:
        return None
    dense_part = replace(pipeline.preprocessor, sparse_scalers=())
    redundant_count = 0
    encoded_codes = defaultdict(list)
    for column in dense_part.get_output_columns(dataset.schema.features):
        redundant_count += column.is_constant or not column.scale_factor
        if column.category_code is not None:
            encoded_codes[column.feature_index].append(column.category_code)
    for feature_index, codes in encoded_codes.items():
        row_codes = get_dense_values(dataset.values)[train_indices, feature_index]
        # One-hot columns that cover every row sum to the bias column.
        redundant_count += bool(np.isin(np.nan_to_num(row_codes, nan=MISSING_CODE), codes).all())
    output_count = len(weights)
    if output_count > 1 and family.config.training:
        training = family.config.get_pipeline_config(hyperparameters).training
        output_count -= training.multiclass == "joint"  # only differences between classes matter
    return output_count * (weights.shape[1] - redundant_count)


def summarize_coefficients(
    pipeline: FittedPipeline,
    dataset: Dataset,
    train_indices: Array,
    family: ModelFamily,
    hyperparameters: Hyperparameters,
) -> Coefficients | None:
    """Return a linear model's weights and, if a penalty was tuned, its regularization path."""
    weights = get_column_coefficients(pipeline)
    if weights is None:
        return None
    names = pipeline.preprocessor.get_column_names(dataset.schema.features)
    columns = np.arange(len(names))
    if pipeline.preprocessor.is_sparse:
        columns = np.sort(select_top_indices(np.abs(weights).max(axis=0), MAX_LISTED_COLUMNS))
    coefficients = Coefficients(
        weights[:, columns],
        [names[column] for column in columns],
        pipeline.present_classes[-len(weights) :],
        top_terms=list(_find_top_terms(pipeline, weights, dataset)),
    )
    path = family.compute_regularization_path(dataset, train_indices, hyperparameters)
    if path is None:
        return coefficients
    if path.penalty_name == "l1":
        return replace(coefficients, lasso=_summarize_lasso_path(path, names))
    penalties = np.array(path.penalties)
    return replace(coefficients, penalties=penalties, path=path.coefficients[..., columns])


def _summarize_lasso_path(path: RegularizationPath, names: list[str]) -> LassoPath:
    magnitudes = np.abs(path.coefficients).max(axis=1)  # (penalties, columns)
    is_nonzero = magnitudes > 0
    # Columns that are nonzero at the most penalties come first, and magnitude breaks ties.
    order = np.lexsort([-magnitudes.sum(axis=0), -is_nonzero.sum(axis=0)])
    columns = order[:_MAX_LASSO_PATH_COLUMNS]
    columns = columns[magnitudes[:, columns].any(axis=0)]
    return LassoPath(
        penalties=np.array(path.penalties),
        selected_penalty=path.selected_penalty,
        names=[names[column] for column in columns],
        weights=path.coefficients[..., columns],
        nonzero_counts=is_nonzero.sum(axis=1),
    )


def _find_top_terms(
    pipeline: FittedPipeline, weights: Array, dataset: Dataset
) -> Iterator[WeightedTerm]:
    """Yield the terms with the largest positive weights, for each text column and class."""
    weights_by_class = np.vstack([-weights, weights]) if len(weights) == 1 else weights
    class_indices = pipeline.present_classes.tolist()
    for scaler, columns in pipeline.preprocessor.get_sparse_column_slices():
        feature = dataset.schema.features[scaler.feature_index]
        if feature.kind != "text":
            continue
        terms = scaler.keys[scaler.selected_indices]
        feature_weights = weights_by_class[:, columns.start - 1 : columns.stop - 1]
        for class_index, term_weights in zip(class_indices, feature_weights, strict=True):
            for index in select_top_indices(term_weights, _MAX_TERMS_PER_CLASS):
                if (weight := term_weights[index].item()) > 0:
                    yield WeightedTerm(feature.name, class_index, terms[index].decode(), weight)


def describe_dense_reduction(
    preprocessor: Preprocessor, dataset: Dataset, config: PreprocessingConfig
) -> str | None:
    """Describe the part of a sparse design that a model which needs dense input received."""
    if preprocessor.is_sparse or not dataset.is_sparse:
        return None
    phrases = []
    if any(len(feature.levels) > MAX_DENSE_CATEGORIES for feature in dataset.schema.features):
        phrases.append(f"the {MAX_DENSE_CATEGORIES} most frequent values of a category")
    if preprocessor.sparse_scalers and not config.select:
        kind = "words" if preprocessor.sparse_scalers[0].is_text else "sparse columns"
        phrases.append(f"the {MAX_DENSIFIED_COLUMNS} {kind} with the highest ANOVA F in training")
    return f"at most {format_list(phrases)}" if phrases else None


def summarize_tree(pipeline: FittedPipeline, dataset: Dataset) -> dict[str, Any] | None:
    """Return the top levels of a decision tree, with thresholds in the source columns' units."""
    tree = pipeline.model.get_tree()
    if tree is None:
        return None
    output_columns = pipeline.preprocessor.get_output_columns(dataset.schema.features)

    def summarize_node(node: int, depth: int) -> dict[str, Any]:
        class_weights = tree.class_weights[node]
        summary = {
            "rows": tree.row_counts[node],
            "class": pipeline.present_classes[class_weights.argmax()],
            "share": class_weights.max() / class_weights.sum(),
            "is_leaf": bool(tree.left_children[node] < 0),
        }
        if summary["is_leaf"] or depth == _MAX_TREE_DEPTH:
            return summary
        column = output_columns[tree.columns[node]]
        children = [tree.left_children[node], tree.right_children[node]]
        if column.category is None:
            threshold = column.invert_scaling(tree.thresholds[node])
            summary |= {"column": column.unscaled_name, "threshold": threshold}
        else:
            summary |= {"column": column.feature.name, "level": column.category}
            children.reverse()  # the branch that answers yes is the left one for every split
        return summary | {"children": [summarize_node(child, depth + 1) for child in children]}

    return summarize_node(0, 0)
