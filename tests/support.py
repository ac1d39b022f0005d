"""Small datasets, and a directory in which to run the real workflow."""

import hashlib
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.models.linear.training_data import TrainingData, add_bias_column
from separatrix.preprocessing.config import PreprocessingConfig
from separatrix.preprocessing.preprocessor import Preprocessor

ROOT = Path(__file__).parents[1]
REPRODUCIBLE_DIRECTORIES = ("tables", "histories", "figures", "predictions", "paper")


def read_test_dataset(path, target=-1, roles=None, layout=None, **column_settings):
    read_options, split_columns = ReadOptions(**layout or {}), SplitColumns(**roles or {})
    column_config = ColumnConfig(target, **column_settings)
    return read_dataset(Path(path), read_options, column_config, split_columns)


@cache
def load_built_in_dataset(name):
    return read_test_dataset(ROOT / "data" / "builtin" / f"{name}.csv.gz")


@cache
def load_training_data(name):
    """A built-in dataset, standardized."""
    dataset = load_built_in_dataset(name)
    all_indices = np.arange(len(dataset.classes))
    preprocessor = Preprocessor.fit(
        dataset.values, all_indices, dataset.schema.features, PreprocessingConfig()
    )
    design = preprocessor.transform(dataset.values)
    return TrainingData(design, dataset.classes, dataset.class_count)


def make_noisy_training_data(seed, row_count=120, feature_count=4, class_count=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    scores = X @ rng.normal(size=(feature_count, class_count))
    y = (scores + rng.gumbel(size=(row_count, class_count))).argmax(1)
    return TrainingData(add_bias_column(X), y, class_count)


def make_mixed_frame(seed=0, row_count=150, labels=("no", "yes"), with_missing=True):
    """Two numeric columns on different scales, and a categorical one."""
    rng = np.random.default_rng(seed)
    classes = np.arange(row_count) % len(labels)
    size = classes + rng.normal(size=row_count)
    weight = 1000 + 300 * rng.normal(size=row_count) - 100 * classes
    colour_codes = (classes + rng.poisson(0.7, row_count)) % 3
    frame = pd.DataFrame(
        {
            "size": size.round(3),
            "weight": weight.round(1),
            "colour": np.array(["red", "green", "blue"])[colour_codes],
            "label": np.array(labels)[classes],
        }
    )
    if with_missing:
        frame.loc[3::17, "size"] = np.nan
        frame.loc[5::23, "colour"] = np.nan
    return frame


class Workspace:
    """A working directory in which the real workflow runs."""

    def __init__(self, directory, workflow_root=ROOT, name="study"):
        self.directory, self.workflow_root, self.name = directory, workflow_root, name
        directory.mkdir(parents=True, exist_ok=True)

    @property
    def results(self):
        return self.directory / "results" / self.name

    def write_study(self, study):
        (self.directory / f"{self.name}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))

    def build_snakemake_command(self, *flags):
        files = ["-s", self.workflow_root / "Snakefile", "--configfile", f"{self.name}.yaml"]
        return [sys.executable, "-m", "snakemake", *flags, *map(str, files)]

    def call(self, command, succeeds=True, env=None, cwd=None, **options):
        process = subprocess.run(
            command,
            cwd=cwd or self.directory,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )
        output = process.stdout + process.stderr
        assert (process.returncode == 0) == succeeds, output[-4000:]
        return output

    def run_separatrix(self, *arguments, **options):
        return self.call([sys.executable, "-m", "separatrix", *map(str, arguments)], **options)

    def run(self, *flags, **options):
        """Run the study, and return the names of the jobs that ran."""
        before = self.read_manifests()
        self.output = self.call(self.build_snakemake_command(*flags), **options)
        return {name for name, text in self.read_manifests().items() if before.get(name) != text}

    def read_table(self, name, **options):
        return pd.read_csv(self.results / "tables" / f"{name}.csv", **options)

    def hash_results(self):
        paths = (*(self.results / name).rglob("*") for name in REPRODUCIBLE_DIRECTORIES)
        return {
            path.relative_to(self.results).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in paths
            # A killed Snakemake may not have written its marker.
            if path.is_file() and path.name != ".snakemake_timestamp"
        }

    def read_manifests(self):
        """The text of each job's manifest, by job name."""
        directory = self.results / "receipts"
        return {
            path.relative_to(directory).as_posix().removesuffix(".json"): path.read_text()
            for path in directory.rglob("[!.]*.json")
        }
