import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import Workspace, make_mixed_frame

from separatrix import load_model
from separatrix.cli import main

LABELS = ["NA", "01", "groß", "=1+1"]
TEXT = {"dtype": {"prediction": str}, "keep_default_na": False}


@pytest.fixture(scope="module")
def table_study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("start") / "my work", name="my_table")
    make_mixed_frame(labels=LABELS).to_csv(
        workspace.directory / "my table.csv", index=False, sep=";", decimal=","
    )
    (workspace.directory / "my_table.yaml").write_text("precious: true\n")
    workspace.name = "my_table-2"
    workspace.output = workspace.run_separatrix(
        "run", "my table.csv", "--target", "label", "--cores", "2"
    )
    return workspace


def get_model_file(workspace, name="logistic"):
    return workspace.results / "models" / "my_table" / f"{name}.model"


def test_one_command_writes_a_study_and_a_report(table_study):
    assert (table_study.directory / "my_table.yaml").read_text() == "precious: true\n"
    assert "its held-out accuracy is" in table_study.output
    assert "results/my_table-2/report.html" in table_study.output
    assert set(table_study.read_table("models").status) == {"ok"}
    again = table_study.run_separatrix("run", "my table.csv", "--target", "label")
    assert "Using the existing my_table-2.yaml" in again
    assert "Nothing to be done" in again


def test_every_saved_model_predicts_labels_as_written(table_study):
    frame = make_mixed_frame(labels=LABELS)
    for name in table_study.read_table("models").model:
        predicted = load_model(get_model_file(table_study, name)).predict(frame).prediction
        assert set(predicted) <= set(LABELS)
        assert (predicted == frame.label).mean() > (0.2 if name == "majority" else 0.35)


def test_prediction_goes_by_name_and_keeps_the_rows(table_study, tmp_path, capsys):
    frame = make_mixed_frame(1, 12, LABELS)
    expected = load_model(get_model_file(table_study)).predict(frame)
    new = frame.drop(columns="label").assign(extra="x").iloc[:, ::-1].rename(columns=str.upper)
    new.loc[4], new.loc[7, "COLOUR"] = np.nan, "never seen"
    new.to_csv(tmp_path / "new.csv", index=False)
    main(["predict", str(get_model_file(table_study)), str(tmp_path / "new.csv")])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), **TEXT)
    assert list(printed) == [
        "prediction",
        *(f"probability_{name}" for name in ["01", "=1+1", "groß", "NA"]),
    ]
    np.testing.assert_allclose(printed.iloc[:, 1:].sum(axis=1), np.ones(12))
    np.testing.assert_allclose(printed.drop([4, 7]).iloc[:, 1:], expected.drop([4, 7]).iloc[:, 1:])
    assert (
        printed.prediction.drop([4, 7]).tolist()
        == expected.prediction.drop([4, 7]).replace("=1+1", "'=1+1").tolist()
    )


def test_a_workbook_of_predictions_holds_text(table_study, tmp_path):
    main(
        [
            "predict",
            str(get_model_file(table_study)),
            str(table_study.directory / "my table.csv"),
            "-o",
            str(tmp_path / "out.xlsx"),
        ]
    )
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {(label, "s") for label in LABELS}


def test_prediction_names_missing_columns_and_spares_its_input(table_study, tmp_path):
    make_mixed_frame().drop(columns="weight").to_csv(new := tmp_path / "new.csv", index=False)
    with pytest.raises(SystemExit, match="missing: 'weight'"):
        main(["predict", str(get_model_file(table_study)), str(new)])
    with pytest.raises(SystemExit, match="would be lost"):
        main(["predict", str(get_model_file(table_study)), str(new), "-o", str(new)])


@pytest.mark.parametrize(
    "target, message", [("lable", "Did you mean 'label'"), ("weight", "looks continuous")]
)
def test_bad_input_stops_before_any_training(target, message, workspace):
    make_mixed_frame().to_csv(workspace.directory / "table.csv", index=False)
    output = workspace.run_separatrix("run", "table.csv", "--target", target, succeeds=False)
    assert message in output
    assert len(output.splitlines()) == 1
    assert [path.name for path in workspace.directory.iterdir()] == ["table.csv"]
    workspace.write_study({"datasets": {"table": {"source": "table.csv", "target": target}}})
    assert workspace.run(succeeds=False) <= {"plot_overview"}  # which needs no data
    assert message in workspace.output
    assert "Traceback" not in workspace.output
