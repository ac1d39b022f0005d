"""Formats that declare their columns."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import savemat
from scipy.sparse import csc_matrix
from support import make_mixed_frame, read_test_dataset
from tables import get_column_values, get_row_labels, write_table_file

from separatrix.errors import AmbiguousInputError, StudyError

FRAME = make_mixed_frame(row_count=60)
COLOURS = [None if pd.isna(colour) else colour for colour in FRAME.colour]


def assert_matches_frame(dataset):
    np.testing.assert_allclose(dataset.values[:, :2], FRAME[["size", "weight"]], rtol=1e-12)
    assert get_column_values(dataset, "colour") == COLOURS
    assert get_row_labels(dataset) == FRAME.label.tolist()


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(extension, tmp_path):
    coded_frame = FRAME.assign(
        colour=FRAME.colour.map({"red": 1, "green": 2, "blue": 3}),
        label=FRAME.label.map({"no": 0, "yes": 1}),
        mood=np.arange(60) % 7 + 1,
    )
    labels = {"colour": {1: "red", 2: "green", 3: "blue"}, "label": {0: "no", 1: "yes"}}
    labels["mood"] = {1: "low", 7: "high"}
    if extension == "sav":
        coded_frame["size"], missing_options = (
            coded_frame["size"].fillna(-99),
            {"missing_ranges": {"size": [-99]}},
        )
    else:
        coded_frame["size"] = coded_frame["size"].astype(object).fillna("a")
        missing_options = {"missing_user_values": {"size": ["a"]}}
    write_file = getattr(pyreadstat, f"write_{extension}")
    write_file(coded_frame, tmp_path / "file", variable_value_labels=labels, **missing_options)
    dataset = read_test_dataset(tmp_path / "file", "label")
    assert_matches_frame(dataset)
    assert get_column_values(dataset, "mood")[:7] == [1, 2, 3, 4, 5, 6, 7]


def test_old_stata_and_sas_transport_files(tmp_path):
    FRAME.fillna({"colour": ""}).to_stata(tmp_path / "old.dta", write_index=False, version=114)
    pyreadstat.write_xport(FRAME, tmp_path / "table.xpt")
    for name in ("old.dta", "table.xpt"):
        assert_matches_frame(read_test_dataset(tmp_path / name, "label"))


def test_r_files(tmp_path):
    frame = FRAME.astype({"label": "category"})
    frame["colour"] = pd.Series(COLOURS, dtype=object)
    rdata.write_rds(tmp_path / "one.rds", frame)
    rdata.write_rda(tmp_path / "two.rda", {"first": frame.head(9), "second": frame})
    assert_matches_frame(read_test_dataset(tmp_path / "one.rds", "label"))
    with pytest.raises(AmbiguousInputError, match=r"'first', 'second'.*`sheet`"):
        read_test_dataset(tmp_path / "two.rda")
    assert_matches_frame(read_test_dataset(tmp_path / "two.rda", layout={"sheet": "second"}))


@pytest.mark.parametrize("transposed", [False, True])
def test_matlab_files(transposed, tmp_path):
    X, y = FRAME[["size", "weight"]].to_numpy(), FRAME.label.to_numpy(object)
    savemat(path := tmp_path / "data.mat", {"y": y, "X": X.T if transposed else X, "version": 3})
    np.testing.assert_array_equal(read_test_dataset(path).values, X)
    assert get_row_labels(read_test_dataset(path, "y")) == y.tolist()
    savemat(path, {"X": csc_matrix(X), "y": y})
    np.testing.assert_array_equal(read_test_dataset(path).values, X)
    savemat(path, {"train": {"X": X, "y": y}, "test": {"X": X[:20], "y": y[:20]}})
    with pytest.raises(AmbiguousInputError, match="`sheet"):
        read_test_dataset(path)
    np.testing.assert_array_equal(
        read_test_dataset(path, layout={"sheet": "test.X, test.y"}).values, X[:20]
    )
    with pytest.raises(StudyError, match="-v7"):
        read_test_dataset(write_table_file(tmp_path, b"MATLAB 7.3 MAT-file"))


def test_parquet_keeps_numeric_categories_and_excludes_index(tmp_path):
    frame = FRAME.assign(ward=pd.Categorical([10, 20, 30] * 20), key=np.arange(60) % 9 / 2)
    path = write_table_file(tmp_path, frame.set_index("key").to_parquet(), "table.parquet")
    fields = read_test_dataset(path, "label").schema.fields
    assert [field.name for field in fields] == ["size", "weight", "colour", "ward"]
    assert fields[-1].levels == ["10", "20", "30"]
    assert (
        get_column_values(read_test_dataset(path, "label", keep=["key"]), "key")
        == frame.key.tolist()
    )


def test_arff_is_tokenized_like_weka(tmp_path):
    text = """@relation shop
        @attribute 'baby needs' { t}
        @attribute count integer [0,9]
        @attribute 'it\\'s' {'a, b', "50%"} % as typed
        @attribute total { low, high} % low < 100
        @data
        t,1.5,'a, b',high
        ?, 2 ,"50%",low,
        {1 3, 3 high}
        ?\t4\t'a, b'\tlow % a remark
    """
    dataset = read_test_dataset(write_table_file(tmp_path, text))
    assert get_column_values(dataset, "baby needs") == ["t", None, "t", None]
    assert get_column_values(dataset, "count") == [1.5, 2, 3, 4]
    assert get_column_values(dataset, "it's") == ["a, b", "50%", "a, b", "a, b"]
    assert get_row_labels(dataset) == ["high", "low"] * 2
    with pytest.raises(StudyError, match="line 7: it has 5 values for 4"):
        read_test_dataset(write_table_file(tmp_path, text.replace("1.5", "1,5")))


def test_libsvm_signed_labels_and_query_ids(tmp_path):
    lines = [f"{['+1', '1', '-1'][i % 3]} qid:{i // 3} 1:{i / 4}" for i in range(18)]
    dataset = read_test_dataset(write_table_file(tmp_path, "\n".join(lines)), "label")
    assert dataset.classes.tolist() == [1, 1, 0] * 6
    assert dataset.values.tolist() == [[i / 4] for i in range(18)]
    assert dataset.groups.tolist() == [i // 3 for i in range(18)]
