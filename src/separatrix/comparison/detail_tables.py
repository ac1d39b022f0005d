"""Builds the tables that describe each model in detail."""

from collections.abc import Iterator

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import UNDEFINED_REASONS, compute_class_metrics
from separatrix.model_selection.results import CrossValidationResult
from separatrix.utils.formatting import format_settings
from separatrix.utils.io import TableRow, Tables
from separatrix.utils.limits import MAX_LISTED_COLUMNS


def build_detail_tables(evaluations: EvaluationSet) -> Tables:
    """Rows by public table name. Only `models` includes failed and skipped models."""
    row_builders = {
        "models": _build_model_rows,
        "classes": _build_class_rows,
        "confusion": _build_confusion_rows,
        "tuning": _build_tuning_rows,
        "importance": _build_importance_rows,
        "coefficients": _build_coefficient_rows,
        "selection": _build_selection_rows,
        "words": _build_top_term_rows,
    }
    tables = {}
    for table_name, build_rows in row_builders.items():
        results = evaluations.models if table_name == "models" else evaluations.successful_models
        tables[table_name] = [
            {"model": name} | row
            for name, result in results.items()
            for row in build_rows(evaluations, result)
        ]
    return tables


def _build_model_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    yield {
        "status": result.status,
        "chosen": format_settings(result.refit.hyperparameters),
        "tuned_by": result.model.metric if result.model.tune else None,
        "train_accuracy": result.train_accuracy,
        "sampled_rows": result.sampled_row_count,
        "note": result.note,
        "reduction": result.dense_reduction,
        "parameters": result.parameter_count,
        "events_per_parameter": result.events_per_parameter,
    }


def _build_class_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    confusion = evaluations.pool_predictions(result.prediction).confusion
    class_metrics = compute_class_metrics(confusion)
    for class_index, label in enumerate(evaluations.dataset.schema.classes):
        scores = {metric: values[class_index] for metric, values in class_metrics.items()}
        notes = [
            f"{metric}: {UNDEFINED_REASONS[metric]}"
            for metric, score in scores.items()
            if np.isnan(score)
        ]
        support = confusion[class_index].sum()
        yield {"class": label, "support": support, **scores, "note": "; ".join(notes)}


def _build_confusion_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    labels = evaluations.dataset.schema.classes
    confusion = evaluations.pool_predictions(result.prediction).confusion
    for (actual, predicted), row_count in np.ndenumerate(confusion):
        yield {"actual": labels[actual], "predicted": labels[predicted], "count": row_count}


def _build_tuning_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    if not result.inner_scores.size:
        return
    mean_scores = result.inner_scores.mean(axis=0)
    for candidate, mean_score in zip(result.model.list_candidates(), mean_scores, strict=True):
        yield {
            "setting": format_settings(candidate),
            "metric": result.model.metric,
            "inner_score": mean_score,
            "folds_chosen": sum(fold.tuning.hyperparameters == candidate for fold in result.folds),
            "chosen_for_refit": candidate == result.refit.hyperparameters,
        }


def _build_importance_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    """Permutation importance. With wide data, a column counts as 0 in folds that skipped it."""
    if not result.importance.size:
        return
    schema = evaluations.dataset.select_features(result.model.columns, result.model.drop).schema
    feature_importances = np.transpose([np.asarray(fold.importance) for fold in result.folds])
    named_importances = [
        (feature.name, fold_values)
        for feature, fold_values in zip(schema.features, feature_importances, strict=True)
        if feature.kind not in ("unused", "sparse")
    ]
    for name in dict.fromkeys(name for fold in result.folds for name in fold.sparse_importance):
        fold_values = np.array([fold.sparse_importance.get(name, np.nan) for fold in result.folds])
        named_importances.append((name, fold_values))
    for name, fold_values in named_importances:
        if measured_fold_count := int((~np.isnan(fold_values)).sum()):
            importances = np.nan_to_num(fold_values)
            yield {
                "column": name,
                "metric": evaluations.metric,
                "importance": importances.mean(),
                "spread": importances.std(ddof=1) if len(importances) > 1 else None,
                "folds": measured_fold_count,
            }


def _build_selection_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    """Selection frequencies over the outer folds, most frequently selected column first."""
    selections = [fold.selected_features for fold in result.folds if fold.selected_features]
    names = list(dict.fromkeys(name for selection in selections for name in selection.names))
    if not names:
        return
    dataset = evaluations.dataset
    column_indices = {name: index for index, name in enumerate(names)}
    selection_counts = np.zeros(len(names))
    effect_sums, positive_counts, negative_counts = np.zeros((3, dataset.class_count, len(names)))
    for selection in selections:
        columns = np.array([column_indices[name] for name in selection.names], int)
        selection_counts[columns] += 1
        effect_sums[:, columns] += selection.signed_effects
        positive_counts[:, columns] += selection.signed_effects > 0
        negative_counts[:, columns] += selection.signed_effects < 0
    magnitudes = np.abs(effect_sums).round(9)
    order = np.lexsort([-magnitudes.max(axis=0), -selection_counts])
    if dataset.is_sparse:
        order = order[:MAX_LISTED_COLUMNS]
    is_binary = dataset.class_count == 2
    for column in order:
        class_index = evaluations.positive_class if is_binary else magnitudes[:, column].argmax()
        yield {
            "column": names[column],
            "share": selection_counts[column] / len(selections),
            "class": dataset.schema.classes[class_index],
            "sign": int(np.sign(effect_sums[class_index, column])),
            "share_positive": positive_counts[class_index, column] / len(selections),
            "share_negative": negative_counts[class_index, column] / len(selections),
        }


def _build_top_term_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    if not result.coefficients:
        return
    for top_term in result.coefficients.top_terms:
        yield {
            "column": top_term.column,
            "class": evaluations.dataset.schema.classes[top_term.class_index],
            "word": top_term.term,
            "weight": top_term.weight,
        }


def _build_coefficient_rows(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> Iterator[TableRow]:
    coefficients = result.coefficients
    if not coefficients:
        return
    labels = evaluations.dataset.schema.classes
    class_weights = zip(coefficients.classes, coefficients.weights.tolist(), strict=False)
    for class_index, weights in class_weights:
        for column, weight in zip(coefficients.names, weights, strict=False):
            yield {"class": labels[class_index], "column": column, "weight": weight}
