"""Size limits, which are checked before memory or time is spent on a study."""

from separatrix.errors import require

MAX_CELLS = 500_000_000  # rows × encoded columns: 4 GB as float64
MAX_STORED_VALUES = 100_000_000  # nonzero values of a sparse table: 1.2 GB
MAX_CLASSES = 200
MAX_POLYNOMIAL_TERMS = 20_000
MAX_GRID_CANDIDATES = 2_000
MAX_IMPORTANCE_FEATURES = 300  # with more, importance is computed for a shortlist
IMPORTANCE_SHORTLIST_SIZE = 50
MAX_DENSIFIED_COLUMNS = 300  # of text and sparse features, for a model that needs dense input
MAX_LISTED_COLUMNS = 5_000  # of a sparse design matrix, in the tables of one model
MAX_COHORT_FEATURES = 300  # with more, there is no cohort table
MAX_DENSE_CATEGORIES = 100  # per feature of a dense design matrix; rarer ones encode as all zeros


def check_stored_value_count(value_count: int) -> None:
    require(
        value_count <= MAX_STORED_VALUES,
        f"{value_count:,} stored values is past the limit of {MAX_STORED_VALUES:,} for a sparse "
        "table. Use fewer rows or columns.",
    )


def check_cell_count(row_count: int, column_count: int) -> None:
    require(
        row_count * column_count <= MAX_CELLS,
        f"{row_count:,} rows × {column_count:,} columns is past the limit of {MAX_CELLS:,} cells. "
        "Use fewer rows, fewer columns or a lower `degree`.",
    )
