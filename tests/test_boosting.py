import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator
from support import load_training_data, make_noisy_training_data

from separatrix import StudyError
from separatrix.models.boosting.estimator import BoostingClassifier, _quantize_columns


def make_xy(**shape):
    data = make_noisy_training_data(0, **shape)
    return data.design[:, 1:], data.classes


def test_it_passes_the_estimator_checks():
    results = check_estimator(BoostingClassifier(rounds=20), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert not [result["check_name"] for result in results if result["status"] == "failed"]


@pytest.mark.parametrize("class_count", [2, 4])
def test_each_stage_equals_the_fit_with_that_many_rounds(class_count):
    X, y = make_xy(class_count=class_count)
    stages = BoostingClassifier(random_state=1).fit_stages(X[:90], y[:90], [12, 1, 5], (X, y))
    assert list(stages) == [12, 1, 5]
    for rounds, stage in stages.items():
        reference = BoostingClassifier(rounds, random_state=1).fit(X[:90], y[:90])
        assert (stage.predict_proba(X) == reference.predict_proba(X)).all()


def test_fit_stops_early_once_the_held_out_loss_rises():
    X, y = make_xy(row_count=400)
    rounds, estimator = list(range(10, 301, 10)), BoostingClassifier(random_state=0)
    all_stages = estimator.fit_stages(X[:150], y[:150], rounds)
    losses = {
        count: log_loss(y[150:], all_stages[count].predict_proba(X[150:])) for count in rounds
    }
    stages = estimator.fit_stages(X[:150], y[:150], rounds, (X[150:], y[150:]))
    last_count = max(stages)
    assert min(rounds, key=losses.get) <= last_count < 150
    assert list(stages) == rounds[: len(stages)]
    assert last_count - 10 < stages[last_count].rounds <= last_count
    assert all_stages[300].rounds == 300


def test_a_large_table_gets_no_internal_validation_split():
    X, _ = make_xy(row_count=10_500)
    random_labels = np.random.default_rng(0).integers(2, size=len(X))
    booster = BoostingClassifier(40).fit(X, random_labels).booster_
    assert booster.n_iter_ == 40
    assert not len(booster.validation_score_)


def test_held_out_rows_may_have_a_class_that_training_lacks():
    X, y = make_xy(class_count=3)
    for held_out in [(X, y), (X[y == 2], y[y == 2])]:
        stage = BoostingClassifier().fit_stages(X[y < 2], y[y < 2], [5], held_out)[5]
        assert stage.predict_proba(X).shape == (len(X), 2)


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_from_sixteen_rows(seed):
    """An inner fold of a table with thirty rows has that many."""
    iris, rng = load_training_data("iris"), np.random.default_rng(seed)
    X, y = iris.design[:, 1:], iris.classes
    sample = np.concatenate(
        [rng.permutation(50)[:count] + 50 * label for label, count in enumerate([5, 5, 6])]
    )
    assert BoostingClassifier(random_state=0).fit(X[sample], y[sample]).score(X, y) > 0.85


def test_class_weights_act_as_in_scikit_learn():
    X, y = make_xy(row_count=200, class_count=3)
    estimator = BoostingClassifier(10, class_weight={1: 9}, random_state=0).fit(X, y)
    reference = HistGradientBoostingClassifier(**estimator.booster_.get_params())
    reference.set_params(class_weight={0: 1, 1: 9, 2: 1}).fit(X, y)
    np.testing.assert_allclose(estimator.predict_proba(X), reference.predict_proba(X))


def test_few_distinct_values_get_few_bins_and_the_same_trees():
    X, y = make_xy(row_count=400, class_count=3)
    estimator = BoostingClassifier(10, random_state=0).fit(X.round(), y)
    assert estimator.booster_.max_bins < 10
    reference = HistGradientBoostingClassifier(**estimator.booster_.get_params())
    reference.set_params(max_bins=255).fit(X.round(), y)
    assert (estimator.predict_proba(X) == reference.predict_proba(X)).all()


def test_quantized_columns_split_like_the_original_ones():
    X = np.random.default_rng(0).lognormal(sigma=2, size=(3000, 2))
    y, quantized = X[:, 0] > 9, _quantize_columns(X)
    assert [len(np.unique(column)) for column in quantized.T] == [255, 255]
    estimator = BoostingClassifier(20, class_weight="balanced", random_state=0).fit(X, y)
    assert (estimator.predict_proba(X) == estimator.predict_proba(quantized)).all()
    assert estimator.score(X, y) > 0.995


@pytest.mark.parametrize("rounds", [0, 2.5, "many"])
def test_invalid_rounds_are_rejected(rounds):
    with pytest.raises(StudyError, match="rounds must be"):
        BoostingClassifier().fit_stages(*make_xy(), [rounds, 5])


def test_it_starts_no_threads_and_ignores_the_thread_limit():
    code = """if True:
        import hashlib, os, numpy as np
        from separatrix.models.boosting.estimator import BoostingClassifier
        X = np.random.default_rng(0).normal(size=(3000, 8))
        thread_count = len(os.listdir("/proc/self/task"))
        model = BoostingClassifier(10, random_state=0).fit(X, X[:, :3].argmax(1))
        digest = hashlib.sha256(model.predict_proba(X).tobytes()).hexdigest()
        print(len(os.listdir("/proc/self/task")) - thread_count, digest)
    """
    single_threaded, multi_threaded = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": limit}, text=True
        )
        for limit in ("1", "4")
    )
    assert single_threaded == multi_threaded
    assert multi_threaded.split()[0] == "0"
