"""A column of subject identifiers is detected as the group, and an ordinary feature is not."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, read_test_dataset
from tables import get_parse_messages, write_table_file

from separatrix.data.audit.decisions import DecisionKind


def make_visit_frame(
    seed, id_format="P{:03}", name="v", unbalanced=False, shuffled=False, fixed_label=True
):
    """Each subject has either a constant label (`fixed_label`) or two constant features."""
    rng = np.random.default_rng(seed)
    subject_indices = np.repeat(np.arange(60), rng.geometric(0.25, 60) if unbalanced else 4)
    row_count = len(subject_indices)
    frame = pd.DataFrame({name: [id_format.format(n + 1) for n in subject_indices]})
    frame[["a", "b"]] = rng.normal(size=(row_count, 2)).round(2)
    if not fixed_label:
        frame["years"] = rng.integers(20, 80, 60)[subject_indices]
        frame["sex"] = rng.choice(["f", "m"], 60)[subject_indices]
    frame["label"] = (
        rng.integers(2, size=60)[subject_indices]
        if fixed_label
        else rng.integers(2, size=row_count)
    )
    return frame.sample(frac=1, random_state=seed) if shuffled else frame


@pytest.mark.parametrize("fixed_label", [True, False])
@pytest.mark.parametrize("shuffled", [True, False])
@pytest.mark.parametrize("unbalanced", [True, False])
@pytest.mark.parametrize("id_format", ["P{:03}", "{}", "77{}031"])
def test_group_column_is_detected_by_values(id_format, unbalanced, shuffled, fixed_label, tmp_path):
    for seed in range(3):
        frame = make_visit_frame(seed, id_format, "v", unbalanced, shuffled, fixed_label)
        dataset = read_test_dataset(write_table_file(tmp_path, frame), "label")
        assert dataset.parse_report.detected_group_column == "v"
        assert "v" not in [field.name for field in dataset.schema.fields]
        assert pd.factorize(dataset.groups)[0].tolist() == pd.factorize(frame.v)[0].tolist()


@pytest.mark.parametrize("name", ["patient_id", "SubjectID", "Participant", "mouse no.", "ID"])
def test_group_column_is_detected_by_name(name, tmp_path):
    frame = make_visit_frame(0).drop(columns="v").assign(**{name: np.arange(240) % 8})
    assert (
        read_test_dataset(
            write_table_file(tmp_path, frame), "label"
        ).parse_report.detected_group_column
        == name
    )


@pytest.mark.parametrize("sort_column", [None, "years", "zip", "kind", "label"])
@pytest.mark.parametrize("has_names", [True, False])
def test_ordinary_features_are_not_groups(has_names, sort_column, tmp_path):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        years, location = rng.integers(18, 80, 400), rng.zipf(1.5, 400) % 60
        frame = pd.DataFrame(
            {
                "years": years,
                "decade": years // 10,
                "pension": (years * 30 + rng.normal(size=400) * 9).round(),
                "year": rng.integers(1990, 2020, 400),
                "zip": 10_000 + 37 * location,
                "country": [f"land {n % 25}" for n in location],
                "kind": [f"K{n}" for n in rng.integers(30, size=400)],
                "site_id": np.arange(400) // 16,
                "subject": rng.choice(["art", "law", "maths", "music", "latin", "sport"], 400),
                "person": rng.poisson(2, 400),
                "label": years > 50,
            }
        )
        frame = frame.sort_values(sort_column) if sort_column else frame
        if not has_names:
            frame.columns = [*(f"x{n}" for n in range(10)), "label"]
        for table in (frame, pd.concat([frame] * 3)):
            assert (
                read_test_dataset(
                    write_table_file(tmp_path, table), "label"
                ).parse_report.detected_group_column
                is None
            )


@pytest.mark.parametrize("key", ["keep", "columns", "categorical"])
def test_requesting_the_column_overrides_detection(key, tmp_path):
    dataset = read_test_dataset(
        write_table_file(tmp_path, make_visit_frame(0)), "label", **{key: ["v"]}
    )
    assert (dataset.groups, dataset.schema.fields[0].name) == (None, "v")


def test_detection_with_validation_keys(tmp_path):
    path = write_table_file(tmp_path, make_visit_frame(0).assign(part=np.arange(240) // 80))
    assert (
        "`validation.group: false`"
        in get_parse_messages(read_test_dataset(path, "label", drop=["v"]))["subjects"]
    )
    assert read_test_dataset(path, "label", {"group": False}).groups is None
    assert len(set(read_test_dataset(path, "label", {"group": "part"}).groups)) == 3
    for split_columns in ({"fold_column": "part"}, {"test_file": path}):
        dataset = read_test_dataset(path, "label", split_columns)
        assert dataset.parse_report.detected_group_column == "v"
        assert len(dataset.groups) == len(dataset.classes)
        assert dataset.schema.fields[0].name == "a"


def test_identifiers_sorted_by_class_are_detected(tmp_path):
    frame = make_visit_frame(0, "{}").assign(label=np.arange(240) // 120)
    assert (
        read_test_dataset(
            write_table_file(tmp_path, frame), "label"
        ).parse_report.detected_group_column
        == "v"
    )


@pytest.mark.parametrize("name, value_count", [("PT", 40), ("pid", 7), ("child no", 6)])
def test_ambiguous_name_is_not_sufficient(name, value_count, tmp_path):
    cells = np.random.default_rng(0).geometric(2 / value_count, 240) % value_count
    frame = make_visit_frame(0).drop(columns="v").assign(**{name: cells})
    assert read_test_dataset(write_table_file(tmp_path, frame), "label").groups is None


def test_row_with_missing_identifier_is_its_own_group(tmp_path):
    frame = make_visit_frame(0, name="patient")
    frame.loc[[0, 9], "patient"] = ""
    assert len(set(read_test_dataset(write_table_file(tmp_path, frame), "label").groups)) == 62


def test_built_in_datasets_have_no_groups():
    for path in (ROOT / "data" / "builtin").glob("*.csv.gz"):
        assert read_test_dataset(path).groups is None, path


def test_detection_on_public_files(public_data, tmp_path):
    for name, metadata in json.loads((public_data / "real.json").read_text()).items():
        layout = {"sheet": metadata.get("sheet")}
        assert (
            read_test_dataset(public_data / "real" / name, metadata["target"], layout=layout).groups
            is None
        )
    for path in (public_data / "suite").iterdir():
        decisions = read_test_dataset(path, "label").parse_report.audit_decisions
        # In hpc, one job is often submitted many times within minutes.
        expected = [DecisionKind.NEAR_DUPLICATES] if path.name.startswith("hpc") else []
        assert [decision.kind for decision in decisions] == expected, path
    frame = pd.read_csv(public_data / "clinical" / "respiratory.csv")
    for name in ("patient", "x"):
        path = write_table_file(tmp_path, frame.rename(columns={"patient": name}))
        assert read_test_dataset(path, "outcome").parse_report.detected_group_column == name
