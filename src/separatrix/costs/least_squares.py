import autograd.numpy as np

from separatrix.utils.typing import Array


def least_squares(scores: Array, labels: Array) -> Array:
    """½ Σ (score - label)², the cost of Adaline."""
    return 0.5 * np.square(scores - labels)
