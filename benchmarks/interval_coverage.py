"""Simulates the coverage of intervals, and the error rates of comparisons between equal models.

Not named coverage.py: numba imports the package of that name, and would find this file.
"""

import numpy as np
from scipy import special
from simulated import (
    FOLD_COUNT,
    LEARNERS,
    METRIC_NAMES,
    Scenario,
    predict_with_forest,
    predict_with_lda,
    predict_with_nearest_centroid,
    predict_with_neighbors,
    simulate_trial,
)
from timing import print_heading, print_row

from separatrix.comparison.out_of_fold import build_out_of_fold_index
from separatrix.model_selection.splits import Splits
from separatrix.statistics.intervals import compute_confidence_interval, compute_paired_difference
from separatrix.statistics.metric_estimates import OutOfFoldMetrics
from separatrix.statistics.multiple_comparisons import Verdict, compare_with_best

IMBALANCED = (0.95, 0.05)
# (scenario, learners, trial count)
COVERAGE_CASES = {
    "100 rows": (Scenario(100), LEARNERS, 600),
    "100 rows, noise": (Scenario(100, distance=0), LEARNERS, 600),
    "100 rows, AUC 0.99": (Scenario(100, distance=3.5), LEARNERS, 600),
    "100 rows, 5% rare": (Scenario(100, IMBALANCED), LEARNERS, 600),
    "100 rows, 3 repeats": (Scenario(100, repeat_count=3), LEARNERS, 300),
    "100 rows, 150 features": (
        Scenario(100, distance=2.2, feature_count=150),
        [predict_with_nearest_centroid] * 3,
        300,
    ),
    "300 rows in 30 groups": (Scenario(300, group_count=30), LEARNERS, 600),
    "300 rows, 3 classes": (Scenario(300, (0.6, 0.3, 0.1)), LEARNERS, 400),
    "1,000 rows, 5% rare": (Scenario(1000, IMBALANCED), LEARNERS, 400),
    "5,000 rows": (Scenario(5000), LEARNERS, 300),
}
# The sizes, and roughly the event rates, of a trial at four sites.
UNEVEN_SITES = ((164, 0.22), (413, 0.10), (22, 0.09), (3, 0.05))
SITE_CASES = {
    "4 sites of 3 to 413 rows": (Scenario(602, distance=0.8, sites=UNEVEN_SITES), 400),
    "4 sites of 3 to 413 rows, noise": (Scenario(602, distance=0, sites=UNEVEN_SITES), 400),
    "12 sites of 10 rows": (Scenario(120, sites=((10, 0.1), (10, 0.3), (10, 0.6)) * 4), 300),
}
# (scenario, learner, trial count, metric)
EQUAL_MODEL_CASES = {
    "linear, 100 rows": (Scenario(100), predict_with_lda, 600, "accuracy"),
    "linear, 100 rows, noise": (Scenario(100, distance=0), predict_with_lda, 600, "roc_auc"),
    "linear, 1,000 rows": (Scenario(1000), predict_with_lda, 400, "accuracy"),
    "linear, 300 rows, 5% rare": (Scenario(300, IMBALANCED), predict_with_lda, 600, "roc_auc"),
    "linear, 300 rows in 30 groups": (
        Scenario(300, group_count=30),
        predict_with_lda,
        600,
        "roc_auc",
    ),
    "neighbours, 300 rows": (Scenario(300), predict_with_neighbors, 300, "accuracy"),
    "forests, 100 rows": (Scenario(100), predict_with_forest, 200, "roc_auc"),
}


def simulate_trials(scenario, learners, trial_count):
    return (simulate_trial(scenario, learners, seed) for seed in range(trial_count))


def score_cross_validation(trial):
    """Each model's `OutOfFoldMetrics`, and the true scores of shape (models, metrics)."""
    out_of_fold = build_out_of_fold_index(trial.classes, trial.splits, trial.groups)
    models = [OutOfFoldMetrics(out_of_fold, prediction) for prediction in trial.predictions]
    return models, trial.true_scores.mean(axis=1)


def score_holdouts(trial, holdout_count=2):
    """The same for each of the first folds as a single split, if it contains every class."""
    splits = trial.splits
    for split in range(holdout_count):
        holdout = Splits(
            splits.assignments[[split]],
            splits.repeats[:1],
            splits.folds[:1],
            splits.refit_inner_folds,
        )
        out_of_fold = build_out_of_fold_index(trial.classes, holdout, trial.groups)
        if out_of_fold.test_class_counts.all():
            rows = splits.test_split_indices == split
            predictions = [prediction.take(rows) for prediction in trial.predictions]
            models = [OutOfFoldMetrics(out_of_fold, prediction) for prediction in predictions]
            yield models, trial.true_scores[:, split]


def check_corrected_t_interval(model, metric_name, true_score):
    """Whether Nadeau and Bengio's corrected t interval covers `true_score`, and its width."""
    scores = np.array([fold.compute_metric(metric_name) for fold in model.folds])
    scores = scores[~np.isnan(scores)]
    standard_error = np.sqrt((1 / len(scores) + 1 / (FOLD_COUNT - 1)) * scores.var(ddof=1))
    half_width = special.stdtrit(len(scores) - 1, 0.975) * standard_error
    low, high = np.clip([scores.mean() - half_width, scores.mean() + half_width], 0, 1)
    return low <= true_score <= high, high - low


def check_intervals(models, true_scores):
    """Return an array of shape (models, metrics, 3).

    The last axis holds whether the interval covers the true score, its width, and whether the
    interval of the difference from the previous model covers the true difference.
    """
    results = np.zeros((len(models), len(METRIC_NAMES), 3))
    for metric_index, metric_name in enumerate(METRIC_NAMES):
        statistics = [model.compute_statistic(metric_name) for model in models]
        true_values = true_scores[:, metric_index]
        for index, statistic in enumerate(statistics):
            estimate = compute_confidence_interval(statistic)
            difference = compute_paired_difference(statistic, statistics[index - 1])
            true_difference = true_values[index] - true_values[index - 1]
            results[index, metric_index] = (
                estimate.low <= true_values[index] <= estimate.high,
                estimate.high - estimate.low,
                difference.low <= true_difference <= difference.high,
            )
    return results


def check_ranking(models, true_scores, metric_name):
    """One trial's values for the last six columns of the table of equal models."""
    ranking = compare_with_best(dict(enumerate(models)), metric_name)
    true_values = true_scores[:, METRIC_NAMES.index(metric_name)]
    true_regrets = true_values.max() - true_values
    best, corrected = ranking.ranked_models[0], ranking.bias_corrected_estimate
    return (
        any(ranked.verdict is Verdict.WORSE for ranked in ranking.ranked_models),
        all(true_regrets[ranked.model] <= ranked.max_regret for ranked in ranking.ranked_models),
        ranking.chance_test.is_significant,
        best.estimate.value - true_values[best.model],
        corrected.value - true_values[best.model],
        corrected.low <= true_values[best.model] <= corrected.high,
    )


def _format_percent_range(proportions):
    return f"{100 * proportions.min():.1f}–{100 * proportions.max():.1f}"


def _print_coverage_table():
    print_heading(
        "Coverage in %, from the lowest to the highest of 3 models × 3 metrics",
        *("Setting", "Tables", "5 folds", "Holdout", "Differences, 5 folds"),
        *("Differences, holdout", "Corrected t", "Width against corrected t"),
    )
    mean_widths = []
    for name, (scenario, learners, trial_count) in COVERAGE_CASES.items():
        kfold_results, holdout_results, t_results = [], [], []
        for trial in simulate_trials(scenario, learners, trial_count):
            models, true_scores = score_cross_validation(trial)
            kfold_results.append(check_intervals(models, true_scores))
            holdout_results += [check_intervals(*holdout) for holdout in score_holdouts(trial)]
            t_results += [
                check_corrected_t_interval(model, metric_name, true_score)
                for model, model_scores in zip(models, true_scores, strict=True)
                for metric_name, true_score in zip(METRIC_NAMES, model_scores, strict=True)
            ]
        kfold_coverage, kfold_widths, kfold_paired_coverage = np.mean(kfold_results, axis=0).T
        holdout_coverage, _, holdout_paired_coverage = np.mean(holdout_results, axis=0).T
        t_coverage, t_widths = np.reshape(t_results, (trial_count, -1, 2)).mean(axis=0).T
        mean_widths.append((kfold_widths.mean(), t_widths.mean()))
        coverages = (
            kfold_coverage,
            holdout_coverage,
            kfold_paired_coverage,
            holdout_paired_coverage,
            t_coverage,
        )
        width_ratio = kfold_widths.mean() / t_widths.mean()
        print_row(name, trial_count, *map(_format_percent_range, coverages), f"{width_ratio:.2f}")
    print(f"\nMean width against corrected t: {np.divide(*np.mean(mean_widths, axis=0)):.2f}")


def check_site_intervals(trial):
    """For ROC AUC, an array of shape (models, 4).

    The last axis holds the estimate's error, the error of pooling all rows, and whether the
    intervals of the score and of the difference from the previous model cover the true values.
    """
    models, _ = score_cross_validation(trial)
    out_of_fold = models[0].out_of_fold
    # The true score weights each site's fit as the estimate does, by its rows' stratum.
    row_weights = np.zeros(len(out_of_fold.y_true))
    for stratum in out_of_fold.ranking_strata:
        row_weights[stratum.row_indices] = stratum.weight / len(stratum.row_indices)
    split_weights = np.bincount(out_of_fold.split_indices, row_weights)
    true_scores = np.average(trial.true_scores, axis=1, weights=split_weights)
    auc_index = METRIC_NAMES.index("roc_auc")
    covered, _, difference_covered = check_intervals(models, true_scores)[:, auc_index].T
    estimates = [model.compute_statistic("roc_auc").value for model in models]
    pooled = [
        out_of_fold.pool_predictions(model.prediction).compute_metric("roc_auc") for model in models
    ]
    errors = np.array([estimates, pooled]) - true_scores[:, auc_index]
    return np.column_stack([*errors, covered, difference_covered])


def print_site_table():
    print_heading(
        "ROC AUC with folds by site, from the lowest to the highest of 3 models",
        *("Setting", "Tables", "Bias", "Bias if pooled", "Coverage, %", "Differences, %"),
    )
    for name, (scenario, trial_count) in SITE_CASES.items():
        trials = simulate_trials(scenario, LEARNERS, trial_count)
        results = np.mean(list(map(check_site_intervals, trials)), axis=0).T
        biases = (f"{errors.min():+.3f} to {errors.max():+.3f}" for errors in results[:2])
        print_row(name, trial_count, *biases, *map(_format_percent_range, results[2:]))


def _print_equal_models_table():
    print_heading(
        "Ten equal models, in 5 folds / in a holdout",
        *("Setting", "Metric", "Tables", "Any worse, %", "All bounds hold, %", "Beats guessing, %"),
        *("Winner's bias", "Corrected", "Its coverage, %"),
    )
    percent, bias = (100, ".1f"), (1, "+.3f")
    column_formats = [percent, percent, percent, bias, bias, percent]
    for name, (scenario, learner, trial_count, metric_name) in EQUAL_MODEL_CASES.items():
        kfold_results, holdout_results = [], []
        for trial in simulate_trials(scenario, [learner] * 10, trial_count):
            kfold_results.append(check_ranking(*score_cross_validation(trial), metric_name))
            for holdout in score_holdouts(trial, 1):
                holdout_results.append(check_ranking(*holdout, metric_name))
        kfold_means, holdout_means = np.mean(kfold_results, 0), np.mean(holdout_results, 0)
        cells = [
            f"{scale * kfold_mean:{format_spec}} / {scale * holdout_mean:{format_spec}}"
            for kfold_mean, holdout_mean, (scale, format_spec) in zip(
                kfold_means, holdout_means, column_formats, strict=True
            )
        ]
        print_row(name, metric_name, trial_count, *cells)


def run():
    _print_coverage_table()
    print_site_table()
    _print_equal_models_table()
    errors = (f"{100 * np.sqrt(0.95 * 0.05 / n):.1f} from {n}" for n in (200, 300, 400, 600))
    print(f"\nMonte Carlo standard error of 95% or 5%, in points: {', '.join(errors)} tables.")
