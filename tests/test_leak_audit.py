"""The audit finds leaks under any column name, and leaves clean tables and given splits alone."""

import leak_tables
import numpy as np
import pandas as pd
import pytest
import yaml
from leak_tables import CLEAN_KINDS, LEAKY_KINDS, draw_table
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from stages import run_analysis_stages
from support import read_test_dataset
from tables import write_table_file

from separatrix.data.audit.decisions import DecisionKind
from separatrix.data.audit.neighbor_test import NeighborTest
from separatrix.data.duplicate_rows import find_duplicate_rows
from separatrix.errors import AmbiguousInputError
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_splits
from separatrix.model_selection.time_series_split import assign_time_blocks

ONE_NEIGHBOR = {
    "one": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}}
}


def read_frame(directory, frame, roles=None, **column_settings):
    return read_test_dataset(write_table_file(directory, frame), "label", roles, **column_settings)


def list_decision_kinds(dataset):
    return [decision.kind for decision in dataset.parse_report.audit_decisions]


def list_feature_names(dataset):
    return [spec.name for spec in dataset.schema.fields]


def measure_kept_pairs(true_groups, groups):
    """The proportion of consecutive pairs within a true group that `groups` keeps together."""
    if groups is None:
        return 0
    order = np.argsort(true_groups, kind="stable")
    is_pair = np.diff(true_groups[order]) == 0
    return np.mean(np.diff(groups[order])[is_pair] == 0)


def make_replicate_frame(group_count=60, group_size=5, noise=0.1, seed=0):
    """The label is random for each group. Also returns the groups."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(group_count), group_size))
    values = rng.normal(size=(group_count, 10))[groups] + noise * rng.normal(size=(len(groups), 10))
    frame = pd.DataFrame(values.round(4)).add_prefix("x")
    return frame.assign(label=rng.permutation(group_count)[groups] % 2), groups


def make_noise_frame(row_count=300, class_count=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=["a", "b", "c"])
    return frame.assign(label=rng.integers(class_count, size=row_count))


def is_leak_removed(table, directory):
    try:
        dataset = read_frame(directory, table.frame)
    except AmbiguousInputError:
        return True
    if table.leaking_column:
        return table.leaking_column not in list_feature_names(dataset)
    if table.times is not None:
        return (
            dataset.times is not None and (dataset.times.argsort() == table.times.argsort()).all()
        )
    groups = dataset.groups
    if groups is None:
        groups = find_duplicate_rows(dataset.values, dataset.classes)
    return measure_kept_pairs(table.groups, groups) > 0.85


def test_drawn_leaks_are_removed(tmp_path):
    # Some drawn tables leak too little to matter. The benchmark measures each one's inflation.
    counts = {
        kind.__name__: sum(is_leak_removed(draw_table(kind, seed), tmp_path) for seed in range(8))
        for kind in LEAKY_KINDS
    }
    assert min(counts.values()) >= 7, counts
    assert sum(counts.values()) >= 0.95 * 8 * len(LEAKY_KINDS), counts


@pytest.mark.parametrize("kind", CLEAN_KINDS)
def test_drawn_clean_tables_are_unchanged(kind, tmp_path):
    for seed in range(8):
        dataset = read_frame(tmp_path, draw_table(kind, seed).frame)
        assert list_decision_kinds(dataset) == [], seed


def test_neighbor_scores_match_scikit_learn():
    frame, groups = make_replicate_frame(noise=0.7)
    X, y = frame.drop(columns="label").to_numpy(), frame.label.to_numpy()
    distances = ((X[:, None] - X) ** 2).sum(axis=2) + np.diag(np.full(len(X), np.inf))
    scores = NeighborTest.run(distances, y, groups[:, None] == groups).scores
    inflated = cross_val_predict(KNeighborsClassifier(1), X, y, cv=LeaveOneOut())
    honest = cross_val_predict(KNeighborsClassifier(1), X, y, cv=LeaveOneGroupOut(), groups=groups)
    assert scores.inflated == pytest.approx(balanced_accuracy_score(y, inflated))
    assert scores.honest == pytest.approx(balanced_accuracy_score(y, honest))


@pytest.mark.parametrize("has_column", [True, False])
def test_small_groups_are_found_in_a_table_larger_than_the_sample(has_column, tmp_path):
    frame, groups = make_replicate_frame(group_count=3000, group_size=2, noise=0.03)
    dataset = read_frame(
        tmp_path, frame.assign(q=[f"u{n}" for n in groups]) if has_column else frame
    )
    assert measure_kept_pairs(groups, dataset.groups) > 0.98
    assert len(set(dataset.groups)) > 2500


def test_the_answer_gives_both_scores_and_the_key(tmp_path):
    answer = run_analysis_stages(
        tmp_path, make_replicate_frame()[0], ONE_NEIGHBOR
    ).comparison.answer
    assert answer.startswith("No model is shown to beat guessing")
    assert "Near-duplicate rows were kept together" in answer
    assert "1.00 with that leak" in answer and "`validation.group_copies: false`" in answer


@pytest.mark.parametrize(
    "roles",
    [
        {"group": False},
        {"group_copies": False},
        {"has_split_seed": True},
        {"fold_column": "part"},
        {"time": "part"},
    ],
)
def test_a_given_split_or_an_override_is_respected(roles, tmp_path):
    frame = make_replicate_frame()[0].assign(part=np.arange(300) % 3)
    assert read_frame(tmp_path, frame).groups is not None
    assert read_frame(tmp_path, frame, roles).groups is None


def test_detected_time_can_be_turned_off(tmp_path):
    frame = draw_table(leak_tables.draw_drift, 0).frame
    assert list_decision_kinds(read_frame(tmp_path, frame)) == [DecisionKind.TIME]
    assert read_frame(tmp_path, frame, {"time": False}).times is None


def test_drift_without_signal_rarely_beats_the_baseline(tmp_path):
    frames = (draw_table(leak_tables.draw_drift, seed).frame for seed in range(12))
    answers = [
        run_analysis_stages(tmp_path, frame, ONE_NEIGHBOR).comparison.answer for frame in frames
    ]
    assert sum(answer.startswith("No model is shown") for answer in answers) >= 11


def test_testing_starts_once_two_classes_have_occurred(tmp_path):
    frame = make_noise_frame().assign(day=np.arange(300))
    frame.loc[:70, "label"] = 0
    splits = draw_splits(read_frame(tmp_path, frame, {"time": "day"}), SplitConfig(), 0)
    assert [len(splits.get_train_indices(split)) for split in range(len(splits))] == [
        100,
        150,
        200,
        250,
    ]


def test_only_serially_correlated_labels_get_time_blocks():
    rng = np.random.default_rng(0)
    times, groups = rng.permutation(900), rng.integers(400, size=900)
    assert assign_time_blocks(times, rng.integers(3, size=900), None) is None
    assert (assign_time_blocks(times, times // 50 % 2, None) == times // 30).all()
    first_times = pd.Series(times).groupby(groups).transform("min").to_numpy()
    assert measure_kept_pairs(groups, assign_time_blocks(times, first_times // 50 % 2, groups)) == 1


def test_an_ambiguous_column_stops_with_two_settings_that_both_work(tmp_path):
    rng = np.random.default_rng(0)
    sites = rng.integers(16, size=600)
    values = rng.normal(size=(16, 8))[sites] + 0.6 * rng.normal(size=(600, 8))
    labels = rng.random(600) < np.where(sites % 2, 0.9, 0.1)
    frame = pd.DataFrame(values.round(3)).add_prefix("x").assign(label=labels)
    frame["where: taken"] = [f"w{site}" for site in sites]
    with pytest.raises(AmbiguousInputError, match="may be a leak") as error:
        read_frame(tmp_path, frame)
    grouped, ungrouped = (
        yaml.safe_load(line)["validation"] for line in str(error.value).split("`")[1::2]
    )
    assert len(set(read_frame(tmp_path, frame, grouped).groups)) == 16
    assert "where: taken" in list_feature_names(read_frame(tmp_path, frame, ungrouped))


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_recodings_and_one_hot_columns_of_the_target_are_excluded(missing_fraction, tmp_path):
    frame = make_noise_frame(class_count=3)
    is_missing = np.random.default_rng(1).random(300) < missing_fraction
    recoded = frame.assign(q=frame.label.map({0: "z", 1: "x", 2: "y"}).mask(is_missing))
    one_hot = frame.assign(q=frame.label == 1, r=(frame.label == 2).astype(float).mask(is_missing))
    for table in (recoded, one_hot):
        assert list_feature_names(read_frame(tmp_path, table)) == ["a", "b", "c"]
    assert "q" in list_feature_names(read_frame(tmp_path, recoded, keep=["q"]))
    assert "q" in list_feature_names(read_frame(tmp_path, one_hot.drop(columns="r")))


def test_a_column_that_is_filled_in_for_one_class_only_is_excluded(tmp_path):
    frame = make_noise_frame()
    frame["days_to_death"] = (100 * frame.a.abs()).round(1).where(frame.label == 1)
    assert list_decision_kinds(read_frame(tmp_path, frame)) == [DecisionKind.RECODED_TARGET]


def test_labels_of_given_test_rows_do_not_decide_the_features(tmp_path):
    frame = make_noise_frame().assign(part=np.where(np.arange(300) < 200, "train", "test"))
    frame["q"] = frame.label
    frame.loc[200:, "label"] = 1 - frame.label[200:]
    assert "q" not in list_feature_names(read_frame(tmp_path, frame, {"fold_column": "part"}))


def test_a_sorted_measurement_that_separates_the_classes_is_ambiguous(tmp_path):
    frame = make_noise_frame().sort_values("a").assign(label=np.arange(300) // 150)
    with pytest.raises(AmbiguousInputError, match=r'drop: \["a"\].*keep: \["a"\]'):
        read_frame(tmp_path, frame)
    assert "a" in list_feature_names(read_frame(tmp_path, frame, keep=["a"]))


@pytest.mark.parametrize("name, value_count", [("PID", 7), ("ID", 40), ("user_id", 25)])
def test_a_predictor_with_the_name_of_an_identifier_stays(name, value_count, tmp_path):
    frame, rng = make_noise_frame(400), np.random.default_rng(2)
    frame[name] = 20 + rng.integers(value_count, size=400)
    frame["label"] = frame[name] + rng.normal(size=400) * value_count / 8 > 20 + value_count / 2
    dataset = read_frame(tmp_path, frame)
    assert dataset.groups is None and name in list_feature_names(dataset)


def test_a_category_that_recurs_in_new_rows_stays(tmp_path):
    shops = np.random.default_rng(3).integers(40, size=400)
    frame = make_noise_frame(400).assign(q=[f"m{shop}" for shop in shops], label=shops % 2)
    dataset = read_frame(tmp_path, frame)
    assert dataset.groups is None and "q" in list_feature_names(dataset)
