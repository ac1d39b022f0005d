"""Builds the feature matrix of a training table, one column at a time."""

from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.detection.column_types import ColumnExcluded, ColumnOverrides, infer_column
from separatrix.data.parse_report import ColumnReport
from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import SparseFeature
from separatrix.data.table import RawTable
from separatrix.errors import AmbiguousInputError, format_quoted_names, require
from separatrix.utils.typing import Array


@dataclass(frozen=True)
class ExtractedFeatures:
    specs: list[FeatureSpec]
    dense_values: Array  # (row_count, len(specs)), column-major
    sparse_features: dict[int, SparseFeature]  # by feature index
    column_reports: list[ColumnReport]  # for every column of the table

    def select_rows(self, mask: Array) -> Self:
        return self if mask.all() else replace(self, dense_values=self.dense_values[mask])

    def exclude_columns(self, reasons: dict[str, str]) -> Self:
        """Exclude the columns in `reasons`, which maps their names to the reason."""
        kept = [index for index, spec in enumerate(self.specs) if spec.name not in reasons]
        reports = [
            ColumnReport(report.name, exclusion_reason=reasons[report.name])
            if report.name in reasons
            else report
            for report in self.column_reports
        ]
        if len(kept) == len(self.specs):
            return replace(self, column_reports=reports)
        require(
            kept,
            f"no column is left to learn from, since {format_quoted_names(reasons)} would leak the "
            "label. To use a column anyway, list it under `keep`.",
            AmbiguousInputError,
        )
        sparse_features = {
            position: self.sparse_features[index]
            for position, index in enumerate(kept)
            if index in self.sparse_features
        }
        dense_values = np.asfortranarray(self.dense_values[:, kept])
        return type(self)(
            [self.specs[index] for index in kept], dense_values, sparse_features, reports
        )


def extract_features(
    table: RawTable, options: ReadOptions, config: ColumnConfig, reserved_columns: dict[int, str]
) -> ExtractedFeatures:
    """Infer the type of every column that is not excluded, and encode it.

    `reserved_columns` maps the index of each column with another role, such as the target, to a
    description of that role.
    """
    exclusion_reasons = _get_configured_exclusions(table, config) | reserved_columns
    overrides = _resolve_overrides(table, config)
    specs: list[FeatureSpec] = []
    sparse_features = {}
    reports = []
    dense_values = np.empty((len(table), len(table.names) - len(exclusion_reasons)), order="F")
    for column_index, name in enumerate(table.names):
        if column_index in exclusion_reasons:
            reports.append(ColumnReport(name, exclusion_reason=exclusion_reasons[column_index]))
            continue
        try:
            column = infer_column(table, column_index, options, overrides[column_index])
        except ColumnExcluded as reason:
            reports.append(ColumnReport(name, exclusion_reason=str(reason), is_auto_excluded=True))
            continue
        feature_index = len(specs)
        missing_count = int(np.isnan(column.values).sum())
        dense_values[:, feature_index] = column.values
        if column.sparse_feature:
            sparse_features[feature_index] = column.sparse_feature
        specs.append(replace(column.spec, missing_fraction=missing_count / len(table)))
        reports.append(
            ColumnReport(
                name,
                column.spec.kind,
                missing_count,
                level_count=len(column.spec.levels),
                merged_variants=list(column.merged_variants),
                censored_count=column.censored_count,
            )
        )
    _check_any_feature(specs, reports)
    return ExtractedFeatures(specs, dense_values[:, : len(specs)], sparse_features, reports)


def check_image_shape(specs: list[FeatureSpec], image_shape: list[int]) -> None:
    pixel_count = prod(image_shape)
    require(
        pixel_count == len(specs) and all(spec.kind == "number" for spec in specs),
        f"`image` needs {pixel_count} numeric columns, and there are {len(specs)} features.",
        AmbiguousInputError,
    )


def _get_configured_exclusions(table: RawTable, config: ColumnConfig) -> dict[int, str]:
    reasons = {}
    if config.columns is not None:
        selected = table.resolve_columns(config.columns, "columns")
        reasons = dict.fromkeys(set(range(len(table.names))) - selected, "not in `columns`")
    return reasons | {table.resolve_column(column, "drop"): "in `drop`" for column in config.drop}


def _resolve_overrides(table: RawTable, config: ColumnConfig) -> list[ColumnOverrides]:
    keep_indices = table.resolve_columns(config.keep, "keep")
    categorical_indices = table.resolve_columns(config.categorical, "categorical")
    as_written_indices = table.resolve_columns(config.as_written, "as_written")
    text_indices = table.resolve_columns(config.text or [], "text")
    return [
        ColumnOverrides(
            keep=config.columns is not None or index in keep_indices,
            categorical=index in categorical_indices,
            as_written=index in as_written_indices,
            text=None if config.text is None else index in text_indices,
        )
        for index in range(len(table.names))
    ]


def _check_any_feature(specs: list[FeatureSpec], reports: list[ColumnReport]) -> None:
    if specs:
        return
    fix = "Remove entries from `drop`."
    if auto_excluded := [report.name for report in reports if report.is_auto_excluded]:
        fix = f"List some of {format_quoted_names(auto_excluded)} under `keep`."
    raise AmbiguousInputError(f"no column is left to learn from. {fix}")
