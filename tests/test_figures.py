"""Figures show the values of their CSV files, and those values are correct."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from in_process_study import InProcessStudy
from matplotlib.collections import QuadMesh
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from PIL import Image
from sklearn import metrics
from support import ROOT, make_mixed_frame

from separatrix.reporting.html.thumbnails import shrink_thumbnails
from separatrix.reporting.plots import styles
from separatrix.reporting.plots.confusion_matrices import plot_accuracy_grid, plot_model_confusion
from separatrix.reporting.plots.convergence import plot_convergence
from separatrix.reporting.plots.decision_regions import plot_run_regions, plot_snapshots
from separatrix.reporting.plots.decision_tree import plot_decision_trees
from separatrix.reporting.plots.feature_importance import plot_coefficients, plot_importance
from separatrix.reporting.plots.images import plot_image_probabilities
from separatrix.reporting.plots.label_truncation import truncate_labels
from separatrix.reporting.plots.layout import wrap_text
from separatrix.reporting.plots.pair_plot import plot_pairs
from separatrix.reporting.plots.performance_curves import plot_performance_curves
from separatrix.reporting.plots.regularization_paths import plot_l2_path
from separatrix.reporting.plots.rendering import apply_style, render_figure
from separatrix.reporting.plots.scores import plot_scores
from separatrix.reporting.plots.training_curves import plot_held_out_errors, plot_histories
from separatrix.reporting.plots.validation_curves import plot_tuning_grids, plot_validation_curves
from separatrix.reporting.tables.out_of_fold import build_out_of_fold_table


@pytest.fixture(scope="module")
def ring():
    return InProcessStudy(
        {
            "datasets": {"ring": {"source": "builtin:ring", "target": "part"}},
            "prepare": {"degree": 2},
            "costs": ["softmax", "least_squares"],
            "optimizers": {"gd": None, "newton": None, "unstable": {"method": "gd", "step": 50}},
            "training": {"iterations": 200, "snapshots": [1, 5]},
            "models": {"majority": None, "logistic": None, "adaline": None, "tree": {"degree": 1}},
            "validation": {"folds": 3},
        }
    )


def create_study(frame, directory, **settings):
    frame.to_csv(directory / "t.csv", index=False)
    content = {"datasets": {"t": {"source": "t.csv", "target": "label"}}, "models": {}}
    return InProcessStudy(content | settings, directory)


def render_first_figure(plot, inputs):
    """Return the matplotlib figure, and its table as read back from the CSV file."""
    apply_style(inputs.style)
    spec = next(plot(inputs))
    rendered = render_figure(spec, inputs.style, inputs.section)
    return spec.figure, pd.read_csv(io.BytesIO(rendered.files["csv"]))


def render_pair_plot(study):
    apply_style(study.style)
    return render_figure(next(plot_pairs(study.data_inputs)), study.style, "data")


def has_line(ax, x, y):
    expected = np.column_stack([x, y]).astype(float)
    return any(
        points.shape == expected.shape and np.allclose(points, expected, equal_nan=True)
        for points in (line.get_xydata() for line in ax.lines)
    )


def get_texts(container):
    return [text.get_text() for text in container.texts]


def get_heatmap_values(ax):
    return ax.findobj(QuadMesh)[0].get_array().filled(np.nan)


def get_predictions(study):
    header, rows = build_out_of_fold_table(study.model_inputs.evaluations)
    return pd.DataFrame(rows, columns=header)


def test_histories_cover_every_iteration(ring):
    figure, table = render_first_figure(plot_histories, ring.run_inputs)
    axes_by_cost = dict(zip(table.cost.unique(), np.reshape(figure.axes, (-1, 3)), strict=True))
    for run in ring.run_inputs.results:
        history = pd.DataFrame(run.build_history_table(ring.dataset.schema.classes))
        run_rows = table.query("cost == @run.cost and optimizer == @run.optimizer")
        for ax, measure in zip(axes_by_cost[run.cost], ("cost", "misclassified"), strict=False):
            bins = run_rows[run_rows.measure == measure]
            assert [*bins["first"], len(history)] == [0, *bins["last"] + 1]
            bin_indices = np.searchsorted(bins["last"], history.iteration)
            expected = history[measure].groupby(bin_indices).agg(["mean", "min", "max"])
            np.testing.assert_allclose(bins[["mean", "low", "high"]], expected)
            assert has_line(ax, bins.iteration, bins["mean"])
    cost_ax, _, ranking_ax = axes_by_cost["least_squares"]
    assert cost_ax.get_title("left") == "least_squares: newton settles first"
    assert cost_ax.get_ylim()[1] < 2, "the diverged run flattens the others"
    assert "diverged" in get_texts(ranking_ax)
    assert "gd (gradient descent)" in get_texts(figure.legends[0])


def test_held_out_errors_end_at_the_error_count_of_the_run(ring):
    figure, table = render_first_figure(plot_held_out_errors, ring.run_inputs)
    curve = table.query("cost == 'softmax' and optimizer == 'gd'")
    assert curve["mean"].iloc[-1] == ring.run_inputs.runs[0].summary_row["test_misclassified"]
    assert has_line(figure.axes[0], curve.iteration, curve["mean"])


def test_convergence_starts_at_the_initial_suboptimality(ring):
    figure, table = render_first_figure(plot_convergence, ring.run_inputs)
    curve = table.query("cost == 'softmax' and optimizer == 'gd'")
    gd, newton, *_ = ring.run_inputs.runs
    min_cost = newton.histories["cost"].min()
    assert curve.gap.iloc[0] == pytest.approx(np.median(gd.histories["cost"][0]) - min_cost)
    assert has_line(figure.axes[0], curve.passes, curve.gap)


def test_accuracy_grid_shows_the_test_accuracy_of_each_run(ring):
    figure, table = render_first_figure(plot_accuracy_grid, ring.run_inputs)
    runs = ring.run_inputs.runs
    expected = np.array([run.summary_row.get("test_accuracy") for run in runs], float)
    accuracies = table.set_index(["cost", "optimizer"]).test_accuracy
    np.testing.assert_allclose(accuracies[[(run.cost, run.optimizer) for run in runs]], expected)
    np.testing.assert_allclose(get_heatmap_values(figure.axes[0]).ravel(), accuracies)
    assert "diverged" in get_texts(figure.axes[0])


def test_score_axis_excludes_a_distant_baseline(ring):
    figure, table = render_first_figure(plot_scores, ring.model_inputs)
    [ax], predictions = figure.axes, get_predictions(ring)
    is_correct = predictions.label == predictions.prediction
    accuracies = is_correct.groupby([predictions.model, predictions.fold]).mean()
    fold_scores = table.dropna(subset="fold").set_index(["model", "fold"]).estimate
    np.testing.assert_allclose(fold_scores[accuracies.index], accuracies)
    for y, row in enumerate(table[table.fold.isna()].itertuples()):
        if row.model != "majority":
            assert has_line(ax, [row.estimate], [y])
            assert has_line(ax, [row.ci_low, row.ci_high], [y, y])
    assert ax.get_xlim()[0] > 0.7
    assert get_texts(ax)[0] == f"← {accuracies['majority'].mean():.3f}"


@pytest.mark.parametrize(
    ("model_name", "score_column"), [("tree", "probability_ring"), ("adaline", "score_ring")]
)
def test_area_under_the_roc_curve_matches_scikit_learn(ring, model_name, score_column):
    figure, table = render_first_figure(plot_performance_curves, ring.model_inputs)
    folds = get_predictions(ring).query("model == @model_name").groupby("fold")
    expected_auc = np.mean(
        [metrics.roc_auc_score(fold.label == "ring", fold[score_column]) for _, fold in folds]
    )
    roc = table.query("model == @model_name and curve == 'ROC'")
    assert roc.roc_auc.iloc[0] == pytest.approx(expected_auc)
    assert metrics.auc(roc.x, roc.y) == pytest.approx(expected_auc, abs=0.005)
    assert has_line(figure.axes[0], roc.x, roc.y)


def test_confusion_matrices_start_with_the_recommended_model(ring):
    figure, table = render_first_figure(plot_model_confusion, ring.model_inputs)
    assert figure.axes[0].get_title() == ring.model_inputs.comparison.recommended_model
    all_predictions = get_predictions(ring)
    for ax in figure.axes:
        predictions = all_predictions[all_predictions.model == ax.get_title()]
        expected = metrics.confusion_matrix(predictions.label, predictions.prediction)
        counts = table[table.model == ax.get_title()]["count"].tolist()
        assert counts == expected.ravel().tolist()
        assert [int(text.split()[0]) for text in get_texts(ax)] == counts
        proportions = expected / expected.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(get_heatmap_values(ax), proportions)


def test_marked_hyperparameter_has_the_best_plotted_score(ring):
    figure, table = render_first_figure(plot_validation_curves, ring.model_inputs)
    curves = table[table.search == "all rows"].groupby(["model", "setting"], sort=False)
    assert len(curves) == 4
    for ax, ((name, parameter), curve) in zip(figure.axes, curves, strict=True):
        is_loss = curve.metric.iloc[0] == "log_loss"
        best_score = curve.inner_score.min() if is_loss else curve.inner_score.max()
        selected = ring.model_inputs.evaluations.models[name].refit.hyperparameters[parameter]
        points = curve.sort_values("value")[["value", "inner_score"]]
        assert points.loc[curve.chosen].to_numpy().tolist() == [[selected, best_score]]
        assert has_line(ax, [selected], [best_score])
        assert has_line(ax, points.value, points.inner_score)


def test_boosting_rounds_after_early_stopping_have_no_point(tmp_path):
    models = {"boosting": {"tune": {"rounds": [3, 200, 900]}}}
    study = create_study(make_mixed_frame(), tmp_path, models=models, validation={"folds": 2})
    figure, table = render_first_figure(plot_validation_curves, study.model_inputs)
    curve = table[table.search == "all rows"]
    assert curve.inner_score.isna().tolist() == [False, False, True]
    assert has_line(figure.axes[0], curve.value, curve.inner_score)


def test_tuning_grid_shows_the_final_search(ring):
    figure, table = render_first_figure(plot_tuning_grids, ring.model_inputs)
    result = ring.model_inputs.evaluations.models["tree"]
    scores = table.set_index(["down_value", "across_value"]).inner_score
    candidates = result.model.list_candidates()
    for candidate, expected in zip(candidates, result.refit.inner_scores, strict=True):
        cell = candidate["min_samples_leaf"], candidate["max_depth"]
        assert scores[cell] == pytest.approx(expected)
    np.testing.assert_allclose(get_heatmap_values(figure.axes[0]).ravel(), table.inner_score)


@pytest.mark.parametrize(
    ("plot", "table_name", "value_column"),
    [(plot_importance, "importance", "importance"), (plot_coefficients, "coefficients", "weight")],
)
def test_bars_match_the_result_table(ring, plot, table_name, value_column):
    figure, table = render_first_figure(plot, ring.model_inputs)
    result_rows = ring.model_inputs.comparison.tables[table_name]
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    for ax in figure.axes:
        name = ax.get_title()
        rows = table[table.model == name].drop_duplicates("column")
        expected = {row["column"]: row[value_column] for row in result_rows if row["model"] == name}
        np.testing.assert_allclose(rows[value_column], rows.column.map(expected))
        widths = {labels[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
        np.testing.assert_allclose(rows.column.map(widths), rows[value_column])


def test_l2_path_passes_through_the_saved_weights(ring):
    figure, table = render_first_figure(plot_l2_path, ring.model_inputs)
    result = ring.model_inputs.evaluations.models[table.model[0]]
    weights = table[table.l2 == result.refit.hyperparameters["l2"]].set_index("column").weight
    expected = result.coefficients
    np.testing.assert_allclose(weights[expected.names], expected.weights[0], atol=1e-2)
    for _, curve in table.groupby("rank"):
        assert has_line(figure.axes[0], curve.l2, curve.weight)


def test_weights_are_oriented_to_the_positive_class(ring):
    flipped = InProcessStudy(ring.content | {"validation": {"folds": 3, "positive": "centre"}})
    for plot in (plot_coefficients, plot_l2_path):
        _, table = render_first_figure(plot, ring.model_inputs)
        _, flipped_table = render_first_figure(plot, flipped.model_inputs)
        assert (set(table["class"]), set(flipped_table["class"])) == ({"ring"}, {"centre"})
        np.testing.assert_allclose(flipped_table.weight, -table.weight)


def test_root_split_of_the_tree_partitions_the_rows(ring):
    figure, table = render_first_figure(plot_decision_trees, ring.model_inputs)
    root, frame = table.iloc[0], pd.read_csv(ROOT / "data/builtin/ring.csv.gz")
    left_count = (frame[root.column] <= float(root.test.removeprefix("≤ "))).sum()
    row_counts = table.set_index("answers").rows
    assert row_counts[["yes", "no"]].tolist() == [left_count, len(frame) - left_count]
    assert get_texts(figure.axes[0])[0] == f"{root.column}\n{root.test}?"


def test_region_contains_the_rows_predicted_as_its_class(ring):
    figure, table = render_first_figure(plot_run_regions, ring.run_inputs)
    run, points = ring.run_inputs.runs[0], table[table.part == "held-out row"]
    region = table.query("panel == @run.label and part == 'region' and `class` == 'centre'")
    is_inside = Path(region[["x", "y"]]).contains_points(points[["x", "y"]])
    counts = metrics.confusion_matrix(points["class"] != "centre", ~is_inside)
    assert counts.tolist() == run.test_confusion.tolist()
    vertices = figure.axes[0].findobj(PathPatch)[0].get_path().vertices
    np.testing.assert_allclose(vertices, region[["x", "y"]])


def test_normal_vector_points_into_its_class_and_titles_fit(tmp_path):
    frame = make_mixed_frame(with_missing=False).drop(columns="colour")
    training = {"snapshots": [1, 2, 3, 9]}
    study = create_study(frame, tmp_path, costs=["softmax"], optimizers=["gd"], training=training)
    figure, table = render_first_figure(plot_snapshots, study.run_inputs)
    last_panel = table[table.panel == "iteration 9"]
    tip = last_panel[last_panel.part == "normal vector"][["x", "y"]].to_numpy()[1]
    assert Path(last_panel[last_panel["class"] == "yes"][["x", "y"]]).contains_point(tip)
    assert all(ax.title.get_window_extent().y1 <= figure.bbox.y1 for ax in figure.axes)


def test_pair_plot_shows_rows_of_the_source_file(tmp_path):
    frame = make_mixed_frame().assign(noise=np.random.default_rng(1).normal(size=150).round(3))
    figure, table = render_first_figure(plot_pairs, create_study(frame, tmp_path).data_inputs)
    assert table.columns[1] == "size"
    assert len(table) == len(frame) == len(table.merge(frame.drop_duplicates(list(table))))
    x, y = next(pair for pair in combinations(table.columns[1:], 2) if "colour" not in pair)
    positives = table[table.label == "yes"]
    assert any(has_line(ax, positives[x], positives[y]) for ax in figure.axes)


def test_images_match_the_source_rows_in_their_table():
    source = {"source": "builtin:digits", "classes": [3, 8]}
    study = InProcessStudy({"datasets": {"d": source}, "models": {"linear": {"cost": "softmax"}}})
    figure, table = render_first_figure(plot_image_probabilities, study.image_inputs)
    pixels = pd.read_csv(ROOT / "data/builtin/digits.csv.gz").drop(columns="digit")
    source_row = table.row[0]
    np.testing.assert_allclose(figure.axes[0].images[0].get_array().ravel(), pixels.loc[source_row])
    bars = table[table.row == source_row]
    prediction = get_predictions(study).set_index("row").loc[source_row]
    expected = [prediction[f"probability_{label}"] for label in bars["class"]]
    np.testing.assert_allclose(bars.probability, expected)
    np.testing.assert_allclose([bar.get_width() for bar in figure.axes[4].patches], expected)


def test_rendering_is_reproducible_and_embeds_the_font(ring):
    rendered = render_pair_plot(ring)
    assert rendered == render_pair_plot(ring)
    assert rendered.preview == rendered.files["png"]
    assert b"DejaVuSans-Common" in rendered.files["pdf"]
    assert b"/FontFile2" in rendered.files["pdf"]


def test_previews_stay_lossless_while_they_fit_the_size_limit(ring):
    rendered = render_pair_plot(ring)
    size, original = len(rendered.preview), Image.open(io.BytesIO(rendered.preview))
    for max_bytes, is_lossless in ((2 * size, True), (2 * size - 1, True), (size // 4, False)):
        compressed = shrink_thumbnails({"a": [rendered, rendered]}, max_bytes)["a"]
        assert sum(len(figure.preview) for figure in compressed) <= max_bytes
        actual = Image.open(io.BytesIO(compressed[0].preview))
        assert np.array_equal(actual, original) == is_lossless


@pytest.mark.parametrize(
    ("max_length", "expected"), [(12, "polynomial_\nlogistic"), (19, "polynomial_logistic")]
)
def test_titles_wrap_between_words(max_length, expected):
    assert wrap_text("polynomial_logistic", max_length) == expected


@pytest.mark.parametrize("max_length", [8, 14, 30])
def test_truncated_labels_stay_unique(max_length):
    names = [f"mean concentration of marker {number} (mg per litre)" for number in range(30)]
    labels = truncate_labels([*names, "age"], max_length)
    assert len(set(labels)) == len(names) + 1
    assert max(map(len, labels)) <= max_length


def test_optimizer_styles_are_stable_and_unique():
    names = ["adam", "newton", *(f"variant {number}" for number in range(20))]
    assigned = styles.assign_styles(names, styles.OPTIMIZER_PALETTE)
    assert (
        assigned["adam"] == styles.assign_styles(["gd", "adam"], styles.OPTIMIZER_PALETTE)["adam"]
    )
    assert len({repr(style) for style in assigned.values()}) == 22


def test_palettes_have_no_color_in_common():
    palettes = [
        styles.COST_PALETTE,
        styles.OPTIMIZER_PALETTE,
        styles.MODEL_PALETTE,
        styles.GENERIC_PALETTE,
    ]
    colors = [*palette.colors.split() for palette in palettes]
    colors += [styles.get_class_color(class_index) for class_index in range(10)]
    assert len(set(colors)) == len(colors)
