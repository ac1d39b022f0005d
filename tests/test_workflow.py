"""What a user sees of small studies that really run."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, Workspace, make_mixed_frame

from separatrix.utils.io import compute_sha256

PLUGIN = """
def broken(scores, labels):
    raise RuntimeError("broken on purpose")

def sign_descent(state, step, softness=0.01):
    return state.weights - step * state.gradient / (abs(state.gradient) + softness)
"""
STUDY = {
    "plugins": ["mine.py"],
    "datasets": {
        "iris": {"source": "builtin:iris", "models": ["majority", "logistic", "adaline"]},
        "flawed": {"source": "flawed.csv", "target": "label", "costs": []},
    },
    "costs": ["least_squares", "perceptron", "broken"],
    "optimizers": {
        "newton": None,
        "sign_descent": None,
        "large_step": {"method": "gd", "step": 100},
    },
    "training": {"iterations": 100},
    "validation": {"metric": "accuracy"},
    "models": {
        "majority": None,
        "logistic": {"cost": "softmax", "tune": {"l2": [100, 10, 1]}, "metric": "log_loss"},
        "one_step": {"cost": "softmax", "optimizer": "lbfgs", "iterations": 1},
        "overpenalized": {"cost": "softmax", "l2": 1e9},
        "sampled": {"estimator": "sklearn.svm.SVC", "max_rows": 30},
        "nearest": {
            "estimator": "sklearn.neighbors.KNeighborsClassifier",
            "params": {"n_neighbors": 1},
        },
    },
    "checks": [
        {
            "name": "holds",
            "table": "datasets",
            "where": {"dataset": "iris"},
            "column": "rows",
            "equals": 150,
        },
        {
            "name": "too hopeful",
            "table": "runs",
            "where": {"optimizer": "newton", "cost": "least_squares"},
            "column": "test_accuracy",
            "min": 0.999,
        },
        {
            "name": "finds nothing",
            "table": "runs",
            "where": {"cost": "absent"},
            "column": "iterations",
            "min": 0,
        },
        {
            "name": "diverged",
            "table": "runs",
            "where": {"optimizer": "large_step"},
            "column": "test_accuracy",
            "min": 0,
        },
    ],
}


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("finished_study"))
    frame = make_mixed_frame(row_count=80, labels=["no", "no", "yes"])
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 30))).add_prefix("noise")
    frame = frame.join(noise).assign(outcome=(frame.label == "yes") * 1.5 + frame.index % 7 / 100)
    frame.to_csv(workspace.directory / "flawed.csv", index=False)
    (workspace.directory / "mine.py").write_text(PLUGIN)
    workspace.write_study(STUDY)
    workspace.run(succeeds=False)
    return workspace


def test_runs_show_divergence_and_failure_as_such(finished_study):
    runs = finished_study.read_table("runs").set_index(["cost", "optimizer"])
    assert runs.status["least_squares"].to_dict() == {
        "newton": "converged",
        "sign_descent": "stopped",
        "large_step": "diverged",
    }
    assert set(runs.status["broken"]) == {"failed"}
    assert set(runs.note["broken"]) == {"RuntimeError: broken on purpose"}
    assert runs.test_accuracy.isna().tolist() == runs.status.isin(["failed", "diverged"]).tolist()
    assert runs.final_cost["least_squares", "sign_descent"] == pytest.approx(
        runs.final_cost["least_squares", "newton"], rel=0.05
    )
    assert finished_study.read_table("not_applicable")[["cost", "optimizer"]].values.tolist() == [
        ["perceptron", "newton"]
    ]


def test_a_history_agrees_with_its_run(finished_study):
    history = pd.read_csv(finished_study.results / "histories/iris/perceptron-sign_descent.csv")
    run = (
        finished_study.read_table("runs")
        .query("cost == 'perceptron' and optimizer == 'sign_descent'")
        .iloc[0]
    )
    assert history.iteration.tolist() == list(range(int(run.iterations) + 1))
    assert 1 - history.misclassified.min() / 120 == pytest.approx(run.train_accuracy)
    assert 1 - history.test_misclassified[run.kept_iteration] / 30 == pytest.approx(
        run.test_accuracy
    )
    assert (history.filter(regex="^misclassified_").sum(axis=1) == history.misclassified).all()


def test_scores_follow_from_the_out_of_fold_predictions(finished_study):
    predicted = finished_study.read_table("out_of_fold/iris")
    assert (
        predicted.label
        == pd.read_csv(ROOT / "data/builtin/iris.csv.gz").species[predicted.row].values
    ).all()
    by_fold = (
        (predicted.label == predicted.prediction).groupby([predicted.model, predicted.fold]).mean()
    )
    scores = (
        finished_study.read_table("scores").query("dataset == 'iris'").set_index(["model", "fold"])
    )
    np.testing.assert_allclose(scores.accuracy[by_fold.index], by_fold)
    summary = (
        finished_study.read_table("summary")
        .query("dataset == 'iris'")
        .set_index(["model", "metric"])
    )
    assert summary["mean"]["adaline", "accuracy"] == pytest.approx(by_fold["adaline"].mean())
    assert np.isnan(summary["mean"]["adaline", "log_loss"])
    assert summary.note["adaline", "log_loss"] == "the model gives no probabilities"


@pytest.mark.parametrize(
    "kind, words",
    [
        ("leak", "'outcome' alone"),
        ("no better than majority", "overpenalized"),
        ("grid edge", "logistic (l2=1)"),
        ("not converged", "one_step"),
        ("approximated", "sampled"),
    ],
)
def test_the_report_notices(kind, words, finished_study):
    notices = finished_study.read_table("notices")
    assert words in " ".join(notices.query("dataset == 'flawed' and kind == @kind").notice)
    assert notices.query("dataset == 'iris' and kind == @kind").empty


def test_failed_checks_fail_the_run_and_leave_the_report(finished_study):
    assert finished_study.read_table("checks").passed.tolist() == [True, False, False, False]
    assert "3 of 4 checks failed" in finished_study.output
    assert "too hopeful" in (finished_study.results / "report.html").read_text()
    assert finished_study.run(succeeds=False) == set()


def test_provenance_has_hashes_and_settings(finished_study):
    provenance = json.loads((finished_study.results / "provenance.json").read_text())
    sha256 = compute_sha256(finished_study.directory / "flawed.csv")
    assert provenance["data"]["flawed"]["sha256"] == sha256
    assert (
        provenance["settings"]["datasets"]["iris"]["runs"]["perceptron-large_step"]["recipe"]["l2"]
        == 1e-4
    )
    assert provenance["versions"]["numpy"] == np.__version__
    assert sha256 in (finished_study.results / "report.html").read_text()


def test_a_metric_that_some_models_lack(workspace):
    study = {
        "datasets": {"iris": {"source": "builtin:iris"}},
        "costs": [],
        "models": ["logistic", "adaline"],
    }
    workspace.write_study(study | {"validation": {"metric": "log_loss"}})
    workspace.run("results/study/tables/models.csv", "results/study/tables/notices.csv")
    assert workspace.read_table("models").tuned_by.tolist() == ["accuracy", "log_loss"]
    assert workspace.read_table("comparisons").model.tolist() == ["logistic"]
    assert {"not ranked", "tuning"} <= set(workspace.read_table("notices").kind)


def test_another_working_directory(workspace):
    workspace.write_study(
        {"datasets": {"t": {"source": "t.csv", "target": "label"}}, "costs": [], "models": {}}
    )
    make_mixed_frame().to_csv(workspace.directory / "t.csv", index=False)
    workspace.run("--directory", "else where")
    assert (workspace.directory / "else where/results/study/report.html").exists()
    assert not workspace.results.exists()
