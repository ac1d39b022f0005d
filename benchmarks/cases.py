"""The datasets of the benchmarks. Each case is a function that returns (X, y)."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.paths import BUILT_IN_DATA
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor


def generate_dataset(row_count, feature_count, class_count=2, seed=0):
    """Return correlated, standardized features, and labels drawn from a softmax model."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(row_count, feature_count))
    latent_factors = 0.6 * rng.normal(size=(row_count, 5))
    X = noise + latent_factors @ rng.normal(size=(5, feature_count))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    scores = X @ rng.normal(size=(feature_count, class_count)) * 2 / np.sqrt(feature_count)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def generate_badly_scaled():
    X, y = generate_dataset(5000, 40, seed=3)
    return (X + 2) * np.geomspace(1e-2, 1e3, 40), y


def load_preprocessed(path, target):
    dataset = read_dataset(path, ReadOptions(), ColumnConfig(target), SplitColumns())
    row_indices = np.arange(len(dataset.classes))
    preprocessor = Preprocessor.fit(
        dataset.values, row_indices, dataset.schema.features, PreprocessingConfig()
    )
    return preprocessor.transform(dataset.values)[:, 1:].copy(), dataset.classes


def load_builtin_dataset(name):
    return load_preprocessed(BUILT_IN_DATA / f"{name}.csv.gz", -1)


def load_tutorial_digits():
    """Load the 5,000 digits of the tutorials from SEPARATRIX_MIRROR."""
    path = Path(os.environ["SEPARATRIX_MIRROR"], "mnist_5k.csv.gz")
    column_config = ColumnConfig(-1, image=[28, 28], resize=[20, 20], divide_by=255)
    dataset = read_dataset(path, ReadOptions(), column_config, SplitColumns())
    return np.ascontiguousarray(dataset.values), dataset.classes


def get_test_data_path(*parts):
    return Path(os.environ["SEPARATRIX_TEST_DATA"], *parts)


def load_suite_dataset(name):
    return load_preprocessed(get_test_data_path("suite", f"{name}.csv.gz"), "label")


def load_golub():
    expression_path = get_test_data_path("wide", "golub_expression.tsv.gz")
    X = pd.read_csv(expression_path, sep="\t", index_col=0).T
    samples = pd.read_csv(get_test_data_path("wide", "golub_samples.csv"), index_col=0)
    labels = samples.loc[X.index].iloc[:, 0]
    return scale(np.ascontiguousarray(X)), pd.factorize(labels)[0]


def load_sms():
    """Return the TF-IDF matrix of unigrams and bigrams, and the labels."""
    lines = get_test_data_path("wide", "sms.tsv").read_text().strip().split("\n")
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2)
    return vectorizer.fit_transform(texts), np.unique(labels, return_inverse=True)[1]


_MIRROR_CASES = {"digits 5,000×400, 10 classes": load_tutorial_digits}
DEVELOPMENT_CASES = {
    "credit 1,000×61": lambda: load_builtin_dataset("credit"),
    "spam 4,601×57": lambda: load_builtin_dataset("spam"),
    **(_MIRROR_CASES if "SEPARATRIX_MIRROR" in os.environ else {}),
    "tall 100,000×100": lambda: generate_dataset(100_000, 100),
    "wide 500×5,000": lambda: generate_dataset(500, 5000),
    "badly scaled 5,000×40": generate_badly_scaled,
}
# No constant of the solvers was tuned on these.
HELD_OUT_CASES = {
    "unseen 300×12": lambda: generate_dataset(300, 12, seed=11),
    "unseen 20,000×30, 5 classes": lambda: generate_dataset(20_000, 30, 5, seed=12),
    "unseen 3,000×600": lambda: generate_dataset(3000, 600, seed=13),
}

# These need SEPARATRIX_TEST_DATA.
_SUITE_NAMES = "attrition credit_scoring glass hpc pima remote satellite sonar telco vehicle"
SUITE_CASES = {name: partial(load_suite_dataset, name) for name in _SUITE_NAMES.split()}
WIDE_CASES = {"Golub": load_golub, "SMS": load_sms}
