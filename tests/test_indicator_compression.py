"""A compressed design matrix gives the same products as the dense one."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from separatrix.models.linear import objective
from separatrix.models.linear.training import fit_linear
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.optimization.config import TrainingConfig
from separatrix.utils.design_matrix import backpropagate_to_weights, compute_linear_scores
from separatrix.utils.indicator_compression import CompressedDesignMatrix, compress_indicators


def make_one_hot_features(rng, row_count, category_counts):
    """Return three numeric columns and one-hot blocks, each column scaled and shifted."""
    blocks = [np.eye(count)[rng.integers(count, size=row_count)] for count in category_counts]
    features = np.hstack([rng.normal(size=(row_count, 3)), *blocks])
    return features * rng.normal(size=features.shape[1]) + rng.normal(size=features.shape[1])


@pytest.mark.parametrize("seed", range(10))
def test_both_products_equal_those_of_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    category_counts = [25, *rng.integers(2, 30, size=seed)]
    design = add_bias_column(make_one_hot_features(rng, 3000, category_counts))
    compressed = compress_indicators(design, 3)
    assert isinstance(compressed, CompressedDesignMatrix)
    weights = rng.normal(size=(3, design.shape[1]))
    score_gradients = rng.normal(size=(3, len(design)))
    scores = compute_linear_scores(weights, compressed)
    np.testing.assert_allclose(scores, weights @ design.T, atol=1e-10)
    weight_gradient = backpropagate_to_weights(score_gradients, compressed)
    np.testing.assert_allclose(weight_gradient, score_gradients @ design, atol=1e-10)


def test_numeric_and_independent_binary_columns_are_not_compressed():
    rng = np.random.default_rng(0)
    for design in (rng.normal(size=(3000, 40)), rng.integers(2, size=(3000, 40)).astype(float)):
        assert compress_indicators(design, 3) is design


@pytest.mark.parametrize("class_count", [2, 3])
def test_long_run_on_categories_reaches_the_optimum_of_scikit_learn(class_count, monkeypatch):
    chunks = []

    def compress_and_record(design, output_count):
        chunks.append(compress_indicators(design, output_count))
        return chunks[-1]

    monkeypatch.setattr(objective, "compress_indicators", compress_and_record)
    rng = np.random.default_rng(0)
    X = make_one_hot_features(rng, 11_000, [12, 15])
    scores = X @ rng.normal(size=(X.shape[1], class_count)) / 3
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    config = TrainingConfig(cost="softmax", optimizer="cg", l2=0.01, tolerance=1e-8)
    weights = fit_linear(TrainingData(add_bias_column(X), y, class_count), config).weights[0]
    reference = LogisticRegression(alpha=len(X) / 100, solver="newton-cholesky", tol=1e-10).fit(
        X, y
    )
    assert [type(chunk) for chunk in chunks] == [CompressedDesignMatrix, CompressedDesignMatrix]
    np.testing.assert_allclose(weights[:, 1:], reference.coef_, atol=1e-4)
