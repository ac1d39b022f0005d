"""Each way of sharing work in a search gives the scores of scikit-learn, or of separate fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import make_mixed_frame, make_noisy_training_data
from test_validation import make_dataset_and_splits, make_trainer

from separatrix.model_selection.candidate_groups import group_candidates
from separatrix.model_selection.grid_search import GridSearch
from separatrix.model_selection.shared_design import SharedDesignFolds
from separatrix.model_selection.splits import build_inner_fold_masks
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.models.svm import family as svm_family
from separatrix.models.svm.kernel import compute_rbf_kernel
from separatrix.preprocessing.config import PreprocessingConfig

SVC, TREE = "sklearn.svm.SVC", "sklearn.tree.DecisionTreeClassifier"
NEIGHBORS = "sklearn.neighbors.KNeighborsClassifier"


def make_numeric_dataset(tmp_path, class_count=2):
    data = make_noisy_training_data(3, 240, 4, class_count)
    frame = pd.DataFrame(data.design[:, 1:]).add_prefix("x").assign(label=data.classes)
    return make_dataset_and_splits(frame, tmp_path)


def run_search(trainer, dataset, splits):
    row_indices = np.arange(len(dataset.classes))
    search = GridSearch(trainer, dataset, row_indices, splits.refit_inner_folds, 1)
    search.run()
    return search


def list_shared_parameters(trainer):
    groups_by_preprocessing = group_candidates(trainer.family).values()
    return [group.shared_parameter for groups in groups_by_preprocessing for group in groups]


def score_separate_fits(trainer, dataset, splits):
    trainer = replace(trainer)  # with a family object of its own
    trainer.family.get_shared_parameter = lambda hyperparameters: None
    assert not any(list_shared_parameters(trainer))
    return run_search(trainer, dataset, splits).scores


@pytest.mark.parametrize(
    ("class_count", "metric"), [(2, "roc_auc"), (2, "accuracy"), (3, "accuracy")]
)
@pytest.mark.parametrize(
    ("estimator", "params", "tune", "shared_parameters"),
    [
        (SVC, {}, {"C": [0.3, 3, 30], "gamma": ["scale", "auto", 0.7]}, ["C"] * 3),
        (SVC, {"class_weight": "balanced"}, {"C": [0.1, 10]}, ["C"]),
        (SVC, {"kernel": "poly"}, {"C": [0.1, 10]}, [None] * 2),
        (NEIGHBORS, {}, {"n_neighbors": [31, 4, 1], "p": [1, 2]}, ["n_neighbors"] * 2),
        (NEIGHBORS, {"weights": "distance"}, {"n_neighbors": [9, 2]}, [None] * 2),
        (TREE, {"min_samples_leaf": 15}, {"max_depth": [1, None, 2, 3]}, ["max_depth"]),
        (TREE, {"max_leaf_nodes": 4}, {"max_depth": [1, 2, 3]}, [None] * 3),
    ],
)
def test_estimators_score_as_in_a_grid_search(
    estimator, params, tune, shared_parameters, class_count, metric, tmp_path
):
    dataset, splits = make_numeric_dataset(tmp_path, class_count)
    trainer = make_trainer(estimator=estimator, params=params, tune=tune, metric=metric)
    assert list_shared_parameters(trainer) == shared_parameters
    pipeline = make_pipeline(StandardScaler(), trainer.family.build_estimator({}))
    grid = {f"{pipeline.steps[-1][0]}__{key}": values for key, values in tune.items()}
    folds = PredefinedSplit(splits.refit_inner_folds)
    reference = GridSearchCV(pipeline, grid, cv=folds, scoring=metric)
    expected = reference.fit(dataset.values, dataset.classes).cv_results_["mean_test_score"]
    actual = run_search(trainer, dataset, splits).scores.mean(axis=1)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "tune"),
    [
        (NEIGHBORS, {"n_neighbors": [500, 5, 1]}),
        (SVC, {"C": [-1, 1, 3]}),
        (TREE, {"max_depth": [0, 1, 2]}),
    ],
)
def test_a_failing_candidate_does_not_affect_its_group(estimator, tune, tmp_path):
    trainer = make_trainer(estimator=estimator, tune=tune)
    search = run_search(trainer, *make_numeric_dataset(tmp_path))
    assert np.isnan(search.scores).all(axis=1).tolist() == [True, False, False]
    assert next(iter(tune)) in str(search.errors[0])


def test_rbf_kernel_matches_scikit_learn_across_chunks():
    Y = np.random.default_rng(0).normal(size=(700, 5))
    for X in (Y, Y[:333] + 1):
        np.testing.assert_allclose(compute_rbf_kernel(X, Y, 0.3), pairwise.rbf_kernel(X, Y, 0.3))


def test_rbf_kernel_keeps_its_precision_far_from_the_origin():
    X = np.random.default_rng(0).normal(size=(30, 3))
    expected = np.exp(-0.4 * ((X[:5, None] - X) ** 2).sum(axis=2))
    np.testing.assert_allclose(compute_rbf_kernel(X[:5] + 1e8, X + 1e8, 0.4), expected, 1e-6)


@pytest.mark.parametrize(
    ("entry", "shared_parameters"),
    [
        ({"tune": {"l2": [1, 0.01]}, "fill": "mean", "class_weight": "balanced"}, ["l2"]),
        ({"tune": {"l2": [1, 0.01]}, "scale": "none"}, ["l2"]),
        ({"tune": {"l1": [0.1, 0.03, 0.001, 0]}, "l2": 0.01}, ["l1"]),
        ({"tune": {"l1": [0.05, 0.01], "l2": [0.1, 0.01]}}, ["l1", "l1"]),
    ],
)
@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize("shares_design", [True, False])
def test_a_path_scores_as_separate_fits(
    entry, shared_parameters, labels, shares_design, tmp_path, monkeypatch
):
    frame = make_mixed_frame(labels=list(labels))
    frame["weight"] = (frame.weight / 300).mask(frame.index % 4 == 0)
    dataset, splits = make_dataset_and_splits(frame, tmp_path)
    trainer = make_trainer(cost="softmax", metric="log_loss", **entry)
    assert list_shared_parameters(trainer) == shared_parameters
    masks = build_inner_fold_masks(splits.refit_inner_folds, is_time_series=False)
    row_indices = np.arange(len(frame))
    assert SharedDesignFolds.from_dataset(dataset, row_indices, *masks, trainer.config.prepare)
    if not shares_design:
        monkeypatch.setattr(SharedDesignFolds, "from_dataset", lambda *_: None)
    actual = run_search(trainer, dataset, splits).scores
    np.testing.assert_allclose(actual, score_separate_fits(trainer, dataset, splits), atol=1e-4)


@pytest.mark.parametrize("preprocessing", [{}, {"select": 3}, {"transform": "log"}])
@pytest.mark.parametrize("tune", [{"l1_share": [1, 0.3, 0.03]}, {"l2": [1, 0.01]}])
def test_l1_share_select_and_transform_are_fitted_per_fold(tune, preprocessing, tmp_path):
    frame = make_mixed_frame()
    dataset, splits = make_dataset_and_splits(frame.assign(size=frame["size"].clip(0)), tmp_path)
    trainer = make_trainer(cost="softmax", l2=0.01, metric="log_loss", tune=tune, **preprocessing)
    assert list_shared_parameters(trainer) == list(tune)
    actual = run_search(trainer, dataset, splits).scores
    np.testing.assert_allclose(actual, score_separate_fits(trainer, dataset, splits), atol=1e-4)


def test_held_out_rows_do_not_affect_a_folds_imputation(tmp_path):
    dataset, splits = make_dataset_and_splits(make_mixed_frame(), tmp_path)
    train_masks, held_out_masks = build_inner_fold_masks(
        splits.refit_inner_folds, is_time_series=False
    )
    shifted_values = dataset.values.copy()
    shifted_values[held_out_masks[0], 0] += 5
    train_designs = []
    for variant in (dataset, replace(dataset, values=shifted_values)):
        shared = SharedDesignFolds.from_dataset(
            variant, np.arange(150), train_masks, held_out_masks, PreprocessingConfig(scale="none")
        )
        train_designs.append(shared.data.design[shared.train_masks[0]])
    np.testing.assert_array_equal(*train_designs)


def test_boosting_scores_as_separate_fits(tmp_path):
    trainer = make_trainer("boosting", tune={"rounds": [2, 9, 5]})
    dataset, splits = make_numeric_dataset(tmp_path, 3)
    actual = run_search(trainer, dataset, splits).scores
    np.testing.assert_allclose(actual, score_separate_fits(trainer, dataset, splits))


@pytest.mark.parametrize("max_kernel_row_count", [5000, 0], ids=["precomputed", "libsvm"])
@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
@pytest.mark.parametrize("class_count", [2, 4])
def test_rbf_svm_matches_scikit_learn(
    class_count, gamma, max_kernel_row_count, tmp_path, monkeypatch
):
    monkeypatch.setattr(svm_family, "_MAX_KERNEL_ROW_COUNT", max_kernel_row_count)
    dataset, _ = make_numeric_dataset(tmp_path, class_count)
    trainer = make_trainer(estimator=SVC, params={"C": 3, "tol": 1e-9, "gamma": gamma})
    data = PreprocessedData.from_dataset(dataset, np.arange(200), PreprocessingConfig(scale="none"))
    pipeline = trainer.fit(data, {})
    X = data.preprocessor.transform(dataset.values)[:, 1:]
    reference = trainer.family.build_estimator({}).fit(X[:200], dataset.classes[:200])
    np.testing.assert_array_equal(pipeline.model.support_vectors, reference.support_vectors_)
    prediction = pipeline.predict(dataset.values)
    scores = prediction.scores[:, 1] if class_count == 2 else prediction.scores
    np.testing.assert_allclose(scores, reference.decision_function(X), atol=1e-5)
    assert (prediction.classes == reference.predict(X)).all()
