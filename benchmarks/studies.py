"""End-to-end benchmarks of whole studies, run as subprocesses."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from cases import generate_dataset, get_test_data_path
from timing import (
    format_duration,
    format_ratio,
    print_heading,
    print_row,
    time_interleaved,
    time_once,
)

from separatrix.paths import BUILT_IN_DATA, HOME

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
SEPARATRIX = [sys.executable, "-m", "separatrix"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]


@contextmanager
def enter_temporary_directory():
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        yield


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr[-3000:])
    return process.stdout


def time_command(*command):
    seconds, _ = time_once(partial(run_command, *command))
    return seconds


def write_study(name, /, **study):
    Path(f"{name}.yaml").write_text(json.dumps(study))
    return f"{name}.yaml"


def read_job_timings(study_name):
    """Return each job's timing record, by the tuple of its rule and wildcards."""
    directory = Path("results", study_name, "timings")
    return {
        path.relative_to(directory).with_suffix("").parts: json.loads(path.read_text())
        for path in directory.rglob("*.json")
    }


def sum_stage_seconds(study_name):
    """Sum CPU seconds by rule; for `train` also by optimizer, and for `evaluate` by model."""
    seconds = Counter()
    for (rule, *wildcards), timing in read_job_timings(study_name).items():
        if rule == "train":
            stage = f"train: {wildcards[-1].partition('-')[2]}"
        elif rule == "evaluate":
            stage = f"evaluate: {wildcards[-1]}"
        else:
            stage = rule
        seconds[stage] += timing["cpu_seconds"]
    return seconds


def run_spam_study(models):
    """Return the best accuracy."""
    shutil.rmtree("results", ignore_errors=True)
    datasets = {"spam": {"source": "spam.csv", "target": "type"}}
    run_command(*SEPARATRIX, "run", write_study("spam", datasets=datasets, costs=[], models=models))
    summary = pd.read_csv("results/spam/tables/summary.csv")
    return summary.query("metric == 'accuracy'")["mean"].max()


def run_mljar_study():
    """Return the best accuracy."""
    shutil.rmtree("mljar", ignore_errors=True)
    python = BENCHMARK_DIRECTORY / ".peers/bin/python"
    output = run_command(python, BENCHMARK_DIRECTORY / "mljar_study.py")
    return float(output.split()[-1])


def compare_with_mljar():
    print_heading(
        "Spam from CSV to report",
        "models",
        "Separatrix",
        "mljar",
        "speed-up",
        "best accuracy: Separatrix, mljar",
    )
    model_names = ["majority", "logistic", "tree", "forest", "neighbours"]
    variants = {
        "tuned, as by default": partial(run_spam_study, {name: {} for name in model_names}),
        "untuned, as mljar's": partial(
            run_spam_study, {name: {"tune": {}} for name in model_names}
        ),
    }
    with enter_temporary_directory():
        pd.read_csv(BUILT_IN_DATA / "spam.csv.gz").to_csv("spam.csv", index=False)
        seconds, accuracies = time_interleaved(
            variants | {"mljar": run_mljar_study}, round_count=3, timeout=300
        )
    for name in variants:
        print_row(
            name,
            format_duration(seconds[name]),
            format_duration(seconds["mljar"]),
            format_ratio(seconds["mljar"] / seconds[name]),
            f"{accuracies[name]:.3f}, {accuracies['mljar']:.3f}",
        )


def make_mixed_table(row_count):
    """Return 12 numeric and 8 categorical columns with 2% missing, an id, a date and a label."""
    X, y = generate_dataset(row_count, 20, 3)
    table = pd.DataFrame(X[:, :12].round(3)).add_prefix("number ")
    for column, category_count in enumerate([2, 3, 4, 5, 8, 12, 20, 40], 12):
        labels = [f"level {index}" for index in range(category_count)]
        table[f"category {column}"] = pd.qcut(X[:, column], category_count, labels=labels)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.02)
    return table.assign(
        id=[f"C{index:06}" for index in range(row_count)],
        day=pd.to_datetime(18_000 + np.arange(row_count) % 900, unit="D"),
        label=np.array(["low", "mid", "high"])[y],
    )


def benchmark_accuracy():
    """Compare the default models with the CatBoost scores that come with the suite."""
    references = json.loads(get_test_data_path("suite.json").read_text())
    datasets = {
        name: {"source": str(get_test_data_path("suite", f"{name}.csv.gz")), "target": "label"}
        for name in references
    }
    with enter_temporary_directory():
        study = write_study("suite", datasets=datasets, validation={"importance_rows": 0})
        run_command(*SEPARATRIX, "run", study, "results/suite/tables/summary.csv")
        summary = pd.read_csv("results/suite/tables/summary.csv")
        comparisons = pd.read_csv("results/suite/tables/comparisons.csv")
    aucs = summary.query("metric == 'roc_auc'").set_index(["dataset", "model"])["mean"]
    recommended_first = comparisons.sort_values("recommended", kind="stable", ascending=False)
    recommended = recommended_first.groupby("dataset").model.first()
    print_heading("Held-out ROC AUC", "table", "recommended", "its AUC", "average", "CatBoost")
    rows = []
    for name, reference in references.items():
        row = [aucs[name, recommended[name]], aucs[name, "average"], reference["catboost_roc_auc"]]
        print_row(name, recommended[name], *(f"{auc:.3f}" for auc in row))
        rows.append(row)
    print_row("mean", "", *(f"{auc:.4f}" for auc in np.mean(rows, axis=0)))
    other_models = comparisons[comparisons.model != comparisons.best]
    not_worse_count = (other_models.verdict != "worse").sum()
    print(f"\n{not_worse_count} of {len(other_models)} other models are not shown to be worse.")


def benchmark_stages():
    default_command = [*SNAKEMAKE, "-s", HOME / "Snakefile"]
    one_rule_command = [*SNAKEMAKE, "-s", "one.smk", "--cores", "2"]
    with enter_temporary_directory():
        wall_seconds = {"default": time_command(*default_command)}

        Path("one.smk").write_text('rule one:\n    output: "one"\n    shell: "touch {output}"\n')
        run_command(*one_rule_command)
        up_to_date_seconds, _ = time_interleaved(
            {
                "default": partial(run_command, *default_command),
                "one rule": partial(run_command, *one_rule_command),
            }
        )

        make_mixed_table(50_000).to_csv("mixed.csv", index=False)
        mixed_study = write_study(
            "mixed",
            datasets={"mixed": {"source": "mixed.csv", "target": "label"}},
            predict={"all": {"source": "mixed.csv"}},
        )
        wall_seconds["mixed"] = time_command(*SEPARATRIX, "run", mixed_study)
        stage_seconds = [sum_stage_seconds(study_name) for study_name in wall_seconds]

        datasets = {f"iris {index}": {"source": "builtin:iris"} for index in range(100)}
        large_study = write_study("many", datasets=datasets)
        dry_run_seconds = time_command(*SEPARATRIX, "run", large_study, "--dry-run")

    print_heading("Nothing to do", "default study", "one-rule Snakefile", "ratio")
    print_row(
        *map(format_duration, up_to_date_seconds.values()),
        format_ratio(up_to_date_seconds["default"] / up_to_date_seconds["one rule"]),
    )
    print(
        "\nA dry run of 100 datasets with the full grid and all models takes "
        f"{format_duration(dry_run_seconds)}."
    )
    print_heading("Processor seconds by stage", "stage", "default study", "50,000 mixed rows")
    for stage in sorted({*seconds for seconds in stage_seconds}):
        cells = [f"{seconds[stage]:.1f}" if stage in seconds else "" for seconds in stage_seconds]
        print_row(stage, *cells)
    totals = [f"**{seconds:.0f}**" for seconds in wall_seconds.values()]
    print_row("**whole run, wall clock**", *totals)


def benchmark_scaling():
    print_heading(
        "Scaling, CSV with 100 features to report",
        "rows",
        "time",
        "peak of any job",
        "peak of a training job",
        "ratio to the matrix size",
    )
    for row_count in (100_000, 1_000_000):
        with enter_temporary_directory():
            X, y = generate_dataset(row_count, 100)
            columns = {f"x{index}": column for index, column in enumerate(X.T.round(4))}
            pyarrow.csv.write_csv(pa.table(columns | {"label": y}), "tall.csv")
            study = write_study(
                "tall",
                datasets={"tall": {"source": "tall.csv", "target": "label"}},
                costs=["softmax"],
                optimizers=["lbfgs", "newton"],
                models=["logistic"],
            )
            seconds = time_command(*SEPARATRIX, "run", study)
            peaks = {job: timing["peak_mb"] for job, timing in read_job_timings("tall").items()}
        training_peak = max(peak for (rule, *_), peak in peaks.items() if rule == "train")
        print_row(
            f"{row_count:,}",
            format_duration(seconds),
            f"{max(peaks.values()):,} MB",
            f"{training_peak:,} MB",
            format_ratio(training_peak / (X.nbytes / 2**20)),
        )
