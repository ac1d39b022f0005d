"""The interfaces of preprocessing steps, and the description of their output columns."""

from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import FeatureMatrix
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

type StoredArrays = dict[str, Any]  # the arrays and scalars of one .npz file, by key


class OutputColumn(NamedTuple):
    """One column of a transformer's output.

    Attributes
    ----------
    name : str
        As shown in tables and figures: `age`, `age^2 × dose`, `site = A` or `notes: fever`.
    feature_index : int
        Index of the source feature. For a product, that of its last factor.
    feature : FeatureSpec
        The source feature.
    shift, scale_factor : float
        The column holds `(value - shift) * scale_factor`. A constant column has the factor 0.
    log_transform : {"log", "clr", "log1p"} or None
        The transform that was applied before scaling.
    fill_value : float or None
        The value that replaces a missing one, before scaling. None if no single value does.
    category, category_code : str and int, or None
        For a one-hot column, the category that it indicates. A missing indicator has no code.
    is_imputed_by_regression : bool
        Whether a missing value is predicted from the other numeric features.
    is_constant : bool
        Whether the source was constant in the training rows, so that every value is replaced.
    """

    name: str
    feature_index: int
    feature: FeatureSpec
    shift: float = 0.0
    scale_factor: float = 1.0
    log_transform: Literal["log", "clr", "log1p"] | None = None
    fill_value: float | None = None
    category: str | None = None
    category_code: int | None = None
    is_imputed_by_regression: bool = False
    is_constant: bool = False

    @property
    def is_missing_indicator(self) -> bool:
        return self.category is not None and self.feature.is_numeric

    @property
    def unscaled_name(self) -> str:
        """The name of the quantity that `invert_scaling` returns."""
        if self.log_transform in ("log", "clr"):
            return f"{self.log_transform}({self.name})"
        return self.name

    def invert_scaling(self, scaled_value: float) -> float:
        """Convert a value of this column to the units of `unscaled_name`."""
        value = scaled_value / self.scale_factor + self.shift
        return np.expm1(value) if self.log_transform == "log1p" else value


class Transformer(Protocol):
    """A fitted preprocessing step."""

    def transform(self, values: Any, /) -> DesignMatrix:
        """Map (rows, input columns) to (rows, output columns), without modifying `values`."""

    def get_output_columns(self, input_columns: list[OutputColumn], /) -> list[OutputColumn]:
        """Describe the output columns in order, given the description of the input columns."""

    def export_arrays(self) -> StoredArrays:
        """Return the fitted state. Its keys are part of the saved model format."""


class FeatureTransformer(Transformer, Protocol):
    """Maps the dense feature matrix to one of the same shape, before columns are selected."""

    @property
    def file_stem(self) -> str:
        """The name of its .npz file in a saved model."""

    @property
    def required_features(self) -> Array:
        """Indices of the features that affect output columns other than their own."""

    def check_input(self, values: FeatureMatrix, features: list[FeatureSpec]) -> None:
        """Raise a StudyError for values that it cannot transform."""


class ColumnGenerator(Transformer, Protocol):
    """Contributes new columns to the design matrix."""

    @property
    def source_indices(self) -> Array:
        """For each output column, the index of the input column that it derives from."""


class Encoder(ColumnGenerator, Protocol):
    """Generates columns from the untransformed feature matrix, ahead of feature selection."""

    def transform_sparse(self, values: Array) -> DesignMatrix:
        """Return the output of `transform` as CSR, without building the dense matrix."""

    def select_columns(self, mask: Array) -> Self:
        """Return a copy that outputs only the columns where `mask` is true."""
