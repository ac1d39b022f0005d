"""Converts class indices to the ±1 labels that costs receive, and scores to class indices."""

from functools import cached_property

import numpy as np

from separatrix.utils.typing import Array


def predict_class_indices(scores: Array) -> Array:
    """Return the class with the highest score along axis 0, which has length 1 for two classes."""
    if len(scores) == 1:
        return (scores[0] > 0).astype(np.intp)
    return (len(scores) - _compute_reversed_argmax(scores).astype(np.intp)) % len(scores)


def _compute_reversed_argmax(scores: Array) -> Array:
    """Return len(scores) - argmax along axis 0, ten times faster than argmax and with its ties."""
    reversed_indices = np.arange(len(scores), 0, -1, dtype=np.min_scalar_type(len(scores)))
    reversed_indices = reversed_indices.reshape(-1, *[1] * (scores.ndim - 1))
    is_maximum = scores == scores.max(axis=0)
    return (is_maximum * reversed_indices).max(0)


class Targets:
    """The labels of a classification problem, in the layout that costs receive.

    Parameters
    ----------
    classes : ndarray of shape (rows,) or (models, rows)
        Class indices. `count_errors` supports only the first shape.
    class_count : int
    one_vs_all : bool, default=False
        Train one run per class instead of one run with an output per class.

    Attributes
    ----------
    signs : ndarray of shape (outputs, label vectors, rows)
        The ±1 labels. Run `i` has label vector `i % signs.shape[1]`.
    output_count, runs_per_model : int
        Both are 1 for two classes.
    """

    def __init__(self, classes: Array, class_count: int, one_vs_all: bool = False) -> None:
        self.classes, self.class_count = classes, class_count
        is_member = classes.ravel() == np.arange(class_count)[:, None]
        self._one_hot = is_member.astype(np.float32)
        signs = 2.0 * (is_member[1:] if class_count == 2 else is_member) - 1.0
        row_count = classes.shape[-1]
        signs = signs.reshape(len(signs), -1, row_count)
        if one_vs_all:
            self.output_count, self.runs_per_model = 1, len(signs)
            self.signs = signs.swapaxes(0, 1).reshape(1, -1, row_count)
        else:
            self.output_count, self.runs_per_model = len(signs), 1
            self.signs = signs

    @cached_property
    def _reversed_classes(self) -> Array:
        return (self.class_count - self.classes).astype(np.min_scalar_type(self.class_count))

    def count_errors(self, scores: Array, rows: slice) -> Array:
        """Count errors by true class, (models, classes), from `scores`, (outputs, models, rows)."""
        one_hot = self._one_hot[:, rows]
        if len(scores) == 1:
            is_wrong = (scores[0] > 0) != (one_hot[1] > 0)
        else:
            is_wrong = _compute_reversed_argmax(scores) != self._reversed_classes[rows]
        return (is_wrong.astype(np.float32) @ one_hot.T).astype(np.int64)
