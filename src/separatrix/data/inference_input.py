"""Reads a test file, or rows to predict, with the schema of the training file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from separatrix.data.config import ReadOptions
from separatrix.data.diagnostics import diagnose_layout
from separatrix.data.encoding import UNSEEN_CATEGORY_CODE, encode_column, rescale_features
from separatrix.data.parsing.numbers import detect_decimal_separator
from separatrix.data.readers.dispatch import read_table
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.data.sparse_features import FeatureMatrix, SparseFeature
from separatrix.data.table import RawTable, normalize_name, to_text_column
from separatrix.data.tokenization import count_terms
from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.errors import AmbiguousInputError, StudyError, format_quoted_names, require
from separatrix.utils.formatting import format_count
from separatrix.utils.typing import Array

# A blank column is reported only if it is less probable than this at the training missing rate.
_BLANK_COLUMN_SIGNIFICANCE = 0.01
_MAX_RECORDED_VALUES = 100
_MAX_LISTED_VALUES = 5


@dataclass(frozen=True)
class UnseenCategories:
    """The cells of one column that carry no information for the model."""

    column: str
    row_count: int
    values: list[str]  # the first distinct unseen values; empty if the column is blank

    def to_diagnostic(self) -> Diagnostic:
        if not self.values:
            message = f"Column '{self.column}' is blank in every row, and is treated as missing."
            return Diagnostic(DiagnosticKind.BLANK_COLUMN, message, columns=(self.column,))
        return Diagnostic(
            DiagnosticKind.UNSEEN_CATEGORY,
            f"Column '{self.column}' has {format_count(self.row_count, 'row')} with a value that "
            f"training did not have ({format_quoted_names(self.values, _MAX_LISTED_VALUES)}), "
            "which counts as none of its categories.",
            columns=(self.column,),
            values=tuple(self.values),
        )


def read_new_table(path: Path, options: ReadOptions, schema: Schema) -> RawTable:
    """Read a file whose columns should match those of the training file.

    Parameters
    ----------
    path : Path
    options : ReadOptions
    schema : Schema
        The schema of the training file. Its names help to detect the header.

    Returns
    -------
    RawTable
        If neither file has a header, the columns get the training file's names by index.
    """
    training_names = schema.unnamed_columns
    if training_names and options.samples is None:
        options = replace(options, samples=schema.samples)
    table = read_table(path, options, [schema.target, *(spec.name for spec in schema.fields)])
    if table.read_options.header is not False or options.names:
        return table
    if not training_names:
        raise AmbiguousInputError(
            "no header with the model's column names was found. Add one, or give `names`."
        )
    names_without_target = [name for name in training_names if name != schema.target]
    for names in (names_without_target, training_names):
        if table.column_count <= len(names) <= len(table.names):
            table.names = names
            return table
    raise StudyError(
        f"it has {table.column_count} columns, and needs {len(training_names) - 1} or "
        f"{len(training_names)}."
    )


def encode_table(
    table: RawTable, options: ReadOptions, schema: Schema
) -> tuple[FeatureMatrix, list[UnseenCategories]]:
    """Encode new rows as the training rows were encoded. Columns are matched by name.

    Parameters
    ----------
    table : RawTable
    options : ReadOptions
    schema : Schema

    Returns
    -------
    values : FeatureMatrix of shape (row_count, len(schema.features))
    unseen_categories : list of UnseenCategories
        One entry for each column that is blank or has categories unknown to the schema.
    """
    options = replace(options, missing=schema.missing + options.missing)
    file_decimal = detect_decimal_separator(table, options.decimal, schema)
    # A column keeps its own decimal separator unless the file's differs from the training file's.
    keeps_column_decimals = file_decimal in (None, schema.decimal)
    optional_names = set(map(normalize_name, options.optional))
    column_indices = _match_columns(table, schema, optional_names)

    values = np.zeros((len(table), len(schema.fields)), order="F")
    sparse_features: dict[int, SparseFeature] = {}
    unseen_categories: list[UnseenCategories] = []
    for index, (spec, column_index) in enumerate(zip(schema.fields, column_indices, strict=True)):
        if spec.has_sparse_storage:
            values[:, index], sparse_features[index] = _encode_sparse_feature(
                table, column_index, spec, options
            )
        elif column_index is None:
            values[:, index] = 0 if table.read_options.format == "libsvm" else np.nan
        else:
            column_decimal = spec.decimal if keeps_column_decimals else None
            decimal = column_decimal or file_decimal or "."
            values[:, index] = encode_column(table, column_index, spec, options, decimal)
        if column_index is not None:
            is_optional = normalize_name(spec.name) in optional_names
            unseen_categories += _find_unseen_categories(
                table, column_index, spec, values[:, index], is_optional
            )
    return rescale_features(values, sparse_features, schema), unseen_categories


def diagnose_new_table(
    table: RawTable, unseen_categories: list[UnseenCategories]
) -> list[Diagnostic]:
    """List what the user should review about new rows.

    Parameters
    ----------
    table : RawTable
    unseen_categories : list of UnseenCategories
        As returned by `encode_table`.

    Returns
    -------
    list of Diagnostic
    """
    return [
        *(unseen.to_diagnostic() for unseen in unseen_categories),
        *diagnose_layout(table.read_options.header_rows, table.stray_quote_lines),
    ]


def _encode_sparse_feature(
    table: RawTable, column_index: int | None, spec: FeatureSpec, options: ReadOptions
) -> tuple[Array, SparseFeature]:
    if spec.kind == "text":
        if column_index is None:
            return count_terms(to_text_column([""] * len(table)), options.missing)
        return count_terms(table.get_text(column_index), options.missing)
    assert column_index is not None
    return table.columns[column_index].to_numpy(), table.sparse_features[spec.name]


def _match_columns(table: RawTable, schema: Schema, optional_names: set[str]) -> list[int | None]:
    """Return the column index of each of `schema.fields`, or None if it is absent or unused."""
    require(
        table.sparse_features or all(spec.kind != "sparse" for spec in schema.fields),
        "the model was trained on a sparse LIBSVM file. Give the new rows in that format too.",
    )
    index_by_name = {name: index for index, name in enumerate(table.names)}
    column_indices: list[int | None] = []
    absent_names = []
    for spec in schema.fields:
        index = None
        if spec.kind != "unused":
            is_exact = spec.name in index_by_name
            index = index_by_name[spec.name] if is_exact else table.find_column(spec.name)
            if index is None and normalize_name(spec.name) not in optional_names:
                absent_names.append(spec.name)
        column_indices.append(index)
    require(
        not absent_names or table.read_options.format == "libsvm",  # which omits zeros
        f"columns that the model needs are missing: {format_quoted_names(absent_names)}. Add them "
        "or, to go on without them, list them under `optional`.",
    )
    used_names = {table.names[index] for index in column_indices if index is not None}
    newly_repeated = (used_names & table.repeated_names) - set(schema.repeated_names)
    ambiguous_names = sorted(name for name in newly_repeated if f"{name}.1" not in used_names)
    require(
        not ambiguous_names,
        f"two columns are named {format_quoted_names(ambiguous_names)}. Rename or remove one.",
    )
    return column_indices


def _find_unseen_categories(
    table: RawTable, column_index: int, spec: FeatureSpec, values: Array, is_optional: bool
) -> Iterator[UnseenCategories]:
    """Raise if no cell of a required column is usable, unless chance can explain that."""
    row_count, present_count = len(values), int((~np.isnan(values)).sum())
    alternative = f"or, to go on without it, list '{spec.name}' under `optional`."
    if not present_count and spec.missing_fraction**row_count < _BLANK_COLUMN_SIGNIFICANCE:
        require(
            row_count == 1 or is_optional,
            f"column '{spec.name}' is blank in every row. Fill it in {alternative}",
            AmbiguousInputError,
        )
        yield UnseenCategories(spec.name, row_count, [])
    if spec.kind == "category" and (is_unseen := values == UNSEEN_CATEGORY_CODE).any():
        unseen_count = int(is_unseen.sum())
        unseen_values = table.get_text(column_index).filter(is_unseen).unique().to_pylist()
        require(
            present_count == 1 or unseen_count < present_count or is_optional,
            f"no value of column '{spec.name}' was seen in training: it has "
            f"{format_quoted_names(unseen_values, _MAX_LISTED_VALUES)}, and training had "
            f"{format_quoted_names(spec.levels, _MAX_LISTED_VALUES)}. "
            f"Spell them as in training {alternative}",
            AmbiguousInputError,
        )
        yield UnseenCategories(spec.name, unseen_count, unseen_values[:_MAX_RECORDED_VALUES])
