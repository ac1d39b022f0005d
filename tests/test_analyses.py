"""The analyses of a prediction model, checked against statsmodels and scikit-learn."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit, logit
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from stages import run_analysis_stages

from separatrix import StudyError
from separatrix.reporting.manuscript.analysis_tables import (
    ANALYSIS_TABLE_FORMATTERS,
    describe_learning_curve_gain,
    format_equations,
)

UNPENALIZED = {"cost": "softmax", "l2": 0}
MODELS = {"full": UNPENALIZED, "base": UNPENALIZED | {"drop": ["marker"]}}
ESTIMATE_COLUMNS = ["estimate", "ci_low", "ci_high"]


def make_cohort(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 12, row_count).round(1),
            "marker": rng.gamma(2, 100, row_count).round(1),
            "stage": rng.choice(["I", "II", "III"], row_count, p=[0.2, 0.5, 0.3]),
            "site": rng.choice(["north", "south", "island"], row_count, p=[0.5, 0.48, 0.02]),
        }
    )
    log_odds = -5.5 + 0.04 * frame.age + 0.008 * frame.marker + 0.8 * (frame.stage == "III")
    return frame.assign(label=(rng.random(row_count) < expit(log_odds)).astype(int))


@pytest.fixture(scope="module")
def external_validation(tmp_path_factory):
    validation = {"contrasts": [["full", "base"]], "threshold": 0.25, "subgroups": ["site", "age"]}
    test_frame = make_cohort(500, 1).replace({"site": {"south": "abroad"}})
    study = run_analysis_stages(
        tmp_path_factory.mktemp("v"),
        make_cohort(),
        MODELS,
        test_frame,
        {"drop": ["site"]},
        **validation,
    )
    return study, test_frame.assign(
        risk=study.load_predictor("full").predict(test_frame).probability_1
    )


def get_full_model_rows(study, table_name, index_columns):
    return study.get_table(table_name).query("model == 'full'").set_index(index_columns)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("positive", [0, 1])
def test_odds_ratios_match_statsmodels(positive, grouped, tmp_path):
    frame = make_cohort().drop(columns="site").assign(family=np.arange(600) // 4)
    validation = {"group": "family"} if grouped else {"group": False}
    dataset = {"drop": ["family"]}
    study = run_analysis_stages(
        tmp_path,
        frame,
        {"full": UNPENALIZED},
        None,
        dataset,
        positive=positive,
        reference={"stage": "I"},
        **validation,
    )
    covariance_options = (
        {"cov_type": "cluster", "cov_kwds": {"groups": frame.family}} if grouped else {}
    )
    frame["y"] = (frame.label == positive) * 1
    reference_fit = smf.logit("y ~ age + marker + stage", frame).fit(disp=0, **covariance_options)
    expected = np.exp(pd.concat([reference_fit.params, reference_fit.conf_int()], axis=1)).iloc[
        [0, 3, 4, 1, 2]
    ]
    actual = get_full_model_rows(study, "odds_ratios", "term")
    outcome = f"label = {positive}"
    for name in ("odds_ratios", "calibration"):
        assert set(study.get_table(name)["class"]) == {str(positive)}
    for name in ("odds_ratios", "calibration", "thresholds"):
        assert outcome in " ".join(ANALYSIS_TABLE_FORMATTERS[name](study.analysis).header)
    assert outcome in next(format_equations(study.analysis))
    assert list(actual.index) == [
        "(intercept)",
        "age",
        "marker",
        "stage: II vs I",
        "stage: III vs I",
    ]
    # statsmodels' sandwich has a further factor for the number of parameters.
    np.testing.assert_allclose(actual[ESTIMATE_COLUMNS], expected, rtol=6e-3 if grouped else 1e-4)
    if not grouped:
        np.testing.assert_allclose(actual.p, reference_fit.pvalues.iloc[[0, 3, 4, 1, 2]], rtol=1e-3)


def test_equation_reproduces_saved_model_probabilities(tmp_path):
    frame = make_cohort().drop(columns="site")
    frame.loc[::9, "age"] = np.nan
    study = run_analysis_stages(tmp_path, frame, {"logistic": {}}, recalibrate=True)
    (text,) = format_equations(study.analysis)
    recalibration, linear_predictor = re.search(r"z = (.*), and s = (.*?)\. A term", text).groups()
    linear_predictor = re.sub(r"\[stage is (\w+)\]", r"(stage == '\1')", linear_predictor)
    linear_predictor = linear_predictor.replace("[age is missing]", "is_age_missing")
    frame["is_age_missing"] = frame.age.isna()
    imputed = frame.fillna({"age": float(re.search(r"counts as: age ([\d.]+),", text)[1])})
    score = eval(linear_predictor.replace("×", "*").replace("−", "-"), dict(imputed.items()))
    probabilities = expit(eval(recalibration.replace("×", "*"), {"s": score}))
    np.testing.assert_allclose(
        probabilities, study.load_predictor("logistic").predict(frame).probability_1, atol=1e-5
    )
    odds_ratios = study.get_table("odds_ratios")
    assert odds_ratios.ci_low.isna().all() and odds_ratios.note.str.contains("penalty").all()


def test_separation_and_collinearity_are_reported(tmp_path):
    frame = make_cohort().assign(months=lambda data: data.age * 12)
    frame.loc[frame.site == "island", "label"] = 0
    study = run_analysis_stages(tmp_path, frame, {"full": UNPENALIZED})
    actual = get_full_model_rows(study, "odds_ratios", "term")
    assert actual.note["site: island vs north"].startswith("separation")
    assert actual.note[["age", "months"]].str.startswith("not identified").all()
    expected_statuses = {"site: island vs north": "separated", "age": "aliased", "marker": "ok"}
    assert dict(actual.status[list(expected_statuses)]) == expected_statuses
    cells = {
        row[1]: row[2] for row in ANALYSIS_TABLE_FORMATTERS["odds_ratios"](study.analysis).rows
    }
    assert (cells["site: island vs north"], cells["age"]) == ("separated", "aliased")
    assert actual.estimate[actual.note.notna()].isna().all()
    reference_fit = smf.logit(
        "label ~ age + marker + stage + site", frame[frame.site != "island"]
    ).fit(disp=0)
    np.testing.assert_allclose(
        actual.loc["marker", ["ci_low", "ci_high"]].astype(float),
        np.exp(reference_fit.conf_int().loc["marker"]),
        rtol=1e-5,
    )
    assert "separation" in {diagnostic.kind for diagnostic in study.analysis.diagnostics}


def test_calibration_matches_statsmodels(external_validation):
    study, test_frame = external_validation
    actual = get_full_model_rows(study, "calibration", "measure")
    log_odds, family = logit(test_frame.risk), sm.families.Binomial()
    slope_fit = sm.GLM(test_frame.label, sm.add_constant(log_odds), family).fit()
    intercept_fit = sm.GLM(
        test_frame.label, np.ones(len(test_frame)), family, offset=log_odds
    ).fit()
    for measure, reference_fit in {"slope": slope_fit, "intercept": intercept_fit}.items():
        expected = [reference_fit.params.iloc[-1], *reference_fit.conf_int().iloc[-1]]
        np.testing.assert_allclose(
            actual.loc[measure, ESTIMATE_COLUMNS].astype(float), expected, atol=0.003
        )
    assert actual.estimate["observed_to_expected"] == pytest.approx(
        test_frame.label.sum() / test_frame.risk.sum()
    )


def test_threshold_is_reported_saved_and_applied(external_validation):
    study, test_frame = external_validation
    predicted_positive, actual = (
        test_frame.risk >= 0.25,
        get_full_model_rows(study, "thresholds", "measure").estimate,
    )
    assert (study.load_predictor("full").predict(test_frame).prediction == "1").equals(
        predicted_positive
    )
    assert actual.to_dict() == pytest.approx(
        {
            "sensitivity": recall_score(test_frame.label, predicted_positive),
            "specificity": recall_score(test_frame.label, predicted_positive, pos_label=0),
            "ppv": precision_score(test_frame.label, predicted_positive),
            "npv": precision_score(test_frame.label, predicted_positive, pos_label=0),
            "net_benefit": (
                test_frame.label[predicted_positive].sum()
                - (1 - test_frame.label[predicted_positive]).sum() / 3
            )
            / 500,
        }
    )


def test_contrast_is_paired_and_base_model_omits_dropped_column(external_validation):
    study, test_frame = external_validation
    base_probabilities = (
        study.load_predictor("base").predict(test_frame.drop(columns="marker")).probability_1
    )
    row, rng = study.get_table("contrasts").iloc[0], np.random.default_rng(0)

    def compute_auc_difference(rows):
        y_true = test_frame.label[rows]
        return roc_auc_score(y_true, test_frame.risk[rows]) - roc_auc_score(
            y_true, base_probabilities[rows]
        )

    assert row.estimate == pytest.approx(compute_auc_difference(np.arange(500)))
    bootstrap_error = np.std(
        [compute_auc_difference(rng.integers(500, size=500)) for _ in range(300)]
    )
    assert (row.ci_high - row.ci_low) / 2 == pytest.approx(1.96 * bootstrap_error, rel=0.12)
    assert "marker" not in set(study.get_table("importance").query("model == 'base'").column)


def test_subgroups_accept_dropped_and_numeric_columns(external_validation):
    study, test_frame = external_validation
    actual = get_full_model_rows(study, "subgroups", ["column", "value"])
    for site in ("north", "abroad"):
        subgroup = test_frame[test_frame.site == site]
        assert actual.estimate["site", site] == pytest.approx(
            roc_auc_score(subgroup.label, subgroup.risk)
        )
    assert actual.too_small["site"].to_dict() == {"abroad": False, "island": True, "north": False}
    assert len(actual.rows["age"]) == 4 and actual.rows["age"].sum() == 500


def test_cohort_table_matches_pandas(external_validation):
    study, test_frame = external_validation
    actual = study.get_table("cohort").fillna({"level": ""}).set_index(["column", "level", "group"])
    assert actual["median"]["age", "", "validation"] == test_frame.age.median()
    assert actual["count"]["stage", "II", "development"] == (make_cohort().stage == "II").sum()
    combined = pd.concat([make_cohort(), test_frame])
    assert actual.q3["marker", "", "label = 1"] == pytest.approx(
        combined.marker[combined.label == 1].quantile(0.75)
    )


@pytest.mark.parametrize("threshold", ["youden", {"sensitivity": 0.9}, {"specificity": 0.9}])
def test_threshold_and_recalibration_do_not_depend_on_test_labels(threshold, tmp_path):
    models = {
        "full": UNPENALIZED,
        "svm": {"estimator": "sklearn.svm.SVC"},
        "both": {"members": ["full", "other"]},
        "other": {"cost": "softmax"},
    }
    test_frame = make_cohort(2000, 1)
    flipped_study, study = (
        run_analysis_stages(
            tmp_path,
            make_cohort(),
            models,
            variant,
            threshold=threshold,
            recalibrate=True,
            importance_rows=0,
        )
        for variant in (test_frame.assign(label=1 - test_frame.label), test_frame)
    )
    for name in models:
        flipped_result, model_result = (
            variant.evaluations.models[name] for variant in (flipped_study, study)
        )
        assert flipped_result.postprocessor == model_result.postprocessor
        assert (
            model_result.postprocessor.recalibration
            and 0 < model_result.postprocessor.threshold < 1
        )
        np.testing.assert_equal(
            flipped_result.prediction.probabilities, model_result.prediction.probabilities
        )
        np.testing.assert_allclose(
            study.load_predictor(name).predict(test_frame).probability_1,
            study.evaluations.positive_probabilities[name],
        )
    for measure, expected in threshold.items() if isinstance(threshold, dict) else []:
        assert get_full_model_rows(study, "thresholds", "measure").estimate[
            measure
        ] == pytest.approx(expected, abs=0.06)


def test_intervals_account_for_groups(tmp_path):
    """Duplicating each row within its group adds no information."""
    frame, widths = make_cohort(300).assign(subject=np.arange(300)), []
    for repeat_count in (1, 3):
        study = run_analysis_stages(
            tmp_path,
            pd.concat([frame] * repeat_count),
            {"full": UNPENALIZED},
            group="subject",
            threshold=0.3,
        )
        actual = pd.concat([study.get_table("thresholds"), study.get_table("calibration")])
        widths.append(actual.ci_high - actual.ci_low)
    np.testing.assert_allclose(widths[1], widths[0], rtol=0.15)


def test_learning_curve_increases_on_small_data(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 60))).add_prefix("x")
    frame["label"] = frame.sum(axis=1) > 0
    study = run_analysis_stages(
        tmp_path, frame, {"full": {"cost": "softmax", "l2": 0.01}}, learning_curve=True
    )
    curve = study.get_table("learning_curve")
    np.testing.assert_allclose(curve.rows, [40, 80, 160, 320], atol=2)
    assert curve.estimate.is_monotonic_increasing
    assert curve.estimate.iloc[-1] == study.get_summary_row("full", "accuracy")["mean"]
    assert describe_learning_curve_gain(study.analysis).endswith("would probably help.")


@pytest.mark.parametrize(
    "models, validation, message",
    [
        (MODELS, {"threshold": 1.2}, "`threshold` cannot be 1.2"),
        (MODELS, {"threshold": {"sensitivity": 90}}, "`threshold` cannot be"),
        (MODELS, {"contrasts": [["full", "bsae"]]}, "Did you mean 'base'"),
        (MODELS, {"subgroups": ["sight"]}, "unknown subgroups column 'sight'"),
        (MODELS, {"reference": {"stage": "IV"}}, "level of 'stage'"),
        (MODELS, {"time": "stage"}, "`time` needs dates or numbers"),
        ({"m": UNPENALIZED | {"drop": ["makrer"]}}, {}, "models.m: .*Did you mean 'marker'"),
        (
            MODELS | {"few": UNPENALIZED | {"max_features": 1}},
            {"contrasts": ["full", "few"]},
            "no contrast",
        ),
        (
            MODELS,
            {"threshold": 0.2, "dataset": {"target": "stage"}},
            "`threshold` is for two classes",
        ),
    ],
)
def test_invalid_settings_raise_specific_errors(models, validation, message, tmp_path):
    with pytest.raises(StudyError, match=message):
        run_analysis_stages(tmp_path, make_cohort(100), models, **validation)


def test_contrast_with_failed_model_has_note_and_no_estimate(tmp_path):
    models = {"full": UNPENALIZED, "broken": {"estimator": "absent.Model"}}
    study = run_analysis_stages(tmp_path, make_cohort(100), models, contrasts=[["full", "broken"]])
    assert study.get_table("contrasts").estimate.isna().all()
    diagnostic = study.analysis.diagnostics[0]
    assert "broken has no result" in diagnostic.message
    assert "broken" in diagnostic.models
