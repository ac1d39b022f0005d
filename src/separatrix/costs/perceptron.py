import autograd.numpy as np

from separatrix.costs import margins, positive_part
from separatrix.method_registry import traits
from separatrix.utils.typing import Array


@traits(smooth=False, scale_free=True)
def perceptron(scores: Array, labels: Array) -> Array:
    """max(0, -margin), for the smallest margin over the classes."""
    return positive_part(-np.min(margins(scores, labels), axis=0))
