import autograd.numpy as np

from separatrix.costs import margins, positive_part
from separatrix.utils.typing import Array


def squared_hinge(scores: Array, labels: Array) -> Array:
    """Σ max(0, 1 - margin)², over all other classes, to be smooth (Weston and Watkins's form)."""
    return np.square(positive_part(1 - margins(scores, labels)))
