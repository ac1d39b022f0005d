"""Detects problems in the cross-validated models and in their splits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.recommendation import is_better_than_chance
from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.metrics.classification import METRICS
from separatrix.model_selection.results import CrossValidationResult
from separatrix.statistics.multiple_comparisons import ModelRanking
from separatrix.statistics.out_of_fold import Aggregation
from separatrix.utils.formatting import format_count, format_list, format_setting_value, quote_names
from separatrix.utils.limits import MAX_LISTED_COLUMNS

_MAX_TRAIN_TEST_DIFFERENCE = 0.10  # in accuracy
# On pure noise, where it is largest, a linear model's optimism in accuracy is about
# 0.4 * sqrt(weights / rows). With more rows than this, the difference has another cause.
_MAX_OVERFITTING_ROWS_PER_WEIGHT = 20
_LARGE_EDGE_GAIN = 0.05  # in the tuning metric
_MAX_LISTED_FOLDS = 6


def diagnose_models(
    evaluations: EvaluationSet,
    ranking: ModelRanking | None,
    leaking_columns: Sequence[str],
    margin: float,
) -> list[Diagnostic]:
    """List the problems of one dataset's models and splits.

    Parameters
    ----------
    evaluations : EvaluationSet
        The cross-validation results of all models.
    ranking : ModelRanking or None
        None if no model has a score.
    leaking_columns : sequence of str
        The result of `find_leaking_columns`.
    margin : float
        The largest difference from the best score that counts as negligible.

    Returns
    -------
    list of Diagnostic
    """
    row_count = len(evaluations.dataset.classes)
    diagnostics = [
        *_check_training(name, result, row_count) for name, result in evaluations.models.items()
    ]
    diagnostics += _check_unranked_models(evaluations, ranking)
    diagnostics += _check_target_leakage(leaking_columns)
    if ranking:
        diagnostics += _check_baseline(evaluations, ranking)
        diagnostics += _check_grid_edges(evaluations, ranking, margin)
    for check in (
        _check_duplicate_rows,
        _check_thresholds,
        _check_pooling,
        _check_overfitting,
        _check_rare_classes,
        _check_dimensionality_reduction,
    ):
        diagnostics += check(evaluations)
    return diagnostics


def find_edge_neighbor(values: list[Any], selected: Any) -> float | None:
    """Return the value next to `selected`, if that is the minimum or maximum of `values`.

    Only a numeric grid of at least three distinct values has edges.
    """
    is_numeric = all(type(value) in (int, float) for value in values)
    if not is_numeric or len(set(values)) < 3:
        return None
    ordered = sorted(set(values))
    return {ordered[0]: ordered[1], ordered[-1]: ordered[-2]}.get(selected)


def _check_training(
    name: str, result: CrossValidationResult, row_count: int
) -> Iterator[Diagnostic]:
    messages = {}
    if result.status in ("failed", "diverged"):
        kind = DiagnosticKind.FAILED if result.status == "failed" else DiagnosticKind.DIVERGED
        messages[kind] = f"{name} {result.status}: {result.note}"
    if result.hit_iteration_limit:
        messages[DiagnosticKind.NOT_CONVERGED] = (
            f"{name} did not converge in every fit. Allow more iterations."
        )
    if result.unusable_metric:
        metric_label = METRICS[result.unusable_metric].label
        messages[DiagnosticKind.TUNING_METRIC_FALLBACK] = (
            f"{name} was tuned by accuracy, since its {metric_label} is undefined."
        )
    if result.grid_error:
        messages[DiagnosticKind.GRID_FAILED] = (
            f"{name}: part of the grid failed, with {result.grid_error}"
        )
    if result.save_error:
        messages[DiagnosticKind.NOT_SAVED] = f"{name} could not be saved: {result.save_error}"
    if result.sampled_row_count:
        messages[DiagnosticKind.SUBSAMPLED] = (
            f"{name} is approximated: it trains on a sample of {result.sampled_row_count:,} of "
            f"{row_count:,} rows. Raise its `max_rows` to use more."
        )
    for kind, message in messages.items():
        yield Diagnostic(kind, message, models=(name,))


def _check_unranked_models(
    evaluations: EvaluationSet, ranking: ModelRanking | None
) -> Iterator[Diagnostic]:
    ranked_names = {ranked.model for ranked in ranking.ranked_models} if ranking else set()
    if names := tuple(name for name in evaluations.successful_models if name not in ranked_names):
        yield Diagnostic(
            DiagnosticKind.NOT_RANKED,
            f"Not ranked, since their {METRICS[evaluations.metric].label} is undefined: "
            f"{format_list(names)}. Another `validation.metric` can rank them.",
            models=names,
        )


def _check_target_leakage(columns: Sequence[str]) -> Iterator[Diagnostic]:
    if columns:
        subject = "The column" if len(columns) == 1 else "Each of the columns"
        yield Diagnostic(
            DiagnosticKind.TARGET_LEAKAGE,
            f"{subject} {format_list(quote_names(columns))} alone predicts the label almost "
            "perfectly. If it is only known after the fact, list it under `drop`.",
            columns=tuple(columns),
        )


def _check_baseline(evaluations: EvaluationSet, ranking: ModelRanking) -> Iterator[Diagnostic]:
    """Report models at chance level, and tuned ones only if all models are.

    That one tuned model cannot learn what another does is a result, and needs no action.
    """
    are_all_at_chance = ranking.chance_test and not ranking.chance_test.is_significant
    names = []
    for ranked in ranking.ranked_models:
        result = evaluations.models[ranked.model]
        if result.is_baseline:
            continue
        if are_all_at_chance or not (
            result.model.tune or is_better_than_chance(evaluations, ranked.model)
        ):
            names.append(ranked.model)
    if names:
        yield Diagnostic(
            DiagnosticKind.NO_BETTER_THAN_BASELINE,
            f"Not shown to be better than guessing, by {METRICS[evaluations.metric].label}: "
            f"{format_list(names)}.",
            models=tuple(names),
        )


def _check_grid_edges(
    evaluations: EvaluationSet, ranking: ModelRanking, margin: float
) -> Iterator[Diagnostic]:
    """Report an edge if its gain is large, or if a second would beat the best by `margin`."""
    edges = []
    for ranked in ranking.ranked_models:
        min_gain = min(ranked.difference_from_best.value + margin, _LARGE_EDGE_GAIN)
        edge_params = _find_edge_params(evaluations.models[ranked.model], min_gain)
        edges += [(ranked.model, key, value) for key, value in edge_params.items()]
    if edges:
        locations = format_list(
            f"{name} ({key}={format_setting_value(value)})" for name, key, value in edges
        )
        yield Diagnostic(
            DiagnosticKind.GRID_EDGE,
            f"The best setting is on the edge of the grid for {locations}. "
            "A wider `tune` may do better.",
            models=tuple(dict.fromkeys(name for name, _, _ in edges)),
        )


def _find_edge_params(result: CrossValidationResult, min_gain: float) -> dict[str, Any]:
    """Return the selected values on an edge that outscore their neighbor by over `min_gain`."""
    if result.refit.inner_scores is None:
        return {}
    candidates, selected_params = result.model.list_candidates(), result.refit.hyperparameters
    signed_scores = METRICS[result.model.metric].sign * result.refit.inner_scores
    edge_params = {}
    for key, values in result.model.tune.items():
        selected = selected_params[key]
        neighbor = find_edge_neighbor(values, selected)
        is_count = all(isinstance(value, int) for value in values)
        is_bounded_at_one = is_count or key == "l1_share"
        if neighbor is None or selected == 0 or (is_bounded_at_one and selected == 1):
            continue
        selected_score = signed_scores[candidates.index(selected_params)]
        neighbor_score = signed_scores[candidates.index(selected_params | {key: neighbor})]
        if selected_score - neighbor_score > min_gain:
            edge_params[key] = selected
    return edge_params


def _check_duplicate_rows(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    if row_count := evaluations.splits.count_leaked_rows():
        yield Diagnostic(
            DiagnosticKind.DUPLICATE_ROWS,
            f"{format_count(row_count, 'test row')} duplicate a training row, or share its "
            "subject, so scores are optimistic. Remove them, or let the study draw the splits, "
            "without `split_seed`.",
        )


def _check_thresholds(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    names = tuple(
        name
        for name, result in evaluations.successful_models.items()
        if not result.is_baseline and result.thresholds is None
    )
    if names and evaluations.is_threshold_configured:
        yield Diagnostic(
            DiagnosticKind.NO_THRESHOLD,
            f"The threshold does not apply to {format_list(names)}, for want of probabilities. "
            "`validation.recalibrate: true` gives them some.",
            models=names,
        )


def _check_pooling(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    causes = []
    for cause, split_indices in (
        ("a class is absent from", evaluations.out_of_fold.splits_missing_a_class),
        ("few rows are in", evaluations.out_of_fold.small_splits),
    ):
        if fold_names := dict.fromkeys(map(evaluations.splits.format_fold_name, split_indices)):
            causes.append(f"{cause} fold {format_list(fold_names, _MAX_LISTED_FOLDS)}")
    if not causes:
        return
    reason = "; ".join(causes)
    message = f"Scores are over all held-out rows together, and not means over folds: {reason}."
    aggregation = evaluations.out_of_fold.get_aggregation(METRICS["roc_auc"])
    if aggregation is not Aggregation.POOLED:
        message += f" ROC AUC and average precision are instead {aggregation.value}."
    if aggregation is not Aggregation.WEIGHTED_MEAN:
        message += " Pooling ranks the scores of different fits together, which can lower ROC AUC."
    yield Diagnostic(DiagnosticKind.POOLED_SCORES, message)


def _check_overfitting(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    """Check untuned linear models, which a penalty can fix. A forest overfits by design."""
    descriptions = {}
    for name, result in evaluations.successful_models.items():
        if result.model.tune or not result.family.has_penalty_setting:
            continue
        if not _has_capacity_to_overfit(evaluations, result):
            continue
        train_accuracy = result.train_accuracy
        test_accuracy = _compute_standardized_accuracy(evaluations, result)
        if train_accuracy - test_accuracy > _MAX_TRAIN_TEST_DIFFERENCE:
            descriptions[name] = f"{name} ({train_accuracy:.2f} against {test_accuracy:.2f})"
    if descriptions:
        yield Diagnostic(
            DiagnosticKind.OVERFITTING,
            "Training accuracy is far above test accuracy, at the same class proportions, for "
            f"{format_list(descriptions.values())}.",
            models=tuple(descriptions),
        )


def _has_capacity_to_overfit(evaluations: EvaluationSet, result: CrossValidationResult) -> bool:
    coefficients = result.coefficients
    if coefficients is None or len(coefficients.names) >= MAX_LISTED_COLUMNS:
        return True  # its weights are not all listed
    row_count = result.sampled_row_count or len(evaluations.splits.get_train_indices(0))
    return row_count < _MAX_OVERFITTING_ROWS_PER_WEIGHT * coefficients.weights.size


def _compute_standardized_accuracy(
    evaluations: EvaluationSet, result: CrossValidationResult
) -> float:
    """Weight each class's held-out recall by its training frequency, to remove base rate shift."""
    dataset = evaluations.dataset
    confusion = evaluations.pool_predictions(result.prediction).confusion
    train_rows = np.nonzero(evaluations.splits.assignments >= 0)[1]
    train_counts = np.bincount(dataset.classes[train_rows], minlength=dataset.class_count)
    test_counts = confusion.sum(axis=1)
    if train_counts[test_counts == 0].any():
        return np.nan  # a training class has no held-out recall
    recalls = confusion.diagonal() / np.maximum(test_counts, 1)
    return float(np.average(recalls, weights=train_counts))


def _check_rare_classes(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    dataset = evaluations.dataset
    fold_count = int((evaluations.splits.repeats == 0).sum())
    class_sizes = zip(dataset.schema.classes, dataset.class_counts, strict=True)
    if rare_sizes := {label: size for label, size in class_sizes if size < fold_count}:
        classes = format_list(f"'{label}' ({size})" for label, size in rare_sizes.items())
        yield Diagnostic(
            DiagnosticKind.RARE_CLASS,
            f"Classes with fewer rows than the {fold_count} folds: {classes}. "
            "Their own scores say little.",
            columns=(dataset.schema.target,),
            values=tuple(rare_sizes),
        )


def _check_dimensionality_reduction(evaluations: EvaluationSet) -> Iterator[Diagnostic]:
    names_by_reduction = defaultdict(list)
    for name, result in evaluations.successful_models.items():
        if result.dense_reduction:
            names_by_reduction[result.dense_reduction].append(name)
    for reduction, names in names_by_reduction.items():
        yield Diagnostic(
            DiagnosticKind.DIMENSIONALITY_REDUCED,
            f"For a dense matrix, {format_list(names)} got {reduction}.",
            models=tuple(names),
        )
