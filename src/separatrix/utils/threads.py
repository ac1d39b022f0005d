"""Limits scikit-learn's compiled code to one thread, so results are equal on any core count."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def limit_openmp_threads() -> AbstractContextManager:
    """Limit OpenMP to one thread. The limit applies only to the calling thread."""
    return _get_openmp_controller().limit(limits=1)


@cache
def _get_openmp_controller() -> ThreadpoolController:
    """Cached, because searching the loaded libraries takes longer than a small prediction."""
    # Imported for its side effect of loading OpenMP, which a lazy import would not have.
    import sklearn  # noqa: F401

    return ThreadpoolController().select(user_api="openmp")
