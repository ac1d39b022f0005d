"""Generates the methods text from the resolved settings and the results."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

from separatrix.models.description import format_cost, format_params
from separatrix.optimizer_benchmark.config import RunConfig
from separatrix.preprocessing.missing_indicator import get_min_missing_count
from separatrix.preprocessing.sparse_scaling import (
    MIN_DOCUMENT_FREQUENCY,
    MIN_SCALING_DENSITY,
    TFIDF_NORM,
)
from separatrix.reporting.manuscript.escaping import make_latex_key
from separatrix.reporting.manuscript.model_text import describe_model
from separatrix.reporting.manuscript.validation_text import (
    MAX_LISTED_NAMES,
    SENTENCE_BUILDERS,
    Citation,
    TextFragment,
)
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.utils.formatting import (
    format_count,
    format_identifier,
    format_list,
    format_optimizer_name,
    format_setting_value,
)
from separatrix.version import __version__

_MAX_LISTED_CLASSES = 4
_ZERO_REPLACEMENT = "with zeros replaced by half the column's least positive training value"
_TRANSFORM_DESCRIPTIONS = frozendict(
    log=f"logarithms, {_ZERO_REPLACEMENT}",
    clr=f"centred log-ratios of each row's proportions, {_ZERO_REPLACEMENT}",
)
_IMPUTATION_DESCRIPTIONS = frozendict(
    mean="the mean",
    median="the median",
    iterative="chained Bayesian ridge regressions on the other numbers (single imputation)",
)


def make_citation_key(dataset: str) -> str:
    """Return the dataset's key in the bibliography."""
    return "data:" + make_latex_key(dataset).replace(" ", "+")


def render_paragraph(
    fragments: list[TextFragment], escape: Callable[[str], str], citation_template: str
) -> str:
    """Join `fragments`, escaping text and formatting each citation key into the template."""
    return "".join(
        escape(fragment) if isinstance(fragment, str) else citation_template.format(fragment.key)
        for fragment in fragments
    )


def build_methods_text(study: StudyResults) -> list[TextFragment]:
    """Build the methods paragraph as unescaped text and citations, for `render_paragraph`."""
    fragments = [*_describe_data(name, results) for name, results in study.datasets.items()]
    fragments += _describe_datasets(study, _describe_preprocessing)
    fragments += _describe_datasets(study, _describe_optimizer_grid)
    fragments += _describe_models(study)
    for build_sentence in SENTENCE_BUILDERS:
        fragments += _describe_datasets(study, build_sentence)
    if study.ranking:
        fragments += [
            "Across datasets, models were ranked and compared by Friedman's test, with its "
            "p-value by permutation, and Nemenyi's",
            Citation("demsar2006"),
            ". ",
        ]
    libraries = [f"{name} {number}" for name, number in study.library_versions.items()]
    return [
        *fragments,
        f"The study ran in Separatrix {__version__} on Snakemake",
        Citation("molder2021"),
        f", with scikit-learn {version('scikit-learn')}",
        Citation("pedregosa2011"),
        f", and with {format_list(libraries, MAX_LISTED_NAMES)}" if libraries else "",
        ".",
    ]


def _describe_datasets(
    study: StudyResults, build_sentence: Callable[[DatasetResults], Iterator[TextFragment]]
) -> list[TextFragment]:
    """Build a sentence for each dataset, and merge the sentences that are identical."""
    datasets_by_sentence = defaultdict(list)
    for name, results in study.datasets.items():
        datasets_by_sentence[tuple(build_sentence(results))].append(format_identifier(name))
    fragments: list[TextFragment] = []
    for sentence, datasets in datasets_by_sentence.items():
        if not sentence:
            continue
        opening = str(sentence[0])
        if len(datasets_by_sentence) == 1:
            opening = opening[0].upper() + opening[1:]
        else:
            opening = f"For {format_list(datasets, MAX_LISTED_NAMES)}, {opening}"
        fragments += [opening, *sentence[1:], ". "]
    return fragments


def _describe_data(name: str, results: DatasetResults) -> Iterator[TextFragment]:
    """Describe the dataset's size, accounting for every row of its file."""
    dataset_row, summary = results.tables["datasets"][0], results.dataset_summary
    yield f"The {format_identifier(name)} data"
    if results.config.credit:
        yield Citation(make_citation_key(name))
    unlabelled_count = dataset_row["unlabelled_rows"] + summary.unlabelled_test_row_count
    unselected_count = dataset_row["unselected_rows"] + summary.unselected_test_row_count
    yield f" had {format_count(dataset_row['rows'] + unlabelled_count + unselected_count, 'row')}"
    exclusions = []
    if unlabelled_count:
        exclusions.append(f"{unlabelled_count:,} had no label")
    if summary.stray_labels or summary.stray_test_labels:
        exclusions.append(f"{unselected_count:,} had a label that is no class")
    elif unselected_count:
        exclusions.append(f"{unselected_count:,} belonged to classes outside the study")
    if exclusions:
        yield f", of which {format_list(exclusions)}, leaving {dataset_row['rows']:,}"
    predictors = format_count(dataset_row["features"], "predictor")
    yield f", with {predictors} and {format_count(dataset_row['classes'], 'class')}"
    if dataset_row["classes"] <= _MAX_LISTED_CLASSES:
        class_sizes = (f"{count:,} {label!r}" for label, count in summary.class_counts.items())
        yield f" ({format_list(class_sizes)})"
    yield ". "
    for scope, labels in (("", summary.stray_labels), ("test ", summary.stray_test_labels)):
        if labels:
            descriptions = format_list(map(str, labels), MAX_LISTED_NAMES)
            yield f"We set aside the {scope}rows labelled {descriptions}. "


def _describe_preprocessing(results: DatasetResults) -> Iterator[TextFragment]:
    config = results.config
    models = [model for model in config.models.values() if not model.members]
    if not (config.runs or models):
        return

    def collect_values(key: str) -> set[Any]:
        run_values = {getattr(run.pipeline.prepare, key) for run in config.runs.values()}
        return run_values | {*model.get_preprocessing_values(key) for model in models}

    scalings, transforms = collect_values("scale"), collect_values("transform")
    imputations = sorted(_IMPUTATION_DESCRIPTIONS[fill] for fill in collect_values("fill"))
    scaling = "standardized" if "standard" in scalings else "left unscaled"
    if len(scalings) > 1:
        scaling += " unless set otherwise"
    yield (
        f"any missing numbers were imputed with {' or '.join(imputations)}, numbers "
        f"were {scaling} and any categories one-hot encoded, with missing as a category, all "
        "fitted on training rows only"
    )
    yield from _describe_missing_indicators(results, collect_values("missing_indicator"))
    column_types = {row.get("type") for row in results.tables["columns"]}
    scope = "where set, " if len(transforms) > 1 else ""
    for transform in sorted(transforms - {"none"}):
        formula = "log(1 + x)" if "sparse" in column_types else _TRANSFORM_DESCRIPTIONS[transform]
        yield f"; {scope}numbers were first taken as {formula}"
    if "sparse" in column_types:
        yield (
            "; sparse columns were not centred, and rare ones scaled as if in "
            f"{MIN_SCALING_DENSITY:.0%} of rows"
        )
    if "text" in column_types:
        norm = TFIDF_NORM if "standard" in scalings else 1
        yield (
            "; text became the sublinear TF-IDF of the words and word pairs that occur in at least "
            f"{MIN_DOCUMENT_FREQUENCY} training rows, scaled to length {norm:g}"
        )
    if config.column_config.divide_by != 1:
        yield f"; values were first divided by {config.column_config.divide_by:g}"
    if config.column_config.resize:
        height, width = config.column_config.resize
        yield f"; images were resized to {height}×{width} pixels"


def _describe_missing_indicators(results: DatasetResults, settings: set[Any]) -> Iterator[str]:
    """Yield nothing unless a column has enough missing values to get an indicator."""
    min_count = min(map(get_min_missing_count, settings))
    numeric_columns = (
        row for row in results.tables["columns"] if row.get("type") in ("number", "date")
    )
    if any(row["gaps"] >= min_count for row in numeric_columns):
        scope = "where set, " if len(settings) > 1 else ""
        yield (
            f"; {scope}a numeric column that was missing in at least "
            f"{format_count(int(min_count), 'training row')} also got a missing-value indicator"
        )


def _describe_optimizer_grid(results: DatasetResults) -> Iterator[TextFragment]:
    runs = [*run.members for run in results.config.runs.values()]
    if not runs:
        return
    training_configs = [run.pipeline.training for run in runs]
    costs = format_list(dict.fromkeys(map(format_cost, training_configs)))
    optimizers = format_list(dict.fromkeys(map(_describe_optimizer, runs)), MAX_LISTED_NAMES)
    l1_penalties = sorted({training.l1 for training in training_configs})
    l2_penalties = sorted({training.l2 for training in training_configs})
    yield f"linear classifiers were trained {_describe_grid_split(results)}, "
    yield f"crossing the {costs} cost with {optimizers} "
    yield f"(L2 penalty {format_list(map(format_setting_value, l2_penalties))}"
    if any(l1_penalties):
        yield f", L1 penalty {format_list(map(format_setting_value, l1_penalties))}"
    yield ")"
    failure_count = sum(row["status"] in ("diverged", "failed") for row in results.tables["runs"])
    if failure_count:
        yield f"; {failure_count} of {len(runs)} runs diverged or failed"


def _describe_grid_split(results: DatasetResults) -> str:
    grid, validation = results.config.grid, results.config.validation
    if not grid.test_fraction:
        return "on all rows"
    if validation.test_file or validation.fold_column is not None:
        holdout = "with the first given test set held out"
    else:
        holdout = f"with {grid.test_fraction:.0%} of the rows held out"
    return f"on all rows, and again {holdout}" if grid.all_rows else holdout


def _describe_optimizer(run: RunConfig) -> str:
    """Describe an optimizer by its method and settings, not by its name in the study."""
    training = run.pipeline.training
    method = format_optimizer_name(str(training.optimizer).rpartition(":")[2])
    settings = {"step": training.step, "iterations": training.iterations} | training.options
    explicit_settings = {key: value for key, value in settings.items() if value is not None}
    return f"{method} ({format_params(explicit_settings)})" if explicit_settings else method


def _describe_models(study: StudyResults) -> Iterator[TextFragment]:
    """Describe each model once, naming its datasets unless it ran on all of them."""
    datasets_by_description = defaultdict(list)
    for name, results in study.datasets.items():
        for row in results.tables["models"]:
            if row["status"] != "skipped":
                description = describe_model(row, results.config.models[row["model"]])
                datasets_by_description[description].append(format_identifier(name))
    descriptions_by_datasets = defaultdict(list)
    for description, dataset_names in datasets_by_description.items():
        descriptions_by_datasets[tuple(dataset_names)].append(description)
    for datasets in sorted(descriptions_by_datasets, key=len, reverse=True):
        models = format_list(descriptions_by_datasets[datasets], MAX_LISTED_NAMES)
        if len(datasets) == len(study.datasets):
            yield f"We evaluated {models}. "
        else:
            yield f"For {format_list(datasets, MAX_LISTED_NAMES)}, we evaluated {models}. "
