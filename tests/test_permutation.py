"""The label permutation test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import make_mixed_frame, make_noisy_training_data
from test_validation import make_dataset_and_splits

from separatrix.analysis.permutation_test.chunks import plan_permutation_chunks
from separatrix.analysis.permutation_test.label_permutation import LabelPermuter
from separatrix.analysis.permutation_test.null_distribution import PermutationTest
from separatrix.analysis.permutation_test.p_values import (
    build_permutation_test_rows,
    compute_permutation_p_value,
    concatenate_null_scores,
)
from separatrix.analysis.runner import run_analyses
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import compare_models
from separatrix.config.figures import FigureConfig
from separatrix.config.models import DEFAULT_MODELS, parse_models
from separatrix.config.training import MethodResolver
from separatrix.data.dataset import Dataset
from separatrix.data.schema import FeatureSpec, Schema
from separatrix.model_selection.averaging import average_results
from separatrix.model_selection.batched_permutations import predict_permutations
from separatrix.model_selection.config import (
    AnalysisConfig,
    PostProcessingConfig,
    ScoringConfig,
    ThresholdConfig,
)
from separatrix.model_selection.cross_validation import cross_validate
from separatrix.model_selection.results import CrossValidationResult
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_splits
from separatrix.model_selection.threshold_tuning import tune_postprocessing
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.reporting.manuscript.analysis_tables import ANALYSIS_TABLE_FORMATTERS
from separatrix.reporting.plots.inputs import AnalysisPlotInputs
from separatrix.reporting.plots.permutation_test import plot_permutation_test
from separatrix.reporting.study_summary import DatasetResults

UNTUNED = {"cost": "softmax", "l2": 0.1}


def make_models(metric="accuracy", **entries):
    return parse_models(entries, PreprocessingConfig(), metric, MethodResolver([]))


def make_dataset(X, y, **dataset_fields):
    fields = [FeatureSpec(f"x{column}", "number") for column in range(X.shape[1])]
    schema = Schema(fields, [f"class {k}" for k in range(y.max() + 1)], "label")
    return Dataset(schema, X, y, np.arange(len(y)), **dataset_fields)


def make_signal_dataset(row_count=90, **dataset_fields):
    training_data = make_noisy_training_data(1, row_count)
    return make_dataset(training_data.design[:, 1:], training_data.classes, **dataset_fields)


def make_permutation_test(
    dataset, model_configs, metric="accuracy", split_config=None, seed=0, postprocessing=None
):
    split_config = split_config or SplitConfig()
    splits = draw_splits(dataset, split_config, seed)
    return PermutationTest(
        dataset, splits, model_configs, ScoringConfig(metric), split_config, postprocessing
    )


def evaluate_observed_labels(permutation_test):
    scoring = replace(
        permutation_test.scoring,
        importance_rows=0,
        needs_inner_predictions=bool(permutation_test.postprocessing),
    )
    results = {
        name: cross_validate(permutation_test.dataset, permutation_test.splits, model, scoring, 0)[
            0
        ]
        for name, model in permutation_test.models.items()
        if not model.members
    }
    for name, model in permutation_test.models.items():
        if model.members:
            results[name] = average_results(
                model, {member: results[member] for member in model.members}
            )
    if permutation_test.postprocessing:
        positive_class, classes = (
            permutation_test.dataset.resolve_positive_class(None),
            permutation_test.dataset.classes,
        )
        results = {
            name: tune_postprocessing(
                result,
                classes,
                permutation_test.splits,
                positive_class,
                permutation_test.postprocessing,
            )
            for name, result in results.items()
        }
    return EvaluationSet(permutation_test.dataset, permutation_test.splits, results, scoring)


def draw_permuted_labels(dataset, permutation_count=30, **split_options):
    splits = draw_splits(dataset, SplitConfig(**split_options), 0)
    permuter = LabelPermuter.from_dataset(dataset, splits)
    return splits, np.array(
        [permuter.permute_labels(0, index) for index in range(permutation_count)]
    )


def test_null_scores_match_sklearn_on_same_permutations():
    permutation_test = make_permutation_test(
        make_signal_dataset(), make_models(fixed=UNTUNED), "roc_auc"
    )
    reference_model = make_pipeline(StandardScaler(), LogisticRegression(alpha=0.1 * 72, tol=1e-10))
    folds = PredefinedSplit(permutation_test.splits.assignments.argmin(axis=0))
    expected = [
        cross_val_score(
            reference_model, permutation_test.dataset.values, y, cv=folds, scoring="roc_auc"
        ).mean()
        for y in draw_permuted_labels(permutation_test.dataset, 6)[1]
    ]
    np.testing.assert_allclose(
        permutation_test.compute_null_scores(0, range(6))["fixed"], expected, atol=1e-9
    )


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize(
    ("entry", "metric"),
    [
        ({"cost": "softmax", "tune": {"l2": [1, 0.01], "degree": [1, 2]}}, "log_loss"),
        ({"cost": "softmax", "tune": {"l1": [0.03, 0.003]}, "drop": ["size"]}, "brier"),
        # At the default `gap`, the two solvers may classify a row on the boundary differently.
        (DEFAULT_MODELS["linear_svm"] | {"class_weight": "balanced", "gap": 1e-14}, "accuracy"),
        (DEFAULT_MODELS["adaline"], "roc_auc"),
    ],
)
def test_batched_null_scores_match_sequential(entry, metric, labels, tmp_path):
    dataset = make_dataset_and_splits(make_mixed_frame(labels=list(labels)), tmp_path)[0]
    permutation_test = make_permutation_test(dataset, make_models(metric, model=entry), metric)
    assert all(
        predict_permutations(
            dataset,
            permutation_test.splits,
            permutation_test.models["model"],
            draw_permuted_labels(dataset, 2)[1],
            1,
        )
    )
    batched, sequential = (
        permutation_test.compute_null_scores(0, range(4), use_batches)["model"]
        for use_batches in (True, False)
    )
    assert len(set(sequential)) > 2
    np.testing.assert_allclose(batched, sequential, atol=1e-4)


def test_permutation_with_class_missing_from_fold_is_fitted_sequentially():
    dataset = make_signal_dataset()
    dataset = make_dataset(dataset.values, np.r_[2, 2, 2, dataset.classes[3:]])
    permutation_test = make_permutation_test(
        dataset, make_models(logistic={"tune": {"l2": [1, 0.1]}}), "log_loss"
    )
    label_vectors = draw_permuted_labels(dataset, 12)[1]
    needs_separate_fit = [
        not prediction
        for prediction in predict_permutations(
            dataset, permutation_test.splits, *permutation_test.models.values(), label_vectors, 1
        )
    ]
    assert 0 < sum(needs_separate_fit) < 12
    batched, sequential = (
        permutation_test.compute_null_scores(0, range(12), use_batches)["logistic"]
        for use_batches in (True, False)
    )
    np.testing.assert_allclose(batched, sequential, atol=1e-3)


@pytest.mark.parametrize(
    "postprocessing", [None, PostProcessingConfig(ThresholdConfig(), recalibrate=True)]
)
def test_identity_permutation_reproduces_observed_score(postprocessing, monkeypatch):
    model_configs = make_models(
        fixed=UNTUNED, neighbours=None, mean={"members": ["fixed", "neighbours"]}
    )
    permutation_test = make_permutation_test(
        make_signal_dataset(), model_configs, postprocessing=postprocessing
    )
    monkeypatch.setattr(
        LabelPermuter, "permute_labels", lambda *_: permutation_test.dataset.classes
    )
    null_scores = permutation_test.compute_null_scores(0, range(1))
    rows = list(
        build_permutation_test_rows(evaluate_observed_labels(permutation_test), null_scores)
    )
    assert [row["observed"] for row in rows] == pytest.approx(
        [null_scores[row["model"]][0] for row in rows]
    )
    assert [row["p"] for row in rows] == [1, 1, 1]


@pytest.mark.parametrize("design", ["rows", "wide", "groups"])
def test_p_values_are_uniform_on_noise(design):
    """Rows of a group are near duplicates, which row-wise permutation would mistake for signal."""
    p_values, groups = [], np.arange(120) // 4 if design == "groups" else None
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(40, 200 if design == "wide" else 3)), np.arange(40) % 2
        if groups is not None:
            X, y = X[groups] + 0.1 * rng.normal(size=(120, 3)), y[groups]
        permutation_test = make_permutation_test(
            make_dataset(X, y, groups=groups), make_models(fixed=UNTUNED), "brier", seed=seed
        )
        p_values += [
            row["p"]
            for row in build_permutation_test_rows(
                evaluate_observed_labels(permutation_test),
                permutation_test.compute_null_scores(seed, range(39)),
            )
        ]
    assert kstest(np.array(p_values) - 1 / 80, "uniform").pvalue > 0.01
    assert np.mean(np.array(p_values) <= 0.05) <= 0.11  # the binomial's 99.5th percentile


def test_feature_selection_on_noise_stays_at_chance():
    rows, model_configs = [], make_models(selecting=UNTUNED | {"select": 10})
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(30, 5000))
        permutation_test = make_permutation_test(
            make_dataset(X, np.arange(30) % 2), model_configs, "brier", SplitConfig(folds=2), seed
        )
        rows += build_permutation_test_rows(
            evaluate_observed_labels(permutation_test),
            permutation_test.compute_null_scores(seed, range(9)),
        )
    assert kstest([row["p"] - 1 / 20 for row in rows], "uniform").pvalue > 0.01
    assert np.mean([row["null_mean"] for row in rows]) > 0.25  # the Brier score of p = 0.5


@pytest.mark.parametrize(
    "entry",
    [
        UNTUNED | {"select": 2},
        UNTUNED | {"l1_share": 0.3},
        DEFAULT_MODELS["lasso"],
        UNTUNED | {"max_rows": 40},
    ],
)
def test_label_dependent_steps_are_refitted_for_each_permutation(entry):
    permutation_test = make_permutation_test(
        make_signal_dataset(), make_models(model=entry), "brier"
    )
    label_vectors = draw_permuted_labels(permutation_test.dataset, 2)[1]
    assert not any(
        predict_permutations(
            permutation_test.dataset,
            permutation_test.splits,
            permutation_test.models["model"],
            label_vectors,
            1,
        )
    )
    if "max_rows" not in entry:  # max_rows draws a random sample
        refitted = evaluate_observed_labels(
            replace(
                permutation_test,
                dataset=replace(permutation_test.dataset, classes=label_vectors[0]),
            )
        )
        expected = refitted.model_metrics["model"].compute_statistic("brier").value
        assert permutation_test.compute_null_scores(0, range(1))["model"] == pytest.approx(
            [expected]
        )


def test_permutations_preserve_class_counts_of_each_fold():
    dataset = make_signal_dataset()
    splits, label_vectors = draw_permuted_labels(dataset)
    assert len(np.unique(label_vectors, axis=0)) == 30
    for split in range(5):
        rows = splits.get_test_indices(split)
        assert (label_vectors[:, rows].sum(axis=1) == dataset.classes[rows].sum()).all()


def test_fixed_test_rows_are_permuted_among_themselves():
    dataset = make_signal_dataset(folds=np.where(np.arange(90) < 4, "test", "train"))
    label_vectors = draw_permuted_labels(replace(dataset, classes=np.arange(90) % 2))[1]
    assert (label_vectors[:, :4].sum(axis=1) == 2).all()
    assert len(np.unique(label_vectors[:, :4], axis=0)) > 3


def test_single_label_groups_move_as_blocks_and_mixed_groups_permute_within():
    groups = np.arange(180) // 3
    classes = np.where(groups < 40, groups % 2, np.arange(180) % 3 == 0)
    label_vectors = draw_permuted_labels(
        replace(make_signal_dataset(180, groups=groups), classes=classes)
    )[1].reshape(30, 60, 3)
    assert not np.ptp(label_vectors[:, :40], axis=2).any()
    assert (label_vectors[:, 40:].sum(axis=2) == 1).all()
    assert np.ptp(label_vectors, axis=0).all()


@pytest.mark.parametrize("groups", [None, np.tile(np.arange(90) // 3, 2)[:120]])
def test_duplicate_rows_share_one_label(groups):
    original = make_signal_dataset()
    rows = np.arange(120) % 90
    dataset = make_dataset(original.values[rows], original.classes[rows], groups=groups)
    label_vectors = draw_permuted_labels(dataset)[1]
    assert (label_vectors[:, :30] == label_vectors[:, 90:]).all()
    assert np.ptp(label_vectors[:, :30], axis=0).any()


@pytest.mark.parametrize("split_config", [SplitConfig(folds=30), SplitConfig(folds=3, repeats=2)])
def test_small_folds_and_repeats_redraw_splits(split_config):
    X = np.random.default_rng(0).normal(size=(30, 2))
    dataset = make_dataset(X, (X[:, 0] > 0).astype(int))
    permutation_test = make_permutation_test(
        dataset, make_models(fixed=UNTUNED), split_config=split_config
    )
    assert not LabelPermuter.from_dataset(dataset, permutation_test.splits).reuses_splits
    (row,) = build_permutation_test_rows(
        evaluate_observed_labels(permutation_test),
        permutation_test.compute_null_scores(0, range(19)),
    )
    assert row["p"] == 1 / 20


def test_chunks_cover_each_permutation_once_and_preserve_scores():
    model_configs = make_models(**dict.fromkeys(["majority", "adaline", "tree", "average"]))
    chunks = plan_permutation_chunks(model_configs, 120)
    assert [
        (chunk.start, chunk.stop) for chunk in chunks.values() if chunk.models == ["adaline"]
    ] == [(0, 120)]
    for name in model_configs.keys() - {"majority"}:
        covered = [
            index
            for chunk in chunks.values()
            if name in chunk.models
            for index in range(chunk.start, chunk.stop)
        ]
        assert covered == list(range(120))
    assert not any("majority" in chunk.models for chunk in chunks.values())
    assert not plan_permutation_chunks(model_configs, 0)
    permutation_test = make_permutation_test(make_signal_dataset(), {"tree": model_configs["tree"]})
    chunk_scores = [
        permutation_test.compute_null_scores(5, range(*bounds)) for bounds in ((0, 1), (1, 3))
    ]
    np.testing.assert_equal(
        concatenate_null_scores(chunk_scores), permutation_test.compute_null_scores(5, range(3))
    )


def test_p_value_counts_ties_and_observed_labels():
    assert compute_permutation_p_value(0.1 + 0.2, np.array([0.3, 0.2, 0.4])) == 3 / 4


def test_failed_models_are_reported_and_others_are_tabulated_and_plotted():
    permutation_test = make_permutation_test(
        make_signal_dataset(), make_models(fixed=UNTUNED, adaline=None, majority=None), "brier"
    )
    evaluations = evaluate_observed_labels(permutation_test)
    evaluations.models["broken"] = CrossValidationResult(
        permutation_test.models["fixed"], "failed", "fit error"
    )
    evaluations.models["twin"] = evaluations.models["fixed"]
    null_scores = permutation_test.compute_null_scores(0, range(20)) | {
        "broken": np.full(20, np.nan)
    }
    null_scores["twin"] = np.r_[0, 0, np.ones(18)]
    null_scores["fixed"][-1] = np.nan
    unsaved_results = {
        name: replace(result, save_error="-") for name, result in evaluations.models.items()
    }
    analysis = run_analyses(
        replace(evaluations, models=unsaved_results),
        None,
        AnalysisConfig(),
        None,
        null_scores=null_scores,
    )
    rows = {row["model"]: row for row in analysis.tables["permutation"]}
    assert rows.keys() == {"adaline", "fixed", "broken", "twin"}
    assert (rows["fixed"]["p"], rows["fixed"]["p_adjusted"]) == (1 / 20, 3 / 21)
    assert rows["fixed"]["note"].startswith("1 of 20 permutations")
    assert (rows["broken"]["p"], rows["broken"]["note"]) == (None, "failed: fit error")
    assert rows["adaline"]["p"] is None
    assert len(ANALYSIS_TABLE_FORMATTERS["permutation"](analysis).rows) == 4
    (figure_spec,) = plot_permutation_test(
        AnalysisPlotInputs(
            "dataset", permutation_test.dataset, FigureConfig(), analysis, list(rows)
        )
    )
    ax = figure_spec.figure.axes[0]
    assert sum(bar.get_height() for bar in ax.patches) == 19
    assert ax.lines[0].get_xdata()[0] == rows["fixed"]["observed"]


def test_answer_reports_p_value_adjusted_for_model_selection():
    permutation_test = make_permutation_test(
        make_signal_dataset(), make_models(fixed=UNTUNED, adaline=None, majority=None)
    )
    evaluations = evaluate_observed_labels(permutation_test)
    comparison = compare_models(evaluations, 0.01)
    other_model = ({"fixed", "adaline"} - {comparison.recommended_model}).pop()
    # Only the other model ever does as well by chance, in 4 of 19 permutations.
    null_scores = {
        comparison.recommended_model: np.zeros(19),
        other_model: np.r_[np.ones(4), np.zeros(15)],
    }
    unsaved_results = {
        name: replace(result, save_error="-") for name, result in evaluations.models.items()
    }
    analysis = run_analyses(
        replace(evaluations, models=unsaved_results),
        None,
        AnalysisConfig(),
        None,
        null_scores=null_scores,
    )
    answer = DatasetResults(None, None, None, comparison, analysis).answer
    sentence = (
        f"Against 19 shuffles of the labels, the p-value of {comparison.recommended_model} is 0.25"
    )
    assert answer.startswith(f"{comparison.answer} {sentence}")
