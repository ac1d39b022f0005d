"""Reads a study's data files into a `Dataset`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from separatrix.data.audit.runner import audit_table
from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.dataset import Dataset
from separatrix.data.detection.orientation import check_orientation, suggest_transpose_on_error
from separatrix.data.diagnostics import diagnose_test_labels
from separatrix.data.encoding import rescale_features
from separatrix.data.features import check_image_shape, extract_features
from separatrix.data.inference_input import diagnose_new_table, encode_table
from separatrix.data.parse_report import ParseReport
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.data.source_tables import open_test_table, open_training_table
from separatrix.data.sparse_features import stack_feature_matrices
from separatrix.data.split_columns import SplitColumns, read_split_values
from separatrix.data.table import RawTable, get_nonempty_mask
from separatrix.data.target import (
    MISSING_LABEL_CODE,
    EncodedTarget,
    encode_target,
    encode_test_target,
)
from separatrix.errors import AmbiguousInputError, error_context, require
from separatrix.utils.typing import Array

_DETECTED_OPTION_KEYS = (
    "format",
    "sheet",
    "encoding",
    "separator",
    "header",
    "skip_rows",
    "header_rows",
    "decimal",
    "samples",
)


def read_dataset(
    path: Path, options: ReadOptions, config: ColumnConfig, split_columns: SplitColumns
) -> Dataset:
    """Read a labelled table, infer the type of each column and encode it.

    Parameters
    ----------
    path : Path
        The training file, in any supported format.
    options : ReadOptions
        How to parse the file. Options that are None are detected.
    config : ColumnConfig
        The target, and the columns and classes to use.
    split_columns : SplitColumns
        The group, fold and time columns, and the test file.

    Returns
    -------
    Dataset
        The labelled rows, followed by those of the test file. `values` has shape
        (row_count, feature_count). The training file alone determines the schema.

    Raises
    ------
    StudyError
        If a file is invalid. It is an AmbiguousInputError if a study key can resolve it.
    """
    with error_context(path):
        table = open_training_table(path, options, config)
        with suggest_transpose_on_error(table, config.target_name):
            target_index = table.resolve_column(config.target, "target")
            target = _read_target(table, target_index, options, config)
        check_orientation(table, target_index, len(target.class_names))
        dataset = _build_dataset(table, target_index, target, options, config, split_columns)
    if split_columns.test_file is None:
        return dataset
    with error_context(split_columns.test_file):
        test_table = open_test_table(Path(split_columns.test_file), options, config, dataset.schema)
        group_name = dataset.parse_report.detected_group_column or str(split_columns.group)
        return _append_test_rows(dataset, target, test_table, options, config, group_name)


def _read_target(
    table: RawTable, target_index: int, options: ReadOptions, config: ColumnConfig
) -> EncodedTarget:
    require(
        len(table.names) > 1,
        "only one column was found. Set `separator` to the character between the cells.",
        AmbiguousInputError,
    )
    as_written = target_index in table.resolve_columns(config.as_written, "as_written")
    name, labels = table.names[target_index], table.get_text(target_index)
    nonresponses = table.nonresponse_labels.get(name, [])
    with error_context(f"target column '{name}'"):
        return encode_target(labels, config, options.missing, nonresponses, as_written)


def _build_dataset(
    table: RawTable,
    target_index: int,
    target: EncodedTarget,
    options: ReadOptions,
    config: ColumnConfig,
    split_columns: SplitColumns,
) -> Dataset:
    unlabelled_row_count = _count_unlabelled_rows(table, target)
    table = table.filter_rows(target.has_class)
    classes, target_name = target.codes[target.has_class], table.names[target_index]

    split_values = read_split_values(table, target_index, options, config, split_columns)
    features = extract_features(table, options, config, split_values.reserved_columns)
    _check_target_is_not_a_feature(table, target_name, features.specs)
    audit = audit_table(table, features, classes, options, config, split_columns, split_values)
    features = features.exclude_columns(audit.exclusion_reasons)
    if config.image:
        check_image_shape(features.specs, config.image)

    detected, feature_names = table.read_options, {spec.name for spec in features.specs}
    # Numbers in a binary format say nothing about the separator that their author types.
    has_known_decimal = detected.format == "text" or detected.decimal == ","
    schema = Schema(
        fields=features.specs,
        classes=target.class_names,
        target=target_name,
        missing=options.missing,
        image=config.image,
        resize=config.resize,
        divide_by=config.divide_by,
        unnamed_columns=table.names[: table.column_count] if detected.header is False else None,
        samples=detected.samples or "rows",
        decimal=detected.decimal if has_known_decimal else None,
        separator=detected.separator,
        repeated_names=sorted(table.repeated_names),
        value_codings={
            name: coding
            for name, coding in table.value_codings.items()
            if name == target_name or name in feature_names
        },
    )
    parse_report = ParseReport(
        detected_options={
            key: value
            for key in _DETECTED_OPTION_KEYS
            if (value := getattr(detected, key)) is not None
        },
        columns=features.column_reports,
        unlabelled_row_count=unlabelled_row_count,
        unselected_row_count=target.unselected_row_count,
        stray_labels=target.stray_labels,
        nonresponse_labels={
            name: labels
            for name, labels in table.nonresponse_labels.items()
            if name in feature_names
        },
        merged_labels=target.raw_labels.merged_variants,
        raw_label_codes={
            label: code for label, code in target.raw_label_codes.items() if code >= 0
        },
        audit_decisions=audit.decisions,
        stray_quote_lines=table.stray_quote_lines,
        samples_without_labels=table.samples_without_labels,
        labels_without_samples=table.labels_without_samples,
    )
    return Dataset(
        schema=schema,
        values=rescale_features(features.dense_values, features.sparse_features, schema),
        classes=classes,
        source_rows=np.flatnonzero(target.has_class),
        groups=split_values.groups if audit.groups is None else audit.groups,
        folds=split_values.folds,
        parse_report=parse_report,
        times=split_values.times if audit.times is None else audit.times,
    )


def _count_unlabelled_rows(table: RawTable, target: EncodedTarget) -> int:
    """Count the rows without a label, except those that are entirely empty."""
    unlabelled = table.filter_rows(target.codes == MISSING_LABEL_CODE)
    has_content = np.any([get_nonempty_mask(column) for column in unlabelled.columns], axis=0)
    return int(has_content.sum())


def _check_target_is_not_a_feature(
    table: RawTable, target_name: str, specs: list[FeatureSpec]
) -> None:
    duplicate_name = f"{target_name}.1"
    if target_name in table.repeated_names and any(spec.name == duplicate_name for spec in specs):
        raise AmbiguousInputError(
            f"two columns have the target's name. Rename one, or list '{duplicate_name}' under "
            "`drop`."
        )


def _append_test_rows(
    dataset: Dataset,
    training_target: EncodedTarget,
    table: RawTable,
    options: ReadOptions,
    config: ColumnConfig,
    group_name: str,
) -> Dataset:
    """Encode the test file's `table` with the training schema, and append its labelled rows."""
    schema = dataset.schema
    target_column = schema.target if table.find_column(schema.target) is not None else config.target
    target_index = table.resolve_column(target_column, "target")
    labels = table.get_text(target_index)
    nonresponses = table.nonresponse_labels.get(table.names[target_index], [])
    target = encode_test_target(labels, config, options.missing, nonresponses, training_target)
    require(
        target.has_class.any(), "no row has a label. A test file needs them; `predict` does not."
    )
    labelled_table = table.filter_rows(target.has_class)
    test_values, unseen_categories = encode_table(labelled_table, options, schema)

    unlabelled_row_count = _count_unlabelled_rows(table, target)
    unmatched_labels = dataset.parse_report.labels_without_samples
    if table.joined_names:
        unmatched_labels = sorted(set(unmatched_labels) & set(table.labels_without_samples))
    parse_report = replace(
        dataset.parse_report,
        test_file_diagnostics=[
            *diagnose_new_table(table, unseen_categories),
            *diagnose_test_labels(unlabelled_row_count, table.samples_without_labels),
        ],
        labels_without_samples=unmatched_labels,
        unlabelled_test_row_count=unlabelled_row_count,
        unselected_test_row_count=target.unselected_row_count,
        stray_test_labels=target.stray_labels,
    )

    test_row_count = len(labelled_table)
    groups, times = dataset.groups, dataset.times
    if groups is not None:  # inner folds and confidence intervals need them
        groups = _append_test_groups(groups, labelled_table, group_name)
    if times is not None:
        times = np.append(times, np.full(test_row_count, np.inf))
    return replace(
        dataset,
        values=stack_feature_matrices(dataset.values, test_values),
        classes=np.concatenate([dataset.classes, target.codes[target.has_class]]),
        source_rows=np.concatenate([dataset.source_rows, np.flatnonzero(target.has_class)]),
        groups=groups,
        folds=np.repeat(["train", "test"], [len(dataset.classes), test_row_count]),
        parse_report=parse_report,
        times=times,
    )


def _append_test_groups(training_groups: Array, test_table: RawTable, group_name: str) -> Array:
    """Give the test groups new codes, since each file may number its groups independently."""
    column_index = test_table.find_column(group_name)
    if column_index is None:
        test_groups = np.arange(len(test_table))
    else:
        test_groups = test_table.get_text(column_index).to_numpy()
    training_codes = np.unique(training_groups, return_inverse=True)[1]
    test_codes = np.unique(test_groups, return_inverse=True)[1]
    return np.append(training_codes, len(training_codes) + test_codes)
