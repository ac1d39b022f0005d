"""The learning curve: the out-of-fold score against the number of training rows."""

from collections.abc import Iterator, Mapping, Sequence

from separatrix.analysis.table_rows import build_estimate_cells, build_missing_estimate_cells
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.metrics.classification import Prediction
from separatrix.model_selection.learning_curve import LearningCurvePoint
from separatrix.models.config import ModelConfig
from separatrix.models.ensemble_base import get_ensemble_family
from separatrix.statistics.intervals import (
    Estimate,
    Statistic,
    compute_confidence_interval,
    compute_paired_difference,
)
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.utils.io import TableRow


def build_learning_curve_rows(
    evaluations: EvaluationSet, points_by_model: Mapping[str, list[LearningCurvePoint]]
) -> Iterator[TableRow]:
    """A row per model and training size. `gain` is the full-size score minus that row's."""
    if not points_by_model:
        return
    splits = evaluations.splits
    mean_train_size = (splits.assignments >= 0).sum() / len(splits)
    for name, result in evaluations.successful_models.items():
        if result.is_baseline:
            continue
        member_curves = [points_by_model[member] for member in result.model.members or [name]]
        points = [
            _combine_points(result.model, members) for members in zip(*member_curves, strict=True)
        ]
        full_size = min(mean_train_size, result.model.max_rows or float("inf"))
        full_prediction = result.uncalibrated or result.prediction
        for point in [*points, LearningCurvePoint(full_size, full_prediction)]:
            row = {"model": name, "rows": round(point.mean_row_count), "metric": evaluations.metric}
            if point.prediction is None:
                yield row | build_missing_estimate_cells(str(point.note))
            else:
                yield row | _build_point_cells(evaluations, point.prediction, full_prediction)


def _combine_points(
    config: ModelConfig, member_points: Sequence[LearningCurvePoint]
) -> LearningCurvePoint:
    """An ensemble's point at one training size, or the first member's point that failed."""
    predictions = []
    for point in member_points:
        if point.prediction is None or len(member_points) == 1:
            return point
        predictions.append(point.prediction)
    row_count = max(point.mean_row_count for point in member_points)
    return LearningCurvePoint(
        row_count, get_ensemble_family(config).combine_predictions(predictions)
    )


def _build_point_cells(
    evaluations: EvaluationSet, prediction: Prediction, full_prediction: Prediction
) -> TableRow:
    def compute_score(scored_prediction: Prediction) -> Statistic:
        metrics = OutOfFoldMetrics(evaluations.out_of_fold, scored_prediction)
        return metrics.compute_statistic(evaluations.metric)

    def estimate_gain() -> Estimate:
        return compute_paired_difference(compute_score(full_prediction), compute_score(prediction))

    cells = build_estimate_cells(lambda: compute_confidence_interval(compute_score(prediction)))
    if prediction is full_prediction:
        return cells
    gain = build_estimate_cells(estimate_gain)
    return cells | {
        "gain": gain["estimate"],
        "gain_low": gain["ci_low"],
        "gain_high": gain["ci_high"],
    }
