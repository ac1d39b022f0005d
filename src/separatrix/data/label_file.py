"""Joins a second table, which holds the labels, to the samples by name."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from separatrix.data.config import LabelFileConfig, ReadOptions
from separatrix.data.readers.dispatch import read_table
from separatrix.data.table import (
    RawTable,
    find_repeated_names,
    get_nonempty_mask,
    make_unique_names,
    to_text_column,
)
from separatrix.errors import AmbiguousInputError, error_context, format_quoted_names, require


def read_label_file(config: LabelFileConfig, expected_names: list[str]) -> tuple[RawTable, int]:
    """Return the rows that have a sample name, and the index of the column with those names."""
    with error_context(f"labels {config.source}"):
        if isinstance(config.key, str):
            expected_names = [*expected_names, config.key]
        options = ReadOptions(sheet=config.sheet, samples="rows")
        table = read_table(Path(config.source), options, expected_names)
        key_index = table.resolve_column(config.key, "key")
        table = table.filter_rows(get_nonempty_mask(table.get_text(key_index)))
        _check_unique_samples(table.get_text(key_index).to_pylist())
    return table, key_index


def is_transposed(table: RawTable, label_table: RawTable, key_index: int) -> bool:
    """Whether more sample names occur in the header of `table` than in its sample column."""
    sample_names = set(label_table.get_text(key_index).to_pylist())
    sample_column = table.get_text(_find_sample_column(table, label_table.names[key_index]))
    header_matches = sample_names.intersection(table.names)
    column_matches = sample_names.intersection(sample_column.to_pylist())
    return len(header_matches) > len(column_matches)


def join_label_file(table: RawTable, label_table: RawTable, key_index: int) -> RawTable:
    """Left-join `label_table` to `table`. A sample without a match gets blank cells."""
    sample_index = _find_sample_column(table, label_table.names[key_index])
    sample_column, key_column = table.get_text(sample_index), label_table.get_text(key_index)
    sample_names, key_names = sample_column.to_pylist(), key_column.to_pylist()
    _check_unique_samples(sample_names)
    matched_names = set(sample_names) & set(key_names)
    require(
        matched_names,
        f"no sample is in the `labels` file: this one has {format_quoted_names(sample_names, 3)}, "
        f"and that one {format_quoted_names(key_names, 3)}. Check `labels.key` and `samples`, and "
        "use the same names in both.",
        AmbiguousInputError,
    )
    label_rows = pc.index_in(sample_column, key_column.combine_chunks())
    source_indices = [index for index in range(label_table.column_count) if index != key_index]
    header = [*table.names, *(label_table.names[index] for index in source_indices)]
    names = make_unique_names(header)
    joined_names = names[len(table.names) :]
    columns, declared_categories = list(table.columns), set(table.declared_categories)
    value_labels = dict(table.value_labels)
    for name, index in zip(joined_names, source_indices, strict=True):
        if index in label_table.value_labels:
            value_labels[len(columns)] = label_table.value_labels[index]
        column = label_table.columns[index].take(label_rows)
        columns.append(to_text_column(column) if pa.types.is_string(column.type) else column)
        if label_table.names[index] in label_table.declared_categories:
            declared_categories.add(name)
    return replace(
        table,
        names=names,
        columns=columns,
        declared_categories=declared_categories,
        value_labels=value_labels,
        sample_column_index=sample_index,
        repeated_names=table.repeated_names | find_repeated_names(header),
        joined_names=set(joined_names),
        samples_without_labels=[
            name for name in sample_names if name and name not in matched_names
        ],
        labels_without_samples=[name for name in key_names if name not in matched_names],
    )


def _find_sample_column(table: RawTable, key_name: str) -> int:
    """Return the index of the column named `key_name`, or else 0."""
    return table.find_column(key_name) or 0


def _check_unique_samples(sample_names: list[str]) -> None:
    duplicates = [name for name, count in Counter(sample_names).items() if name and count > 1]
    require(
        not duplicates,
        f"samples occur more than once: {format_quoted_names(duplicates, 30)}. "
        "Rename them, or keep one of each.",
    )
