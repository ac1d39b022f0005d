"""Reading and writing files. Text, JSON and CSV files are replaced atomically."""

import csv
import hashlib
import json
import math
import pickle
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

lazy import pandas as pd

from separatrix.errors import require

type TableRow = dict[str, Any]
type Tables = dict[str, list[TableRow]]

PATH_VARIABLE = re.compile(r"<([a-z][a-z0-9_]*)>")  # Snakemake expands it in every path
# Text that a spreadsheet would evaluate. Signed numbers and labels such as -ve do not match.
_SPREADSHEET_FORMULA = re.compile(
    r"\s*(=.|[-+@](?![\d.]+([eE][-+]?\d+)?$).*[-+*/^&(|!=])", re.DOTALL
)
# These columns hold user-defined names, which stay strings even if they look like 01 or 1e3.
_STRING_COLUMNS = (
    "dataset",
    "model",
    "cost",
    "optimizer",
    "column",
    "class",
    "actual",
    "predicted",
    "label",
    "prediction",
)


def get_partial_path(path: Path) -> Path:
    """Return the temporary path under which `path` is written."""
    return path.with_name(f".partial-{path.name}")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = get_partial_path(path)
    try:
        yield partial_path
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def sanitize_file_name(name: str) -> str:
    """Replace path variables, and the commas and outer quotes that a cluster job would lose."""
    name = PATH_VARIABLE.sub(r"(\1)", name)
    return re.sub(r""",|^['"]|['"]$""", "_", name)


def save_pickle(path: Path, value: Any) -> None:
    """Save a value that one stage passes to another. The format may change between releases."""
    with path.open("wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def load_pickle(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as partial_path:
        partial_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    """Write `value` as JSON. Dataclasses become objects, arrays lists, and other types strings."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, default=_to_json_value)
    write_text(path, text + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        write_atomically(path) as partial_path,
        partial_path.open("w", encoding="utf-8", newline="") as stream,
    ):
        print_csv(stream, header, rows)


def print_csv(stream: Any, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write CSV to `stream`: floats to 12 digits, NaN as an empty cell, and formulas escaped."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_format_cell, header))
    writer.writerows(map(_format_cell, row) for row in rows)


def write_table(
    path: Path, rows: Sequence[Mapping[str, Any]], leading_columns: Sequence[str] = ()
) -> None:
    """Write `rows` as CSV. `leading_columns` come first, even if no row has them."""
    column_names = [*leading_columns, *(name for row in rows for name in row)]
    header = list(dict.fromkeys(column_names))
    write_csv(path, header, ([row.get(name) for name in header] for row in rows))


def compute_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_sha256(path: Path, expected: str | None, actual: str) -> None:
    """Raise a StudyError if the study file gives a checksum and the file has another."""
    require(
        expected in (None, actual),
        f"{path} has the sha256 {actual}, but the study file gives sha256={expected}. "
        "Replace the file, or correct `sha256`.",
    )


def read_table_csv(path: Path) -> pd.DataFrame:
    """Read a table that `write_table` wrote, restoring names to their original text."""
    dtypes = dict.fromkeys(_STRING_COLUMNS, str)
    frame = pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values="")
    for name in frame.select_dtypes("str"):
        is_escaped = frame[name].str.match(f"'(?:{_SPREADSHEET_FORMULA.pattern})", flags=re.DOTALL)
        frame[name] = frame[name].mask(is_escaped, frame[name].str[1:])
    return frame


def _format_cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.12g}"
    if isinstance(value, str) and _SPREADSHEET_FORMULA.match(value):
        return f"'{value}"
    return value


def _to_json_value(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.tolist() if hasattr(value, "tolist") else str(value)
