"""Times each kind of study on a small and a large table, through the CLI and the Python API."""

import shutil
from functools import partial

from studies import (
    SEPARATRIX,
    enter_temporary_directory,
    make_mixed_table,
    time_command,
    write_study,
)
from timing import format_duration, print_heading, print_row, time_once

import separatrix

UNPENALIZED_MODEL = {"cost": "softmax", "l2": 0}
STUDIES = {
    "contrast, threshold, recalibration, subgroups, learning curve": {
        "models": {"full": UNPENALIZED_MODEL, "base": UNPENALIZED_MODEL | {"drop": ["number 0"]}},
        "validation": {
            "contrasts": [["full", "base"]],
            "threshold": "youden",
            "recalibrate": True,
            "subgroups": ["category 12"],
            "learning_curve": True,
        },
    },
    "lasso, and select, over time": {
        "models": {"lasso": None, "few": {"cost": "softmax", "select": 5}},
        "validation": {"time": "day"},
    },
    "20 permutations": {
        "models": {"ridge": {"cost": "softmax"}},
        "validation": {"permutations": 20},
    },
    "the default models": {},
}


def time_studies(row_count):
    """Return the seconds through the CLI and through the Python API, by row title."""
    frame = make_mixed_table(row_count)
    frame["label"] = frame["label"] == "high"
    frame.to_csv("table.csv", index=False)
    datasets = {"table": {"source": "table.csv", "target": "label"}}
    seconds = {}
    for title, settings in STUDIES.items():
        study = settings | {"costs": [], "name": "study"}
        study_file = write_study("study", datasets=datasets, **study)
        shutil.rmtree("results", ignore_errors=True)
        cli_seconds = time_command(*SEPARATRIX, "run", study_file)
        shutil.rmtree("results")
        api_seconds, results = time_once(partial(separatrix.run, frame, target="label", **study))
        seconds[title] = [cli_seconds, api_seconds]

    # The last study has the default models.
    model_path = next(results.folder.glob("models/*/average.model"))
    cli_seconds = time_command(*SEPARATRIX, "predict", model_path, "table.csv", "-o", "out.csv")
    api_seconds, _ = time_once(partial(results.model("average").predict, frame))
    return seconds | {"predicting as many rows": [cli_seconds, api_seconds]}


def run_benchmark(row_counts=(200, 200_000)):
    columns = [
        f"{row_count:,} rows, {interface}"
        for row_count in row_counts
        for interface in ("command", "Python")
    ]
    print_heading("Kinds of study", "study", *columns)
    seconds_by_title = {}
    for row_count in row_counts:
        with enter_temporary_directory():
            for title, seconds in time_studies(row_count).items():
                seconds_by_title.setdefault(title, []).extend(seconds)
    for title, seconds in seconds_by_title.items():
        print_row(title, *map(format_duration, seconds))
