"""Compares all models of one dataset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from separatrix.comparison.detail_tables import build_detail_tables
from separatrix.comparison.diagnostics import diagnose_models
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.recommendation import recommend_models
from separatrix.comparison.score_tables import build_score_rows
from separatrix.comparison.summary_text import format_recommendation
from separatrix.comparison.target_leakage import find_leaking_columns
from separatrix.data.schema import Schema
from separatrix.diagnostics.base import Diagnostic
from separatrix.metrics.classification import METRICS
from separatrix.statistics.intervals import Estimate
from separatrix.statistics.multiple_comparisons import ModelRanking, Verdict, compare_with_best
from separatrix.statistics.multiple_testing import apply_holm_correction
from separatrix.statistics.out_of_fold import Aggregation
from separatrix.utils.io import TableRow, Tables
from separatrix.utils.limits import IMPORTANCE_SHORTLIST_SIZE, MAX_IMPORTANCE_FEATURES


@dataclass(frozen=True)
class ModelComparison:
    """The result of `compare_models`."""

    best_model: str | None  # by the primary metric
    recommended_model: str | None  # the best model, if none is better than chance
    bias_corrected_estimate: Estimate | None  # the best score, corrected for selection bias
    metric: str
    answer: str
    split_count: int
    split_sizes: tuple[list[int], list[int]]  # training and test row counts, per split
    is_grouped: bool
    aggregation: Aggregation  # of the primary metric
    duplicate_row_count: int  # duplicates that were kept in the fold of their original
    positive_label: str
    importance_note: str | None
    tables: Tables
    diagnostics: list[Diagnostic]


def compare_models(evaluations: EvaluationSet, margin: float) -> ModelComparison:
    """Score and rank the models of a dataset, and recommend one.

    Parameters
    ----------
    evaluations : EvaluationSet
    margin : float
        How far below the best score a simpler model may be and still be recommended, in the units
        of the primary metric.

    Returns
    -------
    ModelComparison
    """
    ranking = _rank_models(evaluations)
    recommendations = recommend_models(evaluations, ranking, margin) if ranking else []
    best_name = ranking.ranked_models[0].model if ranking else None
    recommended_name = recommendations[0].model if recommendations else None
    leaking_columns = find_leaking_columns(evaluations.dataset)

    tables = build_detail_tables(evaluations)
    tables["scores"], tables["summary"] = [], []
    for name, result in evaluations.models.items():
        if result.status != "skipped":
            fold_rows, summary_rows = build_score_rows(evaluations, name)
            tables["scores"] += fold_rows
            tables["summary"] += summary_rows
    tables["comparisons"] = (
        list(_build_comparison_rows(ranking, evaluations.metric, recommended_name))
        if ranking
        else []
    )

    schema, splits = evaluations.dataset.schema, evaluations.splits
    out_of_fold = evaluations.out_of_fold
    return ModelComparison(
        best_model=best_name,
        recommended_model=recommended_name if recommendations else best_name,
        bias_corrected_estimate=ranking.bias_corrected_estimate if ranking else None,
        metric=evaluations.metric,
        answer=format_recommendation(
            evaluations, ranking, recommendations, margin, leaking_columns
        ),
        split_count=len(splits),
        split_sizes=(
            out_of_fold.train_class_counts.sum(axis=1).tolist(),
            out_of_fold.test_class_counts.sum(axis=1).tolist(),
        ),
        is_grouped=splits.sampling_units is not None,
        aggregation=out_of_fold.get_aggregation(METRICS[evaluations.metric]),
        duplicate_row_count=0 if splits.count_leaked_rows() else splits.duplicate_row_count,
        positive_label=schema.classes[evaluations.positive_class],
        importance_note=_format_importance_note(schema) if tables["importance"] else None,
        tables=tables,
        diagnostics=diagnose_models(evaluations, ranking, leaking_columns, margin),
    )


def _rank_models(evaluations: EvaluationSet) -> ModelRanking | None:
    def get_tie_break_key(name: str) -> tuple[int, bytes]:
        result = evaluations.models[name]
        prediction = result.prediction
        outputs = prediction.classes if prediction.scores is None else prediction.scores
        # Big-endian bytes compare the leading digits first, which rounding errors do not reach.
        return -1 if result.is_baseline else result.complexity, outputs.astype(">f8").tobytes()

    # Exact ties keep their input order: the simplest model first, and then an order that depends
    # on the predictions and not on the names.
    names = sorted(evaluations.successful_models, key=get_tie_break_key)
    model_metrics = {name: evaluations.model_metrics[name] for name in names}
    return compare_with_best(model_metrics, evaluations.metric)


def _build_comparison_rows(
    ranking: ModelRanking, metric_name: str, recommended_name: str | None
) -> Iterator[TableRow]:
    best, *others = ranking.ranked_models
    raw_p_values = np.array([ranked.difference_from_best.p for ranked in others])
    holm_p_values = [None, *apply_holm_correction(raw_p_values)]
    has_tie = any(ranked.verdict == Verdict.TIED for ranked in others)
    for ranked, holm_p in zip(ranking.ranked_models, holm_p_values, strict=True):
        is_best = ranked is best
        row: TableRow = {"model": ranked.model, "metric": metric_name, "best": best.model}
        if not is_best:
            difference = ranked.difference_from_best
            row |= {
                "difference": difference.value,
                "ci_low": difference.low,
                "ci_high": difference.high,
                "p": difference.p,
                "p_holm": holm_p,
                "p_adjusted": ranked.adjusted_p,
            }
        yield row | {
            "verdict": str(Verdict.TIED if is_best and has_tie else ranked.verdict),
            "at_most_behind": ranked.max_regret,
            "recommended": ranked.model == recommended_name,
            "corrected": ranking.bias_corrected_estimate.value if is_best else None,
        }


def _format_importance_note(schema: Schema) -> str | None:
    has_sparse_features = any(feature.kind == "sparse" for feature in schema.features)
    if len(schema.features) <= MAX_IMPORTANCE_FEATURES and not has_sparse_features:
        return None
    return (
        f"Permutation importance is measured for the {IMPORTANCE_SHORTLIST_SIZE} columns that each "
        "fit relies on most in its training rows. Any other counts as 0 in that fold."
    )
