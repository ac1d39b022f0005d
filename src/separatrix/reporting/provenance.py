"""Builds provenance.json: data hashes, resolved settings, versions and the code revision."""

import json
import platform
import subprocess
from dataclasses import asdict
from importlib import metadata
from typing import Any

from separatrix import paths
from separatrix.config.figures import FigureConfig
from separatrix.config.study import PredictionConfig
from separatrix.reporting.resolved_config import build_resolved_config
from separatrix.reporting.study_summary import StudyResults
from separatrix.version import __version__

_LIBRARIES = (
    "numpy",
    "autograd",
    "scipy",
    "scikit-learn",
    "numba",
    "pandas",
    "pyarrow",
    "matplotlib",
    "seaborn",
)


def build_provenance(
    study_name: str,
    study: StudyResults,
    hashes: dict[str, dict[str, str]],
    figure_configs: dict[str, FigureConfig],
    predictions: dict[str, PredictionConfig],
    snakemake_version: str,
) -> dict[str, Any]:
    """Build the content of provenance.json.

    Parameters
    ----------
    study_name : str
        The name of the study.
    study : StudyResults
        The results of all datasets.
    hashes : dict of str to dict
        By dataset, the SHA-256 of its `source`, and of any `test_file` and `labels`.
    figure_configs : dict of str to FigureConfig
        The figure settings, by dataset.
    predictions : dict of str to PredictionConfig
        The study's `predict` section.
    snakemake_version : str
        The version that ran the workflow, which a job's environment may not contain.

    Returns
    -------
    dict
        Its keys are a stored format.
    """
    return {
        "study": study_name,
        "revision": _get_revision(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {
            "separatrix": __version__,
            "snakemake": snakemake_version,
            "python": platform.python_version(),
            **{library: metadata.version(library) for library in _LIBRARIES},
            **study.library_versions,
        },
        "data": {
            dataset: {
                "source": results.config.source.source,
                "sha256": hashes[dataset]["source"],
                "test_file_sha256": hashes[dataset].get("test_file"),
                "labels_sha256": hashes[dataset].get("labels"),
            }
            for dataset, results in study.datasets.items()
        },
        "settings": {
            "datasets": {
                dataset: build_resolved_config(results)
                | {"figures": asdict(figure_configs[dataset])}
                for dataset, results in study.datasets.items()
            },
            "predict": {
                name: {
                    "dataset": prediction.dataset,
                    "model": prediction.model,
                    "source": asdict(prediction.source),
                    "layout": prediction.read_options,
                }
                for name, prediction in predictions.items()
            },
        },
    }


def _get_revision() -> str:
    """Return the commit of the clone or of the installed package, or else the release."""
    if (paths.HOME / ".git").exists():
        command = ["git", "-C", str(paths.HOME), "describe", "--always", "--dirty", "--abbrev=40"]
        try:
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
        except OSError, subprocess.CalledProcessError:
            pass  # a cluster node may lack git
    for distribution in metadata.distributions(name="separatrix"):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if vcs_info := origin.get("vcs_info"):
            return vcs_info["commit_id"]
    return f"release {__version__}"
