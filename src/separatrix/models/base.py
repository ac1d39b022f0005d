"""The interfaces of a model family and of its fitted models.

To add a family, subclass `ModelFamily` and `FittedModel` in one module and add an entry to
`registry.FAMILIES`. Only `fit`, `load_model`, `predict` and `export` are required. Planning imports
the module, so it must import scikit-learn and other slow libraries lazily.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from separatrix.data.dataset import Dataset
from separatrix.errors import StudyError
from separatrix.metrics.classification import Prediction
from separatrix.models.config import (
    L1_SHARE,
    PREPROCESSING_KEYS,
    Hyperparameters,
    ModelConfig,
    PipelineConfig,
)
from separatrix.models.description import format_params
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

_NON_ESTIMATOR_FIELDS = ("prepare", "training", L1_SHARE)
MIN_SUGGESTED_ITERATIONS = 10_000

# Pairs of an index into a list of candidates and that candidate's held-out prediction.
type CandidatePredictions = Iterator[tuple[int, Prediction]]


class DivergenceError(StudyError):
    """Training produced a non-finite or growing objective."""


class NonFinitePredictionError(StudyError):
    """A model's output is NaN or infinite."""


def check_finite_outputs(outputs: Array | None) -> None:
    """Raise NonFinitePredictionError unless all `outputs`, (rows, outputs), are finite."""
    if outputs is None or np.isfinite(outputs).all():
        return
    invalid_count = np.count_nonzero(~np.isfinite(outputs).all(axis=1))
    raise NonFinitePredictionError(
        f"the model's output is NaN or infinite for {invalid_count:,} of {len(outputs):,} rows. "
        "Check the rows for extreme values, and the model's settings."
    )


class Complexity(IntEnum):
    """From the most interpretable model to the least. The recommendation prefers lower values."""

    LOGISTIC = auto()
    LINEAR = auto()
    TREE = auto()
    POLYNOMIAL = auto()
    OTHER = auto()
    FOREST = auto()
    BOOSTING = auto()
    ENSEMBLE = auto()


@dataclass(frozen=True)
class StoredModel:
    """The part of a saved model that belongs to its family. All keys are part of the format."""

    kind: str  # listed in the `saved_kinds` of the family that loads it
    arrays: Mapping[str, Array] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)  # JSON values
    estimator: Any = None  # an object that has no array form, and is stored with skops


@dataclass(frozen=True)
class TreeStructure:
    """A decision tree, with one entry per node in each array. Node 0 is the root."""

    left_children: Array  # for values up to the threshold; negative at a leaf
    right_children: Array
    columns: Array  # not counting the bias column
    thresholds: Array
    class_weights: Array  # (nodes, classes)
    row_counts: Array


@dataclass(frozen=True)
class RegularizationPath:
    penalty_name: Literal["l1", "l2"]
    penalties: list[float]  # l1 descending, l2 ascending
    selected_penalty: float
    coefficients: Array  # (penalties, outputs, features)


class SettingsParser(Protocol):
    """The study file parsers that `ModelFamily.resolve_config` needs from the config layer."""

    def check_keys(self, entry: dict[str, Any], allowed_keys: list[str]) -> None: ...

    def parse_preprocessing(self, settings: dict[str, Any]) -> PreprocessingConfig: ...

    def parse_pipeline(self, settings: dict[str, Any]) -> PipelineConfig: ...

    def rename_aliases(self, settings: dict[str, Any]) -> dict[str, Any]: ...


class FittedModel(ABC):
    """A fitted classifier on a design matrix. Its classes are those of its training rows.

    The inspection methods return None where they do not apply.
    """

    hit_iteration_limit: bool = False  # True if the solver stopped before it converged

    @abstractmethod
    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        """Predict each row.

        Parameters
        ----------
        design : matrix of shape (rows, 1 + features)
            The first column is all ones.
        with_scores : bool
            If False, only the classes are needed.

        Returns
        -------
        Prediction
            `probabilities` has shape (rows, classes). A model without them gives `scores` of that
            shape or, for two classes, of shape (rows, 1) and positive for the second class.
        """

    @abstractmethod
    def export(self) -> StoredModel:
        """Return the state that `ModelFamily.load_model` restores."""

    def get_coefficients(self) -> Array | None:
        """Return the (outputs, features) weights. Two classes may have a single output."""
        return None

    def get_signed_effects(self) -> Array | None:
        """Return (classes, features) weights that are zero exactly for the unused features."""
        return None

    def compute_importances(self, design: DesignMatrix) -> Array | None:
        """Return a cheap importance proxy, of shape (1 + features,), on the training `design`."""
        return None

    def get_tree(self) -> TreeStructure | None:
        return None

    def get_support_indices(self) -> Array | None:
        """Return the indices of the training rows that are support vectors."""
        return None


class ModelFamily(ABC):
    """Everything that depends on the kind of a model, bound to one model's config.

    Parameters
    ----------
    config : ModelConfig
    """

    is_baseline: ClassVar[bool] = False  # a reference for the other models, not a candidate
    ignores_features: ClassVar[bool] = False  # preprocessing cannot change its predictions
    is_slow: ClassVar[bool] = False
    # Whether high training accuracy with low test accuracy calls for a larger `l2`. A forest, in
    # contrast, fits its training rows by design.
    has_penalty_setting: ClassVar[bool] = False

    def __init__(self, config: ModelConfig) -> None:
        self.config = config

    # Configuration

    def resolve_config(
        self, entry: dict[str, Any], settings: dict[str, Any], parser: SettingsParser
    ) -> ModelConfig:
        """Validate the model's entry in the study file, and return the complete config.

        Parameters
        ----------
        entry : dict
            All keys of the entry. `self.config` holds those that are fields of `ModelConfig`.
        settings : dict
            The other keys of the entry, over the dataset's preprocessing settings.
        parser : SettingsParser
        """
        model_keys = [key for key in vars(self.config) if key not in _NON_ESTIMATOR_FIELDS]
        parser.check_keys(entry, [*model_keys, *PREPROCESSING_KEYS])
        return replace(self.config, prepare=parser.parse_preprocessing(settings))

    @property
    def accepts_sparse(self) -> bool:
        """If False, preprocessing reduces a sparse design to a dense one."""
        return False

    @property
    def selects_features(self) -> bool:
        """Whether a fit may leave features unused."""
        return not self.ignores_features and any(self.config.get_preprocessing_values("select"))

    @property
    def runtime_rank(self) -> int:
        """From 0 to 2. The scheduler starts models of a higher rank first."""
        return 2 if self.is_slow else 0

    def list_parameter_names(self) -> Collection[str]:
        """List the model's parameters, which take precedence over preprocessing keys in `tune`."""
        return ()

    def split_hyperparameters(
        self, hyperparameters: Hyperparameters
    ) -> tuple[Hyperparameters, Hyperparameters]:
        """Return a candidate's preprocessing settings, without `prepare.`, and its other keys."""
        is_ambiguous = bool(hyperparameters.keys() & PREPROCESSING_KEYS)
        parameter_names = self.list_parameter_names() if is_ambiguous else ()
        preprocessing, parameters = {}, {}
        for key, value in hyperparameters.items():
            bare_key = key.removeprefix("prepare.")
            if bare_key in PREPROCESSING_KEYS and key not in parameter_names:
                preprocessing[bare_key] = value
            else:
                parameters[key] = value
        return preprocessing, parameters

    def get_preprocessing_config(self, hyperparameters: Hyperparameters) -> PreprocessingConfig:
        config = replace(self.config.prepare, **self.split_hyperparameters(hyperparameters)[0])
        return config if self.accepts_sparse else replace(config, dense=True)

    # Fitting and loading

    @abstractmethod
    def fit(
        self, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
    ) -> FittedModel:
        """Fit one candidate of the grid. `data` has two or more classes in a search."""

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> FittedModel:
        """Restore a model of one of the family's `saved_kinds`, fitted on `class_count` classes."""
        raise NotImplementedError(f"{cls.__name__} has no load_model for kind {stored.kind!r}")

    # Shared work in a search. Each method must give the results of separate fits.

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        """Name the parameter for which one fit can serve all values, if this candidate has one."""
        return None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        """Predict the fold's held-out rows for candidates that differ only in the shared parameter.

        The order is free. A candidate that is left out cannot be selected.
        """
        for index, hyperparameters in enumerate(candidates):
            model = self.fit(fold.data, hyperparameters, seed)
            yield index, model.predict(fold.held_out_design, fold.with_scores)

    def can_fit_folds_together(self, hyperparameters: Hyperparameters) -> bool:
        """Whether `fit_folds` accepts the group of candidates that this one belongs to."""
        return False

    def fit_folds(
        self,
        data: PreprocessedData,
        train_masks: Array,
        column_scales: Array,
        candidates: list[Hyperparameters],
    ) -> Iterator[list[FittedModel]]:
        """Fit all inner folds on one design, and yield each fold's model for each candidate.

        Parameters
        ----------
        train_masks : ndarray of shape (folds, rows)
        column_scales : ndarray of shape (folds, 1 + features)
            The divisors that each fold's own standardization would apply to `data.design`.
        """
        raise NotImplementedError

    @property
    def supports_batched_permutations(self) -> bool:
        """Whether the family implements `predict_permutations` for all candidates."""
        return False

    def has_enough_rows_for_permutations(
        self, dataset: Dataset, row_indices: Array, min_row_count: int
    ) -> bool:
        """Whether batches are exact for training sets like `row_indices`, of this size or more."""
        return True

    def predict_permutations(
        self, fold: InnerFold, candidates: list[Hyperparameters], label_vectors: Array
    ) -> CandidatePredictions:
        """Do `predict_candidates` for each row of `label_vectors`, of shape (vectors, rows).

        Each prediction has the held-out rows of one label vector after another.
        """
        raise NotImplementedError

    # Inspection and description

    @property
    def default_complexity(self) -> Complexity:
        """The rank of a fitted model that has neither coefficients nor a single tree."""
        return Complexity.OTHER

    def get_complexity(
        self, has_coefficients: bool, has_probabilities: bool, has_tree: bool
    ) -> Complexity:
        if not has_coefficients:
            return Complexity.TREE if has_tree else self.default_complexity
        if self.config.get_max_degree() > 1:
            return Complexity.POLYNOMIAL
        return Complexity.LOGISTIC if has_probabilities else Complexity.LINEAR

    def compute_regularization_path(
        self, dataset: Dataset, row_indices: Array, hyperparameters: Hyperparameters
    ) -> RegularizationPath | None:
        """Compute the coefficients at each tuned penalty, with the other settings as selected."""
        return None

    def is_logistic_regression(self, hyperparameters: Hyperparameters) -> bool:
        """Whether the fitted model is a `LinearModel` whose weights are log odds ratios."""
        return False

    @property
    def display_name(self) -> str:
        return str(self.config.estimator).rpartition(".")[2]

    def describe(self) -> list[str]:
        """Return phrases for the methods text that name the model and its fixed settings."""
        params = self.config.params
        return [self.display_name, format_params(params)] if params else [self.display_name]

    def locate_setting(self, key: str) -> tuple[str, ...]:
        """Return the path of a key of `tune` in `dataclasses.asdict(config)`."""
        if key.startswith("prepare."):
            return "prepare", key.removeprefix("prepare.")
        return "params", key

    # Suggested fixes, as keys for the model's entry in the study file

    def suggest_more_iterations(self) -> dict[str, Any]:
        return {"params": self.config.params | {"max_iter": MIN_SUGGESTED_ITERATIONS}}

    def suggest_divergence_fix(self) -> dict[str, Any] | None:
        return None


def get_family(config: ModelConfig) -> ModelFamily:
    """Import the model's family, and bind it to `config`."""
    return config.registration.import_class()(config)


def make_prediction(probabilities: Array, with_scores: bool) -> Prediction:
    """Predict the most probable class from `probabilities` of shape (rows, classes)."""
    return Prediction(probabilities.argmax(axis=1), None, probabilities if with_scores else None)
