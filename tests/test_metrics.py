import numpy as np
import pytest
from sklearn import metrics

from separatrix.metrics.classification import (
    METRICS,
    MetricInput,
    Prediction,
    UndefinedMetricError,
    compute_class_metrics,
)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("class_count", [2, 4])
def test_metrics_match_scikit_learn(class_count, seed):
    rng = np.random.default_rng(seed)
    y_true = rng.choice(class_count, 200, p=rng.dirichlet([8] * class_count))
    # Integer votes give many tied scores.
    votes = rng.integers(1, 6, (200, class_count)) + 2 * np.eye(class_count)[y_true]
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    y_pred = probabilities.argmax(axis=1)
    y_score = probabilities[:, 1] if class_count == 2 else probabilities
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "mcc": metrics.matthews_corrcoef(y_true, y_pred),
        "roc_auc": metrics.roc_auc_score(y_true, y_score, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(y_true, y_score),
        "log_loss": metrics.log_loss(y_true, probabilities),
        "brier": metrics.brier_score_loss(y_true, y_score),
    }
    specificities = [metrics.recall_score(y_true != k, y_pred != k) for k in range(class_count)]
    for average, weights in (("macro", None), ("weighted", np.bincount(y_true))):
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            y_true, y_pred, average=average
        )
        expected[f"precision_{average}"] = precision
        expected[f"recall_{average}"] = recall
        expected[f"f1_{average}"] = f1
        expected[f"specificity_{average}"] = np.average(specificities, weights=weights)
    inputs = MetricInput(y_true, Prediction(y_pred, probabilities, probabilities), class_count)
    assert {name: inputs.compute_metric(name) for name in METRICS} == pytest.approx(expected)


def test_class_metrics_match_the_julia_course_example():
    cell_counts = [33, 8, 3, 36]
    y_true, y_pred = np.repeat([0, 0, 1, 1], cell_counts), np.repeat([0, 1, 0, 1], cell_counts)
    inputs = MetricInput(y_true, Prediction(y_pred), 2)
    class_metrics = compute_class_metrics(inputs.confusion)
    assert {name: values.round(4).tolist() for name, values in class_metrics.items()} == {
        "precision": [0.9167, 0.8182],
        "recall": [0.8049, 0.9231],
        "specificity": [0.9231, 0.8049],
        "f1": [0.8571, 0.8675],
    }
    averages = [inputs.compute_metric(name) for name in ("accuracy", "f1_macro", "f1_weighted")]
    assert [round(average, 4) for average in averages] == [0.8625, 0.8623, 0.8622]


@pytest.mark.parametrize(
    "metric, reason",
    [
        ("precision_macro", "never predicted"),
        ("mcc", "one class"),
        ("roc_auc", "no scores"),
        ("brier", "no probabilities"),
    ],
)
def test_undefined_metric_raises_with_reason(metric, reason):
    inputs = MetricInput(np.array([0, 1, 1]), Prediction(np.ones(3, int)), 2)
    with pytest.raises(UndefinedMetricError, match=reason):
        METRICS[metric].compute(inputs)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("class_count", [2, 4])
def test_influence_matches_finite_differences(metric, class_count):
    rng, repeat_count = np.random.default_rng(0), 200
    y_true = np.arange(60) % 7 % class_count
    votes = rng.integers(1, 6, (60, class_count)) + np.eye(class_count)[y_true]
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    prediction = Prediction(probabilities.argmax(axis=1), probabilities, probabilities)

    def compute_on_rows(rows):
        return MetricInput(y_true[rows], prediction.take(rows), class_count).compute_metric(metric)

    # With every row repeated, one copy more or less is a small change of a row's weight.
    repeated_rows = np.tile(np.arange(60), repeat_count)
    expected = []
    for row in range(8):
        with_extra_copy = compute_on_rows(np.append(repeated_rows, row))
        without_one_copy = compute_on_rows(np.delete(repeated_rows, row))
        expected.append((with_extra_copy - without_one_copy) * repeat_count / 2)
    influence = METRICS[metric].compute_influence(MetricInput(y_true, prediction, class_count))
    assert influence[:8] == pytest.approx(expected, abs=1e-6)
