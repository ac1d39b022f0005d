"""A column that is constant up to rounding has no effect, and a real narrow column is kept."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from stages import run_analysis_stages
from support import read_test_dataset

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import SparseFeature, make_feature_matrix
from separatrix.model_selection.shared_design import SharedDesignFolds
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.constant_columns import find_constant_columns
from separatrix.preprocessing.preprocessor import Preprocessor

ROW_COUNT = 200


def print_and_parse(values, format_spec):
    return np.array([float(format(value, format_spec)) for value in values])


def generate_rounded_constants(rng):
    parts = rng.dirichlet(np.ones(7), ROW_COUNT)
    float32_total = parts.astype(np.float32).sum(axis=1)
    return {
        "float64": parts.sum(axis=1),
        "large float64": (parts * 6.02e23).sum(axis=1),
        "float32": float32_total.astype(float),
        "float32 of another constant": (np.float32(37.2) * float32_total).astype(float),
        "shortest float32 digits": float32_total.astype(str).astype(float),
        "9 float32 digits": print_and_parse(np.float32(360) * float32_total, ".9g"),
        "15 digits": print_and_parse(
            parts.sum(axis=1) + 1e-14 * rng.integers(-1, 2, ROW_COUNT), ".15g"
        ),
        "3 decimals": parts.round(3).sum(axis=1),
        "6 decimals": parts.round(6).sum(axis=1).round(6),
        "6 decimals of another constant": (37.5 * parts).round(6).sum(axis=1),
        "percentages": (100 * parts).round(1).sum(axis=1).round(1),
        "float64 residual": 1 - parts.sum(axis=1),
        "float32 residual": (1 - float32_total).astype(str).astype(float),
    }


def generate_real_columns(rng):
    normal, level = rng.normal(size=ROW_COUNT), rng.integers(-1, 2, ROW_COUNT)
    return {
        "latitude": 47.6062 + 1e-6 * normal,
        "latitude with 6 decimals": (47.6062 + 1e-5 * normal).round(6),
        "latitude with 4 decimals": (47.6 + 1e-4 * normal).round(4),
        "float32 latitude": (47.6062 + 1e-4 * normal).astype(np.float32).astype(float),
        "two sites": np.where(level > 0, 47.60621, 47.60633),
        "timestamp": 1.7e9 + level,
        "fractional timestamp": 1.7e9 + rng.random(ROW_COUNT) / 2,
        "microsecond timestamp": 1.7e15 + level,
        "Julian date": 2459000.5 + level,
        "year": 2000.0 + level,
        "temperature": 37 + 0.1 * level,
        "diameter": 25 + 0.001 * level,
        "specific gravity": 1 + 0.001 * rng.integers(0, 8, ROW_COUNT),
        "ratio": 1 + 0.01 * level,
        "concentration": 1e-15 * np.exp(normal),
        "dose": 1e-9 * (level + 1),
        "binary": 1.0 * (level > 0),
    }


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("generate_columns", "expected"),
    [(generate_rounded_constants, True), (generate_real_columns, False)],
)
def test_rounding_is_distinguished_from_a_small_spread(generate_columns, expected, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(generate_columns(rng))
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    assert (frame.nunique() > 1).all()
    assert frame.columns[find_constant_columns(frame.to_numpy()) != expected].tolist() == []


@pytest.mark.parametrize(
    "prepare", [{}, {"scale": "none"}, {"transform": "log"}, {"degree": 2}, {"fill": "iterative"}]
)
def test_a_rounded_constant_changes_no_prediction(prepare, tmp_path):
    rng = np.random.default_rng(0)
    constants = pd.DataFrame(generate_rounded_constants(rng))[["float32", "3 decimals"]]
    signal = rng.lognormal(size=ROW_COUNT)
    frame = constants.assign(x=signal, label=np.log(signal) + rng.normal(size=ROW_COUNT) > 0)
    entries = {"logistic": {}, "tree": {}, "rbf_svm": {"tune": {}}}
    study = run_analysis_stages(tmp_path, frame, entries, None, {"prepare": prepare}, folds=2)
    for name in entries:
        predictor = study.load_predictor(name)
        changed = frame.assign(**dict.fromkeys(constants, 0.5))
        pd.testing.assert_frame_equal(predictor.predict(changed), predictor.predict(frame))


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_a_rounded_constant_of_a_sparse_table_is_left_out(scale):
    rng = np.random.default_rng(0)
    columns = [generate_rounded_constants(rng)["float32"], generate_real_columns(rng)["latitude"]]
    feature = SparseFeature.from_matrix(sparse.csr_array(np.column_stack(columns)), np.arange(2))
    values = make_feature_matrix(np.arange(float(ROW_COUNT))[:, None], {0: feature})
    preprocessor = Preprocessor.fit(
        values, np.arange(ROW_COUNT), [FeatureSpec("", "sparse")], PreprocessingConfig(scale)
    )
    assert preprocessor.sparse_scalers[0].keys.tolist() == [1]


@pytest.mark.parametrize(("first_total", "is_shared"), [(1, True), (1.02, False)])
def test_folds_share_a_design_only_if_they_agree_on_constants(first_total, is_shared, tmp_path):
    rng = np.random.default_rng(0)
    total = generate_rounded_constants(rng)["3 decimals"]
    total[0] = first_total
    frame = pd.DataFrame({"total": total, "label": rng.integers(2, size=ROW_COUNT)})
    frame.to_csv(tmp_path / "table.csv", index=False)
    dataset, rows = read_test_dataset(tmp_path / "table.csv"), np.arange(ROW_COUNT)
    masks = rows % 3 != np.arange(3)[:, None]
    shared = SharedDesignFolds.from_dataset(dataset, rows, masks, ~masks, PreprocessingConfig())
    assert (shared is not None) == is_shared
