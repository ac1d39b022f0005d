"""Costs, one per file. Each is a function of scores and labels, written in autograd.numpy.

scores  (outputs, runs, rows): one output for two classes, otherwise one per class
labels  +1 where the row belongs to the output's class and -1 elsewhere; broadcasts to scores
result  the loss of each row, (runs, rows), or its terms per output, which the caller sums
"""

import autograd.numpy as np

from separatrix.utils.typing import Array

_TRUE_CLASS_MARGIN = 1e100  # finite, since inf * 0 would be NaN


def margins(scores: Array, labels: Array) -> Array:
    """Compute the true class's score minus each other class's score.

    Parameters
    ----------
    scores : array of shape (outputs, runs, rows)
        One output for two classes, otherwise one for each class.
    labels : array that broadcasts to `scores`
        +1 where the row belongs to the output's class, and -1 elsewhere.

    Returns
    -------
    array of the shape of `scores`
        The entry of the true class itself is so large that its loss is 0.

    Examples
    --------
    >>> import numpy as np
    >>> from separatrix.costs import margins
    >>> scores = np.reshape([3.0, 1.0, 4.0], (3, 1, 1))
    >>> labels = np.reshape([1, -1, -1], (3, 1, 1))
    >>> margins(scores, labels)[1:].ravel()
    array([ 2., -1.])
    """
    if len(scores) == 1:
        return labels * scores
    is_true_class = labels > 0
    true_class_scores = np.sum(scores * is_true_class, axis=0)
    return true_class_scores - (scores - _TRUE_CLASS_MARGIN * is_true_class)


def positive_part(values: Array) -> Array:
    """max(0, value), with derivative 1 at 0 as in the perceptron rule; np.maximum's is 0.5."""
    return values * (values >= 0)
