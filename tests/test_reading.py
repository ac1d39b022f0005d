"""Reading delimited text and workbooks, and inferring the types of their columns."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import make_mixed_frame, read_test_dataset
from tables import get_column_values, get_parse_messages, get_row_labels, write_table_file

from separatrix.config.parsing import parse_dataclass
from separatrix.data.config import ColumnConfig
from separatrix.errors import AmbiguousInputError, StudyError

FRAME = make_mixed_frame(row_count=60, labels=["groß", "klein"])
CLEAN_CSV = FRAME.to_csv(index=False)
HEADER, *DATA_LINES = CLEAN_CSV.splitlines()


def compress_as_zip(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("inside.csv", text)
    return content.getvalue()


def format_with_thousands(thousands_separator, decimal):
    weights = FRAME.weight.map(
        lambda value: f"{value:_.1f}".replace(".", decimal).replace("_", thousands_separator)
    )
    return FRAME.assign(weight=weights).to_csv(index=False, sep=";", decimal=decimal)


def format_as_arff():
    head = "% a comment\n@RELATION r\n@attribute size numeric\n@attribute 'weight' real\n"
    head += "@attribute colour {red,green,blue}\n@attribute label {groß,klein}\n@data\n"
    return head + FRAME.to_csv(index=False, header=False, na_rep="?")


VARIANTS = {
    "semicolons and decimal commas.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas.csv": FRAME.to_csv(index=False, decimal=","),
    "thousands with dots.csv": format_with_thousands(".", ","),
    "thousands with commas.csv": format_with_thousands(",", "."),
    "thousands with spaces.csv": format_with_thousands("\xa0", ","),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "bars.txt": FRAME.to_csv(index=False, sep="|"),
    "aligned.txt": FRAME.to_string(index=False, na_rep="?"),
    "NA.csv": FRAME.to_csv(index=False, na_rep="NA"),
    "row numbers.csv": FRAME.to_csv(),
    "row names as R writes them.csv": FRAME.to_csv(index_label=False),
    "padded.csv": CLEAN_CSV.replace(",", " ,  "),
    "trailing separator.csv": CLEAN_CSV.replace("\n", ",\n"),
    "windows lines.csv": CLEAN_CSV.replace("\n", "\r\n"),
    "old mac lines.csv": CLEAN_CSV.replace("\n", "\r"),
    "title.csv": "Survey, second wave\n\nExported today\n" + CLEAN_CSV,
    "padded title.csv": "Survey,,,\n,,,\n" + CLEAN_CSV,
    "empty rows.csv": "\n".join(
        ["", HEADER, "", *DATA_LINES[:9], ",,,", *DATA_LINES[9:], ",,,", "", ""]
    ),
    "footer.csv": CLEAN_CSV + ",,,\nSource: a survey,,,\n",
    "repeated header.csv": "\n".join([HEADER, *DATA_LINES[:30], HEADER, *DATA_LINES[30:]]),
    "letter case.csv": CLEAN_CSV.replace("red", "RED", 2).replace("klein", "Klein ", 3),
    "stray marks.csv": CLEAN_CSV.replace("red", "red.", 2).replace("klein", "ｋlein\0", 3),
    "bom.csv": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16.csv": CLEAN_CSV.encode("utf-16"),
    "windows.csv": CLEAN_CSV.encode("cp1252"),
    "compressed.csv.gz": gzip.compress(CLEAN_CSV.encode()),
    "compressed.csv.bz2": bz2.compress(CLEAN_CSV.encode()),
    "compressed.csv.xz": lzma.compress(CLEAN_CSV.encode()),
    "compressed.zip": compress_as_zip(CLEAN_CSV),
    "gzip without an extension": gzip.compress(CLEAN_CSV.encode()),
    "zip without an extension": compress_as_zip(CLEAN_CSV),
    "units.csv": "\n".join([HEADER, "cm,kg,,", *DATA_LINES]),
    "survey.csv": "\n".join(
        [HEADER, "How big?,How heavy?,Which?,Buy it?", "Q1,Q2,Q3,Q4", *DATA_LINES]
    ),
    "orange.tab": "\n".join([HEADER, "c,c,d,groß klein", ",,,class", *DATA_LINES]).replace(
        ",", "\t"
    ),
    "index.parquet": FRAME.set_axis(np.arange(60) % 7 * 1.5).to_parquet(),
    "loose.arff": format_as_arff()
    .replace("klein\n", "klein, % so\n")
    .replace("numeric", "\tinteger"),
    "tabs.arff": format_as_arff().replace(",", "\t"),
    "weka.arff": format_as_arff(),
    "table.parquet": FRAME.to_parquet(),
}


def assert_matches_frame(dataset):
    colours = FRAME.colour.map({"blue": 0, "green": 1, "red": 2})
    np.testing.assert_array_equal(
        dataset.values, np.column_stack([FRAME["size"], FRAME.weight, colours])
    )
    assert get_row_labels(dataset) == FRAME.label.tolist()


def get_exclusion_reasons(dataset):
    return {
        column.name: column.exclusion_reason
        for column in dataset.parse_report.columns
        if column.is_auto_excluded
    }


@pytest.mark.parametrize("target", ["label", -1])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_file_variant_gives_the_same_data(name, target, tmp_path):
    dataset = read_test_dataset(write_table_file(tmp_path, VARIANTS[name], name), target)
    assert_matches_frame(dataset)
    assert [field.name for field in dataset.schema.fields] == ["size", "weight", "colour"]


def test_headerless_and_transposed_files(tmp_path):
    assert_matches_frame(read_test_dataset(write_table_file(tmp_path, "\n".join(DATA_LINES)), 3))
    assert_matches_frame(
        read_test_dataset(
            write_table_file(tmp_path, FRAME.T.to_csv(header=False)),
            "label",
            layout={"samples": "columns"},
        )
    )


def test_header_is_detected_without_numeric_columns(tmp_path):
    frame = FRAME[["colour", "label"]].dropna()
    for header in (True, False):
        assert len(
            read_test_dataset(
                write_table_file(tmp_path, frame.to_csv(index=False, header=header))
            ).classes
        ) == len(frame)


def test_workbooks(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"Notes": ["prose"]}).to_excel(writer, sheet_name="About", index=False)
        FRAME.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        FRAME.rename(columns={"label": "other"}).to_excel(writer, sheet_name="Old", index=False)
    assert_matches_frame(read_test_dataset(path, "label"))
    assert_matches_frame(read_test_dataset(path, layout={"sheet": "old"}))
    with pytest.raises(StudyError, match=r"'Data', 'Old'.*`sheet`"):
        read_test_dataset(path)


def test_libsvm(tmp_path):
    dataset = read_test_dataset(
        write_table_file(tmp_path, "+1 1:0.5 3:2 \n-1 2:1.5\n+1 3:1\n-1 1:2\n", "sparse"), "label"
    )
    assert dataset.schema.classes == ["-1", "+1"]
    assert dataset.values.tolist() == [[0.5, 0, 2], [0, 1.5, 0], [0, 0, 1], [2, 0, 0]]


def test_distinct_labels_are_not_merged(tmp_path):
    labels = ["NA", "None", "01", "1", "yes", "groß", "gross", "null"]
    frame = make_mixed_frame(row_count=80, labels=labels)
    frame.loc[[4, 9], "label"] = ""
    dataset = read_test_dataset(write_table_file(tmp_path, frame), "label")
    assert get_row_labels(dataset) == [label for label in frame.label if label]
    assert dataset.parse_report.unlabelled_row_count == 2


def test_classes_are_selected_and_renamed(tmp_path):
    path = write_table_file(tmp_path, make_mixed_frame(labels=["-1.0e+00", "1.0e+00", "7"]))
    dataset = read_test_dataset(
        path, class_names={"-1": "low", "1": "high"}, classes=["high", "low"]
    )
    assert dataset.schema.classes == ["high", "low"]
    assert dataset.classes.tolist() == [1, 0] * 50


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
)
def test_dates_are_excluded_or_converted_to_days(date_format, tmp_path):
    days = 19000 + np.arange(60) % 20 * 5
    path = write_table_file(
        tmp_path, FRAME.assign(when=pd.to_datetime(days, unit="D").strftime(date_format))
    )
    assert get_exclusion_reasons(read_test_dataset(path, "label")) == {"when": "a date or time"}
    assert read_test_dataset(path, "label", keep=["when"]).values[:, -1].tolist() == days.tolist()


def test_uninformative_columns_are_excluded_unless_kept(tmp_path):
    rng = np.random.default_rng(0)
    frame = FRAME.assign(
        counter=np.arange(1, 61),
        PatientID=rng.choice(10**6, 60, replace=False),
        code=[f"A-{n}" for n in range(60)],
        remark=[f"this is the remark of row {n}" for n in range(60)],
        nothing="",
        income=rng.choice(10**6, 60, replace=False),
        children=rng.choice(["0", "1", "2", "3+"], 60),
    )
    dataset = read_test_dataset(write_table_file(tmp_path, frame), "label")
    assert list(get_exclusion_reasons(dataset)) == ["counter", "PatientID", "code", "nothing"]
    assert [field.kind for field in dataset.schema.fields[-3:]] == ["text", "number", "category"]
    assert "counter" not in get_exclusion_reasons(
        read_test_dataset(write_table_file(tmp_path, frame), "label", keep=["counter"])
    )


def format_csv_with_cell(column, row, cell):
    frame = FRAME.astype(object)
    frame.loc[row, column] = cell
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    "content, target, message",
    [
        ("", -1, "is empty"),
        (HEADER + "\n", "label", "no rows"),
        (CLEAN_CSV, "lable", "Did you mean 'label'"),
        (CLEAN_CSV, 9, "column indices run from 0 to 3"),
        (CLEAN_CSV, "weight", "looks continuous"),
        (CLEAN_CSV.replace("klein", "groß"), "label", "only one class"),
        (
            "\n\n" + format_csv_with_cell("weight", 40, "heavy"),
            "label",
            "'weight', line 44: 'heavy'.*`missing`",
        ),
        (format_csv_with_cell("weight", 0, "heavy"), -1, "'weight', line 2: 'heavy'"),
        (format_csv_with_cell("size", 7, "-inf"), "label", "'size', line 9: '-inf' is infinite"),
        (CLEAN_CSV.replace("red", "red,dark", 1), "label", "more than the 4 cells"),
        (CLEAN_CSV + '1,2,"red,dark,klein\n', "label", "line 62 .*open quote"),
        (bytes(range(256)), -1, "known format"),
        ("a;y\n1,234;x\n999;z\n2,000;x\n5;z\n", "y", "`decimal"),
        (b"PK\x03\x04 damaged", -1, "cannot be read"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_error_names_the_file_and_the_cause(content, target, message, tmp_path):
    with pytest.raises(StudyError, match=f"table.csv: .*{message}"):
        read_test_dataset(write_table_file(tmp_path, content), target)


def test_configured_marker_is_a_missing_value(tmp_path):
    for marker in ("heavy", "-999"):
        dataset = read_test_dataset(
            write_table_file(tmp_path, format_csv_with_cell("weight", 4, marker)),
            layout={"missing": [marker]},
        )
        assert np.flatnonzero(np.isnan(dataset.values[:, 1])).tolist() == [4]


def test_test_file_uses_the_training_schema(tmp_path):
    test_data = FRAME.head(4).assign(colour=["pink", "RED", "", "blue"]).iloc[:, ::-1]
    dataset = read_test_dataset(
        write_table_file(tmp_path, CLEAN_CSV),
        "label",
        {"test_file": write_table_file(tmp_path, test_data, "test.csv")},
    )
    np.testing.assert_array_equal(dataset.values[60:, 2], [-1, 2, np.nan, 0])
    assert dataset.folds.tolist() == ["train"] * 60 + ["test"] * 4


def test_image_resizing_matches_pillow(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(8, 6, 9))
    frame = pd.DataFrame(images.reshape(8, -1)).add_prefix("p").assign(label=[0, 1] * 4)
    dataset = read_test_dataset(
        write_table_file(tmp_path, frame), image=[6, 9], resize=[4, 5], divide_by=255
    )
    expected = Image.fromarray(np.float32(images[3] / 255)).resize((5, 4), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(dataset.values[3].reshape(4, 5), expected, atol=1e-6)


def test_missing_marker_applies_to_test_labels(tmp_path):
    test_data = write_table_file(
        tmp_path, FRAME.head(3).assign(label=["klein", "unknown", "GROß"]), "test.csv"
    )
    dataset = read_test_dataset(
        write_table_file(tmp_path, CLEAN_CSV),
        "label",
        {"test_file": test_data},
        {"missing": ["unknown"]},
    )
    assert dataset.classes[60:].tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_of_small_files_is_detected(encoding, tmp_path):
    words = ["µg", "é", "±1", "°C", "Müller", "€", "naïve", "½", "œuf", "“a”"]
    for word in words + (["≥65", "α", "→", "日本"] if encoding != "cp1252" else []):
        for row_count in (4, 9, 40):
            text = make_mixed_frame(row_count=row_count, labels=["plain", word]).to_csv(index=False)
            assert (
                word
                in read_test_dataset(
                    write_table_file(tmp_path, text.encode(encoding)), "label"
                ).schema.classes
            )


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("closing_cell", ['pipe 5"', '"', "red"])
def test_stray_quote_loses_no_rows(closing_cell, separator, tmp_path):
    frame = FRAME.assign(colour=FRAME.colour.fillna("red"))
    frame.loc[[5, 25], "colour"] = ["OPEN", "CLOSE"]
    text = frame.to_csv(index=False, sep=separator).replace("OPEN", '"big')
    dataset = read_test_dataset(
        write_table_file(tmp_path, text.replace("CLOSE", closing_cell)), "label"
    )
    assert get_row_labels(dataset) == FRAME.label.tolist()
    assert get_column_values(dataset, "colour")[5:26:20] == ['"big', closing_cell]
    assert "line 7" in get_parse_messages(dataset)["stray quote"]


@pytest.mark.parametrize("note", ["two\nlines", "a, b, c, d\ne, f, g, h", 'so "x"\n\n1,2\n'])
@pytest.mark.parametrize("column_index", [0, 2, 4])
def test_quoted_cell_may_span_lines(note, column_index, tmp_path):
    frame = FRAME.copy()
    frame.insert(column_index, "note", [note, "short"] * 30)
    dataset = read_test_dataset(write_table_file(tmp_path, frame), "label", keep=["note"])
    assert get_column_values(dataset, "note") == [note.strip(), "short"] * 30
    assert "stray quote" not in get_parse_messages(dataset)


def test_options_override_row_detection(tmp_path):
    path = write_table_file(tmp_path, format_csv_with_cell("colour", 3, "red,klein\n1,2,red"))
    assert len(read_test_dataset(path).classes) == 61
    assert len(read_test_dataset(path, layout={"multiline": True}).classes) == 60
    path = write_table_file(tmp_path, "\n".join([HEADER, ",,pink,winzig", *DATA_LINES]))
    assert "`header_rows: 1`" in get_parse_messages(read_test_dataset(path, "label"))["header"]
    dataset = read_test_dataset(
        path, "label", layout={"header_rows": 1}, classes=["groß", "klein", "winzig"]
    )
    assert get_row_labels(dataset)[0] == "winzig"


def test_merged_cells_and_a_stray_cell_in_a_workbook(tmp_path):
    frame = FRAME.sort_values("label", kind="stable")
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        frame.to_excel(writer, index=False, startrow=1)
        sheet = writer.book.active
        sheet["A1"], sheet["XFD9"] = "A title", "x"
        for cells in ("A1:D1", "D3:D32", "D33:D36"):
            sheet.merge_cells(cells)
    dataset = read_test_dataset(path)
    assert get_row_labels(dataset) == frame.label.tolist()
    assert len(dataset.parse_report.columns) == 4


@pytest.mark.parametrize("order", [[3, 0, 1, 2], [0, 1, 2, 3]])
def test_transposed_table_is_detected_or_reported(order, tmp_path):
    path = write_table_file(tmp_path, FRAME.iloc[:, order].T.to_csv(header=False))
    assert_matches_frame(read_test_dataset(path, "label"))
    path = write_table_file(tmp_path, FRAME.iloc[:, order].T.to_csv(header=False, index=False))
    with pytest.raises(AmbiguousInputError, match="`samples: columns`"):
        read_test_dataset(path, order.index(3))
    assert_matches_frame(read_test_dataset(path, order.index(3), layout={"samples": "columns"}))


def test_wide_headerless_matrix_requires_samples_option(tmp_path):
    rng = np.random.default_rng(0)
    matrix = pd.DataFrame(np.vstack([rng.integers(1, 4, (12, 200)), np.arange(200) % 2]))
    path = write_table_file(tmp_path, matrix.to_csv(header=False, index=False))
    with pytest.raises(AmbiguousInputError, match="`samples: columns` or `samples: rows`"):
        read_test_dataset(path)
    assert read_test_dataset(path, layout={"samples": "rows"}).values.shape == (13, 199)
    assert read_test_dataset(path, layout={"samples": "columns"}).values.shape == (200, 12)


def test_duplicate_target_column_is_not_a_feature(tmp_path):
    path = write_table_file(tmp_path, pd.concat([FRAME, FRAME.label], axis=1))
    with pytest.raises(AmbiguousInputError, match=r"'label\.1' under `drop`"):
        read_test_dataset(path, "label")
    assert_matches_frame(read_test_dataset(path, "label", drop=["label.1"]))


def test_only_genotypes_are_case_sensitive(tmp_path):
    genotypes, sexes = ["AA", "Aa", "aa"] * 20, ["Male", "Male", "male", "Female"] * 15
    path = write_table_file(tmp_path, FRAME.assign(gene=genotypes, sex=sexes))
    dataset = read_test_dataset(path, "label")
    assert get_column_values(dataset, "gene") == genotypes
    assert set(get_column_values(dataset, "sex")) == {"Male", "Female"}
    assert "'Male' = 'male'" in get_parse_messages(dataset)["merged values"]
    assert get_column_values(read_test_dataset(path, "label", as_written=["sex"]), "sex") == sexes
    assert get_row_labels(read_test_dataset(path, "gene")) == genotypes
    assert "`as_written`" in get_parse_messages(read_test_dataset(path, "sex"))["merged labels"]
    assert get_row_labels(read_test_dataset(path, "sex", as_written=["sex"])) == sexes


def test_na_beside_blanks_is_a_category(tmp_path):
    path = write_table_file(tmp_path, FRAME.assign(region=["NA", "EU", ""] * 20))
    assert get_column_values(read_test_dataset(path, "label"), "region")[:3] == ["NA", "EU", None]
    assert "'NA' in 'region'" in get_parse_messages(read_test_dataset(path, "label"))["category"]
    assert (
        get_column_values(read_test_dataset(path, "label", layout={"missing": ["NA"]}), "region")[0]
        is None
    )


def test_hyphenated_codes_are_not_dates(tmp_path):
    codes = ["14-35-14", "10-26-26", "17-17-17"] * 20
    assert (
        get_column_values(
            read_test_dataset(write_table_file(tmp_path, FRAME.assign(mix=codes)), "label"), "mix"
        )
        == codes
    )


@pytest.mark.parametrize("censored_count", [1, 10, 40])
def test_censored_values_are_numbers(censored_count, tmp_path):
    values = (np.arange(60) * 0.25 + 0.25).tolist()
    cells = [f"{'<≥'[i % 2]} {v}" if i < censored_count else v for i, v in enumerate(values)]
    path = write_table_file(tmp_path, FRAME.assign(crp=cells, band=["<=20", "20-50", ">50"] * 20))
    dataset = read_test_dataset(path, "label")
    assert get_column_values(dataset, "crp") == values
    assert f"'crp' ({censored_count} cell" in get_parse_messages(dataset)["limits"]
    assert get_column_values(dataset, "band")[:3] == ["<=20", "20-50", ">50"]
    assert get_column_values(
        read_test_dataset(path, "label", layout={"missing": ["< 0.25"]}), "crp"
    )[:2] == [None, 0.5]


def test_class_labels_may_be_booleans(tmp_path):
    path = write_table_file(tmp_path, make_mixed_frame(labels=["TRUE", "False", "true"]))
    assert read_test_dataset(path, classes=[True, False]).schema.classes == ["TRUE", "False"]
    assert read_test_dataset(path).resolve_class_index(True) == 1
    path = write_table_file(tmp_path, make_mixed_frame())
    column_config = parse_dataclass(
        ColumnConfig, {"target": -1, "class_names": {"yes": True, "no": 0}}
    )
    dataset = read_test_dataset(path, class_names=column_config.class_names)
    assert dataset.schema.classes == ["0", "true"]
    assert [dataset.resolve_class_index(name) for name in (True, "YES", "0.0", "no")] == [
        1,
        1,
        0,
        0,
    ]
    with pytest.raises(StudyError, match=r"class in `positive` 'yse'\. Did you mean 'yes'"):
        dataset.resolve_class_index("yse")


def test_only_resolvable_errors_are_ambiguous_input_errors(tmp_path):
    with pytest.raises(AmbiguousInputError, match=r"table\.csv"):
        read_test_dataset(write_table_file(tmp_path, format_csv_with_cell("weight", 9, "heavy")))
    with pytest.raises(StudyError) as error_info:
        read_test_dataset(write_table_file(tmp_path, CLEAN_CSV), "lable")
    assert not isinstance(error_info.value, AmbiguousInputError)


def test_oversized_file_is_rejected_within_memory_limit(tmp_path):
    million_cells = gzip.compress((b"0," * 999 + b"1\n") * 1000)
    path = write_table_file(tmp_path, million_cells * 2000, "huge.csv.gz")
    code = (
        "import resource, sys, pathlib; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from separatrix.data.readers.compression import read_decompressed;"
        "read_decompressed(pathlib.Path(sys.argv[1]))"
    )
    process = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert "past the limit of 500,000,000 cells" in process.stderr
