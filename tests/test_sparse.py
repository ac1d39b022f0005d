"""Text, LIBSVM files and large categories, from the reader to a saved model."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from studies import (
    evaluate_and_compare,
    evaluate_models,
    make_dataset_config,
    make_numeric_dataset,
    save_and_reload_model,
)
from support import ROOT, read_test_dataset

from separatrix.analysis.runner import run_analyses
from separatrix.comparison.model_comparison import compare_models
from separatrix.comparison.target_leakage import find_leaking_columns
from separatrix.data.dataset import Dataset
from separatrix.data.duplicate_rows import find_duplicate_rows
from separatrix.data.tokenization import TOKEN_PATTERN
from separatrix.errors import StudyError
from separatrix.model_selection.splitters import draw_grid_split
from separatrix.optimizer_benchmark.training import train_run
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.utils import limits

RIDGE = {"cost": "softmax", "l2": 0.1}


def make_reviews(seed=0, row_count=200):
    """Each text has filler words and, in nine rows of ten, one word that identifies the class."""
    rng, labels = np.random.default_rng(seed), np.resize(["bad", "good"], row_count)
    class_words = {"bad": "Awful", "good": "süperb"}
    texts = []
    for row, label in enumerate(labels):
        filler_words = [f"w{number}" for number in rng.integers(400, size=7)]
        texts.append(" ".join([*filler_words, class_words[label] if row % 20 > 1 else ""]))
    frame = pd.DataFrame({"price": rng.normal(size=row_count), "notes": texts, "label": labels})
    frame.loc[7, "notes"] = None
    return frame


def save_csv(frame, path):
    frame.to_csv(path, index=False)
    return path


def write_libsvm(path, seed=0, row_count=100, column_count=400):
    """Write a file whose feature 5 is nonzero in most rows of class 1, and return its contents."""
    rng, classes = np.random.default_rng(seed), np.arange(row_count) % 2
    shape = (row_count, column_count)
    values = (rng.random(shape) < 0.03) * rng.integers(1, 9, shape) / 2
    values[:, 4] = classes * (rng.random(row_count) < 0.8)
    dump_svmlight_file(values, classes, str(path), zero_based=False)
    return values, classes


def compute_pooled_accuracy(evaluations, model_name):
    prediction = evaluations.models[model_name].prediction
    return evaluations.pool_predictions(prediction).compute_metric("accuracy")


def test_tf_idf_matches_scikit_learn_fitted_on_training_rows(tmp_path):
    frame, train_rows = make_reviews(), np.arange(120)
    dataset = read_test_dataset(save_csv(frame, tmp_path / "t.csv"), drop=["price"])
    features = dataset.schema.features
    config = PreprocessingConfig("none")
    preprocessor = Preprocessor.fit(dataset.values, train_rows, features, config)
    vectorizer = TfidfVectorizer(
        token_pattern=TOKEN_PATTERN, ngram_range=(1, 2), min_df=2, sublinear_tf=True
    )
    texts = frame.notes.fillna("")
    expected = vectorizer.fit(texts[train_rows]).transform(texts).toarray()
    design = preprocessor.transform(dataset.values)
    assert dataset.is_sparse and sparse.issparse(design)
    np.testing.assert_allclose(design.toarray()[:, 1:], expected)
    expected_names = [f"notes: {word}" for word in vectorizer.get_feature_names_out()]
    assert preprocessor.get_column_names(features) == expected_names


def test_text_column_detection_and_overrides(tmp_path):
    frame = make_reviews().assign(title=[f"part {row % 150}" for row in range(200)])
    path = save_csv(frame, tmp_path / "t.csv")

    def read_kinds(**keys):
        return [field.kind for field in read_test_dataset(path, "label", **keys).schema.fields]

    assert read_kinds() == read_kinds(keep=["notes"]) == ["number", "text"]
    assert read_kinds(text=[]) == ["number"]
    assert read_kinds(text=["title", "notes"]) == ["number", "text", "text"]
    assert read_kinds(categorical=["notes"]) == ["number", "category"]


def test_every_stage_supports_text(tmp_path):
    read_test_dataset(save_csv(make_reviews(), tmp_path / "t.csv")).save(tmp_path / "dataset")
    models = {
        "ridge": RIDGE,
        "few": RIDGE | {"select": 2},
        "svm": {"estimator": "sklearn.svm.LinearSVC"},
        "tree": {"params": {"max_depth": 2}, "tune": {}},
        "perceptron": {"epochs": 3},
        "polynomial_logistic": None,
    }
    evaluations, refits = evaluate_models(Dataset.load(tmp_path / "dataset"), models)
    tables = compare_models(evaluations, 0.01).tables
    reduced_models = {row["model"] for row in tables["models"] if row["reduction"]}
    assert reduced_models == {"tree", "perceptron"}
    assert evaluations.models["polynomial_logistic"].status == "skipped"
    assert evaluations.models["tree"].tree["column"] in ("notes: awful", "notes: süperb")
    words = pd.DataFrame(tables["words"]).query("model == 'ridge'").groupby("class").word.first()
    assert words.to_dict() == {"bad": "awful", "good": "süperb"}
    importance = pd.DataFrame(tables["importance"]).groupby("column").importance.mean()
    assert importance["notes"] > 0.3 > 0.05 > importance["price"]

    def reload_model(name):
        return save_and_reload_model(evaluations, refits, name, tmp_path)

    new_rows = make_reviews(1)
    for name in evaluations.successful_models:
        model = reload_model(name)
        expected = refits[name].predict(evaluations.dataset.values).classes
        assert (model.predict(make_reviews()).prediction == "good").tolist() == expected.tolist()
        assert (model.predict(new_rows).prediction == new_rows.label).mean() > 0.85
        assert model.predict(new_rows[3:4]).prediction.item() == "good"

    config = make_dataset_config(models).validation.analysis
    analysis = run_analyses(evaluations, "ridge", config, lambda name: reload_model(name).model)
    assert {row["column"] for row in analysis.tables["cohort"]} == {"label", "price"}
    assert {row["column"] for row in analysis.curves["effects"]} == {"price"}
    assert not analysis.tables["odds_ratios"]


def test_test_file_is_scored_like_new_rows(tmp_path):
    train_path = save_csv(make_reviews(), tmp_path / "t.csv")
    test_path = save_csv(make_reviews(1, 60), tmp_path / "test.csv")
    dataset = read_test_dataset(train_path, roles={"test_file": test_path})
    evaluations, refits = evaluate_models(dataset, {"m": RIDGE})
    model = save_and_reload_model(evaluations, refits, "m", tmp_path)
    expected = model.predict(test_path).probability_good
    np.testing.assert_allclose(evaluations.models["m"].prediction.probabilities[:, 1], expected)


@pytest.mark.parametrize("settings", [RIDGE, RIDGE | {"l1": 0.02}, RIDGE | {"select": 30}])
def test_sparse_and_dense_input_give_the_same_fit(tmp_path, settings):
    dense_dataset = make_numeric_dataset(*write_libsvm(tmp_path / "t.svm"))
    sparse_dataset = read_test_dataset(tmp_path / "t.svm", "label")
    assert sparse_dataset.is_sparse and not dense_dataset.is_sparse
    sparse_evaluations, sparse_refits = evaluate_models(sparse_dataset, {"m": settings})
    dense_evaluations, dense_refits = evaluate_models(dense_dataset, {"m": settings})
    np.testing.assert_allclose(
        sparse_evaluations.models["m"].prediction.probabilities,
        dense_evaluations.models["m"].prediction.probabilities,
        atol=1e-4,
    )
    for evaluations, top_column in ((sparse_evaluations, "feature 5"), (dense_evaluations, "x4")):
        table = pd.DataFrame(compare_models(evaluations, 0).tables["importance"])
        assert table.column[table.importance.idxmax()] == top_column

    model = save_and_reload_model(sparse_evaluations, sparse_refits, "m", tmp_path)
    for column_count in (30, 400, 600):  # a new file may have fewer or more columns
        values, _ = write_libsvm(tmp_path / "new.svm", 1, 20, column_count)
        resized_values = np.pad(values, [(0, 0), (0, 400)])[:, :400]
        expected = dense_refits["m"].predict(resized_values).probabilities[:, 1]
        actual = model.predict(tmp_path / "new.svm").probability_1
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_scaling_of_rare_columns_is_capped(tmp_path):
    rng, classes = np.random.default_rng(0), np.arange(3000) % 2
    informative_keys = 1 + 20 * classes + rng.integers(20, size=3000)
    rare_keys = np.sort(rng.choice(np.arange(100, 90_000), (3000, 25), replace=False))
    lines = (
        f"{label} {informative_key}:1 " + " ".join(f"{key}:1" for key in keys)
        for label, informative_key, keys in zip(classes, informative_keys, rare_keys, strict=True)
    )
    (tmp_path / "t.svm").write_text("\n".join(lines))
    dataset = read_test_dataset(tmp_path / "t.svm", "label")
    preprocessor = Preprocessor.fit(
        dataset.values, np.arange(3000), dataset.schema.features, PreprocessingConfig()
    )
    design = preprocessor.transform(dataset.values)
    assert design[:, 1:41].toarray().std(axis=0) == pytest.approx(1)
    assert design[:, 41:].data == pytest.approx(10, rel=1e-3)  # standardized, they would be 55


def test_columns_and_drop_apply_to_a_sparse_file(tmp_path):
    values, _ = write_libsvm(tmp_path / "t.svm")
    dataset = read_test_dataset(tmp_path / "t.svm", "label", columns=["feature 5", "feature 9"])
    np.testing.assert_array_equal(dataset.values, values[:, [4, 8]])
    dataset = read_test_dataset(tmp_path / "t.svm", "label", drop=["feature 5"])
    keys = dataset.values.sparse_features[0].keys
    assert 5 not in keys and 6 in keys


def test_very_wide_file_is_never_densified(tmp_path):
    rng = np.random.default_rng(0)
    lines = (
        f"{row % 2} {1 + row % 2}:1 " + " ".join(f"{key}:1" for key in np.unique(keys))
        for row, keys in enumerate(rng.integers(3, 10**9, (4000, 10)))
    )
    (tmp_path / "t.svm").write_text("\n".join(lines))
    config = make_dataset_config(
        {}, costs=["softmax"], optimizers=["lbfgs"], training={"iterations": 5}
    )
    tracemalloc.start()
    dataset = read_test_dataset(tmp_path / "t.svm", "label")
    comparison = evaluate_and_compare(dataset, {"m": RIDGE}, folds=2)[1]
    split = draw_grid_split(dataset, config.grid.split_config, 0)
    run = train_run(dataset, split, config.runs["softmax-lbfgs"], config.grid, 0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4000 * 40_000 * 8 / 10
    assert run.summary_row["test_accuracy"] > 0.95
    assert len(comparison.tables["coefficients"]) == limits.MAX_LISTED_COLUMNS
    assert find_leaking_columns(dataset) == ["feature 1", "feature 2"]


def test_sparse_file_with_nan_or_too_many_values_is_rejected(tmp_path, monkeypatch):
    (tmp_path / "t.svm").write_text("0 1:1 900:2\n1 7:nan\n0 2:1\n1 3:1\n")
    with pytest.raises(StudyError, match="'feature 7', row 2 is not a finite number"):
        read_test_dataset(tmp_path / "t.svm", "label")
    monkeypatch.setattr(limits, "MAX_STORED_VALUES", 4)
    with pytest.raises(StudyError, match="5 stored values is past the limit of 4"):
        read_test_dataset(tmp_path / "t.svm", "label")


def test_duplicate_texts_are_found_and_sorted_texts_are_not_a_leak(tmp_path):
    frame = make_reviews().drop(columns="price").sort_values("label")
    dataset = read_test_dataset(save_csv(pd.concat([frame, frame[:20]]), tmp_path / "t.csv"))
    row_codes = find_duplicate_rows(dataset.values, dataset.classes)
    assert row_codes[:20].tolist() == row_codes[200:].tolist()
    assert len(set(row_codes)) == 200
    assert not find_leaking_columns(dataset)


def test_linear_models_use_all_categories_of_a_high_cardinality_feature(tmp_path):
    rng = np.random.default_rng(0)
    shops = rng.integers(1000, size=8000)
    frame = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "label": shops % 2})
    dataset = read_test_dataset(save_csv(frame, tmp_path / "t.csv"), categorical=["shop"])
    models = {"m": {"cost": "softmax"}, "tree": {"tune": {}}}
    evaluations, refits = evaluate_models(dataset, models, importance_rows=0)
    assert compute_pooled_accuracy(evaluations, "m") > 0.99
    assert compute_pooled_accuracy(evaluations, "tree") < 0.65
    assert "100 most frequent" in evaluations.models["tree"].dense_reduction
    model = save_and_reload_model(evaluations, refits, "m", tmp_path)
    assert model.predict(frame[:50]).prediction.astype(int).tolist() == frame.label[:50].tolist()
    config = make_dataset_config(models).validation.analysis
    analysis = run_analyses(evaluations, "m", config, lambda _: model.model)
    assert len(analysis.tables["odds_ratios"]) == frame.shop.nunique()


def test_dense_fit_does_not_import_scipy_sparse(tmp_path):
    read_test_dataset(ROOT / "data/builtin/iris.csv.gz").save(tmp_path / "iris")
    code = """if True:
        import sys, pathlib, numpy
        from separatrix.data.dataset import Dataset
        import separatrix.model_selection.cross_validation
        from separatrix.model_selection.outer_fold import tune_and_fit
        from separatrix.models.config import ModelConfig
        from separatrix.models.trainer import ModelTrainer
        from separatrix.optimization.config import TrainingConfig
        trainer = ModelTrainer(ModelConfig(training=TrainingConfig()), 0)
        tune_and_fit(trainer, Dataset.load(pathlib.Path("iris")), numpy.zeros(150), 0)
        print(*sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    module_names = output.split()
    assert "numpy" in module_names and "scipy.sparse" not in module_names


def test_sms_accuracy_with_default_settings(public_data):
    dataset = read_test_dataset(public_data / "wide/sms.tsv", 0)
    evaluations, _ = evaluate_models(dataset, ["logistic"])
    assert len(dataset.classes) == 5574
    assert compute_pooled_accuracy(evaluations, "logistic") >= 0.98
