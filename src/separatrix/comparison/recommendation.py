"""Recommends the simplest model whose score is close to the best."""

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.statistics.multiple_comparisons import (
    ModelRanking,
    RankedModel,
    Verdict,
    compare_with_best,
)


def recommend_models(
    evaluations: EvaluationSet, ranking: ModelRanking, margin: float
) -> list[RankedModel]:
    """Select the simplest model within `margin` of the best that is not significantly worse.

    Parameters
    ----------
    evaluations : EvaluationSet
    ranking : ModelRanking
    margin : float
        In the units of the primary metric.

    Returns
    -------
    list of RankedModel
        One model, or several that tie in complexity and score. Empty if no model is significantly
        better than chance.
    """
    if ranking.chance_test and not ranking.chance_test.is_significant:
        return []
    results = evaluations.models

    def is_acceptable(ranked: RankedModel) -> bool:
        if ranked.verdict == Verdict.BEST:
            return True
        return (
            ranked.difference_from_best.value <= margin
            and ranked.verdict != Verdict.WORSE
            and is_better_than_chance(evaluations, ranked.model)
        )

    def get_sort_key(ranked: RankedModel) -> tuple[int, float]:
        difference = round(ranked.difference_from_best.value, 12)
        return results[ranked.model].complexity, difference

    # If the study sets a threshold, only the models that can apply it are eligible.
    thresholded = [
        ranked for ranked in ranking.ranked_models if results[ranked.model].thresholds is not None
    ]
    eligible = thresholded or ranking.ranked_models
    acceptable = [ranked for ranked in eligible if is_acceptable(ranked)] or eligible[:1]
    # Prefer the models that could be saved.
    candidates = [ranked for ranked in acceptable if results[ranked.model].has_model] or acceptable
    best_key = min(map(get_sort_key, candidates))
    return [ranked for ranked in candidates if get_sort_key(ranked) == best_key]


def is_better_than_chance(evaluations: EvaluationSet, model_name: str) -> bool:
    """Test one model against the chance level, without adjusting for the other models."""
    model_metrics = {model_name: evaluations.model_metrics[model_name]}
    ranking = compare_with_best(model_metrics, evaluations.metric)
    return ranking is None or ranking.chance_test is None or ranking.chance_test.is_significant
