"""The encoded dataset that the pipeline's stages share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from separatrix.data.config import ColumnRef
from separatrix.data.parse_report import ParseReport
from separatrix.data.parsing.normalization import CategoryMatcher, ClassLabel
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.data.sparse_features import (
    FeatureMatrix,
    get_dense_values,
    get_sparse_features,
    make_feature_matrix,
)
from separatrix.errors import format_quoted_names, make_unknown_name_error, require
from separatrix.utils.io import load_pickle, save_pickle
from separatrix.utils.typing import Array

_MESH_POINTS_PER_AXIS = 160
_MESH_MARGIN_FRACTION = 0.08
_VALUES_FILE_NAME = "values.npy"
_METADATA_FILE_NAME = "rest.pickle"


@dataclass(frozen=True)
class Covariate:
    """A column that divides the rows into subgroups.

    Attributes
    ----------
    name : str
    levels : list of str
        The subgroup names, indexed by their codes.
    codes : ndarray of shape (row_count,)
        The subgroup of each row, or -1 for a missing value.
    """

    name: str
    levels: list[str]
    codes: Array


@dataclass(frozen=True)
class Dataset:
    """A labelled table, encoded as numbers but not yet preprocessed.

    Attributes
    ----------
    schema : Schema
    values : FeatureMatrix of shape (row_count, feature_count)
        Numbers or category codes in column-major order, with NaN for a missing value.
    classes : ndarray of shape (row_count,)
        Indices into `schema.classes`.
    source_rows : ndarray of shape (row_count,)
        The index of each row among the data rows of its file.
    groups : ndarray of shape (row_count,) or None
        The group of each row. A split keeps each group on one side.
    folds : ndarray of shape (row_count,) or None
        The fold name of each row, from a fold column or a test file.
    parse_report : ParseReport
    times : ndarray of shape (row_count,) or None
        The time of each row, for time-series splits.
    """

    schema: Schema
    values: FeatureMatrix
    classes: Array
    source_rows: Array
    groups: Array | None = None
    folds: Array | None = None
    parse_report: ParseReport = field(default_factory=ParseReport)
    times: Array | None = None

    @property
    def class_count(self) -> int:
        return len(self.schema.classes)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the design matrix is sparse, for models that accept sparse input."""
        return any(feature.is_sparse for feature in self.schema.features)

    @property
    def class_counts(self) -> Array:
        return np.bincount(self.classes, minlength=self.class_count)

    @cached_property
    def has_test_rows(self) -> bool:
        """Whether a test file or a fold column reserves some rows for testing."""
        return self.folds is not None and set(self.folds.tolist()) == {"test", "train"}

    @cached_property
    def development_rows(self) -> Array:
        """The indices of all rows that are not reserved for testing."""
        all_indices = np.arange(len(self.classes))
        return all_indices[self.folds == "train"] if self.has_test_rows else all_indices

    @cached_property
    def development_counts(self) -> Array:
        """The number of development rows in each class."""
        return np.bincount(self.classes[self.development_rows], minlength=self.class_count)

    def resolve_column_name(self, column: ColumnRef, key: str) -> str:
        """Return the name of a column of the file, given by name (in any case) or by index.

        `key` is the study key that refers to the column, for the error message.
        """
        names = [report.name for report in self.parse_report.columns]
        if column in names:
            return str(column)
        matches = [name for name in names if name.lower() == str(column).lower()]
        if len(matches) == 1:
            return matches[0]
        if isinstance(column, int) and -len(names) <= column < len(names):
            return names[column]
        raise make_unknown_name_error(f"column in `{key}`", column, names)

    def select_features(self, columns: list[ColumnRef] | None, drop: list[ColumnRef]) -> Self:
        """Apply one model's `columns` and `drop`.

        Excluded features get the kind "unused". `values` is shared and keeps its shape.
        """
        if columns is None and not drop:
            return self
        require(not self.schema.resize, "resized images have no `columns` to choose from.")
        available = {spec.name for spec in self.schema.fields}
        selected = available
        if columns is not None:
            selected = {self.resolve_column_name(column, "columns") for column in columns}
        unavailable = sorted(selected - available)
        require(
            not unavailable,
            f"the dataset leaves out {format_quoted_names(unavailable)}. List it under its `keep`.",
        )
        selected = selected - {self.resolve_column_name(column, "drop") for column in drop}
        require(selected, "no column is left to learn from. Remove entries from `drop`.")
        specs = [
            spec if spec.name in selected else FeatureSpec(spec.name, "unused")
            for spec in self.schema.fields
        ]
        return replace(self, schema=replace(self.schema, fields=specs))

    def resolve_class_index(self, name: ClassLabel, key: str = "positive") -> int:
        """Return the index of the class that the study key `key` refers to.

        `name` is a class name or a label as the file spells it. 1 also matches 1.0.
        """
        class_codes = {class_name: code for code, class_name in enumerate(self.schema.classes)}
        matcher = CategoryMatcher(self.parse_report.raw_label_codes | class_codes)
        return matcher.resolve_class_code(name, key)

    def resolve_positive_class(self, name: ClassLabel | None) -> int:
        """Return the index of class `name`, or by default of the last of the rarest classes."""
        if name is not None:
            return self.resolve_class_index(name)
        # The minority class is usually the one to detect.
        return self.class_count - 1 - int(self.development_counts[::-1].argmin())

    def compute_mesh_axes(self) -> Array:
        """Return the (2, point_count) axes of a mesh that covers a dataset of two features."""
        dense_values = get_dense_values(self.values)
        lower, upper = np.nanmin(dense_values, axis=0), np.nanmax(dense_values, axis=0)
        margin = np.where(upper > lower, _MESH_MARGIN_FRACTION * (upper - lower), 1)
        return np.linspace(lower - margin, upper + margin, _MESH_POINTS_PER_AXIS).T

    def compute_mesh_points(self) -> Array:
        """Return the (point_count ** 2, 2) points of that mesh."""
        return np.column_stack([axis.ravel() for axis in np.meshgrid(*self.compute_mesh_axes())])

    def save(self, directory: Path) -> None:
        """Create `directory`. The dense values get their own file, which `load` memory-maps."""
        directory.mkdir()
        np.save(directory / _VALUES_FILE_NAME, get_dense_values(self.values))
        sparse_only = make_feature_matrix(np.empty(0), get_sparse_features(self.values))
        save_pickle(directory / _METADATA_FILE_NAME, replace(self, values=sparse_only))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Load a dataset that `save` wrote. Its dense values are read-only."""
        dense_values = np.asarray(np.load(directory / _VALUES_FILE_NAME, mmap_mode="r"))
        dataset = load_pickle(directory / _METADATA_FILE_NAME)
        sparse_features = get_sparse_features(dataset.values)
        return replace(dataset, values=make_feature_matrix(dense_values, sparse_features))
