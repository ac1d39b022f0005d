import json
import shutil
import sys
import zipfile
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, load_built_in_dataset, make_noisy_training_data

from separatrix import StudyError, load_model
from separatrix.config.loading import load_study
from separatrix.models.boosting.estimator import BoostingClassifier
from separatrix.models.ensemble import SoftVotingEnsemble
from separatrix.models.estimator_factory import build_estimator
from separatrix.models.linear.model import LinearModel
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.models.registry import BOOSTING, find_registration_by_saved_kind
from separatrix.models.sklearn_adapter import fit_estimator
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.serialization.archive import FORMAT_VERSION, SavedModel, read_model, serialize_model

FIXTURES = ROOT / "tests" / "fixtures"
IRIS_FILE = ROOT / "data/builtin/iris.csv.gz"
CUSTOM_MODULE = """
from collections import Counter, OrderedDict, defaultdict

from sklearn.naive_bayes import GaussianNB


class Classifier(GaussianNB):
    def fit(self, X, y):
        self.notes_ = [OrderedDict(a=1), defaultdict(OrderedDict), defaultdict(dict), Counter("ab")]
        return super().fit(X, y)
"""


def fit_pipeline(dataset, estimator, row_indices=None, **preprocessing):
    """Fit a clone of the estimator."""
    if row_indices is None:
        row_indices = np.arange(len(dataset.classes))
    data = PreprocessedData.from_dataset(dataset, row_indices, PreprocessingConfig(**preprocessing))
    return FittedPipeline.from_data(data, fit_estimator(clone(estimator), data))


def save_pipeline(directory, dataset, pipeline):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "m.model"
    path.write_bytes(serialize_model(SavedModel(dataset.schema, pipeline)))
    return path


def fit_array_model(estimator, design, classes):
    """Fit a clone of the estimator, and return the model that its exported arrays load as."""
    data = PreprocessedData(None, None, design, classes, np.unique(classes))
    stored = fit_estimator(clone(estimator), data).export()
    assert stored.estimator is None
    family_class = find_registration_by_saved_kind(stored.kind).import_class()
    return family_class.load_model(stored, data.class_count)


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=4, class_weight="balanced", random_state=0),
        RandomForestClassifier(10, random_state=0),
        ExtraTreesClassifier(10, min_samples_leaf=3, random_state=0),
        BoostingClassifier(20, random_state=0),
        BoostingClassifier(5, class_weight="balanced", random_state=0),
        SVC(C=3, tol=1e-9),
        KNeighborsClassifier(7, weights="distance", p=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_array_models_predict_as_their_estimators(estimator, class_count):
    data = make_noisy_training_data(0, row_count=3000, class_count=class_count)
    X = data.design[:, 1:]
    model = fit_array_model(estimator, data.design[:300], data.classes[:300])
    estimator.fit(X[:300], data.classes[:300])
    for with_scores in (False, True):
        prediction = model.predict(data.design, with_scores)
        assert (prediction.classes == estimator.predict(X)).all()
    assert (prediction.probabilities is not None) == hasattr(estimator, "predict_proba")
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(prediction.probabilities, estimator.predict_proba(X))


@pytest.mark.parametrize("name", ["credit", "iris"])
@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(2), KNeighborsClassifier(4, weights="distance"), SVC()]
)
def test_classes_derived_from_scores_match_the_estimator(name, estimator):
    dataset = load_built_in_dataset(name)
    train = np.arange(0, len(dataset.classes), 3)
    pipeline = fit_pipeline(dataset, estimator, train)
    X = pipeline.preprocessor.transform(dataset.values)[:, 1:]
    expected = estimator.fit(X[train], dataset.classes[train]).predict(X)
    for with_scores in (True, False):
        assert (pipeline.predict(dataset.values, with_scores=with_scores).classes == expected).all()


def test_trees_predict_the_same_for_any_row_count():
    data = make_noisy_training_data(0, row_count=20_000, class_count=3)
    X, forest = data.design[:, 1:], RandomForestClassifier(7, random_state=0)
    model = fit_array_model(forest, data.design[:2000], data.classes[:2000])
    expected = forest.fit(X[:2000], data.classes[:2000]).predict_proba(X)
    for row_count in (0, 1, 6000, 20_000):
        actual = model.predict(data.design[:row_count]).probabilities
        np.testing.assert_allclose(actual, expected[:row_count])


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("format*/*.model")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_every_format_still_opens(path):
    expected = pd.read_csv(
        path.with_suffix(".csv"), dtype={"prediction": str}, keep_default_na=False
    )
    actual = load_model(path).predict(path.with_name("table.csv"))
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-9)


def test_a_format_1_study_still_resolves():
    config = load_study([FIXTURES / "format1" / "study.yaml"]).datasets["table"]
    assert config.models["logistic"].tune == {"l2": [0.01, 1]}
    assert config.runs["softmax-online"].pipeline.to_settings()["batch_size"] == 1


def test_a_study_with_the_former_boosting_path_still_resolves():
    config = load_study([FIXTURES / "format2" / "composite_study.yaml"]).datasets["table"]
    for name in ("boosting", "pipeline", "voting"):
        assert BOOSTING in config.models[name].list_estimator_paths()
    assert config.models["boosting"].registration.class_name == "BoostingFamily"


def copy_model_with_file(tmp_path, name, content):
    with (
        zipfile.ZipFile(FIXTURES / "format1/bayes.model") as source,
        zipfile.ZipFile(tmp_path / "m.model", "w") as copy,
    ):
        for member in source.namelist():
            copy.writestr(member, content if member == name else source.read(member))
    return tmp_path / "m.model"


def test_untrusted_newer_and_foreign_files_are_rejected(tmp_path):
    untrusted = skops.io.dumps(FunctionTransformer(json.dumps))
    with pytest.raises(StudyError, match=r"json.dumps.*--trust"):
        load_model(copy_model_with_file(tmp_path, "estimator.skops", untrusted))
    newer_header = json.dumps({"format": FORMAT_VERSION + 1})
    with pytest.raises(StudyError, match="Upgrade"):
        load_model(copy_model_with_file(tmp_path, "model.json", newer_header))
    with pytest.raises(StudyError, match="no readable saved model"):
        load_model(FIXTURES / "format1/table.csv")


@pytest.mark.parametrize(
    "params",
    [
        {"leaf_size": 2},
        {"leaf_size": 200, "algorithm": "ball_tree", "metric": "chebyshev"},
        {"algorithm": "brute", "n_jobs": 2},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 2, 3, 4])}},
    ],
)
def test_saved_neighbors_break_ties_as_the_fitted_ones(tmp_path, params):
    tied_values = np.random.default_rng(0).integers(3, size=(150, 4)).astype(float)
    dataset = replace(load_built_in_dataset("iris"), values=tied_values)
    fitted = fit_pipeline(dataset, KNeighborsClassifier(**params), scale="none")
    loaded = read_model(save_pipeline(tmp_path, dataset, fitted)).classifier
    assert (loaded.predict(tied_values).scores == fitted.predict(tied_values).scores).all()


def test_an_average_is_the_mean_of_its_members_and_loads_without_scikit_learn(workspace):
    iris = load_built_in_dataset("iris")
    forest = fit_pipeline(iris, RandomForestClassifier(5, random_state=0), scale="none")
    boosting = fit_pipeline(iris, BoostingClassifier(9), np.arange(50, 150), degree=2)
    weights = np.random.default_rng(0).normal(size=(3, 5))
    members = (replace(forest, model=LinearModel(weights, "joint")), forest, boosting)
    expected = sum(member.predict(iris.values).probabilities for member in members) / 3
    path = save_pipeline(workspace.directory, iris, SoftVotingEnsemble(members))
    resaved_path = save_pipeline(workspace.directory / "again", iris, read_model(path).classifier)
    assert resaved_path.read_bytes() == path.read_bytes()
    row_indices = np.array([140, 3, 77])
    for ensemble in (SoftVotingEnsemble(members), read_model(path).classifier):
        np.testing.assert_allclose(ensemble.predict(iris.values).probabilities, expected)
        classes = ensemble.predict(iris.values, row_indices, with_scores=False).classes
        assert (classes == expected[row_indices].argmax(axis=1)).all()
    code = (
        "import sys, separatrix; separatrix.load_model('m.model').predict(sys.argv[1]); "
        "print(*sys.modules)"
    )
    modules = workspace.call([sys.executable, "-c", code, IRIS_FILE]).split()
    assert not {"sklearn", "skops"} & set(modules)


def test_an_average_accepts_any_member_with_probabilities(tmp_path):
    iris = load_built_in_dataset("iris")
    bayes, svm = fit_pipeline(iris, GaussianNB()), fit_pipeline(iris, SVC())
    path = save_pipeline(tmp_path, iris, SoftVotingEnsemble((bayes, bayes)))
    loaded = read_model(path).classifier
    assert (loaded.predict(iris.values).scores == bayes.predict(iris.values).scores).all()
    with pytest.raises(StudyError, match="no probabilities"):
        SoftVotingEnsemble((bayes, svm)).predict(iris.values)


@pytest.fixture
def custom_model_path(tmp_path, monkeypatch):
    """A model in a study's results, whose class is in a module that is not on the import path."""
    (tmp_path / "my_models.py").write_text(CUSTOM_MODULE)
    iris, results = load_built_in_dataset("iris"), tmp_path / "run" / "results" / "study"
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        estimator = build_estimator("my_models.Classifier", {}, {}, 0, [])
        path = save_pipeline(results / "models" / "iris", iris, fit_pipeline(iris, estimator))
    (results / "receipts").mkdir()
    (results / "receipts" / "report.json").write_text('{"owner": "studies/study.yaml"}')
    for directory in ("run/studies", "working"):
        (tmp_path / directory).mkdir()
    monkeypatch.chdir(tmp_path / "working")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    del sys.modules["my_models"]
    yield path
    sys.modules.pop("my_models", None)


@pytest.mark.parametrize("directory", ["working", "run/studies", "run/results/study/models/iris"])
def test_a_trusted_module_is_found_where_users_keep_it(tmp_path, custom_model_path, directory):
    with pytest.raises(StudyError, match=r"put my_models\.py beside"):
        load_model(custom_model_path, ["my_models"])
    shutil.copy(tmp_path / "my_models.py", tmp_path / directory)
    with pytest.raises(StudyError, match=r"from 'my_models\.Classifier', which.*--trust"):
        load_model(custom_model_path, ["my"])
    assert "my_models" not in sys.modules
    frame = load_model(custom_model_path, "my_models").predict(IRIS_FILE)
    assert frame["prediction"].nunique() == 3


def test_the_trust_check_covers_the_contents_of_containers(tmp_path):
    iris = load_built_in_dataset("iris")
    bayes = fit_pipeline(iris, GaussianNB())
    bayes.model.estimator.notes_ = defaultdict(json.JSONEncoder)
    with pytest.raises(StudyError, match="JSONEncoder"):
        load_model(save_pipeline(tmp_path, iris, bayes))
