"""Holm's correction, Friedman's test and the logistic regression fit."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

from separatrix.metrics.classification import UndefinedMetricError
from separatrix.statistics.friedman import run_friedman_test
from separatrix.statistics.logistic_regression import fit_logistic_regression
from separatrix.statistics.multiple_testing import apply_holm_correction


def test_holm_correction_matches_worked_example():
    adjusted = apply_holm_correction(np.array([0.01, 0.04, 0.03, 0.005, 0.9]))
    assert adjusted == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_friedman_statistic_and_critical_difference_match_references():
    score_matrix = np.random.default_rng(0).integers(5, size=(14, 4)) + np.arange(4)
    dataset_scores = [dict(zip("abcd", row, strict=True)) for row in score_matrix]
    dataset_scores[0]["e"] = 1
    ranking = run_friedman_test(dataset_scores)
    assert ranking.statistic == pytest.approx(stats.friedmanchisquare(*score_matrix.T).statistic)
    expected_critical_difference = 2.569 * np.sqrt(4 * 5 / (6 * 14))
    assert ranking.critical_difference == pytest.approx(expected_critical_difference, abs=1e-3)
    assert ranking.excluded_models == ["e"]


@pytest.mark.parametrize("scale", [1e-4, 1, 100])
@pytest.mark.parametrize("is_fractional", [False, True])
def test_logistic_regression_with_offset_matches_statsmodels(scale, is_fractional):
    rng = np.random.default_rng(0)
    feature, offset = rng.normal(size=(2, 200))
    outcomes = (rng.random(200) < special.expit(2 * feature + offset)).astype(float)
    if is_fractional:
        outcomes = outcomes.clip(0.02, 0.99)
    design = sm.add_constant(scale * feature)
    expected = sm.GLM(outcomes, design, sm.families.Binomial(), offset=offset).fit(tol=1e-13)
    actual = fit_logistic_regression(design, outcomes, offset)
    np.testing.assert_allclose(actual.coefficients, expected.params, rtol=1e-8)
    np.testing.assert_allclose(actual.covariance, expected.cov_params(), rtol=1e-6)


@pytest.mark.parametrize(
    "feature, message",
    [
        ([-3, -2, -1, 1, 2, 3], "separate the classes"),
        ([-3, -2, 0, 0, 2, 3], "separate the classes"),  # quasi-complete separation
        ([-300, -200, -100, 100, 200, 300], "separate the classes"),
        ([2, 2, 2, 2, 2, 2], r"rank deficient \(rank 1 < 2\)"),
    ],
)
def test_logistic_regression_without_finite_unique_estimate_is_undefined(feature, message):
    design = np.column_stack([np.ones(6), feature])
    with pytest.raises(UndefinedMetricError, match=message):
        fit_logistic_regression(design, np.repeat([0.0, 1.0], 3))
