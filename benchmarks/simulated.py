"""Simulated studies with known true scores: Gaussian data and fast classifiers."""

from dataclasses import dataclass

import numpy as np
import sklearn
from scipy import spatial, special
from sklearn.tree import DecisionTreeClassifier

from separatrix.metrics.classification import Prediction
from separatrix.model_selection.splits import TEST, Splits
from separatrix.utils.seeds import derive_seed

FOLD_COUNT = 5
METRIC_NAMES = ("accuracy", "balanced_accuracy", "roc_auc")


def predict_with_lda(X, y, class_count, X_new, rng):
    """Linear discriminant analysis."""
    class_sizes = np.bincount(y, minlength=class_count)
    means = np.eye(class_count)[y].T @ X / class_sizes[:, None]
    weights = np.linalg.solve(np.cov((X - means[y]).T), means.T)
    scores = X_new @ weights - (means.T * weights).sum(axis=0) / 2
    return special.softmax(scores + np.log(class_sizes), axis=1)


def predict_with_nearest_centroid(X, y, class_count, X_new, rng):
    """A linear classifier that also works with more features than rows."""
    means = np.eye(class_count)[y].T @ X / np.bincount(y)[:, None]
    return _compute_gaussian_posteriors(X_new, means)


def predict_with_forest(X, y, class_count, X_new, rng, tree_count=10):
    """Fully grown trees on bootstrap samples of at most 500 rows."""
    X, X_new, votes = X.astype(np.float32), X_new.astype(np.float32), 0
    random_state = np.random.RandomState(rng.integers(2**31))
    classifier = DecisionTreeClassifier(max_features="sqrt", random_state=random_state)
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(tree_count):
            rows = rng.integers(len(y), size=min(len(y), 500))
            tree = classifier.fit(X[rows], y[rows], check_input=False).tree_
            node_classes = classifier.classes_[tree.value[:, 0].argmax(axis=1)]
            votes = votes + np.eye(class_count)[node_classes][tree.apply(X_new)]
    return votes / tree_count


def predict_with_neighbors(X, y, class_count, X_new, rng):
    _, neighbor_indices = spatial.KDTree(X).query(X_new, 5)
    return np.eye(class_count)[y][neighbor_indices].mean(axis=1)


LEARNERS = (predict_with_lda, predict_with_forest, predict_with_neighbors)


@dataclass(frozen=True)
class Scenario:
    """Gaussian classes. A group has one class and accounts for half of its rows' variance.

    With `sites`, each a row count and a proportion of class 1, the folds are those sites.
    """

    row_count: int
    class_proportions: tuple[float, ...] = (0.5, 0.5)
    distance: float = 1.5  # between the means of two classes
    group_count: int | None = None
    repeat_count: int = 1
    feature_count: int = 4
    sites: tuple[tuple[int, float], ...] = ()

    @property
    def seed_key(self):
        """The figures in docs/statistics.md depend on this exact string."""
        return (
            f"Setting(rows={self.row_count}, shares={self.class_proportions}, "
            f"distance={self.distance}, groups={self.group_count}, repeats={self.repeat_count})"
        )


@dataclass(frozen=True)
class SimulatedTrial:
    classes: np.ndarray
    groups: np.ndarray | None
    splits: Splits
    predictions: list[Prediction]
    true_scores: np.ndarray  # (models, splits, metrics)


def simulate_trial(scenario, learners, seed):
    """Draw and cross-validate one dataset. Each learner sees the features with separate noise."""
    rng = np.random.default_rng(derive_seed(seed, scenario.seed_key, len(learners)))
    class_count = len(scenario.class_proportions)
    means = np.eye(class_count, scenario.feature_count) * scenario.distance / np.sqrt(2)
    if scenario.sites:
        units = np.arange(scenario.row_count)
        unit_classes, splits = _draw_sites(scenario, rng)
        split_proportions = [(1 - rate, rate) for _, rate in scenario.sites]
    else:
        units, unit_classes = _draw_units(scenario, rng)
        splits = _draw_splits(scenario, units, unit_classes, rng)
        split_proportions = [scenario.class_proportions] * len(splits)
    classes = unit_classes[units]

    def draw_noise():
        row_noise = rng.normal(size=(scenario.row_count, scenario.feature_count))
        unit_noise = rng.normal(size=(len(unit_classes), scenario.feature_count))
        return (row_noise + unit_noise[units]) / np.sqrt(2)

    population_samples = [
        _draw_population_sample(scenario, means, proportions, rng)
        for proportions in split_proportions
    ]
    shared_noise = draw_noise()
    predictions, true_scores = [], []
    for learner in learners:
        X = means[classes] + np.sqrt(0.8) * shared_noise + np.sqrt(0.2) * draw_noise()
        split_probabilities, split_true_scores = [], []
        for split, (X_population, class_weights) in enumerate(population_samples):
            train_rows, test_rows = splits.get_train_indices(split), splits.get_test_indices(split)
            X_new = np.vstack([X[test_rows], X_population])
            probabilities = learner(X[train_rows], classes[train_rows], class_count, X_new, rng)
            test_probabilities, population_probabilities = np.split(probabilities, [len(test_rows)])
            split_probabilities.append(test_probabilities.copy())
            split_true_scores.append(_compute_true_scores(population_probabilities, class_weights))
        probabilities = np.vstack(split_probabilities)
        predictions.append(Prediction(probabilities.argmax(axis=1), probabilities, probabilities))
        true_scores.append(split_true_scores)
    groups = units if scenario.group_count else None
    return SimulatedTrial(classes, groups, splits, predictions, np.array(true_scores))


def _draw_units(scenario, rng):
    """Each row's unit, and each unit's class. Every class has at least three units."""
    units = np.arange(scenario.row_count)
    if group_count := scenario.group_count:
        group_proportions = rng.dirichlet([3] * group_count)
        remaining_count = scenario.row_count - group_count
        units[group_count:] = rng.choice(group_count, remaining_count, p=group_proportions)
    class_count = len(scenario.class_proportions)
    while True:
        unit_classes = rng.choice(class_count, units.max() + 1, p=scenario.class_proportions)
        if np.bincount(unit_classes, minlength=class_count).min() >= 3:
            return units, unit_classes


def _draw_splits(scenario, units, unit_classes, rng):
    """Repeated stratified k-fold over units."""
    assignments = []
    for _ in range(scenario.repeat_count):
        unit_order = np.lexsort([rng.random(len(unit_classes)), unit_classes])
        row_folds = (np.argsort(unit_order) % FOLD_COUNT)[units]
        assignments += [np.where(row_folds == fold, TEST, 0) for fold in range(FOLD_COUNT)]
    repeats, folds = np.divmod(np.arange(len(assignments)), FOLD_COUNT)
    return Splits(np.array(assignments, np.int8), repeats, folds, np.zeros(len(units), np.int8))


def _draw_sites(scenario, rng):
    """Each row's class, and the leave-one-site-out splits. Every fit has 3 rows of each class."""
    sizes, rates = zip(*scenario.sites, strict=True)
    folds = np.arange(len(sizes))
    is_test = np.repeat(folds, sizes) == folds[:, None]
    assignments = np.where(is_test, TEST, 0).astype(np.int8)
    splits = Splits(assignments, 0 * folds, folds, np.zeros(scenario.row_count, np.int8))
    while True:
        classes = rng.binomial(1, np.repeat(rates, sizes))
        if (~is_test @ np.eye(2)[classes]).min() >= 3:
            return classes, splits


def _draw_population_sample(scenario, means, class_proportions, rng):
    """New rows, equally many from each class, and their weights of shape (rows, classes).

    Posterior weights instead of drawn labels remove most of the noise from the true scores.
    """
    row_count = max(600, 2 * scenario.row_count)
    noise = rng.normal(size=(row_count, scenario.feature_count))
    X = means[np.arange(row_count) % len(means)] + noise
    posteriors = _compute_gaussian_posteriors(X, means)
    return X, posteriors / posteriors.sum(axis=0) * class_proportions


def _compute_gaussian_posteriors(X, means):
    """With identity covariance and equal priors."""
    return special.softmax(X @ means.T - (means**2).sum(axis=1) / 2, axis=1)


def _compute_true_scores(probabilities, class_weights):
    """The metrics of `METRIC_NAMES` on a weighted population sample."""
    class_count = probabilities.shape[1]
    is_predicted = np.eye(class_count)[probabilities.argmax(axis=1)]
    correct_weights = (is_predicted * class_weights).sum(axis=0)
    aucs = []
    for class_index in [1] if class_count == 2 else range(class_count):
        ranks = np.unique(probabilities[:, class_index], return_inverse=True)[1]
        positives = np.bincount(ranks, class_weights[:, class_index])
        negatives = np.bincount(ranks, class_weights.sum(axis=1) - class_weights[:, class_index])
        negatives_below = negatives.cumsum() - negatives / 2  # ties count as half
        aucs.append(positives @ negatives_below / positives.sum() / negatives.sum())
    recalls = correct_weights / class_weights.sum(axis=0)
    return correct_weights.sum(), recalls.mean(), np.mean(aucs)
