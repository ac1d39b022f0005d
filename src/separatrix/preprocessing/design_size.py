"""Limits on the size of the design matrix, checked before it is built."""

from math import comb

from separatrix.data.schema import FeatureSpec
from separatrix.errors import require
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.utils.limits import MAX_POLYNOMIAL_TERMS, check_cell_count, check_stored_value_count

# A fit solves up to ten eigenproblems for each column, so its time grows with the fourth power.
MAX_ITERATIVE_COLUMNS = 100


def check_iterative_column_count(features: list[FeatureSpec]) -> None:
    numeric_count = sum(feature.is_numeric for feature in features)
    require(
        numeric_count <= MAX_ITERATIVE_COLUMNS,
        f"`fill: iterative` takes up to {MAX_ITERATIVE_COLUMNS} numeric columns, got "
        f"{numeric_count:,}. Use `fill: median`, or choose fewer `columns`.",
    )


def check_design_size(
    features: list[FeatureSpec],
    row_count: int,
    config: PreprocessingConfig,
    sparse_value_count: int = 0,
) -> int:
    """Return the number of values in the design matrix; raise a StudyError if it is too large.

    `sparse_value_count` is the number of values stored in the sparse features.
    """
    numeric_count = sum(feature.is_numeric for feature in features)
    factor_count = min(numeric_count, config.select or numeric_count)
    term_count = comb(factor_count + config.degree, config.degree) - 1
    require(
        config.degree == 1 or term_count <= MAX_POLYNOMIAL_TERMS,
        f"degree={config.degree} gives {term_count:,} terms of {factor_count} numeric columns, and "
        f"the limit is {MAX_POLYNOMIAL_TERMS:,}. Lower `degree`, or choose fewer `columns`.",
    )
    if config.fill == "iterative":
        check_iterative_column_count(features)
    incomplete_count = sum(
        feature.is_numeric and feature.missing_fraction > 0 for feature in features
    )
    indicator_count = incomplete_count if config.missing_indicator else 0  # an upper bound
    numeric_column_count = max(term_count, numeric_count) + indicator_count
    other_features = [feature for feature in features if feature.kind != "number"]
    if any(feature.is_sparse for feature in other_features):
        categorical_count = sum(bool(feature.levels) for feature in other_features)
        stored_count = sparse_value_count + row_count * (numeric_column_count + categorical_count)
        check_stored_value_count(stored_count)
        return stored_count
    column_count = numeric_column_count + sum(len(feature.levels) for feature in other_features)
    check_cell_count(row_count, column_count)
    return row_count * column_count
