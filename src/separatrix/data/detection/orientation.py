"""Detects that a table may have its samples in columns, when no column name reveals it."""

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from separatrix.data.table import RawTable
from separatrix.errors import AmbiguousInputError, StudyError, require

_MIN_ASPECT_RATIO = 10  # columns per row, for a matrix without a header to be suspect
_SAMPLE_COLUMN_COUNT = 1000


@contextmanager
def suggest_transpose_on_error(table: RawTable, target_name: str | None) -> Iterator[None]:
    """Add `samples: columns` to an error about the target, if the table looks transposed."""
    try:
        yield
    except StudyError as error:
        if target_name is None:
            looks_transposed = len(table.names) > len(table) or bool(table.repeated_names)
        else:
            is_in_first_column = target_name in table.get_text(0).to_pylist()
            starts_wide_header = target_name == table.names[0] and len(table.names) > 10
            looks_transposed = is_in_first_column or starts_wide_header
        if looks_transposed and _is_orientation_unspecified(table):
            hint = "If each column is a sample, set `samples: columns`."
            raise AmbiguousInputError(f"{error} {hint}") from None
        raise


def check_orientation(table: RawTable, target_index: int, class_count: int) -> None:
    """Raise for a wide matrix without a header whose labels are more plausibly in a row."""
    column_count = len(table.names)
    is_wide = column_count >= _MIN_ASPECT_RATIO * len(table)
    if table.read_options.header or not _is_orientation_unspecified(table) or not is_wide:
        return
    columns = (column.to_pylist() for column in table.columns[:_SAMPLE_COLUMN_COUNT])
    distinct_counts = [len(set(row)) for row in zip(*columns, strict=True)]
    transposed_class_count = distinct_counts[0 if target_index == 0 else -1]
    row_looks_like_labels = (
        1 < transposed_class_count < min(class_count + 1, median(distinct_counts))
    )
    require(
        not row_looks_like_labels,
        f"it has {len(table)} rows and {column_count:,} columns, and its labels could be in a row. "
        "Set `samples: columns` or `samples: rows`.",
        AmbiguousInputError,
    )


def _is_orientation_unspecified(table: RawTable) -> bool:
    return table.read_options.samples is None and table.read_options.format in ("text", "excel")
