"""Checks of a cost's properties on synthetic scores and labels."""

from collections.abc import Callable

import numpy as np

from separatrix.utils.targets import Targets
from separatrix.utils.typing import Array

type ValueAndGradientFunction = Callable[[Array, Array], tuple[Array, Array]]

_SCORES_PER_RUN = 2400
_MIN_ROW_COUNT = 40
_SCORE_SCALES = (0.05, 1.0, 20.0)  # one for each run


def make_probe_inputs(output_count: int) -> tuple[Array, Array]:
    """Generate fixed scores of several magnitudes, and labels of imbalanced classes.

    Their shapes are (outputs, 3, rows) and (outputs, 1, rows).
    """
    rng = np.random.default_rng(0)
    row_count = max(_MIN_ROW_COUNT, _SCORES_PER_RUN // output_count)
    class_count = max(2, output_count)
    scores = rng.normal(size=(output_count, len(_SCORE_SCALES), row_count))
    scores *= np.reshape(_SCORE_SCALES, (-1, 1))
    # The minimum of two draws favours the first classes.
    classes = rng.integers(class_count, size=(2, row_count)).min(axis=0)
    return scores, Targets(classes, class_count).signs


def are_all_close(actual: tuple[Array, ...], expected: tuple[Array, ...]) -> bool:
    """Return whether each pair of arrays has the same shape and, up to rounding, equal values."""
    return all(
        np.shape(actual_array) == np.shape(expected_array)
        and np.allclose(actual_array, expected_array, rtol=1e-9, atol=1e-12, equal_nan=True)
        for actual_array, expected_array in zip(actual, expected, strict=True)
    )


def is_row_independent(evaluate: ValueAndGradientFunction, output_count: int) -> bool:
    """Return whether a row's result is the same among all rows, in a chunk, in a run and alone."""
    scores, labels = make_probe_inputs(output_count)
    full_results = evaluate(scores, labels)
    other_class_row = int(np.argmax(labels[0, 0] != labels[0, 0, 0]))
    subsets = [  # (runs, rows)
        np.s_[:, 5:22],
        np.s_[1:2, :],
        np.s_[0:1, 0:1],
        np.s_[1:2, other_class_row : other_class_row + 1],
    ]
    return all(
        are_all_close(
            evaluate(scores[:, runs, rows], labels[:, :, rows]),
            tuple(result[..., runs, rows] for result in full_results),
        )
        for runs, rows in subsets
    )
