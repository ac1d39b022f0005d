"""The lasso, selection, transforms and `labels`, on tables with many columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from studies import (
    evaluate_and_compare,
    evaluate_models,
    make_dataset_config,
    make_numeric_dataset,
    save_and_reload_model,
)
from support import load_built_in_dataset, read_test_dataset

from separatrix.comparison.target_leakage import find_leaking_columns
from separatrix.config.data_validation import validate_dataset
from separatrix.data.config import LabelFileConfig
from separatrix.data.diagnostics import diagnose_dataset
from separatrix.errors import StudyError
from separatrix.models.linear.tuning import resolve_training_config
from separatrix.models.preprocessed_data import PreprocessedData
from separatrix.models.trainer import ModelTrainer
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor


def make_wide_dataset(seed=0, row_count=80, column_count=400, shifts=(2, -2)):
    """The first columns are shifted in the second class."""
    classes = np.arange(row_count) % 2
    values = np.random.default_rng(seed).normal(size=(row_count, column_count))
    values[:, : len(shifts)] += np.outer(classes, shifts)
    return make_numeric_dataset(values, classes)


def test_lasso_path_starts_at_the_maximum_penalty_of_the_training_rows():
    dataset, rows = make_wide_dataset(), np.arange(50)
    model = make_dataset_config(["lasso"]).models["lasso"]
    trainer = ModelTrainer(model, 0)
    data = PreprocessedData.from_dataset(dataset, rows, PreprocessingConfig())
    X, y = StandardScaler().fit_transform(dataset.values[rows]), dataset.classes[rows]
    max_l1 = np.abs(X.T @ (y - y.mean())).max() / len(y)
    first, second = model.list_candidates()[:2]
    assert resolve_training_config(model, data, first).l1 == pytest.approx(max_l1)
    assert not trainer.fit(data, first).model.weights[0, 1:].any()
    alpha = second["l1_share"] * max_l1 * len(y)
    reference = LogisticRegression(alpha=alpha, l1_ratio=1, solver="saga", tol=1e-9, max_iter=9000)
    weights = trainer.fit(data, second).model.weights[:, 1:]
    np.testing.assert_allclose(weights, reference.fit(X, y).coef_, atol=1e-4)


def test_selection_importance_and_path_identify_the_informative_columns():
    models = {
        "lasso": None,
        "ridge": {"cost": "softmax", "l2": 1},
        "bayes": {"estimator": "sklearn.naive_bayes.GaussianNB", "select": 3},
    }
    evaluations, comparison = evaluate_and_compare(make_wide_dataset(), models)
    selection = pd.DataFrame(comparison.tables["selection"])
    assert set(selection.model) == {"lasso", "bayes"}
    assert selection[selection.model == "bayes"].share.sum() == pytest.approx(3)
    for _, model_rows in selection.groupby("model"):
        top = model_rows.head(2).sort_values("column")[["column", "share", "class", "sign"]]
        assert top.values.tolist() == [["x0", 1, "1", 1], ["x1", 1, "1", -1]]
    for _, model_rows in pd.DataFrame(comparison.tables["importance"]).groupby("model"):
        assert set(model_rows.nlargest(2, "importance").column) == {"x0", "x1"}
        assert len(model_rows) <= 5 * 50
    coefficients = evaluations.models["lasso"].coefficients
    path = coefficients.lasso
    assert path.nonzero_counts[0] == 0 and set(path.names[:2]) == {"x0", "x1"}
    selected_weights = path.weights[path.penalties.tolist().index(path.selected_penalty)]
    column_indices = [coefficients.names.index(name) for name in path.names]
    np.testing.assert_allclose(selected_weights, coefficients.weights[:, column_indices], atol=0.02)


def test_select_matches_select_k_best():
    dataset, rows = load_built_in_dataset("digits"), np.arange(0, 1797, 3)
    values = dataset.values + np.random.default_rng(0).normal(size=dataset.values.shape)
    preprocessor = Preprocessor.fit(
        values, rows, dataset.schema.features, PreprocessingConfig(select=9), dataset.classes
    )
    reference = SelectKBest(k=9).fit(values[rows], dataset.classes[rows])
    assert preprocessor.source_features.tolist() == reference.get_support(indices=True).tolist()
    expected = StandardScaler().fit_transform(reference.transform(values[rows]))
    np.testing.assert_allclose(preprocessor.transform(values, rows)[:, 1:], expected, atol=1e-10)


def test_select_on_noise_scores_at_chance_level():
    model = {"cost": "softmax", "select": 20, "l2": 0.1}

    def compute_accuracy(dataset):
        evaluations = evaluate_models(dataset, {"m": model}, importance_rows=0)[0]
        pooled = evaluations.pool_predictions(evaluations.models["m"].prediction)
        return pooled.compute_metric("accuracy")

    accuracies, leaky_accuracies = [], []
    for seed in range(4):
        dataset = make_wide_dataset(seed, 100, 5000, ())
        accuracies.append(compute_accuracy(dataset))
        preselected = SelectKBest(k=20).fit_transform(dataset.values, dataset.classes)
        leaky_accuracies.append(
            compute_accuracy(make_numeric_dataset(preselected, dataset.classes))
        )
    assert abs(np.mean(accuracies) - 0.5) < 0.08
    assert np.mean(leaky_accuracies) > 0.75  # selection before cross-validation is optimistic


def test_chance_separation_among_many_columns_is_not_leakage():
    dataset = make_wide_dataset(row_count=12, column_count=5000, shifts=())
    negatives, positives = (
        dataset.values[dataset.classes == 0],
        dataset.values[dataset.classes == 1],
    )
    margins = negatives.min(axis=0) - positives.max(axis=0)
    assert (margins > 0).any() and not find_leaking_columns(dataset)
    assert find_leaking_columns(
        make_wide_dataset(row_count=40, column_count=5000, shifts=(50,))
    ) == ["x0"]


def test_encoded_label_is_leakage_but_the_best_marker_of_a_signature_is_not():
    signature = make_wide_dataset(row_count=40, column_count=5000, shifts=(8, *[2.7] * 60))
    assert not find_leaking_columns(signature)
    signature.values[:, 99] = signature.classes
    assert find_leaking_columns(signature) == ["x99"]


def test_select_can_be_tuned_and_lets_polynomials_run_on_a_wide_table():
    models = {"polynomial_logistic": {"tune": {"select": [2, 4], "degree": [2]}, "l2": 0.1}}
    validate_dataset(make_wide_dataset(), make_dataset_config(models).build_requirements([]))
    result = evaluate_models(make_wide_dataset(), models)[0].models["polynomial_logistic"]
    assert "x0 × x1" in result.coefficients.names


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"cost": "softmax", "l1": 0.1, "l1_share": 0.1}, "Keep one"),
        ({"cost": "softmax", "tune": {"l1_share": [0.5, 2]}}, "at most 1"),
        ({"cost": "hinge", "l1_share": 0.1}, "smooth cost"),
        ({"cost": "softmax", "select": 0}, "1 or more"),
    ],
)
def test_invalid_settings_are_rejected(model, message):
    with pytest.raises(StudyError, match=message):
        make_dataset_config({"m": model})


def test_l1_can_be_set_at_every_level():
    config = make_dataset_config(
        {"lasso": {"l1": 0.02}},
        training={"l1": 0.1},
        costs={"softmax": None, "least_squares": {"l1": 0.2}},
        optimizers={"fista": None, "proximal_gd": {"l1": 0.3}, "lbfgs": None},
    )
    assert (config.models["lasso"].training.l1, config.models["lasso"].tune) == (0.02, {})
    assert [run.pipeline.training.l1 for run in config.runs.values()] == [0.2, 0.3, 0.1, 0.3]
    assert [run.optimizer for run in config.inapplicable_runs] == ["lbfgs", "lbfgs"]


def test_zeros_become_half_the_smallest_positive_training_value():
    values = np.array([[0, 8, 1], [4, 2, 1], [6, 0, 3], [0.1, 0, 5]], float)
    features, rows = make_numeric_dataset(values, np.arange(4) % 2).schema.features, np.arange(3)
    imputed = np.array([[2, 8, 1], [4, 2, 1], [6, 1, 3], [2, 1, 5]])
    proportions = values / values.sum(axis=1, keepdims=True)
    proportions = np.where(values == 0, [2 / 7, 1 / 7, 1 / 18], proportions)
    log_ratios = np.log(proportions / gmean(proportions, axis=1)[:, None])
    for transform, expected in (("log", np.log(imputed)), ("clr", log_ratios)):
        preprocessor = Preprocessor.fit(
            values, rows, features, PreprocessingConfig("none", transform=transform)
        )
        np.testing.assert_allclose(preprocessor.transform(values)[:, 1:], expected)


def test_a_saved_clr_model_needs_every_column_and_rejects_negatives(tmp_path):
    dataset = make_numeric_dataset(
        np.exp(make_wide_dataset(column_count=12).values), make_wide_dataset().classes
    )
    models = {"m": {"cost": "softmax", "transform": "clr", "select": 2}}
    evaluations, refits = evaluate_models(dataset, models)
    model = save_and_reload_model(evaluations, refits, "m", tmp_path)
    frame = pd.DataFrame(dataset.values).add_prefix("x")
    expected = refits["m"].predict(dataset.values).probabilities[:, 1]
    np.testing.assert_allclose(model.predict(frame).probability_1, expected)
    with pytest.raises(StudyError, match="missing: 'x9'"):
        model.predict(frame.drop(columns="x9"))
    with pytest.raises(StudyError, match="'x9' has a value below 0"):
        model.predict(frame.assign(x9=-1))
    with pytest.raises(StudyError, match="'x0' has a value below 0"):
        validate_dataset(make_wide_dataset(), make_dataset_config(models).build_requirements([]))


def write_expression_files(
    directory, samples="abcdefgh", labelled_samples="hgfedcba", corner="gene\t"
):
    """A sample's first gene encodes its index in the alphabet. Samples a to d are ill."""
    lines = [corner + "\t".join(samples)]
    for gene in range(1, 4):
        values = [gene * (ord(sample) - ord("a")) + 0.5 for sample in samples]
        lines.append("\t".join([f"g{gene}", *map(str, values)]))
    (directory / "genes.tsv").write_text("\n".join(lines))
    rows = (
        f"{'ill' if name < 'e' else 'well'},{name},{ord(name) % 3}" for name in labelled_samples
    )
    (directory / "samples.csv").write_text("\n".join(["state,sample,batch", *rows]))
    return directory / "genes.tsv", LabelFileConfig(str(directory / "samples.csv"), "sample")


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
@pytest.mark.parametrize("samples", [None, "columns"])
def test_labels_are_joined_by_name(tmp_path, corner, samples):
    path, labels = write_expression_files(tmp_path, corner=corner)
    dataset = read_test_dataset(path, "state", layout={"samples": samples}, labels=labels)
    assert [field.name for field in dataset.schema.fields] == ["g1", "g2", "g3"]
    assert dataset.values[:, 0].tolist() == [0.5 + index for index in range(8)]
    assert dataset.classes.tolist() == [0] * 4 + [1] * 4
    with_batch = read_test_dataset(path, "state", labels=labels, keep=["batch"])
    assert with_batch.schema.fields[-1].name == "batch"


def test_missing_and_duplicate_samples_are_reported(tmp_path):
    path, labels = write_expression_files(tmp_path, labelled_samples="zgfedcba")
    diagnostics = diagnose_dataset(read_test_dataset(path, "state", labels=labels))
    notices = " ".join(diagnostic.message for diagnostic in diagnostics)
    assert "no row for 'h'" in notices and "Only the `labels` file has 'z'" in notices
    assert "Left out: 'batch' (from the `labels` file)." in notices
    for options, message in (
        ({"labelled_samples": "abcdefgg"}, "samples.csv: samples occur more than once: 'g'"),
        ({"samples": "aacdefgh"}, "genes.tsv: samples occur more than once: 'a'"),
        ({"labelled_samples": "stuvwxyz"}, "no sample is in the `labels` file"),
    ):
        with pytest.raises(StudyError, match=message):
            read_test_dataset(
                write_expression_files(tmp_path, **options)[0], "state", labels=labels
            )


def test_a_test_file_takes_its_labels_from_the_same_file(tmp_path):
    test_file = write_expression_files(tmp_path, "hbd", corner="")[0].rename(tmp_path / "test.tsv")
    path, labels = write_expression_files(tmp_path, "acefg")
    dataset = read_test_dataset(path, "state", {"test_file": str(test_file)}, labels=labels)
    assert dataset.classes[dataset.folds == "test"].tolist() == [1, 0, 0]
    assert not dataset.parse_report.labels_without_samples


def test_changed_label_file_reruns_the_read_job(workspace):
    write_expression_files(workspace.directory)
    entry = {
        "source": "genes.tsv",
        "target": "state",
        "labels": {"source": "samples.csv", "key": 1},
    }
    workspace.write_study({"datasets": {"d": entry}, "costs": [], "models": {}})
    assert "read/d" in workspace.run("--cores", "1")
    write_expression_files(workspace.directory, labelled_samples="abcdefg")
    assert "read/d" in workspace.run("--cores", "1")
    assert workspace.read_table("datasets").rows.item() == 7


def test_golub_from_its_two_files(public_data):
    labels = LabelFileConfig(str(public_data / "wide/golub_samples.csv"), "sample")
    dataset = read_test_dataset(public_data / "wide/golub_expression.tsv.gz", "type", labels=labels)
    assert dataset.values.shape == (38, 3051) and dataset.class_counts.tolist() == [27, 11]
    evaluations = evaluate_models(dataset, ["lasso"])[0]
    pooled = evaluations.pool_predictions(evaluations.models["lasso"].prediction)
    assert pooled.compute_metric("roc_auc") > 0.95
