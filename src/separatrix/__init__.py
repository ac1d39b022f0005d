"""Classifier studies from tables of labelled data.

`run` runs a study, and `load` opens a finished one. `LinearClassifier` provides the costs and
optimizers as a scikit-learn estimator.
"""

# Lazy, since most jobs need neither scikit-learn nor pandas.
lazy from separatrix.api import run
lazy from separatrix.errors import StudyError
lazy from separatrix.estimator import LinearClassifier
lazy from separatrix.estimator_cv import LinearClassifierCV
lazy from separatrix.inference.predictor import load_model
lazy from separatrix.method_registry import traits
lazy from separatrix.results import Results, load
lazy from separatrix.version import __version__

__all__ = [
    "LinearClassifier",
    "LinearClassifierCV",
    "Results",
    "StudyError",
    "__version__",
    "load",
    "load_model",
    "run",
    "traits",
]
