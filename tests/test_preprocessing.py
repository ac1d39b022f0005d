import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from separatrix.data.schema import FeatureSpec
from separatrix.data.sparse_features import SparseFeature, get_dense_values, make_feature_matrix
from separatrix.errors import StudyError
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.design_size import check_design_size
from separatrix.preprocessing.preprocessor import Preprocessor

ROW_COUNT = 120
WORDS = np.array([b"w%02d" % index for index in range(20)])


def make_numeric_features(count):
    return [FeatureSpec(f"x{index}", "number") for index in range(count)]


def build_design(values, train_indices=None, **settings):
    if train_indices is None:
        train_indices = np.arange(len(values))
    features = make_numeric_features(values.shape[1])
    config = PreprocessingConfig(**settings)
    return Preprocessor.fit(values, train_indices, features, config).transform(values)[:, 1:]


def to_array(design):
    return design.toarray() if sparse.issparse(design) else design


@pytest.mark.parametrize("degree", [1, 2, 4])
def test_polynomials_match_scikit_learn(degree):
    values, train_indices = np.random.default_rng(0).normal(5, 2, (50, 3)), np.arange(30)
    expander = PolynomialFeatures(degree, include_bias=False)
    pipeline = make_pipeline(StandardScaler(), expander, StandardScaler())
    expected = pipeline.fit(values[train_indices]).transform(values)
    actual = build_design(values, train_indices, degree=degree)
    np.testing.assert_allclose(actual, expected, atol=1e-9)
    unscaled = build_design(values, degree=degree, scale="none")
    np.testing.assert_allclose(unscaled, expander.fit_transform(values))


def test_constant_columns_become_zero_and_extreme_scales_are_standardized():
    signal = np.random.default_rng(0).normal(size=40)
    values = np.column_stack([np.full(40, 0.1), 1e-9 * signal, 1e200 * signal, signal])
    design = build_design(values)
    assert not design[:, 0].any()
    np.testing.assert_allclose(design[:, 1:3], design[:, [3, 3]])


@pytest.mark.parametrize("fill, expected", [("median", 2), ("mean", 4)])
def test_missing_values_are_imputed_from_training_rows(fill, expected):
    values = np.array([[1], [2], [9], [np.nan], [1000], [np.nan]])
    design = build_design(values, np.arange(4), fill=fill, scale="none")
    assert design[[3, 5], 0].tolist() == [expected] * 2


def test_sizes_above_the_limits_are_rejected():
    with pytest.raises(StudyError, match="Lower `degree`"):
        check_design_size(make_numeric_features(100), 10, PreprocessingConfig(degree=5))
    with pytest.raises(StudyError, match="limit of"):
        check_design_size(make_numeric_features(1000), 1_000_000, PreprocessingConfig())


def generate_table(rng, kinds):
    """Return the feature matrix and its features. Dense features have 10% missing values."""
    features, columns, sparse_features = [], [], {}
    for index, kind in enumerate(kinds):
        categories = []
        if kind in ("text", "sparse"):
            matrix = sparse.csr_array(rng.poisson(0.3, (ROW_COUNT, len(WORDS))).astype(float))
            keys = WORDS if kind == "text" else np.arange(len(WORDS))
            sparse_features[index] = SparseFeature.from_matrix(matrix, keys)
            column = np.arange(ROW_COUNT, dtype=float)
        else:
            if kind == "category":
                categories = [f"c{code}" for code in range(rng.choice([3, 3, 3, 150]))]
                column = rng.integers(len(categories), size=ROW_COUNT).astype(float)
            else:
                column = rng.lognormal(index, size=ROW_COUNT)
            column[rng.random(ROW_COUNT) < 0.1] = np.nan
        features.append(FeatureSpec(f"f{index}", kind, categories))
        columns.append(column)
    return make_feature_matrix(np.column_stack(columns), sparse_features), features


def generate_case(seed):
    """Return random values, features and configuration, with a preprocessor fitted to all rows."""
    rng = np.random.default_rng(seed)

    def choose(*options):
        return options[rng.integers(len(options))]

    kinds = [choose("number", "number", "category", "date", "unused") for _ in range(5)]
    kinds += choose([], [], ["text"], ["sparse"], ["text", "sparse"])
    kinds = rng.permutation(["number", *kinds]).tolist()
    values, features = generate_table(rng, kinds)
    config = PreprocessingConfig(
        scale=choose("standard", "none"),
        fill=choose("median", "mean"),
        degree=choose(1, 2, 3),
        transform=choose("none", "log", "none" if "sparse" in kinds else "clr"),
        select=choose(None, None, 3, 12),
        dense=choose(False, True),
    )
    classes = rng.integers(2, size=ROW_COUNT)
    preprocessor = Preprocessor.fit(values, np.arange(ROW_COUNT), features, config, classes)
    return values, features, config, preprocessor


def compute_unscaled_numeric(values, features, config, index):
    dense_values = get_dense_values(values)
    column = dense_values[:, index]
    if features[index].kind == "number" and config.transform != "none":
        column = np.log(column)
        if config.transform == "clr":
            numbers = dense_values[:, [feature.kind == "number" for feature in features]]
            totals = np.where(np.isnan(numbers).all(axis=1), 1, np.nansum(numbers, axis=1))
            column -= np.log(totals)
            logs = np.log(numbers / totals[:, None])
            column -= np.where(np.isnan(logs), np.nanmedian(logs, axis=0), logs).mean(axis=1)
    fill_value = np.nanmedian(column) if config.fill == "median" else np.nanmean(column)
    return np.nan_to_num(column, nan=fill_value)


def compute_unscaled_column(name, values, features, config):
    """Compute a column from its name alone. Also return the index of its source feature."""
    kinds = [feature.kind for feature in features]
    if name.startswith("feature "):
        index = kinds.index("sparse")
        counts = values.sparse_features[index].matrix.toarray()[:ROW_COUNT]
        return counts[:, int(name.removeprefix("feature "))], index
    if ": w" in name:
        index = kinds.index("text")
        counts = values.sparse_features[index].matrix.toarray()[:ROW_COUNT]
        idf = 1 + np.log((1 + ROW_COUNT) / (1 + (counts > 0).sum(axis=0)))
        tfidf = (counts > 0) * (1 + np.log(np.maximum(counts, 1))) * idf
        tfidf /= np.maximum(np.linalg.norm(tfidf, axis=1, keepdims=True), 1e-300)
        return tfidf[:, int(name[-2:])] * (5 if config.scale == "standard" else 1), index
    if name.endswith(" is missing"):
        index = int(name.removesuffix(" is missing")[1:])
        return np.isnan(get_dense_values(values)[:, index]), index
    if " = " in name:
        feature_name, category = name.split(" = ")
        index = int(feature_name[1:])
        codes = get_dense_values(values)[:, index]
        return (np.isnan(codes) if category == "(gap)" else codes == int(category[1:])), index
    if "×" not in name and "^" not in name:
        index = int(name[1:])
        return compute_unscaled_numeric(values, features, config, index), index
    product = np.ones(ROW_COUNT)
    for factor in name.split(" × "):
        feature_name, _, power = factor.partition("^")
        index = int(feature_name[1:])
        column = compute_unscaled_numeric(values, features, config, index)
        if config.scale == "standard":
            column = (column - column.mean()) / column.std()
        product *= column ** int(power or 1)
    return product, index


@pytest.mark.parametrize("seed", range(60))
def test_output_columns_describe_the_design_matrix(seed):
    values, features, config, preprocessor = generate_case(seed)
    design = to_array(preprocessor.transform(values))
    columns = preprocessor.get_output_columns(features)
    assert design.shape[1] == preprocessor.column_count == 1 + len(columns)
    assert (design[:, 0] == 1).all()
    assert preprocessor.get_column_names(features) == [column.name for column in columns]
    assert preprocessor.source_features.tolist() == [column.feature_index for column in columns]
    for column, scaled in zip(columns, design.T[1:], strict=True):
        expected, feature_index = compute_unscaled_column(column.name, values, features, config)
        assert (column.feature_index, column.feature) == (feature_index, features[feature_index])
        actual = column.invert_scaling(scaled)
        np.testing.assert_allclose(actual, expected, 1e-9, 1e-8, err_msg=column.name)


@pytest.mark.parametrize("seed", range(20))
def test_exported_files_restore_the_preprocessor(seed):
    values, features, _, preprocessor = generate_case(seed)
    files = preprocessor.export_files()
    expected_keys = "numeric fill shift factor products level_features level_codes is_sparse"
    assert files["arrays"].keys() == {*expected_keys.split(), "constant", "missing_features"}
    restored = Preprocessor.from_files(files)
    assert restored.get_output_columns(features) == preprocessor.get_output_columns(features)
    np.testing.assert_array_equal(
        to_array(restored.transform(values)), to_array(preprocessor.transform(values))
    )


@pytest.mark.parametrize("seed", range(5))
def test_clr_is_invariant_to_the_scale_of_each_row(seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.lognormal(1, 1.5, 8), (60, 8)).astype(float)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[50] = 0
    scaled = values * 10 ** rng.uniform(-6, 6, (60, 1))
    expected = build_design(values, np.arange(40), transform="clr")
    with_scaled_new_rows = build_design(np.vstack([values, scaled]), np.arange(40), transform="clr")
    np.testing.assert_allclose(with_scaled_new_rows[60:], expected, atol=1e-9)
    with_scaled_training_rows = build_design(scaled, np.arange(40), transform="clr")
    np.testing.assert_allclose(with_scaled_training_rows, expected, atol=1e-9)


def test_files_of_format_2_keep_their_clr_floors_and_constant_columns():
    arrays = {
        "numeric": np.arange(2),
        "fill": np.zeros(2),
        "shift": np.zeros(2),
        "factor": np.ones(2),
        "products": np.zeros((0, 1), int),
        "level_features": np.zeros(0, int),
        "level_codes": np.zeros(0, int),
    }
    logarithm = {"features": np.arange(2), "floors": np.ones(2), "typical": np.zeros(2)}
    files = {"arrays": arrays, "logarithm": logarithm | {"centred": True}}
    design = Preprocessor.from_files(files).transform(np.array([[0.1, 4]]))
    np.testing.assert_allclose(design, [[1, -np.log(2), np.log(2)]])
