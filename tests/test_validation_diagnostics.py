"""Miscalibration and overfitting are each reported where they exist, and not for each other."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from stages import run_analysis_stages

from separatrix.diagnostics.base import DiagnosticKind

MODELS = {"plain": {"cost": "softmax"}}


def make_cohort(seed, row_count=2000, slope=1.0, intercept=-1.0, feature_count=2):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, feature_count))).add_prefix("x")
    risks = expit(intercept + slope * (frame.x0 + frame.x1))
    return frame.assign(label=(rng.random(row_count) < risks).astype(int))


def get_messages(directory, frame, test_frame):
    study = run_analysis_stages(directory, frame, MODELS, test_frame, positive=1, importance_rows=0)
    diagnostics = study.comparison.diagnostics + study.analysis.diagnostics
    return {diagnostic.kind: diagnostic.message for diagnostic in diagnostics}


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ({"slope": 0.6}, "too extreme, with a calibration slope of 0."),
        ({"slope": 0.2}, "too extreme"),
        ({"slope": 1.8}, "not extreme enough"),
        ({"intercept": 1}, "too low on average for the class '1'"),
        ({"intercept": -2}, "too high on average for the class '1'"),
    ],
)
def test_shifted_cohort_is_miscalibration_and_not_overfitting(shift, expected, tmp_path):
    messages = get_messages(tmp_path, make_cohort(0), make_cohort(1, **shift))
    assert expected in messages[DiagnosticKind.MISCALIBRATION]
    assert DiagnosticKind.OVERFITTING not in messages


@pytest.mark.parametrize(
    "test_frame",
    [make_cohort(1), make_cohort(1, 30_000, slope=0.9), make_cohort(1, 40, slope=0.7)],
    ids=["calibrated", "significant but small", "large but not significant"],
)
def test_negligible_or_uncertain_miscalibration_is_not_reported(test_frame, tmp_path):
    assert DiagnosticKind.MISCALIBRATION not in get_messages(tmp_path, make_cohort(0), test_frame)


def test_another_base_rate_is_not_overfitting_in_a_small_cohort(tmp_path):
    settings = {"intercept": -2.5, "feature_count": 16}
    population = make_cohort(1, 4000, **settings)
    case_control_sample = population.groupby("label").head(400)
    messages = get_messages(tmp_path, make_cohort(0, 300, **settings), case_control_sample)
    assert DiagnosticKind.OVERFITTING not in messages


def test_overfitting_is_reported_with_a_test_file(tmp_path):
    frame, test_frame = (make_cohort(seed, 150, feature_count=80) for seed in (0, 1))
    assert DiagnosticKind.OVERFITTING in get_messages(tmp_path, frame, test_frame)
