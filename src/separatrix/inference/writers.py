"""Writes predictions in the format that the file extension names."""

import bz2
import csv
import gzip
import io
import lzma
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from separatrix.errors import StudyError, error_context, require
from separatrix.utils.io import print_csv, write_atomically

_COMPRESSORS: Mapping[str, Callable[[bytes], bytes]] = frozendict(
    {".gz": partial(gzip.compress, mtime=0), ".bz2": bz2.compress, ".xz": lzma.compress}
)
_TEXT_EXTENSIONS = ("", ".csv", ".tsv", ".txt", ".dat", ".data", ".out")
_MAX_SHEET_ROW_COUNT = 2**20 - 1  # not counting the header


def write_predictions(frame: pd.DataFrame, path: Path | None) -> None:
    """Write the result of `Predictor.predict` to `path`, or as CSV to standard output."""
    if path is None:
        sys.stdout.buffer.write(_encode_delimited(frame, ","))
        return
    with error_context(path):
        require(not path.is_dir(), "this is a directory. Name a file, such as predictions.csv.")
        content = _encode_by_extension(frame, Path(path.name.lower()))
        try:
            if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
                path.write_bytes(content)
            else:
                with write_atomically(path.resolve()) as partial_path:
                    partial_path.write_bytes(content)
        except OSError as error:
            raise StudyError(f"cannot write it ({error.strerror}). Choose another path.") from None


def _encode_by_extension(frame: pd.DataFrame, file_name: Path) -> bytes:
    extension = file_name.suffix
    if extension in _COMPRESSORS:
        return _COMPRESSORS[extension](_encode_by_extension(frame, file_name.with_suffix("")))
    if extension == ".xlsx":
        return _encode_workbook(frame)
    if extension == ".parquet":
        return frame.to_parquet(index=False)
    require(
        extension in _TEXT_EXTENSIONS or not extension[1:2].isalpha(),
        f"predictions cannot be written as {extension}. End the name in .csv, .tsv, .csv.gz, "
        ".xlsx or .parquet.",
    )
    return _encode_delimited(frame, "\t" if extension == ".tsv" else ",")


def _encode_delimited(frame: pd.DataFrame, separator: str) -> bytes:
    rows = zip(*(frame[name].tolist() for name in frame), strict=True)
    stream = io.StringIO()
    print_csv(stream, list(frame), rows)
    if separator != ",":
        records = csv.reader(io.StringIO(stream.getvalue()))
        stream = io.StringIO()
        csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(records)
    return stream.getvalue().encode()


def _encode_workbook(frame: pd.DataFrame) -> bytes:
    require(
        len(frame) <= _MAX_SHEET_ROW_COUNT,
        f"a workbook holds {_MAX_SHEET_ROW_COUNT:,} rows, and there are {len(frame):,}. "
        "Write a .csv.",
    )
    for text in (*frame.columns, *frame.iloc[:, 0].unique()):
        require(
            not ILLEGAL_CHARACTERS_RE.search(str(text)),
            f"a workbook cannot hold the control character in {text!r}. Write a .csv.",
        )
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for cell in writer.book.active["A"]:
            cell.data_type = "s"  # otherwise a label such as =1+1 would become a formula
    return buffer.getvalue()
