"""The recommendation as text: the model, its score, and the possible cost of choosing it."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.operating_point import detect_low_sensitivity, select_operating_point
from separatrix.metrics.classification import METRICS
from separatrix.statistics.intervals import Estimate
from separatrix.statistics.metric_estimates import compute_chance_level
from separatrix.statistics.multiple_comparisons import ModelRanking, RankedModel, Verdict
from separatrix.utils.formatting import format_count, format_list, format_score, quote_names

_MIN_REPORTED_DUPLICATE_FRACTION = 0.05


def format_recommendation(
    evaluations: EvaluationSet,
    ranking: ModelRanking | None,
    recommendations: list[RankedModel],
    margin: float,
    leaking_columns: Sequence[str],
) -> str:
    """Write the paragraph that opens a dataset's report.

    Parameters
    ----------
    evaluations : EvaluationSet
    ranking : ModelRanking or None
        None if no model has a score.
    recommendations : list of RankedModel
        The result of `recommend_models` with this `margin`.
    margin : float
    leaking_columns : sequence of str
        The columns suspected of target leakage.
    """
    if ranking is None:
        return "No model has a score; see what needs attention."
    if recommendations:
        sentences = [
            _describe_recommended_model(evaluations, recommendations[0]),
            *_explain_choice(ranking, recommendations, margin),
            *_describe_operating_point(evaluations, ranking, recommendations[0].model),
        ]
    else:
        sentences = [_describe_chance_level_result(evaluations, ranking)]
    return " ".join([*sentences, *_list_caveats(evaluations, leaking_columns)])


def _describe_recommended_model(evaluations: EvaluationSet, recommended: RankedModel) -> str:
    metric_label, estimate = METRICS[evaluations.metric].label, recommended.estimate
    text = f"Use {recommended.model}: its held-out {metric_label} is {_format_estimate(estimate)}"
    if evaluations.metric != "accuracy":
        text += f", and its accuracy {_format_accuracy(evaluations, recommended.model)}"
    return f"{text}, where {_describe_majority_baseline(evaluations)}."


def _describe_majority_baseline(evaluations: EvaluationSet) -> str:
    majority_label = evaluations.dataset.schema.classes[np.bincount(evaluations.y_true).argmax()]
    accuracy = format_score(compute_chance_level(evaluations.out_of_fold, "accuracy"))
    return f"always guessing '{majority_label}' has an accuracy of {accuracy}"


def _explain_choice(
    ranking: ModelRanking, recommendations: list[RankedModel], margin: float
) -> Iterator[str]:
    recommended = recommendations[0]
    others = [ranked for ranked in ranking.ranked_models if ranked is not recommended]
    if not others:
        return
    reason = _format_choice_reason(ranking, recommendations, margin)
    if all(ranked.verdict == Verdict.WORSE for ranked in others):
        pronoun = "each" if len(others) > 1 else "the other"
        yield f"{reason}, and beats {pronoun} by more than chance."
    else:
        # Round up, so that the printed bound still holds and is never 0.
        max_regret = format_score(max(ceil(1000 * recommended.max_regret), 1) / 1000)
        yield f"{reason}; with 95% confidence, choosing it costs at most {max_regret}."


def _format_choice_reason(
    ranking: ModelRanking, recommendations: list[RankedModel], margin: float
) -> str:
    recommended, best = recommendations[0], ranking.ranked_models[0]
    other_best_names = [
        ranked.model
        for ranked in ranking.ranked_models
        if ranked is not recommended and ranked.verdict in (Verdict.BEST, Verdict.TIED)
    ]
    best_score = format_score(best.estimate.value)
    corrected_score = format_score(ranking.bias_corrected_estimate.value)
    shows_correction = corrected_score != best_score
    correction = f"{corrected_score} after allowing for picking the best"

    if difference := recommended.difference_from_best.value:
        scores = f"{best_score}, or {correction}" if shows_correction else best_score
        if difference > margin or recommended.verdict == Verdict.WORSE:
            return f"It is the best model that can apply the threshold; {best.model} has {scores}"
        names = format_list(other_best_names, 4)
        return f"It is the simplest model within {margin:g} of the best, {names} ({scores})"
    if other_best_names:
        names = format_list(other_best_names, 4)
        is_unique = len(recommendations) == 1
        tie_break = "is the simplest of them" if is_unique else "none of them is simpler"
        reason = f"It ties exactly with {names} for the best score, and {tie_break}"
    else:
        reason = f"It has the best score of {len(ranking.ranked_models)} models"
    return f"{reason} ({correction})" if shows_correction else reason


def _describe_operating_point(
    evaluations: EvaluationSet, ranking: ModelRanking, model_name: str
) -> Iterator[str]:
    """Describe the configured threshold, or suggest one if sensitivity for a rare class is low."""
    names = [model_name, *(ranked.model for ranked in ranking.ranked_models)]
    probabilistic_name = next(
        (name for name in names if name in evaluations.positive_probabilities), None
    )
    point = select_operating_point(evaluations, probabilistic_name) if probabilistic_name else None
    label = evaluations.dataset.schema.classes[evaluations.positive_class]
    low_sensitivity = detect_low_sensitivity(evaluations, model_name)
    warning = None
    if low_sensitivity is not None:
        amount = f"only {low_sensitivity:.0%}" if low_sensitivity >= 0.01 else "next to none"
        warning = f"As saved it finds {amount} of '{label}'"

    if point and not evaluations.out_of_fold.has_single_class:
        sensitivity = format_score(point.compute_statistic("sensitivity").value)
        specificity = format_score(point.compute_statistic("specificity").value)
        performance = f"a sensitivity of {sensitivity} and a specificity of {specificity}"
        if point.is_adopted:
            yield f"Calling '{label}' from a risk of {point.threshold:.3g} gives {performance}."
        elif warning:
            subject = "it" if probabilistic_name == model_name else probabilistic_name
            setting = f"`validation: {{threshold: {point.threshold:g}}}`"
            yield f"{warning}; with {setting} {subject} has {performance}."
    elif warning:
        yield f"{warning}; `validation: {{recalibrate: true, threshold: youden}}` finds more."


def _describe_chance_level_result(evaluations: EvaluationSet, ranking: ModelRanking) -> str:
    assert ranking.chance_test
    metric_label = METRICS[evaluations.metric].label
    chance_level = format_score(ranking.chance_test.chance_level)
    text = f"No model is shown to beat guessing, whose {metric_label} is {chance_level}"
    non_baselines = [
        ranked
        for ranked in ranking.ranked_models
        if not evaluations.models[ranked.model].is_baseline
    ]
    if not non_baselines:
        return f"{text}."
    best = non_baselines[0]
    text += f": the best held-out score is {best.model}'s {_format_estimate(best.estimate)}"
    if evaluations.metric != "accuracy":
        accuracy = _format_accuracy(evaluations, best.model)
        text += f". Its accuracy is {accuracy}, where {_describe_majority_baseline(evaluations)}"
    return f"{text}."


def _list_caveats(evaluations: EvaluationSet, leaking_columns: Sequence[str]) -> Iterator[str]:
    dataset, splits = evaluations.dataset, evaluations.splits
    for decision in dataset.parse_report.audit_decisions:
        yield decision.describe(has_fixed_split=dataset.folds is not None)
    duplicate_count = splits.duplicate_row_count
    if leaked_row_count := splits.count_leaked_rows():
        leaked_rows = format_count(leaked_row_count, "test row")
        yield f"These scores are optimistic: {leaked_rows} repeat training rows."
    elif duplicate_count > _MIN_REPORTED_DUPLICATE_FRACTION * len(dataset.classes):
        yield f"{duplicate_count:,} rows are duplicates, and were kept with their originals."
    if leaking_columns:
        names = format_list(quote_names(leaking_columns), 3)
        pronoun = "each" if len(leaking_columns) > 1 else "it"
        yield (
            f"Check first that {names} can be known in time: {pronoun} alone gives the label away."
        )


def _format_accuracy(evaluations: EvaluationSet, model_name: str) -> str:
    return format_score(evaluations.model_metrics[model_name].compute_statistic("accuracy").value)


def _format_estimate(estimate: Estimate) -> str:
    low, high = format_score(estimate.low), format_score(estimate.high)
    return f"{format_score(estimate.value)} (95% interval {low} to {high})"
