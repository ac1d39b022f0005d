"""The cohort table ("Table 1"): each column overall, by class, and by development or validation."""

from collections.abc import Iterator, Sequence

import numpy as np

from separatrix.data.dataset import Covariate, Dataset
from separatrix.data.schema import FeatureSpec
from separatrix.utils.io import TableRow
from separatrix.utils.limits import MAX_COHORT_FEATURES
from separatrix.utils.typing import Array

VALIDATION_STRATUM = "validation"
_MAX_LEVELS = 12
_MAX_CLASSES = 8
_MAX_DISCRETE_VALUES = 5  # integer columns with so few values, such as grades, are tabulated


def build_cohort_rows(dataset: Dataset, covariates: Sequence[Covariate]) -> Iterator[TableRow]:
    """Frequencies of categorical columns and quartiles of others; none for images or wide data."""
    if dataset.schema.image_shape or len(dataset.schema.fields) > MAX_COHORT_FEATURES:
        return
    strata = _build_stratum_masks(dataset)
    for feature, values in _list_columns(dataset, covariates):
        is_observed = ~np.isnan(values)
        levels = _select_levels(feature, values[is_observed])
        for stratum_name, mask in strata.items():
            observed_values = values[mask & is_observed]
            row = {
                "column": feature.name,
                "level": None,
                "group": stratum_name,
                "rows": mask.sum(),
                "gaps": mask.sum() - len(observed_values),
            }
            if levels:
                yield from (row | cells for cells in _count_levels(observed_values, levels))
            else:
                yield row | _compute_quartiles(feature, observed_values)


def _build_stratum_masks(dataset: Dataset) -> dict[str, Array]:
    schema = dataset.schema
    masks: dict[str, Array] = {"all": np.ones(len(dataset.classes), bool)}
    if dataset.class_count <= _MAX_CLASSES:
        for class_index, label in enumerate(schema.classes):
            masks[f"{schema.target} = {label}"] = dataset.classes == class_index
    if dataset.has_test_rows:
        masks["development"] = np.asarray(dataset.folds == "train")
        masks[VALIDATION_STRATUM] = np.asarray(dataset.folds == "test")
    return masks


def _list_columns(
    dataset: Dataset, covariates: Sequence[Covariate]
) -> list[tuple[FeatureSpec, Array]]:
    """The target, the dense features in original units, and the covariates; NaN is missing."""
    schema = dataset.schema
    target = FeatureSpec(schema.target, "category", schema.classes)
    columns = [(target, dataset.classes.astype(float))]
    for index, feature in enumerate(schema.fields):
        if not feature.has_sparse_storage:
            unit_scale = schema.divide_by if feature.kind == "number" else 1
            columns.append((feature, dataset.values[:, index] * unit_scale))
    listed_names = {feature.name for feature, _ in columns}
    for covariate in covariates:
        if covariate.name not in listed_names:
            feature = FeatureSpec(covariate.name, "category", covariate.levels)
            columns.append((feature, np.where(covariate.codes < 0, np.nan, covariate.codes)))
    return columns


def _select_levels(feature: FeatureSpec, observed_values: Array) -> dict[str, Array]:
    """The values counted under each level name. Empty for a continuous column."""
    values, frequencies = np.unique(observed_values, return_counts=True)
    if feature.kind != "category":
        is_discrete = (
            feature.kind == "number"
            and len(values) <= _MAX_DISCRETE_VALUES
            and not (values % 1).any()
        )
        return {f"{value:g}": np.array([value]) for value in values} if is_discrete else {}
    frequent_codes = np.sort(values[np.argsort(-frequencies, kind="stable")][:_MAX_LEVELS])
    named_codes = frequent_codes[frequent_codes >= 0]
    levels = {feature.levels[int(code)]: np.array([code]) for code in named_codes}
    if len(other_codes := np.setdiff1d(values, named_codes)):
        levels["(other)"] = other_codes
    return levels


def _count_levels(observed_values: Array, levels: dict[str, Array]) -> Iterator[TableRow]:
    for level, level_values in levels.items():
        frequency = np.isin(observed_values, level_values).sum()
        proportion = frequency / len(observed_values) if len(observed_values) else None
        yield {"level": level, "count": frequency, "share": proportion}


def _compute_quartiles(feature: FeatureSpec, observed_values: Array) -> TableRow:
    if not len(observed_values):
        return {}
    median, q1, q3 = np.quantile(observed_values, [0.5, 0.25, 0.75])
    quartiles = {"median": median, "q1": q1, "q3": q3}
    if feature.kind == "date":
        return {name: str(np.datetime64(int(days), "D")) for name, days in quartiles.items()}
    return quartiles
