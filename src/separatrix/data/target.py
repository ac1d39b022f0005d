"""Encodes the target column as classes."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from separatrix.data.config import ColumnConfig
from separatrix.data.detection.continuous_target import (
    MAX_SCALE_POINTS,
    has_measurement_distribution,
)
from separatrix.data.detection.stray_labels import (
    StrayLabel,
    find_missing_labels,
    find_small_classes,
)
from separatrix.data.parsing.categories import EncodedCategories, encode_categories
from separatrix.data.parsing.normalization import (
    CategoryMatcher,
    format_class_label,
    parse_numeric_label,
)
from separatrix.data.table import get_nonempty_mask
from separatrix.errors import AmbiguousInputError, StudyError, format_quoted_names, require
from separatrix.utils.limits import MAX_CLASSES
from separatrix.utils.typing import Array

MISSING_LABEL_MARKERS = ("", "?")  # whether "NA" is one depends on the other labels
MISSING_LABEL_CODE = -1
UNSELECTED_CODE = -2  # the row's label is not in `classes`, or is a stray label


@dataclass(frozen=True)
class EncodedTarget:
    class_names: list[str]
    codes: Array  # (row_count,): a class index, MISSING_LABEL_CODE or UNSELECTED_CODE
    raw_label_codes: dict[str, int]  # the code of each label, as the file spells it
    raw_labels: EncodedCategories  # before renaming and selection
    stray_labels: list[StrayLabel] = field(default_factory=list)

    @property
    def has_class(self) -> Array:
        """The mask of the rows that enter the dataset."""
        return self.codes >= 0

    @property
    def unselected_row_count(self) -> int:
        return int((self.codes == UNSELECTED_CODE).sum())

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes[self.has_class], minlength=len(self.class_names))
        return dict(zip(self.class_names, counts.tolist(), strict=True))


def encode_target(
    column: pa.ChunkedArray,
    config: ColumnConfig,
    missing_markers: list[str],
    coded_nonresponses: Collection[str] = (),
    as_written: bool = False,
) -> EncodedTarget:
    """Encode a column of labels, and raise unless they are suitable for classification.

    Stray labels are set aside, unless `config.classes` is given. `coded_nonresponses` are the
    labels that the file's value labels identify as non-responses.
    """
    raw_labels = encode_categories(column, [*MISSING_LABEL_MARKERS, *missing_markers], as_written)
    target = _make_target(raw_labels, *_select_classes(raw_labels, config))
    if config.classes is not None:
        _check_classes(target, is_listed=True)
        return target
    has_blanks = not get_nonempty_mask(column).all()
    missing_labels = find_missing_labels(target.class_counts, coded_nonresponses, has_blanks)
    target = _exclude_labels(target, missing_labels)
    _check_classes(target, is_listed=False)  # while a continuous target still has its rare values
    return _exclude_labels(target, find_small_classes(target.class_counts))


def encode_test_target(
    column: pa.ChunkedArray,
    config: ColumnConfig,
    missing_markers: list[str],
    coded_nonresponses: Collection[str],
    training_target: EncodedTarget,
) -> EncodedTarget:
    """Encode a test file's labels as the classes of `training_target`.

    A label that was set aside in training is set aside here. Any other unknown label is an error,
    unless it is a stray label of this file or `config.classes` is given.
    """
    markers = [*MISSING_LABEL_MARKERS, *missing_markers]
    raw_labels = encode_categories(column, markers, as_written=True)
    class_names = training_target.class_names
    target = _make_target(raw_labels, *_match_training_labels(raw_labels, config, training_target))
    if config.classes is not None:
        return target

    row_counts = target.class_counts
    strays = [
        replace(stray, row_count=row_counts[stray.label]) for stray in training_target.stray_labels
    ]
    target = _exclude_labels(target, strays)
    has_blanks = not get_nonempty_mask(column).all()
    missing_labels = find_missing_labels(target.class_counts, coded_nonresponses, has_blanks)
    target = _exclude_labels(
        target, [stray for stray in missing_labels if stray.label not in class_names]
    )
    target = _exclude_labels(target, find_small_classes(target.class_counts, class_names))
    unknown_labels = target.class_names[len(class_names) :]
    require(
        not unknown_labels,
        f"the training file has no class {format_quoted_names(unknown_labels)}. "
        "Use the same labels in both files.",
    )
    return target


def _make_target(
    raw_labels: EncodedCategories, class_names: list[str], label_codes: list[int]
) -> EncodedTarget:
    # A missing label has the raw code -1, which selects the appended entry.
    row_codes = np.array([*label_codes, MISSING_LABEL_CODE])[raw_labels.codes]
    raw_label_codes = dict(zip(raw_labels.names, label_codes, strict=True))
    return EncodedTarget(class_names, row_codes, raw_label_codes, raw_labels)


def _exclude_labels(target: EncodedTarget, strays: list[StrayLabel]) -> EncodedTarget:
    """Remove `strays` from the classes of a target in which `classes` selected nothing."""
    if not strays:
        return target
    excluded_names = {stray.label for stray in strays}
    class_codes = _map_to_indices(
        [name for name in target.class_names if name not in excluded_names]
    )
    new_codes = [class_codes.get(name, UNSELECTED_CODE) for name in target.class_names]
    label_codes = [
        code if code < 0 else new_codes[code] for code in target.raw_label_codes.values()
    ]
    return replace(
        _make_target(target.raw_labels, list(class_codes), label_codes),
        stray_labels=[*target.stray_labels, *(stray for stray in strays if stray.row_count)],
    )


def _select_classes(
    raw_labels: EncodedCategories, config: ColumnConfig
) -> tuple[list[str], list[int]]:
    """Apply `class_names` and `classes`. Return the class names and each raw label's code."""
    renamed = list(raw_labels.names)
    raw_indices = _map_to_indices(raw_labels.names)
    for label, new_name in config.class_names.items():
        matcher = CategoryMatcher(raw_indices, raw_labels.case_sensitive)
        renamed[matcher.resolve_class_code(label, "class_names")] = format_class_label(new_name)
    selected = renamed
    if config.classes is not None:  # entries may use the new name or the raw label
        by_new_name = _map_to_indices(renamed)
        by_raw_label = {label: by_new_name[renamed[index]] for label, index in raw_indices.items()}
        matcher = CategoryMatcher(by_raw_label | by_new_name, raw_labels.case_sensitive)
        selected = [
            renamed[matcher.resolve_class_code(label, "classes")] for label in config.classes
        ]
    class_codes = _map_to_indices(list(dict.fromkeys(selected)))
    return list(class_codes), [class_codes.get(name, UNSELECTED_CODE) for name in renamed]


def _match_training_labels(
    raw_labels: EncodedCategories, config: ColumnConfig, training_target: EncodedTarget
) -> tuple[list[str], list[int]]:
    """Return the training classes, stray labels and unknown labels, and each raw label's code."""
    names = [*training_target.class_names, *(stray.label for stray in training_target.stray_labels)]
    known_codes = _map_to_indices(names)
    known_codes |= {
        label: code
        for label, code in training_target.raw_label_codes.items()
        if code >= 0 or config.classes is not None
    }
    matcher = CategoryMatcher(known_codes, training_target.raw_labels.case_sensitive)
    codes = []
    for label in raw_labels.names:
        code = matcher.find_code(label)
        if code is None and config.classes is None:
            code = len(names)
            names.append(label)
        codes.append(UNSELECTED_CODE if code is None else code)
    return names, codes


def _map_to_indices(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _check_classes(target: EncodedTarget, is_listed: bool) -> None:
    """Raise unless the classes are suitable. `is_listed` says whether `classes` lists them."""
    names = target.class_names
    class_count, row_count = len(names), int(target.has_class.sum())
    require(names, "no row has a label. Check `target`.")
    require(
        class_count > 1,
        f"there is only one class, {format_quoted_names(names)}. A classifier needs two.",
    )
    numbers = [number for name in names if (number := parse_numeric_label(name)) is not None]
    is_numeric = len(numbers) >= class_count - 1 > 1  # allow one non-numeric label
    has_fractions = any(number % 1 for number in numbers)
    has_too_few_rows = class_count > row_count / 2
    if is_numeric and (
        (has_fractions and class_count > MAX_SCALE_POINTS)
        or has_too_few_rows
        or class_count > min(MAX_CLASSES, max(30, row_count / 10))
    ):
        raise StudyError(
            f"it looks continuous, with {class_count:,} different numbers in {row_count:,} rows. "
            "Choose a column of classes as `target`, or bin the numbers into classes first."
        )
    if not is_listed and _is_rounded_measurement(target):
        raise AmbiguousInputError(
            f"it looks continuous: its {len(numbers):,} different numbers, from {min(numbers):g} "
            f"to {max(numbers):g}, are distributed like a measurement. Choose a column of classes "
            "as `target`, or bin the numbers first. If they are classes, list them under `classes`."
        )
    require(
        class_count <= MAX_CLASSES and not has_too_few_rows,
        f"it has {class_count:,} classes in {row_count:,} rows. The limit is {MAX_CLASSES} "
        "classes, with two rows per class on average. Check `target`, or choose some with "
        "`classes`.",
        AmbiguousInputError,
    )


def _is_rounded_measurement(target: EncodedTarget) -> bool:
    row_counts: Counter[float] = Counter()
    for name, count in target.class_counts.items():
        if (number := parse_numeric_label(name)) is not None:
            row_counts[number] += count
    is_mostly_numeric = row_counts.total() > target.has_class.sum() / 2
    return bool(is_mostly_numeric) and has_measurement_distribution(row_counts)
