"""Reads Parquet files and pandas data frames, which declare the types of their columns."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from separatrix.data.config import ReadOptions
from separatrix.data.table import RawTable, make_typed_table, to_text_column
from separatrix.utils.limits import check_cell_count


def read_parquet(content: bytes) -> RawTable:
    file = pq.ParquetFile(pa.BufferReader(content))
    check_cell_count(file.metadata.num_rows, file.metadata.num_columns)
    arrow_table = file.read()
    # Parquet has neither an index nor numeric categories. pandas records both in the metadata.
    metadata = arrow_table.schema.pandas_metadata or {"columns": [], "index_columns": []}
    categorical_names = {
        column.get("field_name")
        for column in metadata["columns"]
        if column["pandas_type"] == "categorical"
    }
    index_names = [name for name in arrow_table.column_names if name in metadata["index_columns"]]
    if index_names:  # move them to the front, as in a CSV file, so that -1 is the last data column
        data_names = [name for name in arrow_table.column_names if name not in index_names]
        arrow_table = arrow_table.select(index_names + data_names)
    table = make_typed_table(
        arrow_table.column_names,
        [_convert_arrow_column(column) for column in arrow_table.columns],
        ReadOptions("parquet"),
        is_categorical=[
            field.name in categorical_names or pa.types.is_dictionary(field.type)
            for field in arrow_table.schema
        ],
    )
    table.index_names = set(table.names[: len(index_names)])
    return table


def read_dataframe(frame: pd.DataFrame, options: ReadOptions) -> RawTable:
    """Convert a data frame to a raw table.

    Parameters
    ----------
    frame : pandas.DataFrame of shape (row_count, column_count)
    options : ReadOptions
        Stored as the table's `read_options`.

    Returns
    -------
    RawTable
        Named index levels become the first columns, which are not features by default.
    """
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    columns = [frame.index.get_level_values(name).to_series() for name in index_names]
    columns += [column for _, column in frame.infer_objects().items()]
    table = make_typed_table(
        [str(name) for name in (*index_names, *frame.columns)],
        [_convert_series(column) for column in columns],
        options,
        is_categorical=[isinstance(column.dtype, pd.CategoricalDtype) for column in columns],
    )
    table.index_names = set(table.names[: len(index_names)])
    return table


def _convert_series(series: pd.Series) -> pa.ChunkedArray:
    if series.dtype.kind not in "iuf":
        series = series.astype("str")
    # pa.array may or may not return a chunked array. A table's column always is one.
    column = pa.table({"cells": pa.array(series, from_pandas=True)})["cells"]
    return _convert_arrow_column(column)


def _convert_arrow_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep numbers, and convert every other type to text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return to_text_column(column)
    if pa.types.is_duration(column.type):
        return _convert_series(column.to_pandas())
    return to_text_column([None if cell is None else str(cell) for cell in column.to_pylist()])
