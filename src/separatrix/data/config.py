"""A study's settings for reading one file. The field names are the keys of the study file."""

import codecs
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, TypeGuard

from separatrix.data.parsing.normalization import ClassLabel
from separatrix.errors import StudyError, require

# Not `type` statements: the study parser inspects these at run time.
ColumnRef = str | int  # a name, or a zero-based index
FileFormat = Literal[
    "text", "excel", "parquet", "arff", "libsvm", "spss", "stata", "sas", "r", "matlab"
]
DecimalSeparator = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """How to parse a file. An option that is None is detected, and shown in the report."""

    format: FileFormat | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None  # one character, "tab" or "spaces"
    decimal: DecimalSeparator | None = None
    header: bool | None = None
    skip_rows: int | None = None
    samples: Literal["rows", "columns"] | None = None
    names: list[str] | None = None
    missing: list[str] = field(default_factory=list)
    day_first: bool | None = None
    header_rows: int | None = None  # the first header row holds the column names
    multiline: bool | None = None  # whether a quoted cell may span lines
    # Columns that may be absent, blank or entirely unseen in a new file.
    optional: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require(
            self.separator in (None, "tab", "spaces") or len(str(self.separator)) == 1,
            f"separator must be one character, 'tab' or 'spaces', got {self.separator!r}.",
        )
        require((self.skip_rows or 0) >= 0, f"skip_rows must be >= 0, got {self.skip_rows}.")
        require(
            self.header_rows is None or self.header_rows > 0,
            f"header_rows must be >= 1, got {self.header_rows}.",
        )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise StudyError(f"unknown encoding '{self.encoding}'. Try cp1251 or utf-8.") from None


@dataclass(frozen=True)
class LabelFileConfig:
    """A second table that holds the labels, with one row per sample."""

    source: str
    key: ColumnRef = 0  # the column of sample names
    sha256: str | None = None
    sheet: str | int | None = None


@dataclass(frozen=True)
class ColumnConfig:
    """Which columns and classes to use, and how to interpret them."""

    target: ColumnRef
    columns: list[ColumnRef] | None = None
    drop: list[ColumnRef] = field(default_factory=list)
    keep: list[ColumnRef] = field(default_factory=list)
    categorical: list[ColumnRef] = field(default_factory=list)
    classes: list[ClassLabel] | None = None
    class_names: dict[str, ClassLabel] = field(default_factory=dict)
    image: list[int] | None = None  # height and width
    resize: list[int] | None = None
    divide_by: float = 1.0
    as_written: list[ColumnRef] = field(default_factory=list)  # string variants are not merged
    text: list[ColumnRef] | None = None
    labels: LabelFileConfig | None = None

    def __post_init__(self) -> None:
        for key, shape in (("image", self.image), ("resize", self.resize)):
            require(
                shape is None or (len(shape) == 2 and min(shape) > 0),
                f"{key} must be [height, width] with both > 0, got {shape}.",
            )
        require(self.image or not self.resize, "resize needs `image: [height, width]` as well.")
        require(self.divide_by > 0, f"divide_by must be > 0, got {self.divide_by}.")

    @property
    def target_name(self) -> str | None:
        """`target`, or None if it is a column index."""
        if isinstance(self.target, str) and not self.target.lstrip("-").isdecimal():
            return self.target
        return None

    @property
    def named_columns(self) -> list[str]:
        """The columns that `columns`, `drop`, `keep` and `categorical` refer to by name."""
        references = [*(self.columns or []), *self.drop, *self.keep, *self.categorical]
        return [column for column in references if isinstance(column, str)]

    def with_label_path(self, path: Path | None) -> Self:
        """Point `labels` at a local path, since its `source` may be a URL."""
        return replace(self, labels=self.labels and replace(self.labels, source=str(path)))


def is_column(setting: ColumnRef | Literal[False] | None) -> TypeGuard[ColumnRef]:
    """Whether a setting names a column. The position 0 does, although it equals False."""
    return setting is not None and setting is not False
