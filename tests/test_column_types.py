"""Predictors are told from identifiers, counters and dates, and new rows are parsed alike."""

from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import read_test_dataset
from tables import get_column_values, get_parse_messages, write_table_file

from separatrix.data.config import ReadOptions
from separatrix.data.inference_input import encode_table, read_new_table
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.errors import AmbiguousInputError

ROW_COUNT = 200
RNG = np.random.default_rng(0)
BASE_FRAME = pd.DataFrame({"x": RNG.normal(size=ROW_COUNT).round(3), "label": ["a", "b"] * 100})
WEIGHTS = RNG.uniform(45, 110, ROW_COUNT).round(1)
SECONDS = RNG.integers(600, 5000, ROW_COUNT)
KILOGRAMS = [f"{weight} kg" for weight in WEIGHTS]
MINUTES_AND_SECONDS = [f"{seconds // 60}:{seconds % 60:02}" for seconds in SECONDS]
HOURS_MINUTES_SECONDS = [str(timedelta(seconds=int(seconds))) for seconds in SECONDS]
VOCABULARY = [consonant + vowel + "n" for consonant in "bdfgklmprst" for vowel in "aeiou"]
COUNTER, IDENTIFIER, DATE = "a row counter", "an identifier", "a date or time"


def read_with_column(directory, cells, name="value", **settings):
    path = write_table_file(directory, BASE_FRAME.assign(**{name: cells}))
    return read_test_dataset(path, "label", roles={"group": False}, **settings)


def encode_new_cells(directory, dataset, cells):
    """Encode the cells with a schema that was stored and loaded, as a saved model's is."""
    schema = Schema.from_json(dataset.schema.to_json())
    path = write_table_file(directory, pd.DataFrame({"x": 0.5, "value": cells}), "new.csv")
    table = read_new_table(path, ReadOptions(), schema)
    return encode_table(table, ReadOptions(), schema)[0][:, -1]


def generate_columns(rng):
    """Return a list of (name, cells, expected kind or start of the exclusion reason)."""

    def draw_integers(low, high):
        return low + rng.choice(high - low, ROW_COUNT, replace=False)

    def draw_phrases(word_count, vocabulary=VOCABULARY, separator=" "):
        return [separator.join(rng.choice(vocabulary, word_count)) for _ in range(ROW_COUNT)]

    def format_times(minutes):
        return [f"{value // 60}:{value % 60:02}" for value in minutes]

    permutation, rows = rng.permutation(ROW_COUNT) + 1, np.arange(ROW_COUNT)
    random_name = "".join(rng.choice(list("bcfghjlmqvwxz"), 6))
    return [
        (random_name, permutation, "number"),
        ("rank_number", permutation, "number"),
        ("PassengerId", permutation, COUNTER),
        ("sample_no", permutation, COUNTER),
        (random_name, rows, COUNTER),
        (random_name, rows[::-1], COUNTER),
        (random_name, np.argsort(rng.integers(3, size=ROW_COUNT), kind="stable"), COUNTER),
        (random_name, draw_integers(2 * 10**9, 10**10), IDENTIFIER),
        (random_name, [f"0{number}" for number in draw_integers(7 * 10**9, 8 * 10**9)], IDENTIFIER),
        ("telephone", draw_integers(4_155_550_000, 4_155_560_000), IDENTIFIER),
        ("cell_number", draw_integers(1000, 10**6), "number"),
        (random_name, rng.lognormal(21, 1, ROW_COUNT).astype(int), "number"),
        (random_name, rng.normal(5e9, 8e8, ROW_COUNT).astype(int), "number"),
        (random_name, draw_integers(1_600_000_000, 1_700_000_000), "number"),
        ("ID", rng.normal(500, 45, ROW_COUNT).astype(int), "number"),
        ("ID", draw_integers(0, 10**5), IDENTIFIER),
        (random_name, draw_phrases(2), "text"),
        (random_name, draw_phrases(4), "text"),
        (random_name, draw_phrases(7, list("天地人山水火木金土日月大小中上下"), ""), "text"),
        (random_name, [phrase.title() for phrase in draw_phrases(2)], IDENTIFIER),
        (random_name, [f"tumour sample {number}" for number in permutation], IDENTIFIER),
        (random_name, [f"+49 30 {number}-1" for number in permutation], IDENTIFIER),
        (random_name, [f"{number}{'MF'[number % 2]}" for number in permutation], IDENTIFIER),
        (random_name, [f"{number} {'NT'[number % 2]}" for number in permutation], IDENTIFIER),
        (random_name, [f"{number:x}" for number in draw_integers(0, 2**32)], IDENTIFIER),
        (random_name, rng.choice(["36 months", "60 months"], ROW_COUNT), "category"),
        (random_name, rng.choice(["<LOD", "1", "2", "3"], ROW_COUNT), "category"),
        (random_name, rng.choice(["<LOD", "detected"], ROW_COUNT), "category"),
        (random_name, format_times(draw_integers(60, 400)), "number"),
        ("call_duration", format_times(draw_integers(400, 1400)), "number"),
        (random_name, format_times(draw_integers(400, 1400)), DATE),
        (random_name, format_times(rows), DATE),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_column_type_follows_from_its_structure(seed, tmp_path):
    for name, cells, expected in generate_columns(np.random.default_rng(seed)):
        report = read_with_column(tmp_path, cells, name).parse_report.columns[-1]
        assert (report.kind or report.exclusion_reason).startswith(expected), (name, cells[:4])


@pytest.mark.parametrize("name, expected_kind", [("obs", None), ("Rank", "number")])
def test_permutation_in_the_first_column_needs_the_name_of_a_rank(name, expected_kind, tmp_path):
    frame = BASE_FRAME.copy()
    frame.insert(0, name, np.random.default_rng(0).permutation(ROW_COUNT))
    dataset = read_test_dataset(write_table_file(tmp_path, frame))
    assert dataset.parse_report.columns[0].kind == expected_kind


@pytest.mark.parametrize("template", ["{} kg", "{}kg", "{} mg/dL", "{} °C", "{} widgets", "<{} g"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_unit_is_removed(template, decimal, tmp_path):
    cells = [template.format(str(weight).replace(".", decimal)) for weight in WEIGHTS]
    dataset = read_with_column(tmp_path, ["NA", *cells[1:]])
    assert get_column_values(dataset, "value") == [None, *WEIGHTS[1:]]
    np.testing.assert_array_equal(encode_new_cells(tmp_path, dataset, cells[:3]), WEIGHTS[:3])


def test_ambiguous_separator_before_a_unit_is_refused(tmp_path):
    frame = BASE_FRAME.assign(x=1, value=[f"{seconds / 1000:.3f} kg" for seconds in SECONDS + 400])
    path = write_table_file(tmp_path, frame.to_csv(sep=";", index=False).replace(".", ","))
    with pytest.raises(AmbiguousInputError, match="decimal or a thousands separator"):
        read_test_dataset(path, "label")
    dataset = read_test_dataset(path, "label", layout={"decimal": ","})
    np.testing.assert_allclose(dataset.values[:, -1], (SECONDS + 400) / 1000)


def test_mixed_units_are_converted(tmp_path):
    dataset = read_with_column(tmp_path, ["160 lbs", "3500 g", "70 KG", "0", *KILOGRAMS[4:]])
    np.testing.assert_allclose(dataset.values[:, -1], [72.5747792, 3.5, 70, 0, *WEIGHTS[4:]])
    assert "'value' (kg)" in get_parse_messages(dataset)["units"]
    np.testing.assert_allclose(
        encode_new_cells(tmp_path, dataset, ["100 lb", "?", "16 oz"]),
        [45.359237, np.nan, 0.45359237],
    )
    np.testing.assert_array_equal(encode_new_cells(tmp_path, dataset, [71.5, 80]), [71.5, 80])


@pytest.mark.parametrize(
    "training_cells, invalid_cells, message",
    [
        (KILOGRAMS, ["170 cm"], "'170 cm' is not a number in kg"),
        (KILOGRAMS, ["150", "160 lb"], "'150' is not a number in kg"),
        ([f"{weight} mg/dL" for weight in WEIGHTS], ["5.5 mmol/L"], "not a number in mg/dL"),
        ([f"{weight} °C" for weight in WEIGHTS], ["0 °F"], "not a number in °C"),
        (WEIGHTS.tolist(), ["160 lb"], "'160 lb' is not a number"),
        (MINUTES_AND_SECONDS, ["36:06:00"], "'36:06:00' is not a duration written as m:ss"),
        (MINUTES_AND_SECONDS, ["0.025"], "'0.025' is not a duration"),
        ((WEIGHTS - 70).tolist(), ["<LOD"], "'<LOD' is not a number"),
    ],
)
def test_unconvertible_cell_is_refused(training_cells, invalid_cells, message, tmp_path):
    with pytest.raises(AmbiguousInputError, match=f"column 'value', line 2: .*{message}"):
        read_with_column(tmp_path, invalid_cells + training_cells[len(invalid_cells) :])
    with pytest.raises(AmbiguousInputError, match=message):
        encode_new_cells(tmp_path, read_with_column(tmp_path, training_cells), invalid_cells)


@pytest.mark.parametrize(
    "cells",
    [
        MINUTES_AND_SECONDS,
        HOURS_MINUTES_SECONDS,
        [cell.removeprefix("0:") for cell in HOURS_MINUTES_SECONDS],
        pd.to_timedelta(SECONDS, "s").astype(str).tolist(),
    ],
)
def test_durations_are_minutes(cells, tmp_path):
    dataset = read_with_column(tmp_path, cells)
    np.testing.assert_allclose(dataset.values[:, -1], SECONDS / 60)
    new_cells = [cells[0], "1 day, 0:00:30.6", "-1 days +23:59:00"]
    np.testing.assert_allclose(
        encode_new_cells(tmp_path, dataset, new_cells), [SECONDS[0] / 60, 1440.51, -1]
    )


def test_two_fields_are_ambiguous_after_training_on_three(tmp_path):
    with pytest.raises(AmbiguousInputError, match="'1:30' is not a duration written as h:mm:ss"):
        encode_new_cells(tmp_path, read_with_column(tmp_path, HOURS_MINUTES_SECONDS), ["1:30"])


def test_declared_durations_are_not_times_of_day(tmp_path):
    minutes = (SECONDS // 10 + 400).tolist()
    frame = BASE_FRAME.assign(
        value=[timedelta(minutes=value) for value in minutes],
        start=[time(*divmod(value, 60)) for value in minutes],
    )
    workbook = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    frame.to_parquet(tmp_path / "table.parquet")
    for name in ("table.xlsx", "table.parquet"):
        dataset = read_test_dataset(tmp_path / name, "label")
        np.testing.assert_allclose(get_column_values(dataset, "value"), minutes)
        assert dataset.parse_report.columns[-1].exclusion_reason == DATE


@pytest.mark.parametrize("marker", ["<LOD", "< LLOQ", "BDL", "not detected"])
@pytest.mark.parametrize("unit", ["", " mg/L"])
@pytest.mark.parametrize("limit", [46, 80, 105])
def test_nondetects_are_zero(marker, unit, limit, tmp_path):
    cells = [f"{weight}{unit}" if weight > limit else marker for weight in WEIGHTS]
    dataset = read_with_column(tmp_path, cells)
    np.testing.assert_array_equal(dataset.values[:, -1], np.where(limit < WEIGHTS, WEIGHTS, 0))
    assert f"'value' ({cells.count(marker)} cell" in get_parse_messages(dataset)["limits"]
    assert encode_new_cells(tmp_path, dataset, [marker, f"2.5{unit}"]).tolist() == [0, 2.5]
    dataset = read_with_column(tmp_path, cells, layout={"missing": [marker]})
    np.testing.assert_array_equal(np.isnan(dataset.values[:, -1]), limit >= WEIGHTS)


def test_stored_feature_without_a_unit_key_is_a_plain_number():
    assert FeatureSpec.from_json({"name": "x", "kind": "number"}) == FeatureSpec("x", "number")
