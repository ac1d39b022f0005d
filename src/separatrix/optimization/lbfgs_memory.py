"""The inverse Hessian approximation of L-BFGS, for every run of a batch."""

from collections import deque
from collections.abc import Callable

import numpy as np

from separatrix.optimization.line_search import divide_or_zero
from separatrix.utils.typing import Array


class LbfgsMemory:
    """The last `max_pair_count` curvature pairs (s, y), each with its ρ = 1 / (s · y)."""

    def __init__(self, max_pair_count: int) -> None:
        self.pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=max_pair_count)

    def add_pair(self, weight_change: Array, gradient_change: Array) -> None:
        """Store the changes of one step, both (runs, parameters)."""
        # A run without positive curvature gets ρ = 0, which skips the pair for that run.
        rho = np.maximum(divide_or_zero(1.0, _dot_rows(weight_change, gradient_change)), 0)
        if rho.any():
            self.pairs.append((weight_change, gradient_change, rho))

    def solve(self, gradient: Array, precondition: Callable[[Array], Array] = np.asarray) -> Array:
        """Return H · gradient by the two-loop recursion. `precondition` applies the initial H."""
        if not self.pairs:
            return precondition(gradient)
        alphas = []
        for weight_change, gradient_change, rho in reversed(self.pairs):
            alphas.append(rho * _dot_rows(weight_change, gradient))
            gradient = gradient - alphas[-1] * gradient_change
        # Scale the initial H to the curvature of the latest pair.
        _, gradient_change, rho = self.pairs[-1]
        run_count = len(gradient_change)
        preconditioned = precondition(np.concatenate([gradient_change, gradient]))
        scale = rho * _dot_rows(gradient_change, preconditioned[:run_count])
        result = preconditioned[run_count:] / np.where(scale > 0, scale, 1.0)
        for weight_change, gradient_change, rho in self.pairs:
            beta = rho * _dot_rows(gradient_change, result)
            result += (alphas.pop() - beta) * weight_change
        return result


def _dot_rows(left: Array, right: Array) -> Array:
    """Return the dot product of each pair of rows, (runs, 1)."""
    return np.vecdot(left, right)[:, None]
