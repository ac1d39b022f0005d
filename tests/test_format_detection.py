"""A file is read in its own format and encoding, or refused by name."""

import struct
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import rdata
from scipy.io import savemat
from support import make_mixed_frame, read_test_dataset
from tables import get_column_values, get_row_labels, write_table_file

from separatrix.errors import StudyError

FRAME = make_mixed_frame(row_count=40)[["size", "weight", "label"]]


@pytest.mark.parametrize("row_count", [6, 60, 3000])
@pytest.mark.parametrize(
    "encoding, names, labels",
    [
        ("cp1251", ["возраст", "вес", "цвет", "диагноз"], ["здоров", "болен"]),
        ("gbk", ["年龄", "体重", "颜色", "诊断"], ["健康", "患病"]),
        ("cp1252", ["Größe", "weight", "colour", "label"], ["ja", "nein"]),
        ("cp1252", ["size", "weight", "colour", "label"], ["sí", "no"]),
        ("cp1252", ["âge", "µg/l", "température °C", "état"], ["décédé", "guéri"]),
        ("utf-16", ["〰〱", "体重", "颜色", "诊断"], ["健康", "患病"]),
        ("utf-16-le", ["size", "weight", "colour", "label"], ["groß", "klein"]),
        ("utf-16-be", ["size", "weight", "colour", "label"], ["groß", "klein"]),
    ],
)
def test_encoding_is_detected(encoding, names, labels, row_count, tmp_path):
    frame = make_mixed_frame(row_count=row_count, labels=labels).set_axis(names, axis=1)
    path = write_table_file(tmp_path, frame.to_csv(index=False).encode(encoding))
    dataset = read_test_dataset(path)
    assert [column.name for column in dataset.parse_report.columns] == names
    assert get_row_labels(dataset) == frame[names[-1]].tolist()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_ascii_rds_file(newline, tmp_path):
    path = tmp_path / "table.rds"
    rdata.write_rds(
        path, FRAME.astype({"label": "category"}), file_format="ascii", compression=None
    )
    path.write_bytes(path.read_bytes().replace(b"\n", newline))
    dataset = read_test_dataset(path, "label")
    np.testing.assert_allclose(dataset.values, FRAME[["size", "weight"]])
    assert get_row_labels(dataset) == FRAME.label.tolist()


def test_matlab_4_file_in_either_byte_order(tmp_path):
    X, y = FRAME[["size", "weight"]].to_numpy(), np.arange(40.0) % 2
    savemat(tmp_path / "little.mat", {"X": X, "y": y}, format="4")
    big_endian_content = b"".join(
        struct.pack(">5i", 1000, *matrix.shape, 0, 2) + name + matrix.astype(">f8").tobytes("F")
        for name, matrix in ((b"X\0", X), (b"y\0", y[:, None]))
    )
    for path in (tmp_path / "little.mat", write_table_file(tmp_path, big_endian_content)):
        dataset = read_test_dataset(path, "y")
        np.testing.assert_array_equal(dataset.values, X)
        np.testing.assert_array_equal(dataset.classes, y)


@pytest.mark.parametrize("first_line", ["", "2 1:1 2:4\n", " 1:1 2:4\n", "# scene\n", "20 3 4\n"])
def test_multilabel_libsvm_file_is_refused(first_line, tmp_path):
    path = write_table_file(tmp_path, first_line + "0,2 1:0.5 3:2\n1 2:1.5\n" * 10)
    with pytest.raises(StudyError, match="multi-label LIBSVM"):
        read_test_dataset(path, 0)


def test_csv_file_with_times_is_not_libsvm(tmp_path):
    path = write_table_file(tmp_path, "y,start\n" + "0,2 10:30\n1,3 11:45\n" * 10)
    assert get_row_labels(read_test_dataset(path, "y")) == ["0", "1"] * 10


def write_arff_dates(directory, pattern, cells):
    header = (
        f'@relation r\n@attribute day date "{pattern}"\n@attribute x real\n@attribute y {{a,b}}'
    )
    rows = [f"{cell},{index / 4},{'ab'[index % 2]}" for index, cell in enumerate(cells)]
    return write_table_file(directory, "\n".join([header, "@data", *rows]))


@pytest.mark.parametrize(
    "pattern, strftime_format",
    [
        ("dd/MM/yyyy", "%d/%m/%Y"),
        ("MM.dd.yyyy", "%m.%d.%Y"),
        ("yy-MM-dd", "%y-%m-%d"),
        ("ddMMyyyy", "%d%m%Y"),
        ("yyyy-dd-MM'T'HH:mm:ss.SSSZ", "%Y-%d-%mT%H:%M:%S.000+0000"),
        ("EEE, d MMM yyyy hh:mm a", "%a, %d %b %Y %I:%M %p"),
    ],
)
def test_arff_dates_follow_the_declared_format(pattern, strftime_format, tmp_path):
    dates = pd.date_range("2021-03-01", periods=9)
    cells = [f'"{cell}"' for cell in dates.strftime(strftime_format)]
    path = write_arff_dates(tmp_path, pattern, [*cells, "?"])
    expected_days = (dates - datetime(1970, 1, 1)).days.tolist()
    assert get_column_values(read_test_dataset(path, keep=["day"]), "day") == [*expected_days, None]


@pytest.mark.parametrize(
    "pattern, message", [("dd/MM/yyyy", "'01/13/2021' on line 7"), ("ww/yyyy", "'ww' in a date")]
)
def test_invalid_arff_date_is_refused(pattern, message, tmp_path):
    with pytest.raises(StudyError, match=f"attribute 'day': {message}"):
        read_test_dataset(write_arff_dates(tmp_path, pattern, ["01/12/2021", "01/13/2021"]))
