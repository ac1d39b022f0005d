"""The family of any scikit-learn estimator, and the base of those with an array format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
lazy from sklearn.base import BaseEstimator
lazy from sklearn.utils import get_tags

from separatrix.errors import require
from separatrix.metrics.classification import Prediction
from separatrix.models.base import (
    FittedModel,
    ModelFamily,
    SettingsParser,
    StoredModel,
    TreeStructure,
    check_finite_outputs,
)
from separatrix.models.config import Hyperparameters, ModelConfig
from separatrix.models.estimator_factory import build_estimator
from separatrix.models.preprocessed_data import PreprocessedData, drop_bias_column
from separatrix.models.registry import find_registration_by_estimator
from separatrix.models.voting import compute_vote_scores
from separatrix.utils.design_matrix import DesignMatrix
from separatrix.utils.typing import Array

_SLOW_PACKAGES = ("sklearn.ensemble.", "sklearn.svm.")


@dataclass(frozen=True)
class EstimatorModel(FittedModel):
    """A fitted estimator with scikit-learn's interface."""

    # Whether `predict` is known to be the argmax of `predict_proba`. That of an SVC is not.
    predicts_most_probable: ClassVar[bool] = False

    estimator: Any
    class_count: int

    def predict(self, design: DesignMatrix, with_scores: bool = True) -> Prediction:
        estimator, features = self.estimator, drop_bias_column(design)
        scores = probabilities = None
        if with_scores and hasattr(estimator, "predict_proba"):
            probabilities = np.asarray(estimator.predict_proba(features), float)
        elif with_scores and hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(features).reshape(design.shape[0], -1)
            if self.class_count > 2 and _has_pairwise_scores(estimator):
                scores = compute_vote_scores(scores, self.class_count)
        if probabilities is not None and self.predicts_most_probable:
            classes = probabilities.argmax(axis=1)  # saves a second pass through the model
        else:
            labels = np.asarray(estimator.predict(features), float).reshape(-1, 1)
            check_finite_outputs(labels)
            classes = labels.ravel().astype(np.intp)
        return Prediction(classes, scores, probabilities)

    def export(self) -> StoredModel:
        return StoredModel("skops", estimator=self.estimator)

    def get_coefficients(self) -> Array | None:
        """Return `coef_` if it has a row per class. That of an SVM has a row per pair."""
        coefficients = getattr(self.estimator, "coef_", None)
        if not isinstance(coefficients, np.ndarray) or self.get_support_indices() is not None:
            return None
        coefficients = np.atleast_2d(coefficients)
        output_counts = (1, 2) if self.class_count == 2 else (self.class_count,)
        has_row_per_class = coefficients.ndim == 2 and len(coefficients) in output_counts
        return coefficients if has_row_per_class else None

    def compute_importances(self, design: DesignMatrix) -> Array | None:
        importances = getattr(self.estimator, "feature_importances_", ())
        return np.append(0, importances) if len(importances) == design.shape[1] - 1 else None

    def get_tree(self) -> TreeStructure | None:
        tree = getattr(self.estimator, "tree_", None)
        if tree is None:
            return None
        return TreeStructure(
            left_children=tree.children_left,
            right_children=tree.children_right,
            columns=tree.feature,
            thresholds=tree.threshold,
            class_weights=tree.value[:, 0],
            row_counts=tree.n_node_samples,
        )

    def get_support_indices(self) -> Array | None:
        # In a selector such as RFE, `support_` marks columns instead.
        is_svm = hasattr(self.estimator, "support_vectors_")
        return getattr(self.estimator, "support_", None) if is_svm else None


@dataclass(frozen=True)
class PortableEstimatorModel(EstimatorModel):
    """Predicts with the estimator, but is saved as the array model that `convert` returns."""

    predicts_most_probable = True

    convert: Callable[[Any], FittedModel]

    def export(self) -> StoredModel:
        return self.convert(self.estimator).export()


class EstimatorFamily(ModelFamily):
    """Any estimator that a study names by its import path. It is saved with skops.

    A subclass makes its estimators portable: it saves them as plain arrays, which outlive
    scikit-learn's versions. A tree object of one version may fail to load in the next.
    """

    def resolve_config(
        self, entry: dict[str, Any], settings: dict[str, Any], parser: SettingsParser
    ) -> ModelConfig:
        config = super().resolve_config(entry, settings, parser)
        require(
            "." in str(config.estimator),
            f"estimator needs a full path, such as sklearn.svm.SVC, got {config.estimator!r}.",
        )
        return config

    @cached_property
    def accepts_sparse(self) -> bool:
        estimator = self.build_estimator({})
        if not isinstance(estimator, BaseEstimator) or not get_tags(estimator).input_tags.sparse:
            return False
        return _find_portable_family(estimator) is None  # the array formats are for dense rows

    @property
    def runtime_rank(self) -> int:
        return 2 if any(map(_is_slow_estimator, self.config.list_estimator_paths())) else 1

    def list_parameter_names(self) -> Collection[str]:
        return self.build_estimator({}).get_params()

    def build_estimator(
        self, hyperparameters: Hyperparameters, seed: int = 0, class_names: Sequence[str] = ()
    ) -> Any:
        path, parameters = (
            str(self.config.estimator),
            self.split_hyperparameters(hyperparameters)[1],
        )
        return build_estimator(path, self.config.params, parameters, seed, class_names)

    def fit(
        self, data: PreprocessedData, hyperparameters: Hyperparameters, seed: int
    ) -> FittedModel:
        return fit_estimator(self.build_estimator(hyperparameters, seed, data.class_names), data)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> FittedModel:
        return EstimatorModel(stored.estimator, class_count)

    @classmethod
    def is_portable(cls, estimator: Any) -> bool:
        """Whether `fit_portable` accepts this instance of a class that the family registers."""
        return False

    @classmethod
    def fit_portable(cls, estimator: Any, data: PreprocessedData) -> FittedModel:
        """Fit the estimator, and return a model that exports plain arrays."""
        raise NotImplementedError


def fit_estimator(estimator: Any, data: PreprocessedData) -> FittedModel:
    """Fit an estimator object, in a portable form if the family of its class has one."""
    if family_class := _find_portable_family(estimator):
        return family_class.fit_portable(estimator, data)
    estimator.fit(drop_bias_column(data.design), data.classes)
    return EstimatorModel(estimator, data.class_count)


def _find_portable_family(estimator: Any) -> type[EstimatorFamily] | None:
    """Look up the object's class, since the study's `estimator` may name a factory function."""
    path = f"{type(estimator).__module__}.{type(estimator).__name__}"
    family_class = find_registration_by_estimator(path).import_class()
    if issubclass(family_class, EstimatorFamily) and family_class.is_portable(estimator):
        return family_class
    return None


def _is_slow_estimator(path: str) -> bool:
    if path.startswith(_SLOW_PACKAGES):
        return True
    return find_registration_by_estimator(path).import_class().is_slow


def _has_pairwise_scores(estimator: Any) -> bool:
    """Whether `decision_function` has a column for each pair of classes.

    Its shape cannot tell, since three classes have three pairs.
    """
    if hasattr(estimator, "named_steps"):
        return _has_pairwise_scores(estimator[-1])
    for delegate in ("best_estimator_", "final_estimator_", "estimator_"):  # of a meta-estimator
        if hasattr(estimator, delegate):
            return _has_pairwise_scores(getattr(estimator, delegate))
    return getattr(estimator, "decision_function_shape", None) == "ovo"
