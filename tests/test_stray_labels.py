"""Labels that are no class are set aside, and a continuous target is rejected."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from in_process_study import InProcessStudy
from support import make_mixed_frame, read_test_dataset
from tables import get_parse_messages, get_row_labels, write_table_file

from separatrix.data.config import ColumnConfig
from separatrix.data.target import encode_target
from separatrix.errors import StudyError
from separatrix.reporting.advice import GUIDANCE
from separatrix.reporting.manuscript.methods_text import build_methods_text, render_paragraph

FRAME = make_mixed_frame(row_count=100)


def encode_labels(labels, **column_settings):
    column = pa.chunked_array([list(map(str, labels))])
    return encode_target(column, ColumnConfig(0, **column_settings), [])


def repeat_labels(row_counts):
    return np.repeat(list(row_counts), list(row_counts.values()))


def replace_labels(frame, labels):
    return frame.assign(label=[*labels, *frame.label[len(labels) :]])


@pytest.mark.parametrize(
    "class_counts, stray_counts",
    [
        ({"yes": 150, "no": 140}, {"yse": 1}),
        ({"yes": 150, "no": 140}, {"maybe": 2, "Total": 1}),
        ({"0": 150, "1": 140}, {"140": 1, "0.48": 1}),
        ({"0": 150, "1": 140}, {"NA": 60}),
        ({"0": 150, "1": 140}, {"None": 20, "total": 1}),
        ({"1": 50, "2": 50, "3": 50}, {".": 30, "-": 8}),
        ({"cat": 50, "dog": 50}, {"NA": 30, "#N/A": 6}),
        ({"Yes": 50, "No": 50}, {"Refused": 20, "Don’t know/Not sure": 20}),
        ({"Agree": 90, "Disagree": 90, "Neutral": 20}, {"Prefer not to say": 12}),
        ({"no": 297, "yes": 3}, {"yse": 1}),
        ({"a": 9000, "b": 9000}, {"bb": 12}),
        ({"a": 143, "b": 77, "c": 35, "d": 20, "e": 5}, {"f": 2, "g": 2}),
        # Real classes
        ({"a": 70, "b": 76, "c": 9}, {}),
        ({"a": 5, "b": 5, "c": 4}, {}),
        ({"no": 298, "yes": 2}, {}),
        ({f"person {index}": 4 for index in range(30)}, {}),
        ({"yes": 50, "no": 50, "maybe": 10}, {}),
        ({"Granted": 90, "Refused": 8}, {}),
        ({"Granted": 50, "Refused": 40, "Withdrawn": 10}, {}),
        ({"Complete response": 60, "Partial response": 60, "No response": 8}, {}),
        ({"EU": 50, "AS": 50, "NA": 50}, {}),
        ({"EMEA": 50, "APAC": 50, "LATAM": 30, "NA": 70}, {}),
        ({"cat": 50, "dog": 50, "hen": 50}, {"NA": 50}),
        ({"none": 50, "mild": 50, "severe": 50}, {}),
        ({"none": 50, "1": 50, "2": 50}, {}),
        ({"-": 50, "+": 50, "++": 50}, {}),
    ],
    ids=lambda counts: ",".join(counts)[:30],
)
def test_only_stray_labels_are_set_aside(class_counts, stray_counts):
    labels = repeat_labels(class_counts | stray_counts)
    target = encode_labels(labels)
    assert target.class_counts == class_counts
    assert {stray.label: stray.row_count for stray in target.stray_labels} == stray_counts
    row_labels = np.array(target.class_names)[target.codes[target.has_class]]
    assert row_labels.tolist() == repeat_labels(class_counts).tolist()
    listed = encode_labels(labels, classes=[*class_counts, *stray_counts])
    assert listed.class_counts == class_counts | stray_counts


def test_renamed_typo_joins_its_class():
    labels = repeat_labels({"yes": 50, "no": 50, "yse": 1})
    assert encode_labels(labels, class_names={"yse": "yes"}).class_counts == {"no": 50, "yes": 51}


def test_stray_rows_change_no_score_and_are_named(tmp_path):
    def run_study(frame):
        write_table_file(tmp_path, frame)
        datasets = {"t": {"source": "table.csv", "target": "label"}}
        content = {"datasets": datasets, "costs": [], "models": ["majority", "logistic"]}
        return InProcessStudy(content, tmp_path).study_results

    units = pd.DataFrame([["-", "kg", "", "-"]], columns=FRAME.columns)
    totals = pd.DataFrame([["Total", 1e6, "", "50"]], columns=FRAME.columns)
    clean = run_study(FRAME)
    study = run_study(pd.concat([FRAME[:9], units, FRAME[9:], totals]))
    for name in ("summary", "confusion"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(s.get_table(name)) for s in (clean, study)))
    methods = render_paragraph(build_methods_text(study), str, "")
    assert "102 rows, of which 2 had a label that is no class, leaving 100" in methods
    diagnostics = study.datasets["t"].diagnostics
    warnings = " ".join(str(item) for item in diagnostics if GUIDANCE[item.kind].warns_in_terminal)
    for text in (methods, warnings):
        assert "'-' (1 row, a missing-value marker) and '50' (1 row, too few to validate)" in text


def test_test_file_follows_the_training_file(tmp_path):
    path = write_table_file(tmp_path, replace_labels(FRAME, ["rare"] * 2))

    def read_with_test_labels(labels, **column_settings):
        test_file = write_table_file(tmp_path, replace_labels(FRAME, labels), "test.csv")
        return read_test_dataset(path, "label", {"test_file": test_file}, **column_settings)

    labels = ["RARE"] * 20 + ["NA"] * 15 + ["yse"]
    dataset = read_with_test_labels(labels)
    assert get_row_labels(dataset) == [*FRAME.label[2:], *FRAME.label[36:]]
    assert dataset.parse_report.unselected_test_row_count == 36
    strays = dataset.parse_report.stray_test_labels
    assert {stray.label: stray.row_count for stray in strays} == {"rare": 20, "NA": 15, "yse": 1}
    assert "'yse' (1 row" in get_parse_messages(dataset)["stray labels"]
    listed = read_with_test_labels(labels, classes=["no", "yes", "rare"])
    assert listed.class_counts[2] == 22
    with pytest.raises(StudyError, match="training file has no class 'other'"):
        read_with_test_labels(["other"] * 20)
    # A class of the training file stays, however small it is in the test file.
    assert get_row_labels(read_with_test_labels(["yes"] * 99))[-1] == FRAME.label.iloc[-1]
    assert len(read_with_test_labels(["no"] * 99).classes) == 198


MEASUREMENTS = {
    "score": lambda rng, size: rng.normal(50, 4, size).round(),
    "centred": lambda rng, size: rng.normal(0, 4, size).round() + 0.0,
    "days": lambda rng, size: rng.negative_binomial(3, 0.3, size),
    "age": lambda rng, size: rng.integers(18, 80, size),
    "tens": lambda rng, size: 10 * rng.normal(20, 4, size).round(),
}
CLASS_CODES = {
    "digits": lambda rng, size: rng.integers(10, size=size),
    "letters": lambda rng, size: rng.integers(1, 27, size),
    "ascii": lambda rng, size: rng.integers(65, 91, size),
    "rating": lambda rng, size: 1 + rng.binomial(9, 0.6, size),
    "rating with typos": lambda rng, size: [*rng.binomial(10, 0.5, size), 55, 77, 4000],
    "imbalanced": lambda rng, size: rng.choice(20, size, p=rng.dirichlet(np.ones(20))),
}


@pytest.mark.parametrize("row_count", [400, 3000])
@pytest.mark.parametrize("name", MEASUREMENTS | CLASS_CODES)
def test_only_measurements_are_rejected(name, row_count):
    rejected_count = 0
    for seed in range(20):
        labels = (MEASUREMENTS | CLASS_CODES)[name](np.random.default_rng(seed), row_count)
        try:
            encode_labels(labels)
        except StudyError as error:
            assert "looks continuous" in str(error)
            rejected_count += 1
    assert rejected_count == (20 if name in MEASUREMENTS else 0)


def test_listed_classes_are_not_taken_for_a_measurement():
    labels = MEASUREMENTS["score"](np.random.default_rng(0), 400).astype(int)
    classes = [str(label) for label in np.unique(labels)]
    assert encode_labels(labels, classes=classes).class_names == classes
