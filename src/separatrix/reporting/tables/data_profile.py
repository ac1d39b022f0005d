"""Builds the `datasets` and `columns` tables, which describe how a file was read."""

from separatrix.data.dataset import Dataset
from separatrix.data.parse_report import ColumnReport
from separatrix.data.schema import FeatureSpec
from separatrix.utils.io import TableRow, Tables


def build_profile_tables(dataset: Dataset) -> Tables:
    report, schema = dataset.parse_report, dataset.schema
    parameter_count = max(1, sum(map(_count_parameters, schema.features)))
    feature_count = sum(
        field.column_count if field.kind == "sparse" else 1 for field in schema.fields
    )
    dataset_row = {
        "rows": len(dataset.classes),
        "features": feature_count,
        "classes": dataset.class_count,
        "target": schema.target,
        "majority_share": int(dataset.class_counts.max()) / len(dataset.classes),
        "gaps": sum(column.missing_count for column in report.columns),
        "unlabelled_rows": report.unlabelled_row_count,
        "unselected_rows": report.unselected_row_count,
        "parameters": parameter_count,
        "events_per_parameter": dataset.development_counts.min() / parameter_count,
    }
    return {"datasets": [dataset_row], "columns": list(map(_build_column_row, report.columns))}


def _count_parameters(feature: FeatureSpec) -> int:
    """Count the feature's coefficients in a linear model with an intercept."""
    if feature.levels:
        return len(feature.levels) - 1 + bool(feature.missing_fraction)
    return feature.column_count


def _build_column_row(column: ColumnReport) -> TableRow:
    if column.exclusion_reason:
        return {"column": column.name, "left_out": column.exclusion_reason}
    return {
        "column": column.name,
        "type": column.kind,
        "gaps": column.missing_count,
        "levels": column.level_count or None,
    }
