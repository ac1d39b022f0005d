"""Validates a study's settings against its data, before training starts."""

from dataclasses import dataclass, field

from separatrix.config.run_requirements import RunRequirements, validate_run_requirements
from separatrix.data.config import ColumnRef
from separatrix.data.dataset import Dataset
from separatrix.data.parsing.normalization import ClassLabel
from separatrix.data.sparse_features import count_stored_values
from separatrix.errors import error_context, make_unknown_name_error, require
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.design_size import check_design_size, check_iterative_column_count
from separatrix.preprocessing.log_transform import check_log_transform
from separatrix.utils.limits import check_cell_count


@dataclass(frozen=True)
class FeatureSubset:
    """A model's `columns` and `drop`."""

    columns: list[ColumnRef] | None = None
    drop: list[ColumnRef] = field(default_factory=list)

    def select_from(self, dataset: Dataset) -> Dataset:
        return dataset.select_features(self.columns, self.drop)


@dataclass(frozen=True)
class SettingUsage:
    """The value of a preprocessing setting, and the features that it is applied to."""

    value: str
    feature_subset: FeatureSubset


@dataclass(frozen=True)
class DataRequirements:
    """What a study's settings assume of a dataset."""

    classes: list[str]  # class names that must exist
    positive: ClassLabel | None
    degree: int
    feature_subsets: dict[str, FeatureSubset]  # by model name
    max_features: dict[str, int]  # by the name of each contrasted model that has a limit
    reference: dict[str, str]  # the reference category, by column name
    two_class_keys: list[str]  # the keys in use that need exactly two classes
    transforms: list[SettingUsage] = field(default_factory=list)
    iterative_fills: list[SettingUsage] = field(default_factory=list)
    runs: list[RunRequirements] = field(default_factory=list)


def validate_dataset(dataset: Dataset, requirements: DataRequirements) -> int:
    """Raise a StudyError if the dataset does not meet the requirements.

    Parameters
    ----------
    dataset : Dataset
    requirements : DataRequirements

    Returns
    -------
    int
        The number of values in the largest design matrix, from which later jobs estimate their
        memory and run time.
    """
    _check_classes(dataset, requirements)
    _check_feature_counts(dataset, requirements)
    _check_reference_categories(dataset, requirements.reference)
    for usage in requirements.transforms:
        features = usage.feature_subset.select_from(dataset).schema.features
        check_log_transform(dataset.values, features, usage.value)
    for usage in requirements.iterative_fills:
        check_iterative_column_count(usage.feature_subset.select_from(dataset).schema.features)
    validate_run_requirements(dataset, requirements.runs)
    row_count = len(dataset.classes)
    check_cell_count(dataset.schema.used_column_count, dataset.class_count)  # the weight matrix
    check_cell_count(row_count, dataset.class_count)  # the one-hot labels
    return check_design_size(
        dataset.schema.features,
        row_count,
        PreprocessingConfig(degree=requirements.degree),
        count_stored_values(dataset.values),
    )


def _check_classes(dataset: Dataset, requirements: DataRequirements) -> None:
    for name in requirements.classes:
        if name not in dataset.schema.classes:
            raise make_unknown_name_error("class", name, dataset.schema.classes)
    dataset.resolve_positive_class(requirements.positive)
    for key in requirements.two_class_keys:
        require(
            dataset.class_count == 2,
            f"`{key}` is for two classes, and there are {dataset.class_count}. Remove it, or "
            "choose two with `classes`.",
        )


def _check_feature_counts(dataset: Dataset, requirements: DataRequirements) -> None:
    for name in sorted(requirements.feature_subsets.keys() | requirements.max_features.keys()):
        with error_context(f"models.{name}"):
            subset = requirements.feature_subsets.get(name, FeatureSubset())
            feature_count = subset.select_from(dataset).schema.used_column_count
            max_features = requirements.max_features.get(name, feature_count)
            require(
                feature_count <= max_features,
                f"it is skipped with {feature_count} features (max_features={max_features}), so it "
                "has no contrast. Raise `max_features`.",
            )


def _check_reference_categories(dataset: Dataset, reference: dict[str, str]) -> None:
    categories_by_column = {
        feature.name: feature.levels
        for feature in dataset.schema.fields
        if feature.kind == "category"
    }
    for column, category in reference.items():
        if column not in categories_by_column:
            description = "category column in `reference`"
            raise make_unknown_name_error(description, column, categories_by_column)
        if category not in categories_by_column[column]:
            description = f"level of '{column}' in `reference`"
            raise make_unknown_name_error(description, category, categories_by_column[column])
