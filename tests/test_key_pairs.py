"""Each compatible pair of settings runs with the default models, through to the report.

SEPARATRIX_PAIRS_SEED selects other combinations and other data.
"""

import json
import os
from dataclasses import fields
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from covering_array import build_covering_array, list_required_pairs
from markupsafe import escape
from scipy.special import expit
from stages import run_model_stages

from separatrix import StudyError
from separatrix.config.models import DEFAULT_MODELS
from separatrix.config.resolution import resolve_study
from separatrix.model_selection.config import ValidationConfig
from separatrix.model_selection.split_config import SplitConfig
from separatrix.model_selection.splitters import draw_grid_split
from separatrix.optimizer_benchmark.comparison import compare_optimizers
from separatrix.optimizer_benchmark.training import train_run
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.reporting.html.rendering import render_report
from separatrix.reporting.manuscript.analysis_tables import ANALYSIS_TABLE_FORMATTERS
from separatrix.reporting.manuscript.files import render_manuscript_files
from separatrix.reporting.plots.inputs import (
    AnalysisPlotInputs,
    DataPlotInputs,
    ModelPlotInputs,
    RunPlotInputs,
)
from separatrix.reporting.plots.registry import render_figures
from separatrix.reporting.provenance import build_provenance
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.reporting.tables.dataset_summary import summarize_dataset

SEED = int(os.environ.get("SEPARATRIX_PAIRS_SEED", "0"))
ROW_COUNT = 90
SHARED_SETTINGS = {
    "costs": [],
    "optimizers": {"gd": {"step": 0.01, "iterations": 20}},
    "figures": {"formats": ["pdf"], "dpi": 50},
}
# The values to try besides the default, by the key's path in an entry of `datasets`. The studies
# that set a key take its values in turn: pairs of all values would need a third more studies.
VALUES = {
    "target": ["grade"],  # which has three classes
    "classes": [["yes", "no"]],
    "columns": [["size", "weight"]],  # two-dimensional data has figures of its own
    "categorical": [["dose"]],
    "text": [["remark"]],
    "divide_by": [10],
    "costs": [["softmax", "hinge"]],
    "prepare.fill": ["iterative"],
    "prepare.missing_indicator": [True, False],
    "prepare.scale": ["none"],
    "prepare.degree": [2],
    "prepare.transform": ["log", "clr"],
    "prepare.select": [2],
    "prepare.dense": [True],
    "validation.folds": [3],
    "validation.repeats": [2],
    "validation.inner_folds": [3],
    "validation.stratify": [False],
    "validation.split_seed": [7],
    "validation.group": ["family"],
    "validation.group_copies": [False],
    "validation.time": ["day"],
    "validation.holdout": [0.3],
    "validation.fold_column": ["site"],
    "validation.test_file": ["test.csv"],
    "validation.metric": ["log_loss", "roc_auc"],
    "validation.margin": [0],
    "validation.positive": ["no"],
    "validation.importance_rows": [0],
    "validation.contrasts": [[["forest", "linear_svm"]]],
    "validation.threshold": [0.3, "youden"],
    "validation.recalibrate": [True],
    "validation.subgroups": [["colour", "size"]],
    "validation.reference": [{"colour": "red"}],
    "validation.focus": [["tree", "rbf_svm"]],
    "validation.learning_curve": [True],
    "validation.permutations": [1],
    "figures.width": ["85mm"],
}
REFUSED_PAIRS = [
    ("validation.holdout", "validation.fold_column"),
    ("validation.holdout", "validation.test_file"),
    ("validation.fold_column", "validation.test_file"),
    ("validation.time", "validation.fold_column"),
    ("validation.time", "validation.repeats"),
    ("target", "validation.threshold"),
    ("target", "validation.recalibrate"),
    ("columns", "validation.reference"),
]
LEVEL_COUNTS = dict.fromkeys(VALUES, 2)
CONFLICTS = set(map(frozenset, REFUSED_PAIRS))
# A file has one of these only if a setting names it.
OPTIONAL_COLUMNS = ["label", "grade", "remark", "family", "day", "site"]


def make_frame(seed):
    rng, indices = np.random.default_rng(seed), np.arange(ROW_COUNT)
    size, weight = rng.lognormal(0, 0.5, (2, ROW_COUNT))
    is_positive = rng.random(ROW_COUNT) < expit(3 * np.log(size) - 2 * np.log(weight) - 0.5)
    labels = np.where(is_positive, "yes", "no")
    words = ["mild", "pain", "at", "rest", "severe", "none"]
    frame = pd.DataFrame(
        {
            "size": np.where(indices % 9, size, np.nan),
            "weight": 10 * weight,
            "dose": rng.integers(0, 4, ROW_COUNT),
            "colour": rng.choice(["red", "green", "blue", ""], ROW_COUNT, p=[0.3, 0.4, 0.27, 0.03]),
            "remark": [" ".join(rng.choice(words, 4)) for _ in indices],
            "family": indices // 2,
            "day": np.datetime64("2024-01-01") + indices // 3,
            "site": np.array(["north", "south"])[indices // 2 % 2],
            "label": labels,
            "grade": np.where(rng.random(ROW_COUNT) < 0.25, "maybe", labels),
        }
    )
    return pd.concat([frame, frame.iloc[:2]])  # with duplicate rows


def write_dataset(directory, settings):
    """Write the files of one dataset, and return its entry in the study."""
    # Two folds stand in for the default counts, to save time.
    entry = {
        "source": "data.csv",
        "target": "label",
        "validation": {"folds": 2, "inner_folds": 2},
    }
    for path, value in settings.items():
        section, _, key = path.rpartition(".")
        (entry.setdefault(section, {}) if section else entry)[key] = value
    unused_columns = [column for column in OPTIONAL_COLUMNS if column not in json.dumps(entry)]
    make_frame(SEED).drop(columns=unused_columns).to_csv(directory / entry["source"], index=False)
    test_frame = make_frame(SEED + 1)
    test_frame = test_frame.assign(
        family=test_frame.family + ROW_COUNT, day=test_frame.day + pd.Timedelta(days=ROW_COUNT)
    )
    test_frame.to_csv(directory / "test.csv", index=False)
    return entry


@pytest.fixture(scope="module")
def covering_array():
    return build_covering_array(LEVEL_COUNTS, CONFLICTS, SEED)


def test_every_key_of_prepare_and_validation_is_varied():
    keys = {f"prepare.{field.name}" for field in fields(PreprocessingConfig)}
    keys |= {f"validation.{field.name}" for field in fields(SplitConfig) + fields(ValidationConfig)}
    assert keys - VALUES.keys() == {"validation.test_sha256"}


def test_covering_array_has_every_compatible_pair(covering_array):
    for pair in list_required_pairs(LEVEL_COUNTS, CONFLICTS):
        assert any(set(pair) <= row.items() for row in covering_array), pair


@pytest.mark.parametrize("keys", REFUSED_PAIRS, ids="+".join)
def test_incompatible_pair_raises_a_study_error_that_names_a_key(keys, tmp_path):
    entry = write_dataset(tmp_path, {key: VALUES[key][0] for key in keys})
    with pytest.raises(StudyError, match=keys[1].rpartition(".")[2]):
        run_all_stages(tmp_path, entry)


def test_compatible_pairs_reach_the_report(covering_array, tmp_path, subtests):
    value_cycles = {key: cycle(values) for key, values in VALUES.items()}
    for index, levels in enumerate(covering_array):
        (directory := tmp_path / str(index)).mkdir()
        settings = {key: next(value_cycles[key]) for key, level in levels.items() if level}
        entry = write_dataset(directory, settings)
        with subtests.test(json.dumps(entry)):
            check_study(directory, entry)


def check_study(directory, entry):
    stages, study, figures, report = run_all_stages(directory, entry)
    assert stages.evaluations.models.keys() == DEFAULT_MODELS.keys()
    # An exception in a fit does not stop the study, but fails the model or a candidate.
    for name, result in stages.evaluations.models.items():
        assert result.has_model or result.status == "skipped", (name, result.note)
        # The largest n_neighbors can exceed the rows of an inner fold.
        assert name == "neighbours" or not result.grid_error, (name, result.grid_error)
    has_subgroup_figure = any(figure.name == "subgroups" for figure in figures)
    assert has_subgroup_figure == ("subgroups" in entry["validation"])
    assert escape(stages.comparison.answer) in report
    assert "We evaluated" in render_manuscript_files(study)["methods.tex"]
    for format_table in ANALYSIS_TABLE_FORMATTERS.values():
        table = format_table(stages.analysis)
        assert {len(row) for row in table.rows} <= {len(table.header)}
    predictor = stages.load_predictor(stages.comparison.recommended_model)
    assert len(predictor.predict(directory / "test.csv")) == len(make_frame(SEED))


def run_all_stages(directory, entry):
    """Run them in this process: the workflow's scheduling would double the time."""
    content = SHARED_SETTINGS | {"datasets": {"t": entry}}
    study_config = resolve_study(content, "study", directory, True)
    config, style = study_config.datasets["t"], study_config.dataset_figure_configs["t"]
    stages = run_model_stages(config, directory)
    dataset = stages.evaluations.dataset
    model_inputs = ModelPlotInputs("t", dataset, style, stages.evaluations, stages.comparison)
    plot_inputs = [
        DataPlotInputs("t", dataset, style, model_inputs),
        model_inputs,
        AnalysisPlotInputs("t", dataset, style, stages.analysis, list(config.models)),
    ]
    optimizer_comparison = None
    if config.runs:
        split = draw_grid_split(dataset, config.grid.split_config, 0)
        runs = [train_run(dataset, split, run, config.grid, 0) for run in config.runs.values()]
        optimizer_comparison = compare_optimizers(runs, [])
        plot_inputs.append(RunPlotInputs("t", dataset, style, runs, [], split, all_rows=False))
    figures = render_figures(plot_inputs)
    results = DatasetResults(
        config, summarize_dataset(dataset), optimizer_comparison, stages.comparison, stages.analysis
    )
    study = StudyResults({"t": results}, None, [])
    provenance = build_provenance("study", study, {"t": {"source": ""}}, {"t": style}, {}, "")
    return stages, study, figures, render_report(study, {"t": figures}, [], provenance, None)
