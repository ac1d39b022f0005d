"""The figure registry, and the worker processes that render its figures."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from in_process_study import InProcessStudy
from optimizer_grids import IRIS_PETALS, train_grid

from separatrix._workflow.process import build_python_command
from separatrix.reporting.plots import layout
from separatrix.reporting.plots.inputs import DataPlotInputs
from separatrix.reporting.plots.registry import FIGURES, render_figures
from separatrix.utils.io import load_pickle, save_pickle

requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="workers fork only on Linux")

KILLED_PARENT_SCRIPT = """
import os, signal
from separatrix.utils.processes import create_process_pool

pool = create_process_pool(2, int)
pool.submit(os.getpid).result()
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def study():
    figures = {"formats": ["pdf", "png", "svg"], "dpi": 50}
    content = {"datasets": {"d": IRIS_PETALS}, "validation": {"folds": 2}, "figures": figures}
    return InProcessStudy(content | {"models": ["logistic", "tree"]})


@pytest.fixture(scope="module")
def probe(study, tmp_path_factory):
    """The measurements of figure_worker_probe.py, with its figures and its stderr."""
    directory = tmp_path_factory.mktemp("probe")
    optimizers = {"gd": {"step": [0.1, 1]}}
    runs = train_grid(IRIS_PETALS, ["softmax"], optimizers, iterations=3, animate="softmax-gd")
    save_pickle(directory / "inputs.pickle", [study.data_inputs, study.model_inputs, runs])
    script = Path(__file__).with_name("figure_worker_probe.py")
    command = build_python_command(
        sys.executable, "-Walways::DeprecationWarning", script, directory
    )
    process = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    figures = load_pickle(directory / "figures.pickle")
    return json.loads(process.stdout) | {"figures": figures, "stderr": process.stderr}


def test_worker_time_is_included_in_the_resource_usage_of_children(probe):
    worker_seconds = [worker["cpu_seconds"] for worker in probe["workers"]]
    assert len(worker_seconds) == 2
    assert probe["children_cpu_seconds"] >= 0.99 * sum(worker_seconds) > 0


@requires_fork
def test_workers_import_no_modules(probe):
    assert [worker["new_modules"] for worker in probe["workers"]] == [[], []]


@requires_fork
def test_no_other_thread_runs_when_workers_fork(probe):
    assert "multi-threaded" not in probe["stderr"]


def test_workers_render_the_same_bytes_as_one_process(study, probe):
    [expected] = render_figures([study.data_inputs])
    assert probe["figures"][0] == expected


def test_workers_exit_when_their_parent_is_killed():
    # The workers inherit the output pipes, so this returns only after all of them have exited.
    command = [sys.executable, "-c", KILLED_PARENT_SCRIPT]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -9


def plot_class_counts(inputs):
    dataset = inputs.dataset
    table = pd.DataFrame({"class": dataset.schema.classes, "rows": dataset.class_counts})
    figure, (ax,) = layout.create_panels(["classes"])
    ax.bar(table["class"], table.rows)
    yield layout.FigureSpec("class_counts", figure, "Class counts", "Rows per class.", table)


def test_new_figure_needs_one_function_and_one_registration(study, monkeypatch):
    monkeypatch.setitem(FIGURES, DataPlotInputs, [plot_class_counts])
    [figure] = render_figures([study.data_inputs])
    assert (figure.name, figure.section) == ("class_counts", "data")
    assert list(figure.files) == ["pdf", "png", "svg", "csv"]
    assert figure.files["csv"].split() == [b"class,rows", b"versicolor,50", b"virginica,50"]
