"""Missing indicators and iterative imputation, checked against scikit-learn and statsmodels."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from in_process_study import InProcessStudy
from scipy.special import expit
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.preprocessing import StandardScaler
from stages import run_analysis_stages
from test_preprocessing import build_design, make_numeric_features
from test_shared_fits import run_search, score_separate_fits
from test_validation import make_dataset_and_splits, make_trainer

from separatrix.config.data_validation import validate_dataset
from separatrix.errors import StudyError
from separatrix.model_selection.shared_design import SharedDesignFolds
from separatrix.model_selection.splits import build_inner_fold_masks
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.reporting.manuscript.analysis_tables import format_equations
from separatrix.reporting.manuscript.methods_text import build_methods_text

UNPENALIZED = {"cost": "softmax", "l2": 0}


def make_informative_frame(row_count=400):
    """`smoker` is 1 or blank, and `lactate` is measured more often before an event."""
    rng = np.random.default_rng(0)
    age, lactate = rng.normal(60, 10, row_count), rng.normal(2, 0.5, row_count)
    is_smoker, is_measured = rng.random((2, row_count)) < 0.5
    label = rng.random(row_count) < expit(3 * is_smoker + 2 * is_measured - 2.5)
    return pd.DataFrame(
        {
            "age": age.round(1),
            "smoker": np.where(is_smoker, 1, np.nan),
            "lactate": np.where(is_measured, lactate.round(2), np.nan),
            "label": label.astype(int),
        }
    )


def make_study(directory, frame, **content):
    frame.to_csv(directory / "t.csv", index=False)
    datasets = {"t": {"source": "t.csv", "target": "label"}}
    return InProcessStudy({"datasets": datasets, "costs": [], "models": []} | content, directory)


def generate_incomplete_values(seed, row_count=120, column_count=6):
    """Correlated columns on different scales. Column 0 is complete in the first 100 rows."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 3)) @ rng.normal(size=(3, column_count))
    values = (values + rng.normal(size=values.shape)) * 10 ** rng.uniform(-3, 3, column_count) + 5
    is_missing = rng.random(values.shape) < rng.uniform(0.05, 0.4, column_count)
    is_missing[:100, 0], is_missing[100::2, 0] = False, True
    return np.where(is_missing, np.nan, values)


def test_indicators_match_scikit_learn():
    values = generate_incomplete_values(0)
    expected = SimpleImputer(strategy="median", add_indicator=True).fit(values[:100])
    actual = build_design(values, np.arange(100), scale="none", missing_indicator=True)
    np.testing.assert_allclose(actual, expected.transform(values))


@pytest.mark.parametrize(("setting", "expected"), [("auto", [3]), (True, [1, 2, 3]), (False, [])])
def test_only_training_rows_decide_the_indicators(setting, expected):
    values = np.random.default_rng(0).normal(size=(40, 5))
    values[np.arange(40)[:, None] < [0, 1, 4, 5, 20]] = values[20:] = np.nan
    features, config = make_numeric_features(5), PreprocessingConfig(missing_indicator=setting)
    names = Preprocessor.fit(values, np.arange(20), features, config).get_column_names(features)
    assert names[5:] == [f"x{index} is missing" for index in expected]


def test_missingness_is_selected_ranked_and_named(tmp_path):
    models = {"logistic": {}, "tree": {}, "selected": {"cost": "softmax", "select": 1}}
    study = run_analysis_stages(tmp_path, make_informative_frame(), models)
    for name in models:
        assert study.get_summary_row(name, "roc_auc")["mean"] > 0.72
    importance = study.get_table("importance").query("model == 'logistic'")
    assert importance.sort_values("importance").column.tolist() == ["age", "lactate", "smoker"]
    results = study.evaluations.models
    assert results["selected"].coefficients.names == ["smoker is missing"]
    assert (results["tree"].tree["column"], results["tree"].tree["level"]) == ("smoker", "missing")
    new_rows = pd.DataFrame({"smoker": [1, np.nan], "other": 0})
    assert study.load_predictor("selected").predict(new_rows).prediction.tolist() == ["1", "0"]


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_odds_ratios_and_the_equation_include_the_indicators(scale, tmp_path):
    frame = make_informative_frame()
    study = run_analysis_stages(tmp_path, frame, {"m": UNPENALIZED | {"scale": scale}}, positive=1)
    design = pd.DataFrame(
        {
            "(intercept)": 1.0,
            "age": frame.age,
            "smoker: missing vs observed": 1.0 * frame.smoker.isna(),
            "lactate": frame.lactate.fillna(frame.lactate.median()),
            "lactate: missing vs observed": 1.0 * frame.lactate.isna(),
        }
    )
    reference = sm.Logit(frame.label, design).fit(disp=0)
    actual = study.get_table("odds_ratios").set_index("term")
    assert actual.index.tolist() == design.columns.tolist()
    expected = np.exp(np.column_stack([reference.params, reference.conf_int()]))
    np.testing.assert_allclose(actual[["estimate", "ci_low", "ci_high"]], expected, rtol=1e-3)
    [equation] = format_equations(study.analysis)
    weight = re.search(r"− ([\d.]+) × \[smoker is missing\]", equation)[1]
    assert -float(weight) == pytest.approx(reference.params.iloc[2], rel=1e-3)
    assert f"lactate {frame.lactate.median():.7g}." in equation


@pytest.mark.parametrize("start", [[0.5, 0, 0, -0.25], [0.5, 0, 0, -0.25, 0, 0]])
def test_start_may_omit_the_indicators(start, tmp_path):
    frame = make_informative_frame()
    training = {"start": start, "record_weights": True, "iterations": 2}
    models = {"m": {"cost": "softmax", "start": start}}
    study = make_study(
        tmp_path, frame, costs=["softmax"], optimizers=["gd"], training=training, models=models
    )
    validate_dataset(study.dataset, study.dataset_config.build_requirements([]))
    [run] = study.run_inputs.runs
    assert run.trajectory.weights[0].tolist() == [[0.5, 0, 0, -0.25, 0, 0]]
    assert study.model_inputs.evaluations.models["m"].status == "ok"


@pytest.mark.parametrize("setting", ["auto", True, False])
def test_a_shared_design_gives_each_fold_its_own_indicators(setting, tmp_path):
    frame = make_informative_frame(120)
    frame.loc[frame.index[frame.label == 1][:6], "age"] = np.nan  # fewer than 5 in some folds
    dataset, splits = make_dataset_and_splits(frame, tmp_path)
    trainer = make_trainer(
        cost="softmax", metric="log_loss", tune={"l2": [1, 0.01]}, missing_indicator=setting
    )
    masks = build_inner_fold_masks(splits.refit_inner_folds, is_time_series=False)
    assert (masks[0] @ (1 * frame.age.isna())).min() < 5
    assert SharedDesignFolds.from_dataset(dataset, np.arange(120), *masks, trainer.config.prepare)
    actual = run_search(trainer, dataset, splits).scores
    np.testing.assert_allclose(actual, score_separate_fits(trainer, dataset, splits), atol=1e-4)


def test_the_methods_text_mentions_indicators_only_where_they_exist(tmp_path):
    def build_text(frame, **prepare):
        study = make_study(tmp_path, frame, models=["logistic"], prepare=prepare)
        return "".join(map(str, build_methods_text(study.study_results)))

    frame = make_informative_frame(100)
    assert "at least 5 training rows also got a missing-value indicator" in build_text(frame)
    assert "indicator" not in build_text(frame.fillna(0))
    text = build_text(frame, missing_indicator=False, fill="iterative")
    assert "indicator" not in text
    assert "imputed with chained Bayesian ridge regressions" in text


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "column_count"), [(0, 2), (1, 6), (2, 6), (3, 12), (4, 3)])
def test_iterative_imputation_matches_scikit_learn(seed, column_count):
    values = generate_incomplete_values(seed, column_count=column_count)
    scaler = StandardScaler().fit(values[:100])
    imputer = IterativeImputer().fit(scaler.transform(values[:100]))
    settings = {"fill": "iterative", "scale": "none", "missing_indicator": False}
    actual = scaler.transform(build_design(values, np.arange(100), **settings))
    np.testing.assert_allclose(actual, imputer.transform(scaler.transform(values)), atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_iterative_imputation_accepts_degenerate_columns():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    single = np.append([1, 2], np.full(28, np.nan))
    values = np.column_stack([first, second, first + second, np.ones(30), np.nan * first, single])
    values[:3, 2] = np.nan
    design = build_design(values, fill="iterative", scale="none")
    assert np.isfinite(design).all()
    np.testing.assert_allclose(design[:, 2], first + second, atol=1e-4)
    for columns in ([2], [3], []):
        assert np.isfinite(build_design(values[:, columns], fill="iterative")).all()


def test_iterative_imputation_is_saved_and_not_reported_as_a_constant(tmp_path):
    frame = make_informative_frame()
    frame["lactate"] += frame.age / 10
    models = {"m": UNPENALIZED | {"fill": "iterative"}}
    study = run_analysis_stages(tmp_path, frame[:300], models, frame[300:])
    expected = study.evaluations.models["m"].prediction.probabilities[:, 1]
    np.testing.assert_allclose(
        study.load_predictor("m").predict(frame[300:]).probability_1, expected
    )
    [equation] = format_equations(study.analysis)
    assert "counts as" not in equation
    assert "imputes a missing value of age and lactate" in equation


def test_iterative_imputation_of_a_wide_table_is_refused_before_training(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 101))).add_prefix("x")
    frame["label"] = np.arange(20) % 2
    models = {"logistic": {"tune": {"fill": ["median", "iterative"]}}}
    study = make_study(tmp_path, frame, models=models)
    with pytest.raises(StudyError, match="up to 100 numeric columns, got 101"):
        validate_dataset(study.dataset, study.dataset_config.build_requirements([]))
    models = {"logistic": {"columns": ["x0", "x1"]}, "majority": {}}
    study = make_study(tmp_path, frame, models=models, prepare={"fill": "iterative"})
    validate_dataset(study.dataset, study.dataset_config.build_requirements([]))
    assert {result.status for result in study.model_inputs.evaluations.models.values()} == {"ok"}
