"""How the columns of a table map to the feature matrix.

Saved models store a schema. The keys in `to_json` and `from_json` are that stored format, and
must not change when an attribute is renamed.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from separatrix.data.config import DecimalSeparator
from separatrix.data.value_coding import ValueCoding
from separatrix.utils.limits import MAX_DENSE_CATEGORIES


@dataclass(frozen=True)
class FeatureSpec:
    """The type and encoding of one feature, as inferred from the training file.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date", "text", "sparse", "unused"}
        "sparse" stands for all columns of a LIBSVM file. "unused" marks a feature that one model
        excludes with its own `columns` or `drop`.
    levels : list of str
        The categories, indexed by their codes.
    day_first : bool or None
        Whether dates start with the day. None if the training file did not determine the order.
    decimal : {".", ","} or None
        The decimal separator, if it differs from that of the rest of the file.
    case_sensitive : bool
        Whether letter case distinguishes categories.
    missing_fraction : float
        The fraction of the training file's rows with a missing value.
    column_count : int
        The number of sparse columns behind a "text" or "sparse" feature.
    unit : str or None
        The unit to which a number's cells are converted, or the notation of a duration.
    has_nondetects : bool
        Whether a cell such as "<LOD", below an unstated limit, is read as 0.
    """

    name: str
    kind: Literal["number", "category", "date", "text", "sparse", "unused"]
    levels: list[str] = field(default_factory=list)
    day_first: bool | None = None
    decimal: DecimalSeparator | None = None
    case_sensitive: bool = False
    missing_fraction: float = 0.0
    column_count: int = 1
    unit: str | None = None
    has_nondetects: bool = False

    @property
    def has_sparse_storage(self) -> bool:
        """Whether the dataset stores the feature as a `SparseFeature`."""
        return self.kind in ("text", "sparse")

    @property
    def is_sparse(self) -> bool:
        """Whether the feature's columns in the design matrix are sparse."""
        return self.has_sparse_storage or len(self.levels) > MAX_DENSE_CATEGORIES

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "date")

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "levels": self.levels,
            "day_first": self.day_first,
            "decimal": self.decimal,
            "cased": self.case_sensitive,
            "gap_share": self.missing_fraction,
            "width": self.column_count,
            "unit": self.unit,
            "nondetects": self.has_nondetects,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            name=stored["name"],
            kind=stored["kind"],
            levels=stored.get("levels", []),
            day_first=stored.get("day_first"),
            decimal=stored.get("decimal"),
            case_sensitive=stored.get("cased", False),
            missing_fraction=stored.get("gap_share", 0.0),
            column_count=stored.get("width", 1),
            unit=stored.get("unit"),
            has_nondetects=stored.get("nondetects", False),
        )


@dataclass(frozen=True)
class Schema:
    """Everything needed to encode new rows as the training rows were encoded.

    Attributes
    ----------
    fields : list of FeatureSpec
        The columns of the file that are used as input.
    classes : list of str
        The class names, indexed by their codes.
    target : str
        The name of the target column.
    missing : list of str
        The study's additional missing-value markers.
    image, resize : list of int or None
        The [height, width] of each row's image, before and after resizing.
    divide_by : float
        The divisor of all numeric features.
    unnamed_columns : list of str or None
        The generated names of all columns, in order, if the file had no header.
    samples : {"rows", "columns"}
        The orientation of the training file.
    decimal : {".", ","} or None
        None if no cell of the training file contained a decimal separator.
    separator : str or None
        The field separator of the training file.
    repeated_names : list of str
        Column names that occurred more than once in the header.
    value_codings : dict of str to ValueCoding
        By column name, how the codes of a feature or the target with value labels were decoded.
    """

    fields: list[FeatureSpec]
    classes: list[str]
    target: str
    missing: list[str] = field(default_factory=list)
    image: list[int] | None = None
    resize: list[int] | None = None
    divide_by: float = 1.0
    unnamed_columns: list[str] | None = None
    samples: Literal["rows", "columns"] = "rows"
    decimal: DecimalSeparator | None = None
    separator: str | None = None
    repeated_names: list[str] = field(default_factory=list)
    value_codings: dict[str, ValueCoding] = field(default_factory=dict)

    @cached_property
    def features(self) -> list[FeatureSpec]:
        """The columns of the feature matrix: `fields`, or the pixels of resized images."""
        if self.resize is None:
            return self.fields
        return [FeatureSpec(f"pixel {y}, {x}", "number") for y, x in np.ndindex(*self.resize)]

    @property
    def used_column_count(self) -> int:
        return sum(feature.column_count for feature in self.features if feature.kind != "unused")

    @property
    def image_shape(self) -> list[int] | None:
        return self.resize or self.image

    @property
    def is_two_dimensional(self) -> bool:
        """Whether there are exactly two features, both numeric."""
        return len(self.features) == 2 and all(spec.kind == "number" for spec in self.features)

    def to_json(self) -> dict[str, Any]:
        return {
            "fields": [spec.to_json() for spec in self.fields],
            "classes": self.classes,
            "target": self.target,
            "missing": self.missing,
            "image": self.image,
            "resize": self.resize,
            "divide_by": self.divide_by,
            "unnamed_columns": self.unnamed_columns,
            "samples": self.samples,
            "decimal": self.decimal,
            "separator": self.separator,
            "repeated_names": self.repeated_names,
            "value_codings": {
                name: coding.to_json() for name, coding in self.value_codings.items()
            },
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            fields=[FeatureSpec.from_json(entry) for entry in stored["fields"]],
            classes=stored["classes"],
            target=stored["target"],
            missing=stored.get("missing", []),
            image=stored.get("image"),
            resize=stored.get("resize"),
            divide_by=stored.get("divide_by", 1.0),
            unnamed_columns=stored.get("unnamed_columns"),
            samples=stored.get("samples", "rows"),
            decimal=stored.get("decimal"),
            separator=stored.get("separator"),
            repeated_names=stored.get("repeated_names", []),
            value_codings={
                name: ValueCoding.from_json(entry)
                for name, entry in stored.get("value_codings", {}).items()
            },
        )
