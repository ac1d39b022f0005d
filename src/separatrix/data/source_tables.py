"""Opens a dataset's training and test files as raw tables, joined with any `labels` file."""

from dataclasses import replace
from pathlib import Path

from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.inference_input import read_new_table
from separatrix.data.label_file import is_transposed, join_label_file, read_label_file
from separatrix.data.parsing.numbers import detect_decimal_separator
from separatrix.data.readers.dispatch import read_table
from separatrix.data.schema import Schema
from separatrix.data.table import RawTable
from separatrix.data.value_decoding import decode_new_table, decode_training_table


def open_training_table(path: Path, options: ReadOptions, config: ColumnConfig) -> RawTable:
    expected_names = [config.target_name] if config.target_name is not None else []

    def read_with(table_options: ReadOptions) -> RawTable:
        return read_table(path, table_options, expected_names, config.named_columns)

    if config.labels is None:
        table = read_with(options)
    else:
        label_table, key_index = read_label_file(config.labels, expected_names)
        table = read_with(replace(options, samples=options.samples or "rows"))
        if options.samples is None and is_transposed(table, label_table, key_index):
            table = read_with(replace(options, samples="columns"))
        table = join_label_file(table, label_table, key_index)
    table = decode_training_table(table, config)
    decimal = detect_decimal_separator(table, options.decimal)
    table.read_options = replace(table.read_options, decimal=decimal)
    return table


def open_test_table(
    path: Path, options: ReadOptions, config: ColumnConfig, schema: Schema
) -> RawTable:
    """The study's `skip_rows` and `header_rows` apply to the training file only."""
    table = read_new_table(path, replace(options, skip_rows=None, header_rows=None), schema)
    if config.labels is not None and table.find_column(schema.target) is None:
        expected_names = [config.target_name] if config.target_name is not None else []
        label_table, key_index = read_label_file(config.labels, expected_names)
        table = join_label_file(table, label_table, key_index)
    return decode_new_table(table, schema)
