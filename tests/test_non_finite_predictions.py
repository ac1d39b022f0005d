"""A NaN or infinite output is a visible failure, and never a score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from studies import (
    evaluate_models,
    make_dataset_config,
    make_numeric_dataset,
    save_and_reload_model,
)

from separatrix import StudyError
from separatrix.metrics.classification import MetricInput, Prediction
from separatrix.model_selection.cross_validation import cross_validate
from separatrix.model_selection.splitters import draw_splits
from separatrix.models.linear.model import LinearModel

CLASSES = np.arange(60) % 2
DATASET = make_numeric_dataset(
    CLASSES[:, None] + np.random.default_rng(0).normal(size=(60, 2)), CLASSES
)


class NanProbabilities(LogisticRegression):
    """Gives NaN unless `tol` is below 1e-5."""

    def predict_proba(self, X):
        return super().predict_proba(X) * (np.nan if self.tol >= 1e-5 else 1)


class InfiniteScores(RidgeClassifier):
    def decision_function(self, X):
        return np.inf * super().decision_function(X)


class NanAfterRefit(LogisticRegression):
    def fit(self, X, y):
        super().fit(X, y)
        if len(y) == len(CLASSES):
            self.coef_ *= np.nan
        return self


def validate_estimator(estimator_class, **settings):
    entry = {"estimator": f"{__name__}.{estimator_class.__name__}"} | settings
    config = make_dataset_config({"m": entry}, validation={"metric": "roc_auc"})
    splits = draw_splits(DATASET, config.split_config, 0)
    return cross_validate(DATASET, splits, config.models["m"], config.validation.scoring, 0)


@pytest.mark.parametrize(
    "estimator_class, settings",
    [
        (NanProbabilities, {}),
        (NanProbabilities, {"tune": {"tol": [1e-4, 1e-3]}}),
        (InfiniteScores, {}),
        (NanAfterRefit, {}),
    ],
)
def test_non_finite_output_fails_model(estimator_class, settings):
    result, refit = validate_estimator(estimator_class, **settings)
    assert (result.status, refit) == ("failed", None)
    assert "NaN or infinite" in result.note


def test_non_finite_candidate_is_reported_and_not_selected():
    result, _ = validate_estimator(NanProbabilities, tune={"tol": [1e-4, 1e-6]})
    assert result.refit.hyperparameters == {"tol": 1e-6}
    assert np.isnan(result.inner_scores[:, 0]).all()
    assert "NaN or infinite" in result.grid_error


def test_linear_model_rejects_nan_scores_when_only_classes_are_requested():
    with pytest.raises(StudyError, match="NaN or infinite for 3 of 3 rows"):
        LinearModel(np.array([[0, np.nan]]), None).predict(np.ones((3, 2)), with_scores=False)


@pytest.mark.filterwarnings("ignore:overflow")
def test_saved_model_rejects_overflowing_row(tmp_path):
    evaluations, refits = evaluate_models(DATASET, {"m": {"cost": "softmax"}})
    refits["m"] = replace(refits["m"], model=LinearModel(np.array([[0, 1e305, 0]]), "joint"))
    model = save_and_reload_model(evaluations, refits, "m", tmp_path)
    with pytest.raises(StudyError, match="NaN or infinite for 1 of 2 rows"):
        model.predict(pd.DataFrame({"x0": [0.0, 1e5], "x1": [0.0, 0.0]}))


def compute_auc(scores):
    prediction = Prediction(CLASSES, np.column_stack([-scores, scores]))
    return MetricInput(CLASSES, prediction, 2).compute_metric("roc_auc")


def test_equal_infinite_scores_are_ties_and_nan_has_no_rank():
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(CLASSES))
    assert compute_auc(np.inf * signs) == pytest.approx(roc_auc_score(CLASSES, signs))
    assert np.isnan(compute_auc(np.where(signs > 0, np.nan, signs)))
