import autograd.numpy as np
from autograd.tracer import getval

from separatrix.costs import margins
from separatrix.method_registry import traits
from separatrix.utils.typing import Array


@traits(probabilities=True)
def softmax(scores: Array, labels: Array) -> Array:
    """log(1 + Σ exp(-margin)), also known as the logistic or cross-entropy cost."""
    exponents = -margins(scores, labels)
    # Shift by the maximum so that exp cannot overflow. It cancels out, so it needs no gradient.
    shift = np.maximum(np.max(getval(exponents), axis=0), 0.0)
    return shift + np.log(np.exp(-shift) + np.sum(np.exp(exponents - shift), axis=0))
