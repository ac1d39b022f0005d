"""The composition of preprocessing steps that builds the design matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count, pairwise, takewhile
from typing import Self

import numpy as np
lazy from scipy import sparse

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import FeatureMatrix, get_dense_values
from separatrix.preprocessing.base import (
    ColumnGenerator,
    Encoder,
    FeatureTransformer,
    OutputColumn,
    StoredArrays,
    Transformer,
)
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.constant_columns import find_constant_columns
from separatrix.preprocessing.design_size import check_design_size
from separatrix.preprocessing.feature_selection import (
    ColumnSelector,
    compute_anova_scores,
    select_top_indices,
)
from separatrix.preprocessing.imputation import SimpleImputer
from separatrix.preprocessing.iterative_imputation import IterativeImputer
from separatrix.preprocessing.log_transform import LogTransformer, check_log_transform
from separatrix.preprocessing.missing_indicator import MissingIndicator, needs_indicator
from separatrix.preprocessing.one_hot import OneHotEncoder
from separatrix.preprocessing.polynomial import PolynomialExpander
from separatrix.preprocessing.scaling import StandardScaler
from separatrix.preprocessing.sparse_scaling import SparseScaler
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.limits import MAX_DENSE_CATEGORIES, MAX_DENSIFIED_COLUMNS, check_cell_count
from separatrix.utils.typing import Array

_CHUNK_CELL_COUNT = 500_000  # bounds the size of temporary arrays


@dataclass(frozen=True)
class Preprocessor:
    """Fitted preprocessing steps, which map a feature matrix to a design matrix.

    The design matrix has a bias column of ones, followed by these blocks::

        features -> feature_transformers -> selector -> imputer -> scaler   numeric columns
        numeric columns -> each of expanders                                polynomial terms
        features -> each of encoders                                        indicators, one-hot
        features -> each of sparse_scalers                                  words, sparse numbers

    A new step implements a protocol of `preprocessing.base`, and joins one of the tuples in `fit`
    and in `from_files`. Transforming, naming and saving then include it.
    """

    selector: ColumnSelector
    imputer: SimpleImputer
    scaler: StandardScaler
    feature_transformers: tuple[FeatureTransformer, ...] = ()
    expanders: tuple[ColumnGenerator, ...] = ()
    encoders: tuple[Encoder, ...] = ()
    sparse_scalers: tuple[SparseScaler, ...] = ()
    is_sparse: bool = False  # whether `transform` returns CSR

    @classmethod
    def fit(
        cls,
        values: FeatureMatrix,
        row_indices: Array,
        features: list[FeatureSpec],
        config: PreprocessingConfig,
        classes: Array | None = None,
    ) -> Self:
        """Fit all steps on the training rows.

        Parameters
        ----------
        values : FeatureMatrix of shape (rows, features)
        row_indices : ndarray of shape (training rows,)
        features : list of FeatureSpec
        config : PreprocessingConfig
        classes : ndarray of shape (rows,), optional
            Required for feature selection, that is with `config.select`, or with `config.dense`
            and sparse features.

        Returns
        -------
        Preprocessor
        """
        check_design_size(features, len(row_indices), config)
        preprocessor = cls._fit_all_columns(values, row_indices, features, config)
        if config.select or (config.dense and preprocessor.sparse_scalers):
            assert classes is not None
            design = preprocessor.transform(values, row_indices)
            scores = compute_anova_scores(design, classes[row_indices])
            preprocessor = preprocessor._select_top_columns(scores, config.select)
        if config.dense:
            check_cell_count(len(row_indices), preprocessor.column_count - 1)
            preprocessor = preprocessor.to_dense()
        if config.degree > 1:
            numeric_values = preprocessor._transform_numeric(get_dense_values(values), row_indices)
            expander = PolynomialExpander.fit(numeric_values, config)
            preprocessor = replace(preprocessor, expanders=(expander,))
        return preprocessor

    @classmethod
    def _fit_all_columns(
        cls,
        values: FeatureMatrix,
        row_indices: Array,
        features: list[FeatureSpec],
        config: PreprocessingConfig,
    ) -> Self:
        dense_values = get_dense_values(values)
        numeric_indices = np.flatnonzero([feature.is_numeric for feature in features])
        missing_counts, is_constant = _summarize_columns(dense_values, row_indices, numeric_indices)
        has_indicator = needs_indicator(missing_counts, len(row_indices), config.missing_indicator)

        feature_transformers: tuple[FeatureTransformer, ...] = ()
        transformed_values, transformed_rows = dense_values, row_indices
        if config.transform != "none":
            check_log_transform(values, features, config.transform)
            is_centered = config.transform == "clr"
            log_transformer = LogTransformer.fit(dense_values, row_indices, features, is_centered)
            feature_transformers = (log_transformer,)
            transformed_values = log_transformer.transform(dense_values[row_indices])
            transformed_rows = np.arange(len(row_indices))
            if is_centered:  # the log-ratio of a constant part varies with the other parts
                _, is_constant = _summarize_columns(
                    transformed_values, transformed_rows, numeric_indices
                )
        if config.fill == "iterative":
            train_values = transformed_values[transformed_rows]
            iterative_imputer = IterativeImputer.fit(train_values, numeric_indices[~is_constant])
            feature_transformers += (iterative_imputer,)
            transformed_values = iterative_imputer.transform(train_values)
            transformed_rows = np.arange(len(row_indices))
        imputer, scaler = _fit_imputer_and_scaler(
            transformed_values, transformed_rows, numeric_indices, is_constant, config
        )

        other_features = {
            index: feature for index, feature in enumerate(features) if feature.kind != "number"
        }
        is_sparse = any(feature.is_sparse for feature in other_features.values())
        max_categories = None if is_sparse and not config.dense else MAX_DENSE_CATEGORIES
        one_hot_encoder = OneHotEncoder.fit(dense_values, row_indices, features, max_categories)
        sparse_scalers = tuple(
            SparseScaler.fit(values, row_indices, index, feature.kind == "text", config)
            for index, feature in other_features.items()
            if feature.has_sparse_storage
        )
        return cls(
            ColumnSelector(numeric_indices),
            imputer,
            scaler,
            feature_transformers=feature_transformers,
            encoders=(MissingIndicator(numeric_indices[has_indicator]), one_hot_encoder),
            sparse_scalers=sparse_scalers,
            is_sparse=is_sparse,
        )

    def _select_top_columns(self, scores: Array, selected_count: int | None) -> Self:
        """Prune the steps, before any expander is fitted. With no count, prune sparse columns."""
        first_candidate = 1 if selected_count else self.first_sparse_column
        top_indices = select_top_indices(
            scores[first_candidate:], selected_count or MAX_DENSIFIED_COLUMNS
        )
        mask = np.arange(len(scores)) < first_candidate
        mask[first_candidate + top_indices] = True
        numeric_mask = mask[self.numeric_columns]
        return replace(
            self,
            selector=self.selector.select_columns(numeric_mask),
            imputer=self.imputer.select_columns(numeric_mask),
            scaler=self.scaler.select_columns(numeric_mask),
            encoders=tuple(
                encoder.select_columns(mask[columns]) for encoder, columns in self._encoder_slices
            ),
            sparse_scalers=tuple(
                scaler.select_columns(mask[columns])
                for scaler, columns in self.get_sparse_column_slices()
            ),
        )

    def to_dense(self) -> Self:
        """Return a copy whose `transform` gives the same columns as a dense array."""
        return replace(self, is_sparse=False)

    @cached_property
    def numeric_columns(self) -> slice:
        """The design matrix columns of the scaled numeric features."""
        return slice(1, 1 + len(self.selector.source_indices))

    @cached_property
    def _expander_slices(self) -> list[tuple[ColumnGenerator, slice]]:
        return _assign_column_slices(self.expanders, self.numeric_columns.stop)

    @cached_property
    def _encoder_slices(self) -> list[tuple[Encoder, slice]]:
        first_column = self.numeric_columns.stop + _count_columns(self.expanders)
        return _assign_column_slices(self.encoders, first_column)

    @property
    def indicator_columns(self) -> slice:
        """The design matrix columns of the missing indicators, which the first encoder outputs."""
        return self._encoder_slices[0][1]

    def pad_initial_weights(self, weights: Array) -> Array:
        """Insert zeros for the missing indicators, if `weights` covers just the other columns."""
        columns = self.indicator_columns
        indicator_count = columns.stop - columns.start
        if weights.shape[1] != self.column_count - indicator_count:
            return weights
        return np.insert(weights, np.full(indicator_count, columns.start), 0, axis=1)

    @cached_property
    def first_sparse_column(self) -> int:
        return self.numeric_columns.stop + _count_columns((*self.expanders, *self.encoders))

    @cached_property
    def column_count(self) -> int:
        """The width of the design matrix, including the bias column."""
        return self.first_sparse_column + _count_columns(self.sparse_scalers)

    def get_sparse_column_slices(self) -> list[tuple[SparseScaler, slice]]:
        """Return each sparse scaler with its columns in the design matrix."""
        return _assign_column_slices(self.sparse_scalers, self.first_sparse_column)

    @property
    def _numeric_steps(self) -> tuple[Transformer, ...]:
        return (*self.feature_transformers, self.selector, self.imputer, self.scaler)

    @property
    def _feature_generators(self) -> tuple[ColumnGenerator, ...]:
        return (*self.encoders, *self.sparse_scalers)

    def check_input(self, values: FeatureMatrix, features: list[FeatureSpec]) -> None:
        """Raise a StudyError if new rows hold values that a step cannot transform."""
        for transformer in self.feature_transformers:
            transformer.check_input(values, features)

    def transform(self, values: FeatureMatrix, row_indices: Array | None = None) -> DesignMatrix:
        """Build the design matrix.

        Parameters
        ----------
        values : FeatureMatrix of shape (rows, features)
        row_indices : ndarray of shape (selected rows,), optional
            All rows by default.

        Returns
        -------
        ndarray or csr_array of shape (selected rows, column_count)
            CSR if `is_sparse`. The first column is the bias column.
        """
        if row_indices is None:
            row_indices = np.arange(len(values))
        if self.is_sparse:
            return self._build_sparse_design(values, row_indices)
        design = np.empty((len(row_indices), self.column_count))
        dense_block = design[:, : self.first_sparse_column]
        self._write_dense_columns(dense_block, get_dense_values(values), row_indices)
        for scaler, columns in self.get_sparse_column_slices():
            design[:, columns] = scaler.transform(values[row_indices]).toarray()
        return design

    def _build_sparse_design(self, values: FeatureMatrix, row_indices: Array) -> DesignMatrix:
        dense_column_count = self.numeric_columns.stop + _count_columns(self.expanders)
        dense_block = np.empty((len(row_indices), dense_column_count))
        self._write_dense_columns(dense_block, get_dense_values(values), row_indices)
        blocks = [sparse.csr_array(dense_block)]
        selected_values = values[row_indices]
        blocks += [
            encoder.transform_sparse(get_dense_values(selected_values))
            for encoder in self.encoders
            if len(encoder.source_indices)
        ]
        blocks += [scaler.transform(selected_values) for scaler in self.sparse_scalers]
        return sparse.hstack(blocks, format="csr")

    def _transform_numeric(self, values: Array, row_indices: Array) -> Array:
        """Return the scaled numeric columns, of shape (selected rows, numeric columns)."""
        output = np.empty((len(row_indices), self.numeric_columns.stop))
        self._write_dense_columns(output, values, row_indices)
        return output[:, self.numeric_columns]

    def _write_dense_columns(self, output: Array, values: Array, row_indices: Array) -> None:
        """Fill `output` with the leading blocks of the design matrix, as many as it holds."""
        output_width = output.shape[1]
        expander_slices = _filter_slices(self._expander_slices, output_width)
        encoder_slices = _filter_slices(self._encoder_slices, output_width)
        chunk_size = max(1, _CHUNK_CELL_COUNT // max(output_width, values.shape[1]))
        for start in range(0, len(row_indices), chunk_size):
            chunk = slice(start, start + chunk_size)
            numeric_values = feature_values = values[row_indices[chunk]]
            for step in self._numeric_steps:
                numeric_values = step.transform(numeric_values)
            output[chunk, 0] = 1
            output[chunk, self.numeric_columns] = numeric_values
            for expander, columns in expander_slices:
                output[chunk, columns] = expander.transform(numeric_values)
            for encoder, columns in encoder_slices:
                output[chunk, columns] = encoder.transform(feature_values)

    def get_output_columns(self, features: list[FeatureSpec]) -> list[OutputColumn]:
        """Describe each column of the design matrix after the bias column.

        Parameters
        ----------
        features : list of FeatureSpec
            As passed to `fit`.

        Returns
        -------
        list of OutputColumn, of length column_count - 1
        """
        feature_columns = [
            OutputColumn(feature.name, index, feature) for index, feature in enumerate(features)
        ]
        numeric_columns = feature_columns
        for step in self._numeric_steps:
            numeric_columns = step.get_output_columns(numeric_columns)
        return [
            *numeric_columns,
            *[*expander.get_output_columns(numeric_columns) for expander in self.expanders],
            *[*step.get_output_columns(feature_columns) for step in self._feature_generators],
        ]

    def get_column_names(self, features: list[FeatureSpec]) -> list[str]:
        """Return the names of `get_output_columns`."""
        # Sparse columns can number millions, so they are named without being described.
        dense_columns = replace(self, sparse_scalers=()).get_output_columns(features)
        names = [column.name for column in dense_columns]
        for scaler in self.sparse_scalers:
            names += scaler.get_column_names(features[scaler.feature_index].name)
        return names

    @property
    def source_features(self) -> Array:
        """The `feature_index` of each output column, of shape (column_count - 1,)."""
        numeric_features = self.selector.source_indices
        return np.concatenate(
            [
                numeric_features,
                *(numeric_features[expander.source_indices] for expander in self.expanders),
                *(generator.source_indices for generator in self._feature_generators),
            ]
        )

    @property
    def used_features(self) -> Array:
        """The sorted indices of the features that `transform` needs."""
        sparse_features = np.array([scaler.feature_index for scaler in self.sparse_scalers], int)
        required_features = [step.required_features for step in self.feature_transformers]
        return np.unique(
            np.concatenate([self.source_features, sparse_features, *required_features])
        )

    def export_files(self) -> dict[str, StoredArrays]:
        """Return the arrays of a saved model, by the stem of their .npz file."""
        files = {
            f"weighting{index}": scaler.export_arrays()
            for index, scaler in enumerate(self.sparse_scalers)
        }
        files |= {step.file_stem: step.export_arrays() for step in self.feature_transformers}
        arrays: StoredArrays = {}
        steps: list[Transformer] = [self.selector, self.imputer, self.scaler]
        steps += [*self.expanders, *self.encoders]
        for step in steps:
            for key, array in step.export_arrays().items():
                # "shift" and "factor" cover the numeric columns, then the polynomial terms.
                arrays[key] = np.concatenate([arrays[key], array]) if key in arrays else array
        arrays.setdefault("products", np.zeros((0, 1), int))
        return files | {"arrays": arrays | {"is_sparse": self.is_sparse}}

    @classmethod
    def from_files(cls, files: Mapping[str, StoredArrays]) -> Self:
        """Load the output of `export_files`. Other files and keys are ignored."""
        arrays = files["arrays"]
        selector = ColumnSelector.from_arrays(arrays)
        numeric_count = len(selector.source_indices)
        combined_scaler = StandardScaler.from_arrays(arrays)
        term_scaler = combined_scaler.select_columns(slice(numeric_count, None))
        expander = PolynomialExpander(arrays["products"], term_scaler)
        feature_transformers = tuple(
            step_class.from_arrays(files[step_class.file_stem])
            for step_class in (LogTransformer, IterativeImputer)
            if step_class.file_stem in files
        )
        sparse_stems = takewhile(files.__contains__, (f"weighting{index}" for index in count()))
        return cls(
            selector,
            SimpleImputer.from_arrays(arrays),
            combined_scaler.select_columns(slice(numeric_count)),
            feature_transformers=feature_transformers,
            expanders=(expander,),
            encoders=(MissingIndicator.from_arrays(arrays), OneHotEncoder.from_arrays(arrays)),
            sparse_scalers=tuple(SparseScaler.from_arrays(files[stem]) for stem in sparse_stems),
            is_sparse=arrays.get("is_sparse", False),  # absent in format 1
        )


def _summarize_columns(
    values: Array, row_indices: Array, column_indices: Array
) -> tuple[Array, Array]:
    """Return each column's missing count in the rows, and whether it is constant up to rounding."""
    missing_counts, is_constant = [], []
    for _, chunk in _iterate_column_chunks(values, row_indices, column_indices):
        missing_counts.append(np.isnan(chunk).sum(axis=0))
        is_constant.append(find_constant_columns(chunk))
    return np.concatenate(missing_counts), np.concatenate(is_constant)


def _fit_imputer_and_scaler(
    values: Array,
    row_indices: Array,
    column_indices: Array,
    is_constant: Array,
    config: PreprocessingConfig,
) -> tuple[SimpleImputer, StandardScaler]:
    imputers, scalers = [], []
    for columns, chunk in _iterate_column_chunks(values, row_indices, column_indices):
        imputer = SimpleImputer.fit(
            chunk, "mean" if config.fill == "mean" else "median", is_constant[columns]
        )
        imputers.append(imputer)
        scalers.append(StandardScaler.fit(imputer.transform(chunk), config.scale))
    return SimpleImputer.concatenate(imputers), StandardScaler.concatenate(scalers)


def _iterate_column_chunks(
    values: Array, row_indices: Array, column_indices: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield slices of `column_indices` with their values, so that rows are never copied whole."""
    chunk_size = max(1, _CHUNK_CELL_COUNT // len(row_indices))
    # Without numeric columns, one empty chunk gives the empty steps.
    for start in range(0, max(1, len(column_indices)), chunk_size):
        columns = slice(start, start + chunk_size)
        # Column-major, for the reductions.
        yield columns, values.T[column_indices[columns]].take(row_indices, axis=1).T


def _count_columns(steps: tuple[ColumnGenerator, ...]) -> int:
    return sum(len(step.source_indices) for step in steps)


def _assign_column_slices[Step: ColumnGenerator](
    steps: tuple[Step, ...], first_column: int
) -> list[tuple[Step, slice]]:
    boundaries = accumulate((len(step.source_indices) for step in steps), initial=first_column)
    return [
        (step, slice(start, stop))
        for step, (start, stop) in zip(steps, pairwise(boundaries), strict=True)
    ]


def _filter_slices[Step](
    step_slices: list[tuple[Step, slice]], column_count: int
) -> list[tuple[Step, slice]]:
    """Keep the steps that have columns, all within the first `column_count`."""
    return [
        (step, columns)
        for step, columns in step_slices
        if columns.start < columns.stop <= column_count
    ]
