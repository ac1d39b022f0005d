"""A model family is one file and one registration. This file is such a family."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.neighbors import NearestCentroid
from support import ROOT, load_built_in_dataset
from test_validation import make_trainer

from separatrix import StudyError, load_model
from separatrix._workflow.import_graph import collect_dependencies
from separatrix.config.models import DEFAULT_MODELS
from separatrix.model_selection.config import ScoringConfig
from separatrix.model_selection.cross_validation import cross_validate, serialize_refit
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_splits
from separatrix.models.base import (
    Complexity,
    FittedModel,
    ModelFamily,
    StoredModel,
    get_family,
    make_prediction,
)
from separatrix.models.registry import FAMILIES, FamilyRegistration
from separatrix.reporting.manuscript.model_text import describe_model

IRIS_FILE = ROOT / "data/builtin/iris.csv.gz"


@dataclass(frozen=True)
class CentroidModel(FittedModel):
    centroids: np.ndarray  # (classes, features)
    temperature: float

    def predict(self, design, with_scores=True):
        distances = ((design[:, None, 1:] - self.centroids) ** 2).sum(axis=2)
        return make_prediction(softmax(-distances / self.temperature, axis=1), with_scores)

    def export(self):
        return StoredModel(
            "centroids", {"centroids": self.centroids}, {"temperature": self.temperature}
        )


class CentroidFamily(ModelFamily):
    display_name = "the nearest class mean"

    def fit(self, data, hyperparameters, seed):
        features = data.design[:, 1:]
        means = [features[data.classes == index].mean(axis=0) for index in range(data.class_count)]
        return CentroidModel(np.array(means), (self.config.params | hyperparameters)["temperature"])

    @classmethod
    def load_model(cls, stored, class_count):
        return CentroidModel(stored.arrays["centroids"], stored.metadata["temperature"])


@pytest.fixture
def centroid_family(monkeypatch):
    registration = FamilyRegistration(__name__, "CentroidFamily", ("centroid",), ("centroids",))
    monkeypatch.setitem(FAMILIES, "centroid", registration)


def test_a_new_family_is_configured_tuned_validated_saved_and_described(centroid_family, tmp_path):
    tune = {"temperature": [1000, 1, 0.001], "scale": ["none"]}
    config = make_trainer(estimator="centroid", tune=tune, metric="log_loss").config
    assert config.list_required_modules() == [__name__]

    iris = load_built_in_dataset("iris")
    splits = draw_splits(iris, SplitConfig(), 0)
    result, refit = cross_validate(iris, splits, config, ScoringConfig(), 0)
    assert result.status == "ok"
    assert result.refit.hyperparameters == {"scale": "none", "temperature": 1}
    assert result.inner_scores.shape == (len(splits), 3)
    assert result.importance.shape == (len(splits), 4)
    assert (result.prediction.classes == iris.classes[splits.test_row_indices]).mean() > 0.9
    assert result.complexity == Complexity.OTHER

    result, content = serialize_refit(result, refit, iris)
    assert result.has_model
    (tmp_path / "centroid.model").write_bytes(content)
    frame = load_model(tmp_path / "centroid.model").predict(IRIS_FILE)
    expected = NearestCentroid().fit(iris.values, iris.classes).predict(iris.values)
    assert pd.Index(iris.schema.classes).get_indexer(frame.prediction).tolist() == list(expected)
    np.testing.assert_array_equal(frame.iloc[:, 1:], refit.predict(iris.values).probabilities)

    row = dict.fromkeys(["reduction", "sampled_rows"])
    row |= {"model": "mine", "status": "ok", "tuned_by": "log_loss"}
    description = "mine (the nearest class mean; scale and temperature tuned by log loss)"
    assert describe_model(row, config) == description


def test_a_new_family_gets_the_standard_key_check(centroid_family):
    with pytest.raises(StudyError, match="temperature"):
        make_trainer(estimator="centroid", temperature=1)


def test_an_unregistered_short_name_is_rejected():
    with pytest.raises(StudyError, match="full path"):
        make_trainer(estimator="centroid")


@pytest.mark.parametrize(
    ("name", "expected_families"),
    [
        ("logistic", {"linear"}),
        ("majority", {"majority", "dummy", "estimator"}),
        ("forest", {"trees", "estimator"}),
        ("boosting", {"boosting", "estimator"}),
        ("rbf_svm", {"svm", "estimator"}),
        ("neighbours", {"neighbors", "estimator"}),
        ("average", {"ensemble"}),
    ],
)
def test_a_models_job_depends_on_no_other_family(name, expected_families, tmp_path):
    modules = make_trainer(name).config.list_required_modules()
    files, _ = collect_dependencies(ROOT / "scripts/evaluate.py", [], modules, tmp_path)
    file_names = {path.as_posix().rpartition("/src/")[2] for path in files}
    families = {
        family
        for family, registration in FAMILIES.items()
        if registration.module.replace(".", "/") + ".py" in file_names
    }
    assert families == expected_families


def test_runtime_ranks_of_the_default_models():
    ranks = {name: get_family(make_trainer(name).config).runtime_rank for name in DEFAULT_MODELS}
    expected = {"tree": 1, "neighbours": 1, "rbf_svm": 2, "forest": 2, "boosting": 2}
    assert {name: rank for name, rank in ranks.items() if rank} == expected


def test_importing_the_families_imports_no_slow_library():
    code = """if True:
        import sys
        from separatrix.models.registry import FAMILIES
        for registration in FAMILIES.values():
            registration.import_class()
        print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "skops", "pandas", "scipy", "numba"} & set(modules)
