import autograd.numpy as np

from separatrix.costs import margins, positive_part
from separatrix.method_registry import traits
from separatrix.utils.typing import Array


@traits(smooth=False)
def hinge(scores: Array, labels: Array) -> Array:
    """max(0, 1 - margin), for the smallest margin over the classes (Crammer and Singer's form)."""
    return positive_part(1 - np.min(margins(scores, labels), axis=0))
