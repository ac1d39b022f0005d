"""Loads an estimator that skops stored, allowing only safe types and those that a user trusts."""

import io
import json
import sys
import zipfile
from collections.abc import Collection
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

lazy import skops.io

from separatrix import paths
from separatrix.errors import StudyError, format_exception, format_quoted_names, require
from separatrix.models.estimator_spec import MOVED_ESTIMATORS
from separatrix.models.registry import BOOSTING
from separatrix.utils.io import read_json

type TrustedTypes = Collection[str] | Literal[True]

# Data structures and losses inside scikit-learn's classifiers, which skops does not trust.
_TRUSTED_PREFIXES = (
    "sklearn.tree._tree.Tree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._dist_metrics.",
    "sklearn._loss.",
    "sklearn.linear_model._sgd_fast.",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.calibration._",
)
# The contents of a container, including a defaultdict's factory, are checked separately.
_SAFE_TYPES = {
    "builtins.dict",
    "builtins.frozenset",
    "builtins.range",
    "collections.Counter",
    "collections.OrderedDict",
    "collections.defaultdict",
    "numpy.dtype",
    "types.SimpleNamespace",
    "sklearn.utils._bunch.Bunch",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "separatrix.estimator.LinearClassifier",
    "separatrix.estimator_cv.LinearClassifierCV",
    BOOSTING,
}


def load_estimator(
    content: bytes, sklearn_version: str, trust: TrustedTypes, model_path: Path
) -> Any:
    """Load the bytes of a skops file that scikit-learn `sklearn_version` fitted.

    Parameters
    ----------
    trust : collection of str, or True
        Additional types or packages to allow. True allows any.
    model_path : pathlib.Path
        The saved model's file, near which a trusted module is searched for.
    """
    content = _migrate_class_paths(content)
    unlisted_types = skops.io.get_untrusted_types(data=content)
    custom_types = [name for name in unlisted_types if name not in _SAFE_TYPES]
    if trust is not True:
        trusted_names = [trust] if isinstance(trust, str) else trust
        prefixes = (*_TRUSTED_PREFIXES, *(f"{name}." for name in trusted_names))
        untrusted_types = [name for name in custom_types if not f"{name}.".startswith(prefixes)]
        require(
            not untrusted_types,
            f"it is built from {format_quoted_names(untrusted_types)}, which could run code. "
            "If you trust the file, name each, or its package, with --trust.",
        )
    for module in sorted({name.partition(".")[0] for name in custom_types}):
        _make_importable(module, model_path)
    try:
        return skops.io.loads(content, trusted=unlisted_types)
    except Exception as error:  # another version's internals can differ in any way
        raise StudyError(
            f"its estimator does not load ({format_exception(error)}). It was fitted with "
            f"scikit-learn {sklearn_version}: install that version, or run the study again."
        ) from None


def _migrate_class_paths(content: bytes) -> bytes:
    """Rewrite the stored path of each class in MOVED_ESTIMATORS. The trust check comes after."""
    migrated_count = 0

    def migrate_node(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal migrated_count
        if path := MOVED_ESTIMATORS.get(f"{node.get('__module__')}.{node.get('__class__')}"):
            node["__module__"], _, node["__class__"] = path.rpartition(".")
            migrated_count += 1
        return node

    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        schema = json.loads(source.read("schema.json"), object_hook=migrate_node)
        if not migrated_count:
            return content
        with zipfile.ZipFile(buffer, "w") as migrated:
            for name in source.namelist():
                is_schema = name == "schema.json"
                migrated.writestr(name, json.dumps(schema) if is_schema else source.read(name))
    return buffer.getvalue()


def _make_importable(module: str, model_path: Path) -> None:
    """Extend the import path only for a trusted module that is not installed."""
    if module in sys.modules or find_spec(module):
        return
    directories = [
        str(directory)
        for directory in _list_module_directories(model_path.resolve())
        if PathFinder.find_spec(module, [str(directory)])
    ]
    require(
        directories,
        f"it needs the module '{module}'. Install it, or put {module}.py beside the model or in "
        "the working directory.",
    )
    sys.path.append(directories[0])


def _list_module_directories(model_path: Path) -> list[Path]:
    """List the study file's directory, which has the fitted module, then the fallbacks."""
    directories = [model_path.parent, Path.cwd()]
    ancestors = model_path.parents[len(Path(paths.MODEL).parents) - 1 :]
    if len(ancestors) > 2:
        results_directory, _, run_directory = ancestors[:3]  # RUN/results/NAME and upwards
        manifest_path = results_directory / paths.MANIFEST.format(job="report")
        if manifest_path.is_file():
            study_path = run_directory / read_json(manifest_path)["owner"]
            directories.insert(0, study_path.parent)
    return directories
