"""Other installations: read-only ones, Windows, conda, modules, storage providers and Slurm."""

import re
import shutil
import sys

import pandas as pd
import yaml
from support import ROOT

from separatrix._workflow import conda_environment
from separatrix._workflow.code_fingerprint import (
    DynamicImports,
    compute_code_fingerprint,
    get_version,
)

STUDY = {"datasets": {"iris": {"source": "builtin:iris"}}, "costs": [], "models": ["majority"]}
# Not even root can create a directory under a file.
UNWRITABLE_HOME = {"HOME": "/dev/null/home", "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
FIT_ESTIMATORS = """
from sklearn.datasets import load_iris
import separatrix

X, y = load_iris(return_X_y=True)
for estimator in separatrix.LinearClassifier(l1=1e-3), separatrix.LinearClassifierCV(cv=2):
    assert estimator.fit(X, y == 0).score(X, y == 0) == 1
"""
BLOCK_UNIX_MODULES = """
import os, sys
for name in "fcntl grp pty pwd resource syslog termios tty".split():
    sys.modules[name] = None
del os.fork, os.getuid, os.killpg
"""
PREDICT = """
from separatrix.cli import main

table = sys.argv[1]
assert len(separatrix.load("results/study").model().predict(table)) == 150
main(["predict", "results/study/models/iris/logistic.model", table, "-o", "out.csv"])
"""
# As Snakedeploy writes it for the workflow catalog.
DEPLOYED_SNAKEFILE = f"""
configfile: "config/config.yaml"

module separatrix:
    snakefile: {str(ROOT / "workflow/Snakefile")!r}
    config: config

use rule * from separatrix
"""
STORAGE_STUB = """
from snakemake_interface_storage_plugins import storage_object, storage_provider

class StorageProvider(storage_provider.StorageProviderBase): pass
class StorageObject(storage_object.StorageObjectRead, storage_object.StorageObjectWrite): pass

StorageProvider.__abstractmethods__ = frozenset()
"""
# Prints the runtime of each submission on its last attempt, and submits nothing.
SLURM_STUB = """
from snakemake.cli import main
from snakemake.executors.dryrun import Executor

run_job = Executor.run_job

def print_runtime(self, job):
    members = list(job.jobs) if job.is_group() else [job]
    job.attempt = 3
    print("submitted", members[0].rule.name, len(members), job.resources.get("runtime", 0))
    run_job(self, job)

Executor.run_job = print_runtime
main()
"""


def test_prediction_and_estimators_need_no_unix_module(workspace):
    shutil.unpack_archive(ROOT / "tests/fixtures/format2/finished_study.zip", workspace.directory)
    table = ROOT / "data/builtin/iris.csv.gz"
    workspace.call([sys.executable, "-c", BLOCK_UNIX_MODULES + FIT_ESTIMATORS + PREDICT, table])
    predictions = pd.read_csv(workspace.directory / "out.csv").prediction
    assert (predictions == pd.read_csv(table).species).mean() > 0.95


def test_estimators_fit_without_a_writable_cache(workspace):
    package = workspace.directory / "separatrix"
    shutil.copytree(ROOT / "src/separatrix", package, ignore=shutil.ignore_patterns("__pycache__"))
    for init_file in list(package.rglob("__init__.py")):
        (init_file.parent / "__pycache__").touch()
    check = "assert separatrix.__file__.startswith(os.getcwd()) and 'numba' in sys.modules"
    program = f"import os, sys\n{FIT_ESTIMATORS}{check}"
    workspace.call([sys.executable, "-c", program], env=UNWRITABLE_HOME)


def test_a_study_runs_without_a_writable_home(workspace):
    workspace.write_study(STUDY)
    workspace.run("results/study/tables/datasets.csv", env=UNWRITABLE_HOME)
    assert "report.html" in workspace.run_separatrix("run", "study.yaml", env=UNWRITABLE_HOME)


def test_the_conda_environment_is_generated_from_the_lock_file():
    stored = conda_environment.ENVIRONMENT_FILE.read_text()
    assert stored == conda_environment.render_environment(), "Run `make environment`."
    assert "pyyaml==" in stored and "pytest==" not in stored


def test_under_conda_the_fingerprint_has_the_environments_versions(tmp_path):
    (script := tmp_path / "script.py").write_text("import numpy, python_calamine")

    def compute_fingerprint(environment_file):
        no_imports = DynamicImports(frozenset(), frozenset())
        return compute_code_fingerprint(script, no_imports, tmp_path, environment_file)

    numpy_pin = f"- numpy=={get_version('numpy')}\n"
    (same := tmp_path / "same.yaml").write_text(
        f"{numpy_pin}- python-calamine=={get_version('python-calamine')}"
    )
    (older := tmp_path / "older.yaml").write_text(f"{numpy_pin}- python-calamine==0.1")
    assert compute_fingerprint(None) == compute_fingerprint(same) != compute_fingerprint(older)


def test_a_deployed_module_replaces_its_study_with_a_whole_config_file(workspace):
    shutil.copytree(ROOT / "config", workspace.directory / "config")
    (workspace.directory / "Snakefile").write_text(DEPLOYED_SNAKEFILE)

    def count_planned_datasets(study):
        workspace.write_study(study)
        flags = ["--dry-run", "--quiet", "rules", "--configfile", "study.yaml"]
        plan = workspace.call([sys.executable, "-m", "snakemake", *flags])
        return int(re.search(r"^read +(\d+)$", plan, re.M)[1])

    assert count_planned_datasets(STUDY) == 1
    default_datasets = yaml.safe_load((ROOT / "config/config.yaml").read_text())["datasets"]
    assert count_planned_datasets({"costs": [], "models": ["tree"]}) == len(default_datasets)


def test_a_storage_provider_is_refused_by_name(workspace):
    plugin = workspace.directory / "snakemake_storage_plugin_stub"
    plugin.mkdir()
    (plugin / "__init__.py").write_text(STORAGE_STUB)
    workspace.write_study(STUDY)
    flags = ["--default-storage-provider", "stub", "--default-storage-prefix", "bucket"]
    workspace.run(*flags, succeeds=False)
    assert "--default-storage-provider is not supported" in workspace.output
    assert "Traceback" not in workspace.output


def test_no_slurm_submission_exceeds_a_day(workspace):
    # Only a file's size matters to the plan. This is about 100,000 rows of 30 columns.
    with (workspace.directory / "large.csv").open("wb") as table:
        table.truncate(20_000_000)
    workspace.write_study(
        {
            "datasets": {
                "large": {"source": "large.csv", "target": "label"},
                "iris": {"source": "builtin:iris"},
            },
            "models": ["logistic", "tree"],
            "validation": {"permutations": 999},
        }
    )
    flags = ["--dry-run", "--quiet", "host", "--profile", str(ROOT / "profiles/slurm")]
    arguments = workspace.build_snakemake_command(*flags)[3:]
    plan = workspace.call([sys.executable, "-c", SLURM_STUB, *arguments])
    submissions = pd.DataFrame(
        re.findall(r"^submitted (\w+) (\d+) (\d+)$", plan, re.M),
        columns=["rule", "job_count", "minutes"],
    ).astype({"job_count": int, "minutes": int})
    assert submissions.minutes.max() == 24 * 60
    job_counts = submissions.groupby("rule").job_count.agg(["min", "max"])
    assert job_counts.loc["run_permutation_test"].tolist() == [1, 4]
    assert job_counts["max"]["train"] > 10
