"""The table of model families.

Families are named by string, never imported. A job's code fingerprint follows import statements,
so an edit to one family reruns only the models that belong to it.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from separatrix.errors import make_unknown_name_error

MAJORITY = "majority"  # the `estimator` value of the baseline
BOOSTING = "separatrix.models.boosting.estimator.BoostingClassifier"


@dataclass(frozen=True)
class FamilyRegistration:
    """The location of a `ModelFamily` subclass, and the models that belong to it.

    Parameters
    ----------
    module, class_name : str
        Where the subclass is defined.
    estimators : tuple of str
        The values of a model's `estimator` key that select the family: import paths of estimator
        classes, or short names such as "majority".
    saved_kinds : tuple of str
        The values of `StoredModel.kind` that the family loads.
    """

    module: str
    class_name: str
    estimators: tuple[str, ...] = ()
    saved_kinds: tuple[str, ...] = ()

    def import_class(self) -> Any:
        return getattr(import_module(self.module), self.class_name)


FAMILIES: dict[str, FamilyRegistration] = {
    "linear": FamilyRegistration(
        "separatrix.models.linear.family", "LinearFamily", saved_kinds=("linear",)
    ),
    "majority": FamilyRegistration("separatrix.models.baseline", "MajorityFamily", (MAJORITY,)),
    "dummy": FamilyRegistration(
        "separatrix.models.baseline", "DummyFamily", ("sklearn.dummy.DummyClassifier",)
    ),
    "trees": FamilyRegistration(
        "separatrix.models.trees.family",
        "TreeFamily",
        estimators=(
            "sklearn.tree.DecisionTreeClassifier",
            "sklearn.ensemble.RandomForestClassifier",
            "sklearn.ensemble.ExtraTreesClassifier",
        ),
        saved_kinds=("trees",),
    ),
    "boosting": FamilyRegistration(
        "separatrix.models.boosting.family", "BoostingFamily", (BOOSTING,), ("boosted_trees",)
    ),
    "svm": FamilyRegistration(
        "separatrix.models.svm.family", "SvmFamily", ("sklearn.svm.SVC",), ("rbf_machines",)
    ),
    "neighbors": FamilyRegistration(
        "separatrix.models.neighbors.family",
        "NeighborsFamily",
        estimators=("sklearn.neighbors.KNeighborsClassifier",),
        saved_kinds=("neighbours",),
    ),
    "ensemble": FamilyRegistration(
        "separatrix.models.ensemble", "SoftVotingFamily", saved_kinds=("average",)
    ),
    "estimator": FamilyRegistration(
        "separatrix.models.sklearn_adapter", "EstimatorFamily", saved_kinds=("skops",)
    ),
}


def find_registration_by_estimator(estimator: str) -> FamilyRegistration:
    """Return the family that lists `estimator`, or else that of any scikit-learn estimator."""
    identity = _identify_estimator(estimator)
    for registration in FAMILIES.values():
        if identity in map(_identify_estimator, registration.estimators):
            return registration
    return FAMILIES["estimator"]


def find_registration_by_saved_kind(kind: str) -> FamilyRegistration:
    by_kind = {name: entry for entry in FAMILIES.values() for name in entry.saved_kinds}
    if kind not in by_kind:
        raise make_unknown_name_error("kind of saved model", kind, by_kind)
    return by_kind[kind]


def _identify_estimator(path: str) -> tuple[str, str]:
    """Return the top-level package and class name, since a class has several import paths."""
    return path.partition(".")[0], path.rpartition(".")[2]
