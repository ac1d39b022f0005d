"""Provenance and the methods text give the versions of the libraries that a study brings in."""

import json
import os
from importlib.metadata import version
from pathlib import Path

from studies import make_dataset_config
from support import ROOT, make_mixed_frame

from separatrix._workflow.library_versions import find_library_versions
from separatrix.config.models import DEFAULT_MODELS

PLUGIN = """
import cost_helpers
from separatrix import traits

def squared(scores, labels):
    return (scores - labels) ** 2
"""


def install_package(directory, distribution, module, source):
    """Create the files that an installer would."""
    metadata_directory = directory / f"{distribution.replace('-', '_')}-3.4.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text(f"Name: {distribution}\nVersion: 3.4\n")
    (metadata_directory / "RECORD").write_text(f"{module}.py,,\n")
    (directory / f"{module}.py").write_text(source)


def test_default_models_add_no_library():
    assert find_library_versions([make_dataset_config(list(DEFAULT_MODELS))], Path.cwd()) == {}


def test_nested_estimators_and_plugin_imports_are_reported(workspace, tmp_path):
    packages = tmp_path / "site-packages"
    source = "from sklearn.tree import DecisionTreeClassifier as Booster"
    install_package(packages, "booster-cpu", "booster", source)
    install_package(packages, "unused", "unused", "")
    make_mixed_frame().to_csv(workspace.directory / "t.csv", index=False)
    (workspace.directory / "mine.py").write_text(PLUGIN)
    (workspace.directory / "cost_helpers.py").write_text("import math\nimport yaml\n")
    bagging = {
        "estimator": "sklearn.ensemble.BaggingClassifier",
        "params": {"estimator": {"estimator": "booster.Booster"}, "n_estimators": 2},
    }
    workspace.write_study(
        {
            "datasets": {"t": {"source": "t.csv", "target": "label"}},
            "plugins": ["mine.py"],
            "costs": [],
            "models": {"bagging": bagging, "own": {"cost": "squared"}},
            "validation": {"folds": 2, "importance_rows": 0},
        }
    )
    workspace.run(env={"PYTHONPATH": os.pathsep.join([str(packages), str(ROOT / "src")])})
    versions = json.loads((workspace.results / "provenance.json").read_text())["versions"]
    assert (versions["booster-cpu"], versions["PyYAML"]) == ("3.4", version("pyyaml"))
    assert "unused" not in versions
    expected = f", and with booster-cpu 3.4 and PyYAML {version('pyyaml')}."
    for file_name in ("paper/methods.md", "paper/methods.tex", "report.html"):
        assert expected in (workspace.results / file_name).read_text()
