from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import make_mixed_frame, read_test_dataset

from separatrix.config.models import parse_models
from separatrix.config.training import MethodResolver
from separatrix.inspection.permutation_importance import compute_permutation_importance
from separatrix.metrics.classification import MetricInput
from separatrix.model_selection.outer_fold import tune_and_fit
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_splits
from separatrix.models.trainer import ModelTrainer
from separatrix.preprocessing.config import PreprocessingConfig

PENALTIES = [1, 0.1, 0.01, 0.001]


def make_trainer(name="model", **entry):
    models = parse_models({name: entry}, PreprocessingConfig(), "accuracy", MethodResolver([]))
    return ModelTrainer(models[name], 0)


def make_dataset_and_splits(frame, tmp_path, **column_settings):
    frame.to_csv(tmp_path / "table.csv", index=False)
    dataset = read_test_dataset(tmp_path / "table.csv", **column_settings)
    return dataset, draw_splits(dataset, SplitConfig(), 0)


def make_reference_pipeline(model):
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categorical = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numeric, ["size", "weight"]), (MissingIndicator(), ["size"]), (categorical, ["colour"])
    )
    return make_pipeline(columns, model)


def fit_reference_logistic(frame, row_indices, l2):
    model = LogisticRegression(alpha=l2 * len(row_indices), solver="newton-cg", tol=1e-10)
    rows = frame.iloc[row_indices]
    return make_reference_pipeline(model).fit(rows, rows.label)


@pytest.mark.parametrize("defect", [None, "missing_values", "outlier"])
@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_nested_logistic_matches_a_scikit_learn_pipeline(labels, defect, tmp_path):
    frame = make_mixed_frame(labels=list(labels), with_missing=defect == "missing_values")
    if defect == "outlier":
        frame.loc[0, "size"] = -1e9
    dataset, splits = make_dataset_and_splits(frame, tmp_path)
    trainer = make_trainer(
        cost="softmax", tune={"l2": PENALTIES}, metric="log_loss", missing_indicator=True
    )
    for split_index, assignments in enumerate(splits.assignments[:3]):
        tuned = tune_and_fit(trainer, dataset, assignments, 1)
        train, test = splits.get_train_indices(split_index), splits.get_test_indices(split_index)
        losses = np.zeros((len(PENALTIES), 3))
        for candidate, fold in np.ndindex(losses.shape):
            held_out = train[assignments[train] == fold]
            inner_train = np.setdiff1d(train, held_out)
            reference = fit_reference_logistic(frame, inner_train, PENALTIES[candidate])
            probabilities = reference.predict_proba(frame.iloc[held_out])
            true_class_probabilities = probabilities[
                range(len(held_out)), dataset.classes[held_out]
            ]
            losses[candidate, fold] = -np.log(true_class_probabilities).mean()
        np.testing.assert_allclose(tuned.tuning.inner_scores, losses.mean(axis=1), atol=1e-4)
        reference = fit_reference_logistic(frame, train, PENALTIES[losses.mean(axis=1).argmin()])
        actual = tuned.pipeline.predict(dataset.values, test).probabilities
        np.testing.assert_allclose(actual, reference.predict_proba(frame.iloc[test]), atol=1e-5)


def test_an_estimator_is_tuned_as_by_grid_search(tmp_path):
    frame = make_mixed_frame()
    dataset, splits = make_dataset_and_splits(frame, tmp_path)
    tuned = tune_and_fit(make_trainer("neighbours"), dataset, splits.refit_inner_folds, 1)
    search = GridSearchCV(
        make_reference_pipeline(KNeighborsClassifier()),
        {"kneighborsclassifier__n_neighbors": [31, 15, 5, 1]},
        cv=PredefinedSplit(splits.refit_inner_folds),
    )
    expected = search.fit(frame, frame.label).cv_results_["mean_test_score"]
    np.testing.assert_allclose(tuned.tuning.inner_scores, expected)


@pytest.mark.parametrize("with_missing", [False, True])
@pytest.mark.parametrize(
    "name", ["logistic", "perceptron", "linear_svm", "polynomial_logistic", "rbf_svm", "forest"]
)
def test_outer_test_rows_do_not_affect_their_folds_model(name, with_missing, tmp_path):
    dataset, splits = make_dataset_and_splits(make_mixed_frame(with_missing=with_missing), tmp_path)
    test = splits.get_test_indices(0)
    values, classes = dataset.values.copy(), dataset.classes.copy()
    values[test], classes[test] = [1e9, np.nan, 2], 1 - classes[test]
    corrupted = replace(dataset, values=values, classes=classes)
    expected = tune_and_fit(make_trainer(name), dataset, splits.assignments[0], 1)
    actual = tune_and_fit(make_trainer(name), corrupted, splits.assignments[0], 1)
    np.testing.assert_equal(actual.tuning.inner_scores, expected.tuning.inner_scores)
    np.testing.assert_equal(
        vars(actual.pipeline.predict(dataset.values)),
        vars(expected.pipeline.predict(dataset.values)),
    )


def test_pure_noise_stays_near_chance(tmp_path):
    """Over several tables, since a single one holds chance patterns that any model finds."""
    grid = {"l2": np.geomspace(100, 1e-6, 25).tolist(), "cost": ["softmax", "adaline"]}
    trainer, is_correct = make_trainer(cost="softmax", tune=grid), []
    for seed in range(6):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 500))).add_prefix("x")
        frame = pd.concat([frame, pd.Series(np.arange(200) % 2, name="label")], axis=1)
        dataset, splits = make_dataset_and_splits(frame, tmp_path)
        for split_index, assignments in enumerate(splits.assignments):
            pipeline = tune_and_fit(trainer, dataset, assignments, 1).pipeline
            test = splits.get_test_indices(split_index)
            predicted = pipeline.predict(dataset.values, test).classes
            is_correct.extend(predicted == dataset.classes[test])
    assert abs(np.mean(is_correct) - 0.5) < 2.5 * np.sqrt(0.25 / len(is_correct))


@pytest.mark.parametrize("name", ["logistic", "forest"])
def test_a_class_absent_from_training_keeps_its_probability_column(name, tmp_path):
    frame = make_mixed_frame(labels=["a", "c"])
    frame.loc[0, "label"] = "b"
    dataset, splits = make_dataset_and_splits(frame, tmp_path, classes=["a", "b", "c"])
    assignments = splits.assignments[splits.assignments[:, 0].argmin()]
    pipeline = tune_and_fit(make_trainer(name), dataset, assignments, 1).pipeline
    prediction = pipeline.predict(dataset.values)
    assert not prediction.probabilities[:, 1].any()
    assert (prediction.probabilities.argmax(axis=1) == prediction.classes).all()
    assert set(prediction.classes) == {0, 2}


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_importance_equals_permuting_each_whole_column(metric, tmp_path):
    dataset, splits = make_dataset_and_splits(make_mixed_frame(), tmp_path)
    trainer = make_trainer(cost="softmax")
    pipeline = tune_and_fit(trainer, dataset, splits.assignments[0], 1).pipeline
    test = splits.get_test_indices(0)
    values, y_true = dataset.values[test], dataset.classes[test]
    baseline, expected = MetricInput(y_true, pipeline.predict(values), 2), []
    for column in range(3):
        permuted = values.copy()
        permuted[:, column] = values[np.random.default_rng(0).permutation(len(values)), column]
        score = MetricInput(y_true, pipeline.predict(permuted), 2).compute_metric(metric)
        expected.append(baseline.compute_metric(metric) - score)
    rng = np.random.default_rng(0)
    actual = compute_permutation_importance(pipeline, values, baseline, metric, rng)
    assert actual == pytest.approx(expected)
