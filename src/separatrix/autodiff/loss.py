"""A cost's values and its derivatives with respect to the scores, all derived by autograd."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import elementwise_grad, make_vjp
from autograd.tracer import getval
lazy from numba import NumbaError

from separatrix.autodiff.expression import ExpressionGraph, calls_function
from separatrix.autodiff.tracing import trace_function
from separatrix.autodiff.validation import are_all_close, is_row_independent, make_probe_inputs
from separatrix.errors import require
from separatrix.method_registry import Method
from separatrix.utils.typing import Array
lazy from separatrix.autodiff.numba_codegen import compile_array_function

# A power of two, so that products and square roots of it are exact.
_ZERO_SCORE_OFFSET = 2.0**-30
_MAX_TYPICAL_SCORE = 5  # beyond it, an overflow is left to the training loop


class LossGraphs(NamedTuple):
    """The traced forms of a cost."""

    value: ExpressionGraph
    value_and_gradient: ExpressionGraph
    gradient: ExpressionGraph


class Loss:
    """Evaluates a cost and its derivatives by compiled code, by a traced graph or by autograd.

    Scores and gradients have the shape (outputs, runs, rows), labels (outputs, runs or 1, rows),
    and values (runs, rows). `get_loss` is a cached constructor.

    Zero weights put every score at 0, where autograd's derivative of `abs`, `clip` or `sqrt` is 0
    or NaN even if the cost as a whole is smooth. For such a cost, a score of exactly 0 is evaluated
    just on the misclassified side of 0, which gives the one-sided derivatives.

    Parameters
    ----------
    cost : callable
        A function of scores and labels, as in `separatrix.costs`.
    output_count : int
    compiled : bool, default=False
        Whether to use numba, if it can compile the cost.

    Attributes
    ----------
    graphs : LossGraphs or None
        None if the cost cannot be traced. Autograd then evaluates it.
    is_compiled : bool

    Raises
    ------
    StudyError
        If `cost` does not return one loss per row, if that loss depends on other rows, or if its
        gradient is NaN at typical scores.
    """

    def __init__(self, cost: Method, output_count: int, compiled: bool = False) -> None:
        self.cost = cost
        self.output_count = output_count
        self._offsets_zero_scores = False
        # The probe inputs may overflow, and autograd warns of a derivative that is zero.
        with warnings.catch_warnings(action="ignore"):
            self._validate_cost()
            at_zero, one_sided = map(self._compute_probe_gradients, (0, -_ZERO_SCORE_OFFSET))
            self._offsets_zero_scores = not np.allclose(at_zero, one_sided, rtol=1e-4, atol=1e-6)
            self._gradients_at_zero = one_sided if self._offsets_zero_scores else at_zero
            self.graphs = self._trace_cost()
        self.is_compiled = compiled and self.can_compile()

    def can_compile(self) -> bool:
        """Return whether numba supports every function in the graph. This imports numba."""
        if self.graphs is None:
            return False
        return _can_compile_graph(self.graphs.value_and_gradient, self.output_count)

    def check_zero_start(self) -> None:
        """Raise StudyError if training cannot leave zero weights."""
        is_finite = np.isfinite(self._gradients_at_zero).all()
        defect = "zero" if is_finite else "NaN or infinite"
        require(
            is_finite and self._gradients_at_zero.any(),
            f"the gradient of the cost {self.cost.__name__} is {defect} where all scores are 0, so "
            "training cannot start from zero weights. Correct the cost, or set `start: random` "
            "and an `optimizer` such as lbfgs.",
        )

    def _compute_probe_gradients(self, margin: float) -> Array:
        """Return the gradients where each score is `margin` times its label."""
        scores, labels = make_probe_inputs(self.output_count)
        return self._compute_autograd_gradients(np.zeros_like(scores) + margin * labels, labels)

    def compute_values(self, scores: Array, labels: Array) -> Array:
        if self.is_compiled:
            return self.compute_values_and_gradients(scores, labels)[0]
        if self.graphs:
            (values,) = self.graphs.value(scores, labels)
            return values[0]
        return self._call_cost(scores, labels)

    def compute_values_and_gradients(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        if self.graphs:
            values, gradients = self._evaluate_graph(self.graphs.value_and_gradient, scores, labels)
            return values[0], gradients
        return self._differentiate_cost(scores, labels)

    def compute_gradients(self, scores: Array, labels: Array) -> Array:
        if self.is_compiled:
            return self.compute_values_and_gradients(scores, labels)[1]
        if self.graphs:
            return self.graphs.gradient(scores, labels)[0]
        return self._compute_autograd_gradients(scores, labels)

    def make_hessian_product(self, scores: Array, labels: Array) -> Callable[[Array], Array]:
        """Return the function that maps a change of the scores to the change of the gradients."""
        graph = self._hessian_graph
        if not graph:
            return self._make_autograd_hessian_product(scores, labels)
        if self.output_count == 1:
            (second_derivatives,) = self._evaluate_graph(graph, scores, labels)
            return lambda direction: second_derivatives * direction
        return lambda direction: self._evaluate_graph(graph, scores, labels, direction)[0]

    @cached_property
    def _hessian_graph(self) -> ExpressionGraph | None:
        """The second derivative for one output, and otherwise the Hessian-vector product."""

        def compute_second_derivatives(scores: Array, labels: Array) -> tuple[Array]:
            return (elementwise_grad(self._compute_autograd_gradients)(scores, labels),)

        def multiply_by_hessian(scores: Array, labels: Array, direction: Array) -> tuple[Array]:
            return (self._make_autograd_hessian_product(scores, labels)(direction),)

        if not self.graphs:
            return None
        # A user's cost may raise anything. Autograd then evaluates it.
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            if self.output_count == 1:
                return trace_function(compute_second_derivatives, 1)
            return trace_function(multiply_by_hessian, self.output_count, "direction")
        return None

    @cached_property
    def couples_outputs(self) -> bool:
        """Whether the first output's score affects the gradient of any other output."""
        scores, labels = make_probe_inputs(self.output_count)
        perturbed_scores = scores.copy()
        perturbed_scores[0] += 1
        perturbed_gradients = self.compute_gradients(perturbed_scores, labels)
        has_changed = perturbed_gradients != self.compute_gradients(scores, labels)
        return bool(has_changed[1:].any())

    @cached_property
    def uses_exp(self) -> bool:
        return self.graphs is not None and calls_function(self.graphs.value.results[0], "exp")

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the gradients are linear in the scores, so that one Newton step converges."""
        scores, labels = make_probe_inputs(self.output_count)
        low, middle, high = (
            self.compute_gradients(scale * scores, labels) for scale in (-1.0, 0.5, 2.0)
        )
        return bool(np.allclose(low + high, 2 * middle, rtol=1e-12, atol=1e-12))

    @cached_property
    def is_shift_invariant(self) -> bool:
        """Whether adding one constant to all of a row's scores leaves its loss unchanged."""
        gradients = self.compute_gradients(*make_probe_inputs(self.output_count))
        return bool(np.abs(gradients.sum(axis=0)).max() < 1e-12 * np.abs(gradients).max())

    def _evaluate_graph(self, graph: ExpressionGraph, *inputs: Array) -> tuple[Array, ...]:
        if self.is_compiled and _can_compile_graph(graph, self.output_count):
            return _compile_graph(graph)(*inputs)
        return graph(*inputs)

    def _call_cost(self, scores: Array, labels: Array) -> Array:
        if self._offsets_zero_scores:
            scores = scores - _ZERO_SCORE_OFFSET * labels * (getval(scores) == 0)
        losses = self.cost(scores, labels)
        has_output_axis = anp.ndim(getval(losses)) == 3
        return anp.sum(losses, axis=0) if has_output_axis else losses

    def _differentiate_cost(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        vector_jacobian_product, values = make_vjp(self._call_cost)(scores, labels)
        return values, vector_jacobian_product(np.ones(values.shape))

    def _compute_autograd_gradients(self, scores: Array, labels: Array) -> Array:
        return self._differentiate_cost(scores, labels)[1]

    def _make_autograd_hessian_product(
        self, scores: Array, labels: Array
    ) -> Callable[[Array], Array]:
        return make_vjp(self._compute_autograd_gradients)(scores, labels)[0]

    def _validate_cost(self) -> None:
        scores, labels = make_probe_inputs(self.output_count)
        result_shape = np.shape(self.cost(scores, labels))
        require(
            result_shape in (scores.shape, scores.shape[1:]),
            f"the cost {self.cost.__name__} must return a loss for each row, but returned the "
            f"shape {result_shape} for scores of shape {scores.shape}. Do not sum or average.",
        )
        require(
            is_row_independent(self._differentiate_cost, self.output_count),
            f"the cost {self.cost.__name__} depends on other rows: a row's loss changes with the "
            "other rows or runs in its input. Rows are evaluated in chunks, batches and folds, so "
            "its result would be arbitrary. Use only the scores and labels of the row itself "
            "(reduce over axis 0 only), and `class_weight` to balance the classes.",
        )
        values, gradients = self._differentiate_cost(scores, labels)
        is_invalid = np.isfinite(values) & np.isnan(gradients).any(axis=0)
        require(
            not is_invalid[np.abs(scores).max(axis=0) < _MAX_TYPICAL_SCORE].any(),
            f"the gradient of the cost {self.cost.__name__} is NaN at scores where its value is "
            "finite. Keep the argument of each sqrt, log or power in its domain, also in the "
            "branch that `where` does not select.",
        )

    def _trace_cost(self) -> LossGraphs | None:
        """Return None unless the traced graph reproduces autograd's results."""
        probe_inputs = make_probe_inputs(self.output_count)
        try:
            graphs = LossGraphs(
                value=self._trace_single_result(self._call_cost),
                value_and_gradient=trace_function(self._differentiate_cost, self.output_count),
                gradient=self._trace_single_result(self._compute_autograd_gradients),
            )
            values, gradients = graphs.value_and_gradient(*probe_inputs)
        except Exception:  # a user's cost may raise anything; autograd then evaluates it
            return None
        expected = self._differentiate_cost(*probe_inputs)
        return graphs if are_all_close((values[0], gradients), expected) else None

    def _trace_single_result(self, function: Callable[[Array, Array], Array]) -> ExpressionGraph:
        return trace_function(lambda *inputs: (function(*inputs),), self.output_count)


@cache
def _compile_graph(graph: ExpressionGraph) -> Callable[..., tuple[Array, ...]]:
    compiled_function = compile_array_function(graph)
    return lambda *inputs: compiled_function(*map(np.ascontiguousarray, inputs))


@cache
def _can_compile_graph(graph: ExpressionGraph, output_count: int) -> bool:
    """Return whether `graph` compiles, and then reproduces its results in numpy."""
    scores, labels = make_probe_inputs(output_count)
    inputs = [labels if name == "labels" else scores for name in graph.inputs]
    try:
        with np.errstate(all="ignore"):
            return are_all_close(_compile_graph(graph)(*inputs), graph(*inputs))
    except NumbaError:
        return False


get_loss = cache(Loss)
