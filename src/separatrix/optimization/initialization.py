"""Initial weights: the generator of random ones, and the validation of explicit ones."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from separatrix.errors import StudyError, format_quoted_names, require
from separatrix.utils.typing import Array


def make_initialization_rng(seed: int) -> np.random.Generator:
    """Return a generator that is independent of the optimizer's, which `seed` alone seeds."""
    return np.random.default_rng([seed, 1])


def parse_initial_weights(start: Any, has_bias: bool) -> Array:
    """Convert the `start` setting to an array of shape (outputs, 1 + features)."""
    try:
        weights = np.array(start, float)
    except TypeError, ValueError:
        raise _make_invalid_start_error(start) from None
    if not (weights.ndim in (1, 2) and weights.size and np.isfinite(weights).all()):
        raise _make_invalid_start_error(start)
    weights = np.atleast_2d(weights)
    biases = weights[:, 0]
    if not has_bias and biases.any():
        raise StudyError(
            "start begins with the bias, which `bias: false` holds at 0, got "
            f"{biases[biases != 0][0]:g}. Set that number to 0."
        )
    return weights


def check_initial_weights(
    weights: Array, expected_shape: tuple[int, ...], column_names: Sequence[str] = ()
) -> None:
    """Raise StudyError unless `weights` has `expected_shape`. `column_names` excludes the bias."""
    columns = f"each of {format_quoted_names(column_names)}" if column_names else "each column"
    multiclass_hint = " Give one list for each class." if expected_shape[0] > 1 else ""
    require(
        weights.shape == expected_shape,
        f"start has {_describe_shape(weights.shape)}, and needs {_describe_shape(expected_shape)}: "
        f"the bias, and then a weight for {columns}.{multiclass_hint}",
    )


def _make_invalid_start_error(start: Any) -> StudyError:
    return StudyError(
        "start must be zero, random, or a list of finite numbers with the bias first, got "
        f"{reprlib.repr(start)}. For more than two classes, give one such list for each class, "
        "all of one length."
    )


def _describe_shape(shape: tuple[int, ...]) -> str:
    list_count, length = shape
    numbers = f"{length} numbers" if length > 1 else f"{length} number"
    return f"{list_count} lists of {numbers}" if list_count > 1 else numbers
