"""The elastic net penalty of a batch of runs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from separatrix.utils.typing import Array, Index


@dataclass(frozen=True)
class Penalty:
    """l2/2 · ‖factors × weights‖² + l1 · ‖factors × weights‖₁.

    Attributes
    ----------
    l2, l1 : float
    factors : ndarray of shape (runs, parameters)
        The scale of each weight in the penalty. A bias has the factor 0.
    """

    l2: float
    l1: float
    factors: Array

    def __getitem__(self, runs: Index) -> Penalty:
        return replace(self, factors=self.factors[runs])

    @cached_property
    def hessian_diagonal(self) -> Array:
        return self.l2 * self.factors**2

    @property
    def is_unpenalized(self) -> Array:
        return (self.l2 + self.l1) * self.factors == 0

    def compute_gradient(self, weights: Array) -> Array:
        """Return the gradient of the l2 term."""
        return self.hessian_diagonal * weights

    def compute_value_and_gradient(self, weights: Array) -> tuple[Array, Array]:
        """Return the value of both terms, (runs,), and the gradient of the l2 term."""
        gradient = self.compute_gradient(weights)
        value = 0.5 * np.vecdot(gradient, weights)
        if self.l1:
            value += self.l1 * np.vecdot(self.factors, np.abs(weights))
        return value, gradient

    def shrink(self, weights: Array, step: Array | float) -> Array:
        """Apply the proximal operator of the l1 term: soft-thresholding at step · l1 · factors."""
        threshold = step * self.l1 * self.factors
        return weights - np.minimum(np.maximum(weights, -threshold), threshold)

    def compute_min_norm_subgradient(self, weights: Array, gradient: Array) -> Array:
        """Return the objective's smallest subgradient, from the `gradient` of its smooth part."""
        if not self.l1:
            return gradient
        full_gradient = gradient + self.l1 * self.factors * np.sign(weights)
        return np.where(weights == 0, self.shrink(gradient, 1.0), full_gradient)
