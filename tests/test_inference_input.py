"""New rows are encoded like the training rows, and predictions are written in each format."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import make_mixed_frame, read_test_dataset
from tables import get_parse_messages, write_table_file

from separatrix.errors import AmbiguousInputError, ReadingWarning, StudyError
from separatrix.inference.predictor import load_model
from separatrix.inference.writers import write_predictions
from separatrix.models.linear.model import LinearModel
from separatrix.models.pipeline import FittedPipeline
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.serialization.archive import SavedModel, serialize_model

pytestmark = pytest.mark.filterwarnings("error::separatrix.errors.ReadingWarning")
FRAME = make_mixed_frame(row_count=60)


def fit_saved_model(path, **column_settings):
    """Fit, save and load a ridge model, whose predictions depend on every column."""
    dataset = read_test_dataset(path, "label", **column_settings)
    row_indices = np.arange(len(dataset.classes))
    preprocessor = Preprocessor.fit(
        dataset.values, row_indices, dataset.schema.features, PreprocessingConfig()
    )
    design = preprocessor.transform(dataset.values)
    gram = design.T @ design + np.eye(design.shape[1])
    weights = np.linalg.solve(gram, design.T @ (2.0 * dataset.classes - 1))
    pipeline = FittedPipeline(preprocessor, LinearModel(weights[None], "joint"), np.arange(2), 2)
    model_path = path.with_name("saved.model")
    model_path.write_bytes(serialize_model(SavedModel(dataset.schema, pipeline)))
    return load_model(model_path)


def make_random_frame(rng, row_count=40):
    return make_mixed_frame(rng.integers(1000), row_count, ["fünf", "sechs"]).assign(
        dose=rng.choice([0.5, 1.5, 2.0], row_count),
        ward=rng.integers(1, 5, row_count),
        smoker=rng.random(row_count) < 0.5,
        seen=pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(300, size=row_count), "D"),
    )


def write_random_variant(frame, rng, path):
    """Write `frame` in a random format, with random conventions for its values."""

    def choose_one(*choices):
        return choices[rng.integers(len(choices))]

    false, true = choose_one((0, 1), ("False", "True"), ("FALSE", "TRUE"), ("no", "yes"))
    frame = frame.assign(
        smoker=frame.smoker.map({False: false, True: true}),
        colour=choose_one(frame.colour, frame.colour.str.upper(), frame.colour + " "),
        ward=frame.ward.map(choose_one("{}", "{:02}", "{:.1f}").format),
        seen=frame.seen.dt.strftime(
            choose_one("%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")
        ),
    )[list(rng.permutation(frame.columns))]
    file_format = choose_one("text", "text", "text", "transposed", "excel", "parquet", "spss")
    if file_format == "excel":
        frame.to_excel(path, index=False, engine="openpyxl")
    elif file_format == "parquet":
        frame.to_parquet(path)
    elif file_format == "spss":
        pyreadstat.write_sav(frame, path)
    elif file_format == "transposed":
        frame.T.to_csv(path, header=False)
    else:
        text = frame.to_csv(
            index=choose_one(True, False),
            sep=choose_one(",", ";", "\t", "|"),
            decimal=choose_one(".", ","),
            na_rep=choose_one("", "NA", "?"),
            float_format=choose_one(None, "%.4f"),
            quoting=choose_one(0, 1),
            lineterminator=choose_one("\n", "\r\n"),
        )
        data = text.encode(choose_one("utf-8", "utf-8-sig", "utf-16", "cp1252"))
        path.write_bytes(choose_one(data, gzip.compress(data)))
    return path


@pytest.mark.parametrize("seed", range(40))
def test_predictions_are_independent_of_file_conventions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, column_settings = (
        make_random_frame(rng),
        {"keep": ["seen"], "categorical": ["dose", "ward", "smoker"]},
    )
    expected = fit_saved_model(write_table_file(tmp_path, frame), **column_settings).predict(frame)
    model = fit_saved_model(
        write_random_variant(frame, rng, tmp_path / "old.xlsx"), **column_settings
    )
    actual = model.predict(
        write_random_variant(frame.drop(columns="label"), rng, tmp_path / "new.xlsx")
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-9)


def encode_test_column(tmp_path, training, test, column, layout=None, **column_settings):
    split_columns = {"test_file": write_table_file(tmp_path, test, "test.csv")}
    dataset = read_test_dataset(
        write_table_file(tmp_path, training), "label", split_columns, layout, **column_settings
    )
    return dataset.values[dataset.folds == "test", column].tolist()


@pytest.mark.parametrize(
    "separator, decimal, cell, value",
    [("\t", ",", "1.100", 1100), (";", ",", "1,035", 1.035), ("\t", ".", "1,035", 1035)],
)
def test_training_decimal_separator_applies_to_new_rows(separator, decimal, cell, value, tmp_path):
    training = FRAME[["weight", "label"]].to_csv(index=False, sep=separator, decimal=decimal)
    assert encode_test_column(
        tmp_path, training, f"weight{separator}label\n{cell}{separator}no", 0
    ) == [value]
    model = fit_saved_model(tmp_path / "table.csv")
    actual = model.predict(write_table_file(tmp_path, f"weight\n{cell}\n", "new.csv"))
    pd.testing.assert_frame_equal(actual, model.predict(pd.DataFrame({"weight": [value]})))


def test_different_field_separator_requires_decimal_option(tmp_path):
    model = fit_saved_model(
        write_table_file(tmp_path, FRAME[["size", "label"]].to_csv(sep=";", decimal=","))
    )
    path = write_table_file(tmp_path, "size,other\n1.125,x\n", "new.csv")
    with pytest.raises(AmbiguousInputError, match="`decimal"):
        model.predict(path)
    expected = model.predict(pd.DataFrame({"size": [1.125]}))
    pd.testing.assert_frame_equal(model.predict(path, decimal="."), expected)


def test_date_column_has_one_day_month_order(tmp_path):
    dates = pd.date_range("1970-01-01", periods=60).to_series(index=FRAME.index)

    def encode_dates(date_format, cells, **layout):
        training = FRAME.assign(seen=dates.dt.strftime(date_format))
        test = FRAME.head(len(cells)).assign(seen=cells)
        return encode_test_column(tmp_path, training, test, -1, layout, keep=["seen"])

    assert encode_dates("%F", ["03/01/1970", "14/01/1970"]) == [2, 13]
    assert encode_dates("%d/%m/%Y", ["03/01/1970"]) == [2]
    assert encode_dates("%m/%d/%Y", ["03/01/1970"]) == [59]
    assert encode_dates("%F", ["03/01/1970"], day_first=True) == [2]
    with pytest.raises(AmbiguousInputError, match="`day_first"):
        encode_dates("%F", ["03/01/1970"])
    with pytest.raises(StudyError, match="all dates in one format"):
        encode_dates("%F", ["13/01/1970", "01/13/1970"])


def test_value_matching_two_categories_is_unseen(tmp_path):
    training = FRAME.assign(code=["01", "1.0e0", "1000"] * 20, gene=["AA", "Aa", "Bb"] * 20)
    test = FRAME.head(3).assign(code=["01", "1", "1 000"], gene=["Aa", "aa", "bb"])
    assert encode_test_column(tmp_path, training, test, -2, categorical=["code"]) == [0, -1, 2]
    assert encode_test_column(tmp_path, training, test, -1, categorical=["code"]) == [1, -1, -1]


def test_booleans_are_accepted_for_a_numeric_feature(tmp_path):
    training, test = FRAME.assign(x=[0, 0, 1] * 20), FRAME.head(3).assign(x=["TRUE", "", "False"])
    np.testing.assert_array_equal(encode_test_column(tmp_path, training, test, -1), [1, np.nan, 0])


def test_unseen_values_are_counted(tmp_path):
    new_frame = FRAME.head(4).assign(colour=["pink", "pink", "red", "teal"])
    with pytest.warns(ReadingWarning, match="'colour' has 3 rows.*'pink', 'teal'"):
        frame = fit_saved_model(write_table_file(tmp_path, FRAME)).predict(new_frame)
    assert frame.attrs["unseen"] == {"colour": 3}
    dataset = read_test_dataset(
        tmp_path / "table.csv",
        "label",
        {"test_file": write_table_file(tmp_path, new_frame, "new.csv")},
    )
    assert "'colour' has 3 rows" in get_parse_messages(dataset)["test file"]


@pytest.mark.parametrize("changes", [{"colour": "pink"}, {"colour": None}, {"size": np.nan}])
def test_blank_or_unseen_column_raises_unless_optional(changes, tmp_path):
    model, new_frame = (
        fit_saved_model(write_table_file(tmp_path, FRAME)),
        FRAME.head(5).assign(**changes),
    )
    with pytest.raises(AmbiguousInputError, match="`optional`"):
        model.predict(new_frame)
    with pytest.warns(ReadingWarning):
        assert len(model.predict(new_frame, optional=list(changes))) == 5
    if changes == {"colour": "pink"}:  # a single row is no evidence that the column is wrong
        with pytest.warns(ReadingWarning):
            assert len(model.predict(new_frame.head(1))) == 1


def test_invalid_new_rows_raise(tmp_path):
    model, duplicated_frame = (
        fit_saved_model(write_table_file(tmp_path, FRAME)),
        pd.concat([FRAME.weight * 0, FRAME], axis=1),
    )
    for source in (duplicated_frame, write_table_file(tmp_path, duplicated_frame, "new.csv")):
        with pytest.raises(StudyError, match="two columns are named 'weight'"):
            model.predict(source)
    with pytest.raises(StudyError, match="is empty"):
        model.predict(FRAME.head(0))
    with pytest.raises(StudyError, match="Did you mean 'sheet'"):
        model.predict(FRAME, shet=1)


PREDICTIONS = pd.DataFrame({"prediction": ["a,b", "ü"], "probability_ü": [0.25, 0.5]})


@pytest.mark.parametrize(
    "name, reader",
    [
        ("x.csv.gz", pd.read_csv),
        ("x.tsv.xz", pd.read_table),
        ("x.XLSX", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("x.parquet", pd.read_parquet),
    ],
)
def test_file_extension_selects_output_format(name, reader, tmp_path):
    write_predictions(PREDICTIONS, tmp_path / name)
    pd.testing.assert_frame_equal(reader(tmp_path / name), PREDICTIONS)


def test_predictions_are_written_through_a_symlink(tmp_path):
    (link := tmp_path / "link.csv").symlink_to(write_table_file(tmp_path, "old", "real"))
    write_predictions(PREDICTIONS, link)
    assert link.is_symlink()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "real"), PREDICTIONS)


@pytest.mark.parametrize(
    "name, labels, message",
    [
        (".", ["a"], "is a directory"),
        ("x.xls", ["a"], "cannot be written as .xls"),
        ("file/x.csv", ["a"], "cannot write it"),
        ("x.xlsx", ["a\x07"], "control character"),
        ("x.xlsx", pd.Series(["a"]).repeat(2**20), "holds 1,048,575 rows"),
    ],
)
def test_unwritable_output_raises(name, labels, message, tmp_path):
    write_table_file(tmp_path, "", "file")
    with pytest.raises(StudyError, match=message):
        write_predictions(pd.DataFrame({"prediction": labels}), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
