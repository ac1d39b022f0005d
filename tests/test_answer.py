"""The recommendation and its caveats under default settings."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score
from stages import run_analysis_stages
from support import ROOT, read_test_dataset

from separatrix import StudyError
from separatrix.data.duplicate_rows import find_duplicate_rows
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splits import build_inner_fold_masks
from separatrix.model_selection.splitters import draw_grid_split, draw_splits
from separatrix.reporting.manuscript.macros import _collect_model_values

ONE_NEIGHBOR = {"neighbours": {"params": {"n_neighbors": 1}}}
FOREST = {"forest": {"params": {"n_estimators": 20}}}


def make_frame(row_count=200, signal=1.0, prevalence=0.5, seed=0):
    rng = np.random.default_rng(seed)
    is_positive = rng.permutation(row_count) < prevalence * row_count
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])
    return frame.assign(
        a=frame.a + signal * is_positive, label=np.where(is_positive, "yes", "no")
    ).round(4)


@pytest.mark.parametrize("duplicated_rows", ["all", "rare"])
def test_duplicates_stay_on_one_side_of_every_split(duplicated_rows, tmp_path):
    frame = make_frame(signal=0, prevalence=0.35)
    duplicates = [frame, frame] if duplicated_rows == "all" else [frame[frame.label == "yes"]]
    repeated = pd.concat([frame, *duplicates])
    study = run_analysis_stages(tmp_path, repeated, ONE_NEIGHBOR)
    assert study.get_summary_row("neighbours", "roc_auc")["ci_low"] < 0.5
    assert study.comparison.answer.startswith("No model is shown to beat guessing")
    splits, dataset = study.evaluations.splits, study.evaluations.dataset
    grid_split = draw_grid_split(dataset, SplitConfig(holdout=0.2), 0)
    for assignment in (
        *splits.assignments,
        splits.refit_inner_folds,
        grid_split.assignments[0] >= 0,
    ):
        assert pd.Series(assignment, repeated.index).groupby(level=0).nunique().max() == 1
    assert repeated.index[grid_split.get_test_indices(0)].is_unique


def test_fixed_split_is_kept_and_its_leakage_is_reported(tmp_path):
    study = run_analysis_stages(tmp_path, pd.concat([make_frame()] * 2), ONE_NEIGHBOR, split_seed=1)
    assert "These scores are optimistic" in study.comparison.answer
    assert "duplicates" in {diagnostic.kind for diagnostic in study.comparison.diagnostics}


@pytest.mark.parametrize(
    "column_count, level_count, row_count", [(3, 2, 300), (6, 3, 500), (10, 2, 1000)]
)
def test_coincidentally_equal_rows_are_not_duplicates(column_count, level_count, row_count):
    values = (
        np.random.default_rng(0).integers(level_count, size=(row_count, column_count)).astype(float)
    )
    assert find_duplicate_rows(values, (values[:, 0] > 0).astype(int)) is None


def test_detected_groups_are_kept_together_and_reported(tmp_path):
    rng = np.random.default_rng(0)
    frame = make_frame(60, signal=0).assign(patient_id=[f"P{n}" for n in range(60)])
    visits = pd.concat([frame] * 4)
    visits[["a", "b", "c"]] += rng.normal(0, 0.01, (240, 3))
    answer = run_analysis_stages(tmp_path, visits, ONE_NEIGHBOR).comparison.answer
    assert answer.startswith("No model is shown to beat guessing")
    assert "Rows with the same 'patient_id' were kept together" in answer
    assert "1.00 with that leak" in answer and "`validation.group: false`" in answer


def test_saved_model_reproduces_test_file_score(tmp_path):
    test_frame = make_frame(seed=1)
    study = run_analysis_stages(tmp_path, make_frame(), FOREST, test_frame)
    probabilities = study.load_predictor("forest").predict(test_frame).probability_yes
    reported = study.get_summary_row("forest", "roc_auc")
    assert roc_auc_score(test_frame.label, probabilities) == pytest.approx(reported["mean"])
    assert reported["ci_low"] < reported["mean"] < reported["ci_high"] < 0.9


def test_rare_outcome_uses_auc_and_suggests_threshold(tmp_path):
    study = run_analysis_stages(
        tmp_path, make_frame(1000, prevalence=0.05), ["majority", "logistic", "tree"]
    )
    answer = study.comparison.answer
    assert answer.startswith("Use logistic: its held-out ROC AUC")
    assert "always guessing 'no' has an accuracy of 0.950" in answer
    assert "threshold: 0.05" in answer
    assert set(study.get_table("importance").metric) == {"roc_auc"}
    assert study.get_table("models").set_index("model").tuned_by["tree"] == "roc_auc"


def test_folds_missing_a_class_are_pooled(tmp_path):
    study = run_analysis_stages(
        tmp_path, make_frame(100, prevalence=0.03), ["majority"], metric="balanced_accuracy"
    )
    assert study.get_summary_row("majority", "balanced_accuracy")["mean"] == 0.5
    frame = make_frame().assign(site=["tiny"] * 3 + ["north", "south"] * 98 + ["north"])
    study = run_analysis_stages(tmp_path, frame, ["logistic"], fold_column="site")
    evaluations = study.evaluations
    pooled_accuracy = accuracy_score(
        evaluations.y_true, evaluations.models["logistic"].prediction.classes
    )
    assert study.get_summary_row("logistic", "accuracy")["mean"] == pytest.approx(pooled_accuracy)
    assert any("'tiny'" in diagnostic.message for diagnostic in study.comparison.diagnostics)


def test_exact_tie_recommends_simplest_model(tmp_path):
    iris = pd.read_csv(ROOT / "data/builtin/iris.csv.gz").rename(columns={"species": "label"})
    models = {
        "majority": {},
        "logistic": {},
        "a_forest": {"estimator": "sklearn.ensemble.ExtraTreesClassifier"},
    }
    study = run_analysis_stages(tmp_path, iris[:100], models, metric="roc_auc")
    assert study.comparison.answer.startswith("Use logistic")
    assert "ties exactly with a_forest" in study.comparison.answer
    assert study.get_table("comparisons").set_index("model").verdict.to_dict() == {
        "logistic": "ties with the best",
        "a_forest": "ties with the best",
        "majority": "worse",
    }


def test_significantly_worse_simple_model_is_not_recommended(tmp_path):
    frame = make_frame(400)
    frame["label"] = np.where(frame.b * frame.c > 0, "yes", "no")
    study = run_analysis_stages(tmp_path, frame, FOREST | {"logistic": {}})
    assert study.comparison.recommended_model == "forest"
    assert "by more than chance" in study.comparison.answer


def test_average_adds_its_members_and_equals_their_mean(tmp_path):
    study = run_analysis_stages(tmp_path, frame := make_frame(120), FOREST | {"average": {}})
    members, probabilities = (
        ["boosting", "forest", "logistic"],
        study.evaluations.positive_probabilities,
    )
    np.testing.assert_allclose(
        probabilities["average"], np.mean([probabilities[name] for name in members], 0)
    )
    saved_probabilities = {
        name: study.load_predictor(name).predict(frame).probability_yes for name in probabilities
    }
    np.testing.assert_allclose(
        saved_probabilities["average"], np.mean([saved_probabilities[name] for name in members], 0)
    )


def test_unknown_class_in_tuned_class_weight_is_rejected(tmp_path):
    model = {"cost": "softmax", "tune": {"class_weight": [{"yes": 1}, {"yse": 3}]}}
    with pytest.raises(StudyError, match=r"unknown class 'yse'\. Did you mean 'yes'"):
        run_analysis_stages(tmp_path, make_frame(), {"weighted": model})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("holdout", [None, 0.3])
def test_time_series_splits_train_only_on_earlier_rows(holdout, seed, tmp_path):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(40, size=300), "D")
    make_frame(300).assign(seen=days, subject=rng.integers(200, size=300)).to_csv(
        tmp_path / "t.csv", index=False
    )
    dataset = read_test_dataset(tmp_path / "t.csv", "label", {"time": "seen", "group": "subject"})
    splits = draw_splits(dataset, SplitConfig(holdout=holdout), 0)
    assert len(splits) == (1 if holdout else 5)
    assert [field.name for field in dataset.schema.fields] == ["a", "b", "c"]
    index_pairs = [
        (splits.get_train_indices(i), splits.get_test_indices(i)) for i in range(len(splits))
    ]
    for assignment in (*splits.assignments, splits.refit_inner_folds):
        rows = np.flatnonzero(assignment >= 0)
        index_pairs += [
            (rows[train_mask], rows[test_mask])
            for train_mask, test_mask in zip(
                *build_inner_fold_masks(assignment[rows], True), strict=True
            )
        ]
    for train_rows, test_rows in index_pairs:
        assert days[train_rows].max() < days[test_rows].min()
        assert not set(dataset.groups[train_rows]) & set(dataset.groups[test_rows])


def test_a_model_named_best_keeps_its_own_macros(tmp_path):
    models = {"best": {"cost": "softmax", "drop": ["a"]}, "logistic": {}}
    study = run_analysis_stages(tmp_path, make_frame(), models)
    dataset_results = SimpleNamespace(
        **vars(study.comparison), comparison=study.comparison, config=SimpleNamespace(models=models)
    )
    macros = _collect_model_values(dataset_results)
    assert macros["best", "accuracy"] == f"{study.get_summary_row('best', 'accuracy')['mean']:.3f}"
    assert macros["(best)", "accuracy"] == macros["logistic", "accuracy"]
    assert macros["(best)", "name"] == "logistic" and ("best", "name") not in macros
