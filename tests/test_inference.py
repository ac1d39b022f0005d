"""Confidence intervals and tests, checked against textbook methods and simulation."""

import importlib
from itertools import permutations, product

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from support import ROOT

from separatrix.comparison.out_of_fold import build_out_of_fold_index
from separatrix.metrics.classification import METRICS, Prediction, UndefinedMetricError
from separatrix.model_selection.splits import TEST, Splits
from separatrix.statistics.friedman import run_friedman_test
from separatrix.statistics.intervals import (
    Statistic,
    compute_confidence_interval,
    compute_mean_statistic,
    compute_paired_difference,
)
from separatrix.statistics.metric_estimates import OutOfFoldMetrics, compute_chance_level
from separatrix.statistics.multiple_comparisons import Verdict, compare_with_best


def make_splits(*repeats):
    """From each row's fold in each repeat. Rows of fold -1 only train."""
    test_masks = [folds == fold for folds in repeats for fold in range(folds.max() + 1)]
    split_indices = np.arange(len(test_masks))
    return Splits(np.where(test_masks, TEST, 0), split_indices * 0, split_indices, repeats[0] * 0)


def make_single_split_index(y_true, groups=None):
    classes = np.append(y_true, np.unique(y_true))
    folds = np.where(np.arange(len(classes)) < len(y_true), 0, -1)
    groups = None if groups is None else np.resize(groups, len(classes))
    return build_out_of_fold_index(classes, make_splits(folds), groups)


def make_five_fold_index(classes):
    return build_out_of_fold_index(classes, make_splits(np.arange(len(classes)) % 5))


def make_metrics(out_of_fold, probabilities):
    prediction = Prediction(probabilities.argmax(axis=1), probabilities, probabilities)
    return OutOfFoldMetrics(out_of_fold, prediction)


def make_noisy_metrics(out_of_fold, strength, seed):
    signal = strength * np.eye(out_of_fold.class_count)[out_of_fold.y_true]
    scores = signal + np.random.default_rng([seed, 1]).normal(size=signal.shape)
    return make_metrics(out_of_fold, special.softmax(scores.round(1), axis=1))


def make_majority_metrics(out_of_fold):
    counts = out_of_fold.train_class_counts[out_of_fold.split_indices]
    return make_metrics(out_of_fold, counts / counts.sum(axis=1, keepdims=True))


def get_limits(estimate):
    return estimate.low, estimate.high


def test_single_split_auc_matches_delong_interval_and_test():
    out_of_fold = make_single_split_index(np.repeat([0, 1], [400, 250]))
    models, is_positive = (
        [make_noisy_metrics(out_of_fold, 1, 0), make_noisy_metrics(out_of_fold, 0.8, 1)],
        out_of_fold.y_true == 1,
    )
    scores = np.array([model_metrics.prediction.scores[:, 1] for model_metrics in models])
    concordance = (1 + np.sign(scores[:, is_positive, None] - scores[:, None, ~is_positive])) / 2
    aucs = concordance.mean(axis=(1, 2))
    covariance = np.cov(concordance.mean(axis=2)) / 250 + np.cov(concordance.mean(axis=1)) / 400
    first, second = (model_metrics.compute_statistic("roc_auc") for model_metrics in models)
    wald_interval = stats.norm(aucs[0], covariance[0, 0] ** 0.5).interval(0.95)
    assert get_limits(compute_confidence_interval(first)) == pytest.approx(wald_interval, abs=0.003)
    difference_distribution = stats.norm(aucs[0] - aucs[1], (covariance @ [1, -1] @ [1, -1]) ** 0.5)
    assert get_limits(compute_paired_difference(first, second)) == pytest.approx(
        difference_distribution.interval(0.95), abs=0.0005
    )
    assert compute_paired_difference(first, second).p == pytest.approx(
        2 * difference_distribution.cdf(0), abs=0.005
    )


@pytest.mark.parametrize("wins, losses", [(4, 0), (12, 3), (30, 16), (20, 20), (1, 0)])
def test_single_split_accuracy_matches_wilson_and_mcnemar(wins, losses):
    out_of_fold = make_single_split_index(np.arange(400) % 2)
    rows, models = np.arange(400), []
    for is_error in (rows < losses, rows >= 400 - wins):
        models.append(
            make_metrics(out_of_fold, np.eye(2)[out_of_fold.y_true ^ is_error]).compute_statistic(
                "accuracy"
            )
        )
    wilson = stats.binomtest(400 - losses, 400).proportion_ci(method="wilson")
    assert get_limits(compute_confidence_interval(models[0])) == pytest.approx(wilson, abs=0.001)
    null_distribution = stats.binom(wins + losses, 0.5)
    mid_p = 2 * null_distribution.cdf(losses) - null_distribution.pmf(losses)
    assert compute_paired_difference(*models).p == pytest.approx(mid_p, abs=0.025, rel=0)
    assert (compute_paired_difference(*models).p < 0.05) == (mid_p < 0.05)


@pytest.mark.parametrize("class_count", [2, 3])
def test_standard_errors_match_cluster_bootstrap_for_every_metric(class_count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 3)
    y_true = rng.choice(class_count, 200, p=rng.dirichlet([20] * class_count))[groups]
    out_of_fold = make_single_split_index(y_true, groups)
    scores = np.eye(class_count)[y_true] + rng.normal(size=(200, class_count))[groups]
    model_metrics = make_metrics(
        out_of_fold, special.softmax(scores + rng.normal(size=scores.shape) / 2, axis=1)
    )
    bootstrap_scores = []
    for _ in range(400):
        rows = (3 * rng.integers(200, size=(200, 1)) + np.arange(3)).ravel()
        resample = out_of_fold.select_rows(rows).pool_predictions(
            model_metrics.prediction.take(rows)
        )
        bootstrap_scores.append([resample.compute_metric(metric) for metric in METRICS])
    errors = [
        np.linalg.norm(model_metrics.compute_statistic(metric).unit_influence) for metric in METRICS
    ]
    assert errors == pytest.approx(
        np.std(bootstrap_scores, axis=0), rel=0.11
    )  # 3 Monte Carlo errors


def test_difference_is_significant_across_all_groups_but_not_in_few_groups():
    groups, position = np.divmod(np.arange(2000), 100)
    out_of_fold = make_single_split_index(position % 2, groups)

    def compare_with_perfect(is_error):
        predictions = (out_of_fold.y_true, out_of_fold.y_true ^ is_error)
        return compute_paired_difference(
            *(
                make_metrics(out_of_fold, np.eye(2)[classes]).compute_statistic("accuracy")
                for classes in predictions
            )
        )

    assert compare_with_perfect(position < 2 + groups % 4).p < 0.001
    assert compare_with_perfect(groups < 3).p > 0.1


def test_repeating_identical_folds_does_not_narrow_intervals():
    classes, folds = np.arange(200) // 5 % 2, np.arange(200) % 5
    once = make_noisy_metrics(build_out_of_fold_index(classes, make_splits(folds)), 1, 0)
    twice = OutOfFoldMetrics(
        build_out_of_fold_index(classes, make_splits(folds, folds)),
        Prediction.concatenate([once.prediction] * 2),
    )
    for metric in METRICS:
        expected = get_limits(compute_confidence_interval(once.compute_statistic(metric)))
        assert get_limits(
            compute_confidence_interval(twice.compute_statistic(metric))
        ) == pytest.approx(expected, abs=0.001)


def test_only_reciprocal_splits_inflate_variance():
    classes = np.arange(100) % 2
    assert make_five_fold_index(classes).reciprocal_pair_fraction == 1
    assert make_single_split_index(classes).reciprocal_pair_fraction == 0


def test_estimate_is_mean_over_balanced_folds():
    model_metrics = make_noisy_metrics(make_five_fold_index(np.arange(203) // 5 % 2), 1, 0)
    aucs = [
        metrics.roc_auc_score(fold.y_true, fold.prediction.scores[:, 1])
        for fold in model_metrics.folds
    ]
    assert not model_metrics.out_of_fold.is_pooled
    assert model_metrics.compute_statistic("roc_auc").value == pytest.approx(np.mean(aucs))


def test_accuracy_is_pooled_over_small_folds_and_folds_missing_a_class():
    folds = np.repeat([0, 1, 2, 3], [164, 413, 22, 3])
    out_of_fold = build_out_of_fold_index(
        (np.arange(602) % 8 == 1).astype(int) * (folds < 3), make_splits(folds)
    )
    model_metrics = make_noisy_metrics(out_of_fold, 1, 0)
    assert (out_of_fold.splits_missing_a_class, out_of_fold.small_splits) == ([3], [2, 3])
    accuracy = metrics.accuracy_score(out_of_fold.y_true, model_metrics.prediction.classes)
    assert model_metrics.compute_statistic("accuracy").value == pytest.approx(accuracy)


@pytest.mark.parametrize(
    "classes, folds",
    [
        (np.repeat([0, 1], [58, 2]), np.arange(60) % 5),
        (np.repeat([0, 1, 2], [30, 28, 2]), np.arange(60) % 5),
        (np.arange(20) % 2, np.arange(20)),
        (np.arange(60) % 3, np.arange(60) % 5),
    ],
)
def test_majority_baseline_scores_exactly_chance_level(classes, folds):
    baseline = make_majority_metrics(build_out_of_fold_index(classes, make_splits(folds)))
    assert baseline.compute_statistic("roc_auc").value == 0.5
    assert baseline.compute_statistic("balanced_accuracy").value == pytest.approx(
        1 / (classes.max() + 1)
    )
    assert not compare_with_best({"majority": baseline}, "roc_auc").chance_test.is_significant


def test_leave_one_out_model_is_not_treated_as_prior_only():
    out_of_fold = build_out_of_fold_index(np.repeat([0, 1], [27, 3]), make_splits(np.arange(30)))
    probabilities = np.linspace(0.01, 0.4, 30)
    assert (
        make_metrics(out_of_fold, np.column_stack([1 - probabilities, probabilities]))
        .compute_statistic("roc_auc")
        .value
        == 1
    )


@pytest.mark.parametrize("metric", METRICS)
def test_chance_level_is_best_score_without_features(metric):
    class_proportions, rng = np.array([0.7, 0.3]), np.random.default_rng(0)
    out_of_fold = make_single_split_index(np.repeat([0, 1], [14000, 6000]))
    sign, values = METRICS[metric].sign, []
    for rate in (0, 0.1, 0.2, class_proportions[1], 0.5, 1):
        predicted_classes, probabilities = (
            (rng.random(20000) < rate) * 1,
            np.tile([1 - rate, rate], (20000, 1)),
        )
        values.append(
            out_of_fold.pool_predictions(
                Prediction(predicted_classes, rng.random((20000, 2)), probabilities)
            ).compute_metric(metric)
        )
    assert compute_chance_level(out_of_fold, metric) == pytest.approx(
        sign * np.nanmax(sign * np.array(values)), abs=0.015
    )


@pytest.mark.parametrize("make_index", [make_five_fold_index, make_single_split_index])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("class_count", [2, 3])
def test_extreme_scores_have_intervals_within_bounds(make_index, metric, class_count):
    out_of_fold = make_index(np.arange(120) % class_count)
    low, high = METRICS[metric].get_range(class_count)
    for shift in (0, 1):
        model_metrics = make_metrics(
            out_of_fold, np.eye(class_count)[(out_of_fold.y_true + shift) % class_count]
        )
        estimate = compute_confidence_interval(model_metrics.compute_statistic(metric))
        assert low <= estimate.low <= estimate.value <= estimate.high <= high
        assert estimate.high - estimate.low > 0.01
        assert estimate.value == pytest.approx(model_metrics.folds[0].compute_metric(metric))


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "log_loss"])
def test_perfect_model_beats_majority_and_ties_with_identical_model(metric):
    out_of_fold = make_five_fold_index(np.arange(100) % 2)
    perfect = make_metrics(out_of_fold, np.eye(2)[out_of_fold.y_true])
    ranking = compare_with_best(
        {"majority": make_majority_metrics(out_of_fold), "z": perfect, "a": perfect}, metric
    )
    assert [(ranked.model, ranked.verdict) for ranked in ranking.ranked_models] == [
        ("z", Verdict.BEST),
        ("a", Verdict.TIED),
        ("majority", Verdict.WORSE),
    ]
    assert ranking.chance_test.is_significant
    assert ranking.ranked_models[2].adjusted_p == ranking.chance_test.adjusted_p
    assert ranking.bias_corrected_estimate.value == ranking.ranked_models[0].estimate.value
    assert 0 < ranking.ranked_models[0].max_regret < 0.05


def test_adjustment_and_bounds_match_tukey_and_dunnett_for_independent_models():
    out_of_fold = make_single_split_index(np.arange(4000) % 2)
    ranking = compare_with_best(
        {str(seed): make_noisy_metrics(out_of_fold, 1, seed) for seed in range(6)}, "roc_auc"
    )
    best, second, *_, last = ranking.ranked_models
    error = (last.difference_from_best.high - last.difference_from_best.low) / (2 * 1.96)
    tukey = stats.studentized_range.sf(last.difference_from_best.value / error * 2**0.5, 6, np.inf)
    assert last.adjusted_p == pytest.approx(tukey, abs=0.03)
    dunnett = 2.23  # one-sided, five comparisons
    assert best.max_regret == pytest.approx(
        dunnett * error - second.difference_from_best.value, abs=0.001
    )
    assert ranking.bias_corrected_estimate.value < best.estimate.value


def test_model_with_undefined_metric_is_not_ranked():
    out_of_fold = make_five_fold_index(np.arange(100) % 2)
    without_scores = OutOfFoldMetrics(out_of_fold, Prediction(out_of_fold.y_true))
    assert compare_with_best({"bare": without_scores}, "roc_auc") is None
    ranking = compare_with_best(
        {"bare": without_scores, "scored": make_noisy_metrics(out_of_fold, 1, 0)}, "roc_auc"
    )
    assert ranking.unranked_reasons == {"bare": "the model gives no scores"}
    with pytest.raises(UndefinedMetricError, match="never predicted"):
        make_majority_metrics(out_of_fold).compute_statistic("precision_macro")


def test_row_means_and_subgroups_have_intervals():
    out_of_fold = make_single_split_index(np.repeat([0, 1], [400, 200]))
    model_metrics = make_noisy_metrics(out_of_fold, 1, 0)
    predicted_positive, is_positive = model_metrics.prediction.classes == 1, out_of_fold.y_true == 1
    wilson = stats.binomtest(predicted_positive[is_positive].sum(), 200).proportion_ci(
        method="wilson"
    )
    assert get_limits(
        compute_confidence_interval(
            compute_mean_statistic(out_of_fold, predicted_positive, is_positive)
        )
    ) == pytest.approx(wilson, abs=1e-3)

    values = model_metrics.prediction.scores[:, 1]
    mean = Statistic(
        out_of_fold, values.mean(), (values - values.mean()) / 600, out_of_fold.row_weighted_size
    )
    assert get_limits(compute_confidence_interval(mean)) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )

    rows = np.arange(600) % 3 == 0
    subgroup_auc = OutOfFoldMetrics(
        out_of_fold.select_rows(rows), model_metrics.prediction.take(rows)
    ).compute_statistic("roc_auc")
    assert subgroup_auc.value == pytest.approx(
        metrics.roc_auc_score(is_positive[rows], values[rows])
    )


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("interval_coverage")


def test_intervals_have_nominal_coverage_and_beat_corrected_t_width(benchmark):
    results, corrected_t_widths = [], []
    for trial in benchmark.simulate_trials(benchmark.Scenario(100), benchmark.LEARNERS[::2], 150):
        models, true_scores = benchmark.score_cross_validation(trial)
        results.append(benchmark.check_intervals(models, true_scores))
        corrected_t_widths += [
            benchmark.check_corrected_t_interval(model_metrics, name, 0)[1]
            for model_metrics in models
            for name in benchmark.METRIC_NAMES
        ]
    covered, width, differences_covered = np.mean(results, axis=(0, 1, 2))
    assert min(covered, differences_covered) >= 0.93
    assert width <= 0.7 * np.mean(corrected_t_widths)


def test_equal_models_control_familywise_error_and_selection_bias(benchmark):
    trials = benchmark.simulate_trials(
        benchmark.Scenario(200), [benchmark.predict_with_lda] * 10, 100
    )
    holdouts = [holdout for trial in trials for holdout in benchmark.score_holdouts(trial, 1)]
    results = [benchmark.check_ranking(*holdout, "accuracy") for holdout in holdouts]
    any_worse_rate, bound_coverage, _, bias, corrected_bias, _ = np.mean(results, axis=0)
    assert any_worse_rate <= 0.06
    assert bound_coverage >= 0.95
    assert abs(corrected_bias) < bias / 3


def compute_friedman_p(table):
    return run_friedman_test([dict(zip("abcdefghij", row, strict=False)) for row in table]).p


def test_friedmans_test_is_exact():
    assert compute_friedman_p([[1, 0]] * 4) == 0.125
    table = np.array([[3, 1, 1], [2, 1, 0], [5, 6, 0], [1, 0, 0]])
    rank_sum_variances = [
        np.var(np.sum(permuted_ranks, axis=0))
        for permuted_ranks in product(*map(permutations, stats.rankdata(table, axis=1)))
    ]
    assert compute_friedman_p(table) == pytest.approx(
        np.mean(np.array(rank_sum_variances) >= rank_sum_variances[0] - 1e-9)
    )


def test_friedmans_test_approaches_chi_square_with_many_datasets():
    table = np.random.default_rng(0).normal(size=(30, 9)) + np.arange(9) / 15
    assert compute_friedman_p(table) == pytest.approx(
        stats.friedmanchisquare(*table.T).pvalue, abs=0.01
    )
