import numpy as np
import pytest
import yaml
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from support import load_built_in_dataset
from test_saved_models import fit_pipeline, save_pipeline
from test_validation import make_trainer

from separatrix import StudyError
from separatrix.inspection.model_summary import compute_decision_regions, get_column_coefficients
from separatrix.models.estimator_factory import build_estimator
from separatrix.models.estimator_spec import find_weighted_classes
from separatrix.serialization.archive import read_model

SPECIES = ["setosa", "versicolor", "virginica"]
ENSEMBLE_PARAMS = """
estimators:
  - [linear, {estimator: sklearn.linear_model.LogisticRegression,
              params: {class_weight: {virginica: 4}}}]
  - [forest, {estimator: sklearn.ensemble.RandomForestClassifier, params: {n_estimators: 5}}]
"""
PIPELINE_PARAMS = """
steps:
  - [scale, {estimator: sklearn.preprocessing.MinMaxScaler, params: {feature_range: [-1, 1]}}]
  - [select, {estimator: sklearn.feature_selection.SelectKBest, params: {k: 2}}]
  - [nothing, passthrough]
  - [linear, {estimator: sklearn.linear_model.LogisticRegression}]
"""
LINEAR = ("linear", LogisticRegression(class_weight={0: 1, 1: 1, 2: 4}))
FOREST = ("forest", RandomForestClassifier(5, random_state=7))


@pytest.mark.parametrize(
    ("path", "params", "hyperparameters", "reference"),
    [
        (
            "sklearn.pipeline.Pipeline",
            PIPELINE_PARAMS,
            {"linear__class_weight": {"virginica": 4}},
            Pipeline([("scale", MinMaxScaler((-1, 1))), ("select", SelectKBest(k=2)), LINEAR]),
        ),
        (
            "sklearn.ensemble.VotingClassifier",
            ENSEMBLE_PARAMS + "voting: soft",
            {"weights": [1, 3]},
            VotingClassifier([LINEAR, FOREST], voting="soft", weights=[1, 3]),
        ),
        (
            "sklearn.ensemble.StackingClassifier",
            ENSEMBLE_PARAMS
            + "cv: {estimator: sklearn.model_selection.KFold, params: {shuffle: true}}",
            {},
            StackingClassifier([LINEAR, FOREST], cv=KFold(shuffle=True, random_state=7)),
        ),
    ],
    ids=["pipeline", "voting", "stacking"],
)
def test_composites_are_built_from_yaml_and_saved(
    tmp_path, path, params, hyperparameters, reference
):
    iris = load_built_in_dataset("iris")
    estimator = build_estimator(path, yaml.safe_load(params), hyperparameters, 7, SPECIES)
    fitted = fit_pipeline(iris, estimator)
    expected = fit_pipeline(iris, reference).predict(iris.values).probabilities
    for pipeline in (fitted, read_model(save_pipeline(tmp_path, iris, fitted)).classifier):
        np.testing.assert_allclose(pipeline.predict(iris.values).probabilities, expected)


def test_a_candidate_may_be_an_estimator_and_an_explicit_seed_is_kept():
    tree = {"estimator": "sklearn.tree.DecisionTreeClassifier"}
    path = "sklearn.ensemble.BaggingClassifier"
    bagging = build_estimator(path, {"random_state": 1}, {"estimator": tree}, 7, SPECIES)
    assert (bagging.random_state, bagging.estimator.random_state) == (1, 7)


def test_a_parameter_outside_params_is_rejected():
    svm = {"estimator": "sklearn.svm.SVC", "C": 3}
    with pytest.raises(StudyError, match=r"'C' beside sklearn.svm.SVC.*`params`"):
        build_estimator("sklearn.ensemble.BaggingClassifier", {"estimator": svm}, {}, 0, SPECIES)


def test_weighted_classes_are_found_at_any_depth():
    tune = {"class_weight": [None, "balanced", {"a": 2}], "svm__class_weight": [{"b": 1, 3: 2}]}
    names = find_weighted_classes([yaml.safe_load(ENSEMBLE_PARAMS), tune])
    assert names == ["virginica", "a", "b", "3"]
    assert find_weighted_classes([yaml.safe_load(PIPELINE_PARAMS), {"options": [{"a": 1}]}]) == []


def make_forest():
    return RandomForestClassifier(3)


def test_a_forest_from_a_factory_function_is_saved_as_arrays():
    iris, trainer = load_built_in_dataset("iris"), make_trainer(estimator=f"{__name__}.make_forest")
    pipeline = trainer.fit(trainer.preprocess(iris, np.arange(150), {}), {})
    assert pipeline.model.export().kind == "trees"
    assert "separatrix.models.trees.family" in trainer.config.list_required_modules()


@pytest.mark.parametrize(("name", "step"), [("breast_cancer", 3), ("iris", 2), ("digits", 9)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda svm: svm,
        lambda svm: make_pipeline(StandardScaler(), make_pipeline(svm)),
        lambda svm: GridSearchCV(make_pipeline(svm), {"svc__C": [1]}, cv=2),
        lambda svm: RFE(svm.set_params(kernel="linear"), step=0.5),
        lambda svm: StackingClassifier([("linear", LogisticRegression())], svm, cv=2),
        OneVsRestClassifier,
    ],
    ids=["alone", "pipeline", "search", "rfe", "stacking", "one_vs_rest"],
)
def test_one_vs_one_scores_become_class_scores(name, step, wrap):
    dataset = load_built_in_dataset(name)
    train = np.arange(0, len(dataset.classes), step)
    scores = {}
    for shape in ("ovo", "ovr"):
        pipeline = fit_pipeline(dataset, wrap(SVC(decision_function_shape=shape)), train)
        scores[shape] = pipeline.predict(dataset.values).scores
    np.testing.assert_allclose(scores["ovo"], scores["ovr"], atol=1e-12)


def test_a_one_vs_one_svm_ranks_iris():
    iris = load_built_in_dataset("iris")
    scores = fit_pipeline(iris, SVC(decision_function_shape="ovo")).predict(iris.values).scores
    assert roc_auc_score(np.eye(3)[iris.classes], scores) > 0.99


def test_only_an_svm_has_support_rows():
    ring = load_built_in_dataset("ring")
    train = np.arange(0, len(ring.classes), 2)
    svm_regions, selector_regions = (
        compute_decision_regions(fit_pipeline(ring, estimator, train), ring, train)
        for estimator in (SVC(), RFE(LogisticRegression()))
    )
    reference = SVC().fit(StandardScaler().fit_transform(ring.values[train]), ring.classes[train])
    assert (svm_regions.support_rows == train[reference.support_]).all()
    assert selector_regions.support_rows is None


def test_coefficients_need_a_row_per_class_and_a_column_per_feature():
    iris = load_built_in_dataset("iris")
    pipeline = fit_pipeline(iris, LogisticRegression())
    estimator = pipeline.model.estimator
    assert get_column_coefficients(pipeline).shape == (3, 4)
    estimator.support_ = np.ones(4, bool)
    assert get_column_coefficients(pipeline).shape == (3, 4)
    estimator.coef_ = estimator.coef_[:, :2]
    assert get_column_coefficients(pipeline) is None
    assert get_column_coefficients(fit_pipeline(iris, SVC(kernel="linear"))) is None


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(4, random_state=0),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.05),
    ],
)
def test_predicted_classes_are_those_of_the_estimator(estimator):
    cancer = load_built_in_dataset("breast_cancer")
    pipeline = fit_pipeline(cancer, estimator, np.arange(100))
    X = pipeline.preprocessor.transform(cancer.values)[:, 1:]
    assert (pipeline.predict(cancer.values).classes == pipeline.model.estimator.predict(X)).all()
