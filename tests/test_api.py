import json
from contextlib import chdir

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import make_mixed_frame

import separatrix
from separatrix import StudyError

LABELS = ["NA", "01", "=1+1", "<b>"]
QUICK = {"costs": [], "figures": {"dpi": 50, "formats": ["png"]}}
MODELS = {"logistic": {}, "stump": DecisionTreeClassifier(max_depth=1)}


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    with chdir(directory := tmp_path_factory.mktemp("python")):
        yield directory


def run_study(**settings):
    return separatrix.run(make_mixed_frame(labels=LABELS), target="label", **QUICK | settings)


def read_evaluation_manifests(results):
    files = results.folder.glob("receipts/evaluate/*/*.json")
    return {file.stem: json.loads(file.read_text())["finished"] for file in files}


def test_a_frame_runs_incrementally_and_loads_again(working_directory):
    results = run_study(models=MODELS)
    assert "logistic" in results.answer and results.answer in repr(results)
    assert results.report.is_file()
    assert set(results.table("classes")["class"]) == set(LABELS)
    new = make_mixed_frame(1, labels=LABELS)
    assert (results.model().predict(new).prediction == new.label).mean() > 0.4
    assert results.model("stump").predict(new).prediction.nunique() == 2
    assert "<th>model</th>" in results._repr_html_()
    loaded = separatrix.load(results.folder.relative_to(working_directory))
    pd.testing.assert_frame_equal(loaded.table("summary"), results.table("summary"))
    with pytest.raises(StudyError, match="Did you mean 'summary'"):
        results.table("sumary")

    before = read_evaluation_manifests(results)
    more = run_study(models=MODELS | {"majority": {}})
    assert before.items() < read_evaluation_manifests(more).items()
    assert set(more.table("summary").model) == {*MODELS, "majority"}

    fewer = run_study(models=["majority"])
    assert [path.stem for path in fewer.folder.glob("models/*/*")] == ["majority"]
    assert set(results.table("summary").model) == set(MODELS)
    assert results.model("stump").predict(new).prediction.nunique() == 2
    assert run_study(models=MODELS).folder == results.folder


def test_a_study_file_with_changes_gives_the_frames_numbers(working_directory):
    make_mixed_frame(labels=LABELS).to_csv("t.csv", index=False)
    (working_directory / "s.yaml").write_text("datasets: {data: {source: t.csv, target: label}}")
    from_file = separatrix.run("s.yaml", models=["logistic"], **QUICK)
    other = separatrix.run("s.yaml", models=["logistic", "majority"], **QUICK)
    assert read_evaluation_manifests(from_file).items() < read_evaluation_manifests(other).items()
    from_frame = run_study(models=["logistic"], name="named")
    pd.testing.assert_frame_equal(from_file.table("summary"), from_frame.table("summary"))
    run_study(models=["majority"], name="named")
    with pytest.raises(StudyError, match="was rebuilt since"):
        from_frame.table("summary")


@pytest.mark.parametrize(
    "data, settings, message",
    [
        (make_mixed_frame(), {"target": "lable"}, "Did you mean 'label'"),
        (make_mixed_frame(), {"target": "label", "modls": []}, "Did you mean 'models'"),
        (make_mixed_frame(), {"target": "label", "costs": [len]}, "name it under `plugins`"),
        (make_mixed_frame()[:0], {"target": "label"}, "empty"),
        (
            make_mixed_frame().to_numpy(),
            {"target": 0},
            "data must be a DataFrame, path or dict, got ndarray",
        ),
        ("absent.csv", {"target": "label"}, "no file absent.csv"),
        ({"datasets": {"a": {"source": "builtin:irs"}}}, {}, "Did you mean 'iris'"),
    ],
)
def test_failures_are_exceptions(data, settings, message, working_directory):
    with pytest.raises(StudyError, match=message):
        separatrix.run(data, **settings)


def test_loading_needs_a_finished_study(working_directory):
    with pytest.raises(StudyError, match="holds no finished study"):
        separatrix.load("results/none")
