"""Value labels in the files of SPSS, Stata and R, and the header rows of Orange."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from rdata.conversion.to_r import ConverterFromPythonToR, build_r_list
from support import make_mixed_frame, read_test_dataset
from tables import get_column_values, get_parse_messages, get_row_labels, write_table_file
from test_inference_input import fit_saved_model

from separatrix.data.config import LabelFileConfig, ReadOptions
from separatrix.data.inference_input import encode_table, read_new_table
from separatrix.data.schema import Schema
from separatrix.data.value_coding import infer_value_coding
from separatrix.data.value_decoding import decode_new_table

# Shuffled, so that no periodic column is a recoding of the label.
FRAME = make_mixed_frame(row_count=60)[["weight", "label"]].sample(
    frac=1, random_state=0, ignore_index=True
)
SURVEY = FRAME.assign(
    age=[999, *range(20, 49)] * 2, agree=[1, 2, 3, 4, 5, 9] * 10, district=[1, 2, 3, -9] * 15
)
SURVEY_LABELS = {
    "age": {999: "Refused"},
    "agree": {1: "Not at all", 5: "Fully", 9: "Don't know"},
    "district": {1: "Central", 2: "Central", 3: "Hill", -9: "No answer"},
}


def write_labelled_file(path, frame, labels):
    write_file = getattr(pyreadstat, f"write_{path.suffix[1:]}")
    write_file(frame, path, variable_value_labels=labels)
    return path


@pytest.mark.parametrize(
    "labels, unlabelled_codes, expected",
    [
        ({999: "Refused"}, range(18, 90), [999]),
        ({999: "geweigerd", -1: "onbekend"}, range(90), [999, -1]),
        ({1: "low", 5: "high", 6: "Don't know"}, [2, 3, 4], [6]),
        ({1: "low", 5: "high", 9: "vet ikke"}, [2, 3, 4], [9]),
        ({1: "ja", 2: "nej", -8: "ved ikke", -9: "-9. uoplyst"}, [], [-8, -9]),
        ({1: "a", 2: "b", 8: "8. DK", 99: "Other"}, [], [8]),
        # Answers
        ({99: "99 or older"}, range(18, 80), []),
        ({1: "low", 9: "high"}, range(2, 8), []),
        ({-3: "bad", 3: "good"}, range(-2, 3), []),
        (dict(zip(range(-3, 4), "abcdefg", strict=True)), [], []),
        ({-1: "control", 1: "case"}, [], []),
        ({0: "None"}, range(1, 30), []),
        ({1: "Granted", 2: "Withdrawn", 3: "Refused"}, [], []),
    ],
)
def test_nonresponse_codes(labels, unlabelled_codes, expected):
    assert infer_value_coding(labels, [*labels, *unlabelled_codes]).missing_codes == expected


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_nonresponses_are_missing_and_shared_labels_stay_apart(extension, tmp_path):
    path = write_labelled_file(tmp_path / f"data.{extension}", SURVEY, SURVEY_LABELS)
    dataset = read_test_dataset(path, "label")
    assert get_column_values(dataset, "age")[:3] == [None, 20, 21]
    assert get_column_values(dataset, "agree")[:6] == [1, 2, 3, 4, 5, None]
    assert get_column_values(dataset, "district")[:4] == [
        "Central (1)",
        "Central (2)",
        "Hill",
        None,
    ]
    assert "'age' ('Refused')" in get_parse_messages(dataset)["no answer"]
    assert get_column_values(read_test_dataset(path, "label", as_written=["age"]), "age")[0] == 999
    assert Schema.from_json(json.loads(json.dumps(dataset.schema.to_json()))) == dataset.schema


@pytest.mark.parametrize("in_label_file", [False, True])
def test_nonresponse_in_the_target_is_no_class(in_label_file, tmp_path):
    frame = FRAME.assign(name=[f"s{index}" for index in range(60)], label=[1, 2, -9] * 20)
    labels = {"label": {1: "huur", 2: "koop", -9: "geweigerd"}}
    path, settings = write_labelled_file(tmp_path / "data.dta", frame, labels), {}
    if in_label_file:
        settings = {"labels": LabelFileConfig(str(path), "name")}
        path = write_table_file(tmp_path, frame[["name", "weight"]])
    dataset = read_test_dataset(path, "label", {"test_file": path}, **settings)
    assert get_row_labels(dataset) == ["huur", "koop"] * 40
    assert "'geweigerd' (20 rows, a non-response)" in get_parse_messages(dataset)["stray labels"]
    listed = read_test_dataset(path, "label", classes=["huur", "geweigerd"], **settings)
    assert listed.class_counts.tolist() == [20, 20]


def test_new_rows_are_decoded_as_in_training(tmp_path):
    path = write_labelled_file(tmp_path / "data.sav", SURVEY, SURVEY_LABELS)
    model = fit_saved_model(path)
    rows = SURVEY.iloc[[0, 4, 6, 11]]  # every value of `agree` has a label
    expected = model.predict(path).iloc[rows.index].probability_yes.to_numpy()
    recoded_labels = SURVEY_LABELS | {"district": {1: "Central", 7: "Hill", -1: "No answer"}}
    recoded_labels["age"] = {-7: "Not asked"}
    recoded_rows = rows.replace({"district": {3: 7, -9: -1}, "age": {999: -7}})
    label_rows = rows.assign(
        age=["Refused", 23, 25, 30], district=["Central (1)", "Central (1)", "Hill", "No answer"]
    )
    for source in (
        write_labelled_file(tmp_path / "same.sav", rows, SURVEY_LABELS),
        write_labelled_file(tmp_path / "unlabelled.dta", rows, {}),
        write_labelled_file(tmp_path / "recoded.sav", recoded_rows, recoded_labels),
        write_table_file(tmp_path, rows, "codes.csv"),
        write_table_file(tmp_path, label_rows, "labels.csv"),
        rows,
    ):
        np.testing.assert_allclose(model.predict(source).probability_yes, expected, err_msg=source)


def test_labelled_rows_follow_a_schema_without_codings(tmp_path):
    frame = SURVEY.replace(999, 20).assign(district=["Central", "Hill"] * 30)
    dataset = read_test_dataset(write_table_file(tmp_path, frame), "label", categorical=["agree"])
    schema = replace(dataset.schema, value_codings={})
    path = write_labelled_file(tmp_path / "new.sav", SURVEY.iloc[[0, 6]], SURVEY_LABELS)
    table = decode_new_table(read_new_table(path, ReadOptions(), schema), schema)
    values, _ = encode_table(table, ReadOptions(), schema)
    np.testing.assert_array_equal(values[:, 1:], [[np.nan, 0, 0], [25, 0, 1]])


def test_orange_header_declares_types_and_flags(tmp_path):
    frame = FRAME.assign(
        ground=["dry soil", "wet soil"] * 30, shaded=[0, 0, 1] * 20, plot=np.arange(60) % 7 / 2
    )
    names, *lines = frame.to_csv(index=False, sep="\t").splitlines()
    header = [names, "c\td\tdry\\ soil wet\\ soil\t0 1\tc", "unit=kg\tclass\t\t\tmeta"]
    path = write_table_file(tmp_path, "\n".join([*header, *lines]), "data.tab")
    dataset = read_test_dataset(path, "label")
    assert get_row_labels(dataset) == FRAME.label.tolist()
    levels = {spec.name: spec.levels for spec in dataset.schema.fields}
    assert levels == {"weight": [], "ground": ["dry soil", "wet soil"], "shaded": ["0", "1"]}
    assert read_test_dataset(path, "label", keep=["plot"]).schema.fields[-1].name == "plot"


def test_letters_in_the_data_are_no_orange_header(tmp_path):
    frame = pd.DataFrame({"cap": list("dcsm") * 10, "label": list("cmmc") * 10})
    assert len(read_test_dataset(write_table_file(tmp_path, frame), "label").classes) == 40


def test_declared_missing_values_apply_to_new_rows(tmp_path):
    frame = FRAME.assign(income=[-99, 10, 35, 900] * 15)
    ranges = {"income": [-99, {"lo": 800, "hi": np.inf}]}
    pyreadstat.write_sav(frame, path := tmp_path / "data.sav", missing_ranges=ranges)
    model = fit_saved_model(path)
    exported = write_table_file(tmp_path, frame)
    pd.testing.assert_frame_equal(model.predict(exported), model.predict(path))
    dataset = read_test_dataset(path, "label", {"test_file": exported})
    assert get_column_values(dataset, "income") == [None, 10, 35, None] * 30


def set_r_attributes(r_object, attributes):
    pairs = [
        (ConverterFromPythonToR().convert_to_r_sym(key), value) for key, value in attributes.items()
    ]
    r_object.attributes = build_r_list(pairs)
    r_object.info.attributes, r_object.info.object = True, "class" in attributes
    return r_object


def test_haven_labels_in_an_r_file(tmp_path):
    converter = ConverterFromPythonToR()
    convert_value = converter.convert_to_r_object
    r_data = converter.convert_to_r_data(SURVEY.astype({"label": object}))
    for name, labels in SURVEY_LABELS.items():
        names = convert_value(np.array([*labels.values()]))
        codes = set_r_attributes(convert_value(np.array([*labels], float)), {"names": names})
        column = r_data.object.value[SURVEY.columns.get_loc(name)]
        set_r_attributes(column, {"labels": codes, "class": convert_value("haven_labelled")})
    rdata.unparser.unparse_file(path := tmp_path / "data.rds", r_data)
    expected_path = write_labelled_file(tmp_path / "data.sav", SURVEY, SURVEY_LABELS)
    dataset, expected = (read_test_dataset(source, "label") for source in (path, expected_path))
    assert dataset.schema == expected.schema
    np.testing.assert_array_equal(dataset.values, expected.values)
