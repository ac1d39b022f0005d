"""scikit-learn's SVC. With an RBF kernel it is fitted on a kernel matrix that BLAS computes."""

from typing import Any

from separatrix.models.base import CandidatePredictions, FittedModel, StoredModel
from separatrix.models.config import Hyperparameters
from separatrix.models.preprocessed_data import InnerFold, PreprocessedData, drop_bias_column
from separatrix.models.sklearn_adapter import EstimatorFamily, EstimatorModel
from separatrix.models.svm.kernel import compute_rbf_kernel
from separatrix.models.svm.model import RbfSvmModel
from separatrix.utils.design_matrix import DesignMatrix, is_sparse
from separatrix.utils.typing import Array

_MAX_KERNEL_ROW_COUNT = 5000  # a kernel matrix of 200 MB, the size of libsvm's own cache


class SvmFamily(EstimatorFamily):
    is_slow = True

    @classmethod
    def is_portable(cls, estimator: Any) -> bool:
        is_plain_rbf = estimator.kernel == "rbf" and not estimator.break_ties
        return is_plain_rbf and not hasattr(estimator, "predict_proba")

    @classmethod
    def fit_portable(cls, estimator: Any, data: PreprocessedData) -> FittedModel:
        features = drop_bias_column(data.design)
        if _can_precompute_kernel(estimator, features):
            return _fit_on_shared_kernel([estimator], features, data.classes)[0]
        estimator.fit(features, data.classes)
        if is_sparse(features):  # `params` has another kernel, and `tune` includes rbf
            return EstimatorModel(estimator, data.class_count)
        gamma = _resolve_gamma(estimator.gamma, features)
        return RbfSvmModel.from_estimator(estimator, features, gamma)

    @classmethod
    def load_model(cls, stored: StoredModel, class_count: int) -> RbfSvmModel:
        return RbfSvmModel.from_arrays(stored.arrays)

    def get_shared_parameter(self, hyperparameters: Hyperparameters) -> str | None:
        kernel = (self.config.params | hyperparameters).get("kernel", "rbf")
        return "C" if kernel == "rbf" and _is_positive_number(hyperparameters.get("C")) else None

    def predict_candidates(
        self, fold: InnerFold, candidates: list[Hyperparameters], seed: int
    ) -> CandidatePredictions:
        """Compute one kernel matrix for all values of C."""
        data, features = fold.data, drop_bias_column(fold.data.design)
        estimators = [
            self.build_estimator(candidate, seed, data.class_names) for candidate in candidates
        ]
        if not (
            self.is_portable(estimators[0]) and _can_precompute_kernel(estimators[0], features)
        ):
            return super().predict_candidates(fold, candidates, seed)
        models = _fit_on_shared_kernel(estimators, features, data.classes)
        return enumerate(model.predict(fold.held_out_design, fold.with_scores) for model in models)


def _can_precompute_kernel(estimator: Any, features: DesignMatrix) -> bool:
    """An invalid `gamma` is left for scikit-learn to report."""
    is_valid_gamma = estimator.gamma in ("scale", "auto") or _is_positive_number(estimator.gamma)
    return is_valid_gamma and not is_sparse(features) and len(features) <= _MAX_KERNEL_ROW_COUNT


def _fit_on_shared_kernel(
    estimators: list[Any], features: Array, classes: Array
) -> list[RbfSvmModel]:
    """Fit SVCs that have the same `gamma`. Their `kernel` becomes "precomputed"."""
    gamma = _resolve_gamma(estimators[0].gamma, features)
    kernel = compute_rbf_kernel(features, features, gamma)
    for estimator in estimators:
        estimator.set_params(kernel="precomputed", gamma=gamma).fit(kernel, classes)
    return [RbfSvmModel.from_estimator(estimator, features, gamma) for estimator in estimators]


def _resolve_gamma(setting: str | float, features: Array) -> float:
    """Apply the formulas that SVC documents for "scale" and "auto"."""
    if setting == "scale":
        variance = features.var()
        return float(1 / (features.shape[1] * variance)) if variance else 1.0
    return 1 / features.shape[1] if setting == "auto" else float(setting)


def _is_positive_number(value: Any) -> bool:
    return isinstance(value, int | float) and value > 0
