"""Replaces the codes in a table's labelled columns by categories and missing values."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import ColumnConfig
from separatrix.data.parsing.normalization import CategoryMatcher, parse_numeric_label
from separatrix.data.schema import Schema
from separatrix.data.table import RawTable, to_text_column
from separatrix.data.value_coding import Code, ValueCoding, format_code, infer_value_coding


def decode_training_table(table: RawTable, config: ColumnConfig) -> RawTable:
    """Infer and apply the coding of each labelled column, and record it in `value_codings`.

    The target keeps the labels of its non-responses, so that `classes` can select them.
    """
    if not table.value_labels and not table.missing_ranges:
        return table
    target_index = table.resolve_column(config.target, "target")
    as_written_indices = table.resolve_columns(config.as_written, "as_written")
    decoded = _copy_table(table)
    for index in sorted({*table.value_labels, *table.missing_ranges}):
        labels = table.value_labels.get(index, {})
        present_codes = _get_present_codes(table.columns[index])
        coding = infer_value_coding(labels, present_codes, index in as_written_indices)
        coding = replace(coding, missing_ranges=table.missing_ranges.get(index, []))
        _decode_column(decoded, index, coding, labels, is_target=index == target_index)
    return decoded


def decode_new_table(table: RawTable, schema: Schema) -> RawTable:
    """Decode a test file, or rows to predict, as the training file was decoded.

    Its cells may be codes or labels. Where it has its own value labels, they take precedence.
    """
    if not table.value_labels and not schema.value_codings:
        return table
    levels_by_name = {spec.name: spec.levels for spec in schema.fields}
    levels_by_name[schema.target] = schema.classes
    training_names = {table.find_column(name): name for name in levels_by_name}
    decoded = _copy_table(table)
    for index in range(len(table.names)):
        name, file_labels = training_names.get(index, ""), table.value_labels.get(index, {})
        coding = schema.value_codings.get(name)
        if coding is None and file_labels:
            coding = infer_value_coding(file_labels, _get_present_codes(table.columns[index]))
            if name:
                coding = _match_training_levels(coding, levels_by_name[name], name == schema.target)
        if coding is not None:
            _decode_column(decoded, index, coding, file_labels, is_target=name == schema.target)
    return decoded


def _match_training_levels(coding: ValueCoding, levels: list[str], is_target: bool) -> ValueCoding:
    """Adapt a new file's coding to a column that had no value labels in training."""
    if not levels:
        return replace(coding, is_categorical=False)
    matcher = CategoryMatcher({level: index for index, level in enumerate(levels)})
    matched_labels = {
        code: label for code, label in coding.labels.items() if matcher.find_code(label) is not None
    }
    has_known_code = any(matcher.find_code(format_code(code)) is not None for code in coding.labels)
    # Classes may have been renamed, so a target's labels need not match them.
    uses_labels = bool(matched_labels) or (
        is_target and coding.is_categorical and not has_known_code
    )
    # Codes that the coding omits keep their plain label, even if they share it.
    labels = {code: label for code, label in coding.labels.items() if code not in matched_labels}
    return ValueCoding(
        labels, [code for code in coding.missing_codes if code in labels], uses_labels
    )


def _copy_table(table: RawTable) -> RawTable:
    return replace(
        table,
        columns=list(table.columns),
        declared_categories=set(table.declared_categories),
        value_labels={},
        missing_ranges={},
        value_codings={},
        nonresponse_labels={},
    )


def _get_present_codes(column: pa.ChunkedArray) -> list[Code]:
    return [code for code in column.drop_null().unique().to_pylist() if code != ""]


def _decode_column(
    table: RawTable,
    index: int,
    coding: ValueCoding,
    file_labels: Mapping[Code, str],
    is_target: bool,
) -> None:
    """Decode a column in place. `file_labels` are the value labels that its file gives it."""
    column, category_names = table.columns[index], coding.get_category_names()
    # The codes of another file may differ from those in training, and then its labels decide.
    relabelled = {
        code: label for code, label in file_labels.items() if label != coding.labels.get(code)
    }
    missing_labels = {category_names[code] for code in coding.missing_codes}
    present_codes = _get_present_codes(column)
    holds_labels = not file_labels and {*map(format_code, present_codes)} <= {
        *category_names.values()
    }
    new_missing_codes = []
    if relabelled and not coding.is_categorical:
        new_missing_codes = infer_value_coding(relabelled, present_codes).missing_codes

    def decode_cell(cell: Code) -> Code | None:
        code = cell
        if isinstance(cell, str) and cell not in coding.labels:
            code = number if (number := parse_numeric_label(cell)) is not None else cell
        if coding.is_declared_missing(code) and code not in relabelled and not holds_labels:
            return None
        label = None if holds_labels else relabelled.get(code, category_names.get(code))
        text = label or format_code(cell)
        if code in new_missing_codes or text in missing_labels:
            table.nonresponse_labels.setdefault(table.names[index], []).append(text)
            return text if is_target else None
        return label if coding.is_categorical and label else cell

    table.columns[index] = _map_cells(column, decode_cell)
    table.value_codings[table.names[index]] = coding
    if coding.is_categorical:
        table.declared_categories.add(table.names[index])


def _map_cells(
    column: pa.ChunkedArray, decode_cell: Callable[[Code], Code | None]
) -> pa.ChunkedArray:
    """Decode each distinct cell. A numeric column stays numeric unless a cell becomes text."""
    distinct_cells = column.drop_null().unique()
    decoded = [decode_cell(cell) for cell in distinct_cells.to_pylist()]
    row_indices = pc.index_in(column, distinct_cells)
    if pa.types.is_string(column.type) or any(isinstance(cell, str) for cell in decoded):
        text = [None if cell is None else format_code(cell) for cell in decoded]
        return to_text_column(to_text_column(text).take(row_indices))
    return pa.chunked_array([pa.array(decoded, column.type)]).take(row_indices)
