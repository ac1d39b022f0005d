import doctest
import pickle
from importlib import import_module

import numpy as np
import pytest
import skops.io
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from separatrix import LinearClassifier
from separatrix.estimator_cv import LinearClassifierCV


@parametrize_with_checks(
    [
        LinearClassifier(),
        LinearClassifier("least_squares", "newton"),
        LinearClassifier(l1=0.01),
        LinearClassifierCV(),
        LinearClassifierCV(l1=[0.1, 0.01], l2=1e-3),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_last_history_entry_describes_the_fitted_model():
    X, y = load_iris(return_X_y=True)
    model = LinearClassifier("softmax", "lbfgs", l2=0.01).fit(X, y)
    assert model.history_["cost"][0] == pytest.approx(np.log(3))
    assert model.history_["misclassified"][-1] == (model.predict(X) != y).sum()
    assert len(model.history_["iteration"]) == model.n_iter_ + 1


def test_unscaled_data_reaches_the_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        LinearClassifier(l2=1 / len(y)).fit(X, y).predict_proba(X), expected, atol=1e-5
    )


def test_only_softmax_has_probabilities():
    assert hasattr(LinearClassifier("logistic"), "predict_proba")
    assert not hasattr(LinearClassifier("hinge"), "predict_proba")


def test_divergence_raises():
    with pytest.raises(ValueError, match="diverged"):
        LinearClassifier("least_squares", "gd", step=10).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("module", ["estimator", "estimator_cv", "method_registry", "costs"])
def test_docstring_examples_pass(module):
    failed, attempted = doctest.testmod(import_module(f"separatrix.{module}"))
    assert attempted and not failed


@pytest.mark.parametrize("load_dataset", [load_iris, load_breast_cancer])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_cv_matches_scikit_learn_grid_search(load_dataset, scoring):
    X, y = load_dataset(return_X_y=True)
    X, y, penalties = scale(X[:500]), np.array(list("abc"))[y[:500]], np.array([1, 0.1, 1e-3])
    groups, splitter = np.arange(len(y)) % 25, GroupKFold(5)
    grid = {"alpha": penalties * 0.8 * len(y)}
    grid_search = GridSearchCV(
        LogisticRegression(solver="newton-cg", tol=1e-9), grid, cv=splitter, scoring=scoring
    )
    grid_search.fit(X, y, groups=groups)
    for features in (X, sparse.csc_matrix(X)):
        model = LinearClassifierCV(l2=penalties, cv=splitter, scoring=scoring)
        mean_scores = model.fit(features, y, groups=groups).scores_[:, 0].mean(axis=1)
        np.testing.assert_allclose(
            mean_scores, grid_search.cv_results_["mean_test_score"], atol=1e-4
        )
        assert model.l2_ == penalties[grid_search.best_index_]
        single_fit = LinearClassifier(l2=model.l2_).fit(X, y)
        np.testing.assert_allclose(
            model.predict_proba(features), single_fit.predict_proba(X), atol=1e-4
        )


@pytest.mark.parametrize(
    "cost, grid", [("softmax", {"l2": [0.1, 0.0], "l1": [0.1, 0.01]}), ("hinge", {"l2": [1, 0.01]})]
)
def test_cv_matches_one_fit_per_candidate(cost, grid):
    X, y = load_iris(return_X_y=True)
    cv_results = GridSearchCV(LinearClassifier(cost), grid, cv=3).fit(X, y).cv_results_
    scores = LinearClassifierCV(cost, cv=3, **grid).fit(X, y).scores_
    np.testing.assert_allclose(scores.mean(axis=2).T.ravel(), cv_results["mean_test_score"])


@pytest.mark.parametrize("parameters", [{"l2": []}, {"l2": [-1]}, {"l1": "best"}, {"l1": [np.nan]}])
def test_invalid_penalties_are_rejected(parameters):
    with pytest.raises(ValueError, match="must be a number of 0 or more"):
        LinearClassifierCV(**parameters).fit(*load_iris(return_X_y=True))


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_cv_does_not_warn_if_only_rounding_prevents_full_precision():
    X, y = make_blobs(centers=2, cluster_std=20, random_state=0)
    X, _, y, _ = train_test_split(X, y, test_size=0.5, random_state=0)
    model = LinearClassifierCV(l1=[0.1, 0.01], l2=1e-3, class_weight={0: 1000, 1: 1e-4}).fit(X, y)
    assert model.history_["gradient_norm"][-1] < 1e-7


def test_estimator_saved_without_l1_loads():
    model = LinearClassifier()
    del model.l1
    assert pickle.loads(pickle.dumps(model)).get_params() == LinearClassifier().get_params()


FITTED_ATTRIBUTES = {
    *("classes_", "coef_", "intercept_", "n_features_in_"),
    *("n_iter_", "status_", "history_", "_link"),
}
CV_ATTRIBUTES = {"l2_", "l1_", "l2s_", "l1s_", "scores_"}


@pytest.mark.parametrize(
    "estimator_class, expected_attributes",
    [
        (LinearClassifier, FITTED_ATTRIBUTES),
        (LinearClassifierCV, FITTED_ATTRIBUTES | CV_ATTRIBUTES),
    ],
)
def test_saved_state_has_stable_names_and_no_internal_types(estimator_class, expected_attributes):
    """Saved models store these names and the module path of every type in the state."""
    X, y = load_iris(return_X_y=True)
    model = estimator_class().fit(X, y)
    assert vars(model).keys() - model.get_params().keys() == expected_attributes
    serialized = skops.io.dumps(model)
    class_path = f"{estimator_class.__module__}.{estimator_class.__name__}"
    assert skops.io.get_untrusted_types(data=serialized) == [class_path]
    loaded = skops.io.loads(serialized, trusted=[class_path])
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
