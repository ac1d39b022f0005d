"""Checks each private name of a library against that library's public behavior."""

import ast

import numba
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from support import ROOT, make_noisy_training_data

from separatrix.utils import private_api


def predict_tree(nodes, row):
    node = nodes[0]
    while not node["is_leaf"]:
        goes_left = row[node["feature_idx"]] <= node["num_threshold"]
        node = nodes[node["left"] if goes_left else node["right"]]
    return node["value"]


@pytest.mark.parametrize(("class_count", "output_count"), [(2, 1), (3, 3)])
def test_boosting_nodes_and_baseline_give_the_decision_function(class_count, output_count):
    data = make_noisy_training_data(0, class_count=class_count)
    X = data.design[:, 1:]
    booster = HistGradientBoostingClassifier(max_iter=4).fit(X, data.classes)
    trees = private_api.get_boosting_tree_nodes(booster)
    leaf_values = np.array([[predict_tree(nodes, row) for nodes in trees] for row in X])
    actual = leaf_values.reshape(len(X), 4, output_count).sum(axis=1)
    actual += private_api.get_boosting_baseline(booster)
    np.testing.assert_allclose(actual, booster.decision_function(X).reshape(len(X), -1))


@pytest.mark.parametrize(
    ("algorithm", "feature_count", "expected"),
    [("auto", 4, "kd_tree"), ("auto", 20, "brute"), ("ball_tree", 4, "ball_tree")],
)
def test_neighbors_algorithm_is_resolved(algorithm, feature_count, expected):
    data = make_noisy_training_data(0, feature_count=feature_count)
    estimator = KNeighborsClassifier(algorithm=algorithm).fit(data.design[:, 1:], data.classes)
    assert private_api.get_neighbors_algorithm(estimator) == expected


def test_numba_option_disables_the_runtime():
    compile_function = numba.njit(**private_api.NUMBA_NO_REFCOUNT_OPTIONS)
    assert compile_function(lambda values: values[0])(np.ones(1)) == 1
    with pytest.raises(Exception, match="NRT"):  # an allocation needs reference counting
        compile_function(lambda size: np.empty(size))(1)


def test_model_code_uses_no_private_attribute_of_another_object():
    packages = ("models", "model_selection", "inspection", "serialization", "inference")
    paths = [*(ROOT / "src/separatrix" / package).rglob("*.py") for package in packages]
    uses = [
        f"{path.name}:{node.lineno} {node.attr}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) not in ("self", "cls")
    ]
    assert not uses
