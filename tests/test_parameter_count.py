"""Events per parameter refer to the parameters of a named model."""

import numpy as np
import pytest
from support import make_mixed_frame
from test_missing_values import make_study

from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.reporting.manuscript.sample_size_text import describe_events_per_parameter

SOFTMAX = {"cost": "softmax"}


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"degree": 3, "drop": ["constant"]}, {"select": 2}, {"scale": "none"}, {"drop": ["size"]}],
)
def test_the_count_is_the_rank_of_the_design_without_the_bias(settings, labels, tmp_path):
    frame = make_mixed_frame(labels=list(labels)).assign(constant=3.0)
    study = make_study(tmp_path, frame, models={"m": SOFTMAX | settings})
    model = study.dataset_config.models["m"]
    dataset = study.dataset.select_features(model.columns, model.drop)
    design = PreprocessedData.from_dataset(dataset, np.arange(150), model.prepare).design
    expected = (np.linalg.matrix_rank(design) - 1) * (len(labels) - 1)
    [row] = [row for row in study.dataset_results.tables["models"] if row["model"] == "m"]
    assert row["parameters"] == expected
    assert row["events_per_parameter"] == pytest.approx(150 / len(labels) / expected)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (SOFTMAX | {"degree": 2}, "the model m had 7 parameters, with 10.7 training rows"),
        (SOFTMAX | {"select": 1}, "the model m had 1 parameter after feature selection, with 75"),
        ({"estimator": "sklearn.naive_bayes.GaussianNB"}, "the rarest class had 75 rows"),
    ],
)
def test_the_text_describes_the_recommended_model(entry, expected, tmp_path):
    study = make_study(tmp_path, make_mixed_frame(with_missing=False), models={"m": entry})
    assert describe_events_per_parameter(study.dataset_results).startswith(expected)
