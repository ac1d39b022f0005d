"""Ranking metrics compare rows of one fit, however uneven the folds are."""

import importlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from stages import run_analysis_stages
from support import ROOT
from test_inference import make_metrics, make_noisy_metrics, make_splits

from separatrix.analysis.permutation_test.null_distribution import _compute_score
from separatrix.comparison.out_of_fold import build_out_of_fold_index
from separatrix.metrics.classification import METRICS, Prediction
from separatrix.reporting.plots.performance_curves import _average_curves
from separatrix.statistics.intervals import compute_confidence_interval
from separatrix.statistics.metric_estimates import OutOfFoldMetrics, compute_chance_level
from separatrix.statistics.out_of_fold import Aggregation

REFERENCES = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


def make_site_metrics(sizes=(80, 200, 22, 3), class_count=2):
    """The last site has class 0 only."""
    folds = np.repeat(np.arange(len(sizes)), sizes)
    classes = np.arange(len(folds)) % (3 + 2 * folds)
    classes = np.where((classes < class_count) & (folds < folds.max()), classes, 0)
    return make_noisy_metrics(build_out_of_fold_index(classes, make_splits(folds)), 1, 0)


def compute_reference(metric_name, is_positive, scores, strata):
    values, weights = [], []
    for stratum in np.unique(strata):
        labels = is_positive[strata == stratum]
        if 0 < labels.sum() < len(labels):
            values.append(REFERENCES[metric_name](labels, scores[strata == stratum]))
            weights.append(labels.sum() * (~labels).sum() / len(labels))
    return np.average(values, weights=weights)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("metric_name", REFERENCES)
def test_uneven_folds_give_weighted_mean_of_scikit_learn_scores(metric_name, class_count):
    model = make_site_metrics(class_count=class_count)
    index, scores = model.out_of_fold, model.prediction.scores
    expected = np.mean(
        [
            compute_reference(metric_name, index.y_true == k, scores[:, k], index.split_indices)
            for k in ([1] if class_count == 2 else range(class_count))
        ]
    )
    assert model.compute_statistic(metric_name).value == pytest.approx(expected)
    assert index.get_aggregation(METRICS[metric_name]) is Aggregation.WEIGHTED_MEAN


@pytest.mark.parametrize("sizes", [(80, 200, 22, 3), (12, 12, 12, 12, 12)])
@pytest.mark.parametrize("metric_name", REFERENCES)
def test_offset_of_each_fit_changes_no_result(metric_name, sizes):
    site_model = make_site_metrics(sizes)
    index = site_model.out_of_fold
    if len(set(sizes)) == 1:  # even folds, with too few positives for a variance of their own
        classes = (np.arange(sum(sizes)) % 4 == 0).astype(int)
        index = build_out_of_fold_index(classes, make_splits(index.split_indices))
    prediction = make_noisy_metrics(index, 1, 0).prediction
    scores = prediction.scores.round(6)
    subgroup_rows = np.arange(len(scores)) % 7 > 0

    def compute_results(offsets):
        shifted = Prediction(prediction.classes, scores + offsets)
        model = OutOfFoldMetrics(index, shifted)
        subgroup = OutOfFoldMetrics(index.select_rows(subgroup_rows), shifted.take(subgroup_rows))
        return [
            compute_confidence_interval(model.compute_statistic(metric_name)),
            compute_confidence_interval(subgroup.compute_statistic(metric_name)),
            _compute_score(index, index.y_true, shifted, metric_name),
            _average_curves(model).tolist(),
        ]

    assert compute_results(2 * index.split_indices[:, None]) == compute_results(0)


def test_roc_curve_area_is_reported_score():
    model = make_site_metrics()
    area = np.trapezoid(_average_curves(model)[0], dx=1 / 200)
    assert area == pytest.approx(model.compute_statistic("roc_auc").value, abs=0.003)


@pytest.mark.parametrize(
    "paired_row_count, aggregation", [(0, Aggregation.POOLED), (4, Aggregation.PARTLY_POOLED)]
)
def test_folds_of_one_class_are_pooled_as_one_stratum(paired_row_count, aggregation):
    """Leave-one-out, but for the first rows, which share a fold."""
    row_indices = np.arange(40)
    folds = np.maximum(row_indices - max(paired_row_count - 1, 0), 0)
    index = build_out_of_fold_index(row_indices % 2, make_splits(folds))
    model = make_noisy_metrics(index, 1, 0)
    expected = compute_reference(
        "roc_auc", index.y_true == 1, model.prediction.scores[:, 1], row_indices < paired_row_count
    )
    assert model.compute_statistic("roc_auc").value == pytest.approx(expected)
    assert index.get_aggregation(METRICS["roc_auc"]) is aggregation


def test_rows_without_comparison_do_not_narrow_interval():
    folds = np.repeat([0, 1], [6, 500])
    index = build_out_of_fold_index((np.arange(506) < 3).astype(int), make_splits(folds))
    statistic = make_noisy_metrics(index, 20, 0).compute_statistic("roc_auc")
    assert statistic.effective_size.unit_count == pytest.approx(6)


def test_chance_average_precision_matches_random_scores():
    index, rng = make_site_metrics().out_of_fold, np.random.default_rng(0)
    models = (make_metrics(index, rng.random((len(index.y_true), 2))) for _ in range(300))
    mean = np.mean([model.compute_statistic("average_precision").value for model in models])
    assert compute_chance_level(index, "average_precision") == pytest.approx(mean, abs=0.005)


def test_base_rates_of_sites_do_not_decide_reported_auc(tmp_path):
    rng = np.random.default_rng(0)
    sites = np.repeat(["a", "b", "c"], [150, 400, 20])
    labels = rng.random(len(sites)) < np.where(sites == "a", 0.5, 0.1)
    frame = pd.DataFrame(
        {"x": labels / 2 + rng.normal(size=len(sites)), "site": sites, "label": labels}
    )
    study = run_analysis_stages(tmp_path, frame, ["majority", "logistic"], fold_column="site")
    expected = compute_reference("roc_auc", labels, frame.x.to_numpy(), sites)
    assert study.get_summary_row("logistic", "roc_auc")["mean"] == pytest.approx(expected)
    assert study.get_summary_row("majority", "roc_auc")["mean"] == 0.5


def test_site_intervals_have_nominal_coverage(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    benchmark = importlib.import_module("interval_coverage")
    scenario, _ = benchmark.SITE_CASES["4 sites of 3 to 413 rows"]
    trials = benchmark.simulate_trials(scenario, [benchmark.predict_with_lda] * 2, 80)
    results = list(map(benchmark.check_site_intervals, trials))
    bias, pooled_bias, coverage, difference_coverage = np.mean(results, axis=(0, 1))
    assert abs(bias) < 0.015 < -pooled_bias
    assert min(coverage, difference_coverage) >= 0.92
