"""Writes small tables to disk, and decodes the datasets that are read from them."""

import pandas as pd

from separatrix.data.diagnostics import diagnose_dataset


def write_table_file(directory, content, name="table.csv"):
    """`content` is a data frame, text or bytes."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def get_parse_messages(dataset):
    return {diagnostic.kind: diagnostic.message for diagnostic in diagnose_dataset(dataset)}


def get_row_labels(dataset):
    return [dataset.schema.classes[code] for code in dataset.classes]


def get_column_values(dataset, name):
    """Return a feature's numbers or category names, with None for a missing value."""
    index = [spec.name for spec in dataset.schema.fields].index(name)
    levels = dataset.schema.fields[index].levels

    def decode_value(value):
        if pd.isna(value):
            return None
        return levels[int(value)] if levels else value

    return [decode_value(value) for value in dataset.values[:, index].tolist()]
