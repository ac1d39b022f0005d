"""Writes an initial study file for a table."""

import json
import re
import sys
from itertools import count
from pathlib import Path

from separatrix.config.yaml_loader import read_study_file
from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.errors import AmbiguousInputError, StudyError

_TEMPLATE = """\
# A Separatrix study. Edit it and run it again; only what changed is rebuilt.
datasets:
  {name}:
    source: {source}
    target: {target}
{sheet}    # drop: [notes]        # columns to leave out, such as any known only after the fact
    # keep: [date]         # columns to use although they look like identifiers or dates

# Compared by nested cross-validation. Without this key, all the default models run.
# models: [majority, logistic, forest]
validation: {{folds: 5, repeats: 1, metric: auto}}

# Trained side by side, with their histories. `costs: []` turns this off.
costs: [softmax, hinge]
optimizers: [gd, adam, lbfgs]

# predict:
#   new_rows: {{source: new.csv}}    # labelled by the recommended model
"""


def write_study_template(table: Path, target: str, sheet: str | None) -> Path:
    """Write a study file to the working directory, or reuse one for the same table and target.

    No file is overwritten.

    Parameters
    ----------
    table : Path
    target : str
        The name of the label column.
    sheet : str or None
        The sheet of a workbook.

    Returns
    -------
    Path
        The study file.

    Raises
    ------
    StudyError
        If the table cannot be read. If a dataset key can resolve the error, the file is written
        first, so that the user can add the key.
    """
    name = _derive_study_name(table)
    entry = {"source": str(table), "target": target} | ({"sheet": sheet} if sheet else {})
    for number in count(1):
        file = Path(f"{name}.yaml" if number == 1 else f"{name}-{number}.yaml")
        if _is_available(file):
            break
        if _contains_dataset(file, entry):
            print(f"Using the existing {file}.", file=sys.stderr)
            return file
    try:
        read_dataset(
            table,
            ReadOptions(sheet=sheet),
            ColumnConfig(target),
            SplitColumns(group=False, time=False),
        )
    except AmbiguousInputError as error:
        _write_template(file, name, entry)
        message = f"{error}\nWrote {file}: put that key under its dataset, and run it."
        raise StudyError(message) from None
    _write_template(file, name, entry)
    print(f"Wrote {file}.", file=sys.stderr)
    return file


def _derive_study_name(table: Path) -> str:
    stem = re.sub(r"(\.\w{2,7})?(\.(gz|bz2|xz|zip))?$", "", table.name)
    return re.sub(r"[^\w-]+", "_", stem).strip("_-")[:80] or "study"


def _is_available(file: Path) -> bool:
    # A file named config.yaml would write to the results of the default study.
    return not (file.exists() or Path("results", file.stem).exists() or file.stem == "config")


def _contains_dataset(file: Path, entry: dict[str, str]) -> bool:
    try:
        return any(
            all(str(dataset.get(key)) == value for key, value in entry.items())
            for dataset in read_study_file(file)["datasets"].values()
        )
    except StudyError, KeyError, AttributeError:  # the file is not a study file
        return False


def _write_template(file: Path, name: str, entry: dict[str, str]) -> None:
    fields = {
        key: json.dumps(value, ensure_ascii=False)
        for key, value in (entry | {"name": name}).items()
    }
    fields["sheet"] = f"    sheet: {fields['sheet']}\n" if "sheet" in entry else ""
    with file.open("x", encoding="utf-8") as stream:
        stream.write(_TEMPLATE.format_map(fields))
