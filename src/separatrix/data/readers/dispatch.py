"""Detects a file's format and calls its reader."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import chardet

from separatrix.data.config import FileFormat, ReadOptions
from separatrix.data.readers.arff import read_arff
from separatrix.data.readers.compression import read_decompressed
from separatrix.data.readers.delimited import read_delimited
from separatrix.data.readers.libsvm import read_libsvm
from separatrix.data.readers.matlab import read_matlab
from separatrix.data.readers.parquet_and_dataframe import read_parquet
from separatrix.data.readers.spreadsheet import read_workbook
from separatrix.data.readers.statistical_packages import read_r, read_sas, read_spss, read_stata
from separatrix.data.table import RawTable, make_unique_names
from separatrix.errors import (
    AmbiguousInputError,
    StudyError,
    format_exception,
    raise_if_transient,
    require,
)

# Each further code page makes chardet misread more short Western files.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030"),
]
# Numbers dilute chardet's letter statistics. Matching pairs of bytes keeps UTF-16 aligned.
_NUMERIC_BYTE_PAIRS = re.compile(rb"(?:[-\d.,;\s]{2})++")
_MAX_REMOVED_NUMBER_RUNS = 50_000  # bounds the time for a large file
# MATLAB 4 has no magic number. It starts with five 32-bit integers (the type, the row count, the
# column count, a complex flag and the length of the name) in either byte order, and the name.
_MATLAB_4_SIGNATURE = (
    rb"(?s:[\x00-\x34]\x00{3}.{8}[\x00\x01]\x00{3}.\x00{3}"
    rb"|\x00\x00[\x03\x04].{9}\x00{3}[\x00\x01]\x00{3}.)[A-Za-z]"
)
_BINARY_SIGNATURES: frozendict[FileFormat, bytes] = frozendict(
    {
        "parquet": rb"PAR1\x15",
        "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        "spss": rb"\$FL[23]",
        "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
        "sas": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
        "r": (
            rb"RD[XAB][23]\r?\n|X\n\x00{3}[\x02\x03]|B\n[\x02\x03]\x00{3}"
            rb"|A\r?\n[23]\r?\n(\d{6}\r?\n){2}"
        ),
        "matlab": rb"MATLAB \d\.\d MAT-file|" + _MATLAB_4_SIGNATURE,
    }
)
_ARFF_SIGNATURE = re.compile(r"(?im)^\s*@relation\b")
_LIBSVM_SIGNATURE = re.compile(
    r"(\s*#.*\n)*(\s*[-+.\de]+\s*\n)*\s*[-+.\de]+([ \t]+(\d+|qid):[-+.\deE]+)+\s*(#|\n|$)"
)
_MULTILABEL_LIBSVM_SIGNATURE = re.compile(
    r"(#.*\n|[-+.\deE: \t\r]*\n)*+\d+(, ?\d+)+( +\d+:[-+.\deE]+)+\s*(#|\n|$)"
)
_HEAD_BYTES = 1_000_000
_HEAD_LINE_COUNT = 1000
_HEAD_LINE_LENGTH = 100_000


def read_table(
    path: Path,
    options: ReadOptions,
    expected_names: Collection[str] = (),
    referenced_names: Collection[str] = (),
) -> RawTable:
    """Read a file of any supported format, which may be compressed.

    Parameters
    ----------
    path : Path
    options : ReadOptions
    expected_names : collection of str
        Column names that help to detect the sheet, the header and the orientation.
    referenced_names : collection of str
        Further names that the study refers to. A LIBSVM file gets a dense column for each.

    Returns
    -------
    RawTable
        With at least one row.
    """
    require(path.is_file(), "there is no such file. Check the path.")
    try:
        table = _read_by_format(path, options, expected_names, {*expected_names, *referenced_names})
    except StudyError:
        raise
    except UnicodeError as error:
        message = f"its text cannot be read ({format_exception(error)}). Set `encoding`."
        raise AmbiguousInputError(message) from None
    except Exception as error:  # each library has its own exception types for a corrupt file
        raise_if_transient(error)
        message = f"the file cannot be read ({format_exception(error)}). Save it again."
        raise StudyError(message) from None
    require(len(table), "the file has a header but no rows. Add the data.")
    if options.names:
        column_count = table.column_count
        require(
            len(options.names) == column_count,
            f"`names` needs one name for each of {column_count} columns, got {len(options.names)}.",
            AmbiguousInputError,
        )
        table.names[:column_count] = make_unique_names(options.names)
        table.repeated_names = set()
    return table


def _read_by_format(
    path: Path,
    options: ReadOptions,
    expected_names: Collection[str],
    referenced_names: Collection[str],
) -> RawTable:
    content = read_decompressed(path)
    require(content and not content.isspace(), "the file is empty. Add the data.")
    match options.format or _detect_binary_format(content):
        case "parquet":
            return read_parquet(content)
        case "excel":
            return read_workbook(content, options, expected_names)
        case "spss":
            return read_spss(content, options)
        case "stata":
            return read_stata(content, options)
        case "sas":
            return read_sas(content, options, path.with_suffix(".sas7bcat"))
        case "r":
            return read_r(content, options)
        case "matlab":
            return read_matlab(content, options)

    # LIBSVM files can be large, so avoid decoding a copy where the bytes can be used directly.
    head = content[:_HEAD_BYTES].decode("latin-1")
    require(
        options.format not in (None, "libsvm") or not _MULTILABEL_LIBSVM_SIGNATURE.match(head),
        "this is a multi-label LIBSVM file, and a row can have only one class. Keep one label in "
        "each row, or write one file for each label.",
    )
    if _is_libsvm(head, options) and content.isascii() and b"\n" in content:
        return read_libsvm(content, referenced_names)
    encoding = options.encoding or _detect_encoding(content)
    lines = io.TextIOWrapper(io.BytesIO(content), encoding).readlines()
    del content  # reduces peak memory
    require(lines, "the file is empty. Add the data.")
    lines[0] = lines[0].removeprefix("\ufeff")
    head = "".join(line[:_HEAD_LINE_LENGTH] for line in lines[:_HEAD_LINE_COUNT])
    if options.format == "arff" or (options.format is None and _ARFF_SIGNATURE.search(head)):
        return read_arff(lines)
    if _is_libsvm(head, options):
        return read_libsvm("".join(lines).encode(), referenced_names)
    return read_delimited(lines, replace(options, encoding=encoding), expected_names)


def _detect_binary_format(content: bytes) -> FileFormat | None:
    for file_format, signature in _BINARY_SIGNATURES.items():
        if re.match(signature, content):
            return file_format
    return None


def _is_libsvm(head: str, options: ReadOptions) -> bool:
    if options.format is not None:
        return options.format == "libsvm"
    return bool(_LIBSVM_SIGNATURE.match(head))


def _detect_encoding(content: bytes) -> str:
    words = _NUMERIC_BYTE_PAIRS.sub(b"", content, count=_MAX_REMOVED_NUMBER_RUNS)
    result = chardet.detect(words, include_encodings=_ENCODINGS, max_bytes=len(content))
    if result["encoding"] is None:
        raise AmbiguousInputError(
            "this is neither a table in a known format, nor text in UTF-8, UTF-16, cp1252, cp1251 "
            "or GBK. Export it as CSV or, if it is text, set `encoding`."
        )
    return result["encoding"].lower()
