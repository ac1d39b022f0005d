"""A results directory of format 2 opens, and can be rebuilt without losing an edit."""

import shutil

import pandas as pd
import pytest
from support import ROOT

import separatrix


@pytest.fixture
def stored_study(workspace):
    shutil.unpack_archive(ROOT / "tests/fixtures/format2/finished_study.zip", workspace.directory)
    return workspace


def test_its_answer_tables_and_models_open(stored_study):
    results = separatrix.load(stored_study.results)
    assert results.answer.startswith("Use logistic")
    assert set(results.table("summary").model) == {"logistic", "majority"}
    iris = pd.read_csv(ROOT / "data/builtin/iris.csv.gz")
    assert (results.model().predict(iris).prediction == iris.species).mean() > 0.95


def test_a_rebuild_backs_up_edits_even_after_a_partial_run(stored_study):
    edited_files = ["paper/methods.tex", "paper/iris/calibration.md", "figures/iris/scores.csv"]
    for name in edited_files:
        (stored_study.results / name).write_text(f"my {name}")
    # The rules that wrote those files have other names now, and are not part of this target.
    stored_study.run("results/study/tables/datasets.csv")
    stored_study.run()
    backups = (stored_study.results / "edited").rglob("*.*")
    assert sorted(path.read_text() for path in backups) == sorted(f"my {n}" for n in edited_files)
    assert separatrix.load(stored_study.results).answer.startswith("Use logistic")
    assert stored_study.run() == set()


def test_files_rebuilt_after_the_answer_are_refused(stored_study):
    model, table = "models/iris/logistic.model", "tables/datasets.csv"
    for _ in range(2):  # the second time, the same bytes are rebuilt
        stored_study.run(f"results/study/{model}", f"results/study/{table}", "--force")
        results = separatrix.load(stored_study.results)
        with pytest.raises(separatrix.StudyError, match=f"{model} was rebuilt after"):
            results.model()
        with pytest.raises(separatrix.StudyError, match=f"{table} was rebuilt after"):
            results.table("datasets")
        assert results.model("majority") and len(results.table("summary"))
        stored_study.run()
        results = separatrix.load(stored_study.results)
        assert results.model() and results.table("datasets").rows.item() == 150
