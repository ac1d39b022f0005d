"""Traces the operations that autograd performs, so that they can be evaluated without autograd.

A cost and its derivatives are a short chain of elementwise operations and of reductions over the
outputs. Evaluating the traced chain avoids autograd's overhead in every iteration, and numba can
compile the same chain. No derivative is written by hand.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from autograd.extend import VSpace, vspace
from autograd.numpy.numpy_boxes import ArrayBox
from numpy.lib.mixins import NDArrayOperatorsMixin

from separatrix.autodiff.expression import (
    REDUCTIONS,
    Expression,
    ExpressionGraph,
    is_numeric,
    varies_by_output,
)

_FUNCTION_ALIASES = frozendict(amax="max", amin="min")
_RESHAPING_FUNCTIONS = {"reshape", "repeat", "expand_dims", "broadcast_to"}
_METADATA_FUNCTIONS = {"shape", "ndim", "size", "result_type", "iscomplexobj"}
_IDENTITY_ELEMENTS = frozendict(add=0.0, subtract=0.0, multiply=1.0, divide=1.0, power=1.0)


class UntraceableError(Exception):
    """The function branches on its values, mixes rows or runs, or uses an unsupported operation."""


class Tracer(NDArrayOperatorsMixin):
    """A placeholder for an array of shape ([outputs,] runs, rows).

    `expression` records how it was computed. `example` is an array of its shape and dtype.
    """

    def __init__(self, expression: Expression, example: Any) -> None:
        self.expression = expression
        self.example = example
        self.shape, self.ndim, self.dtype = np.shape(example), np.ndim(example), example.dtype

    def __len__(self) -> int:
        return len(self.example)

    def __bool__(self, *_: Any, **__: Any) -> NoReturn:
        raise UntraceableError

    __array__ = __float__ = __bool__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(operand, ArrayBox) for operand in inputs):
            return NotImplemented
        if options.get("out", [None])[0] is self:  # x += y rebinds x to the returned tracer
            del options["out"]
        if method != "__call__" or options or getattr(np, ufunc.__name__, None) is not ufunc:
            raise UntraceableError
        return _trace_elementwise_call(ufunc, inputs)

    def __array_function__(self, function: Any, _: Any, inputs: tuple, options: dict) -> Any:
        name = _FUNCTION_ALIASES.get(function.__name__, function.__name__)
        if name == "where":
            return _trace_elementwise_call(function, inputs)
        if name not in {"mean", *REDUCTIONS, *_RESHAPING_FUNCTIONS, *_METADATA_FUNCTIONS}:
            raise UntraceableError
        result = function(*map(_get_example, inputs), **options)
        if name in _METADATA_FUNCTIONS:
            return result
        keeps_runs_and_rows = np.shape(result)[-2:] == self.shape[-2:]
        if not keeps_runs_and_rows or options.keys() & {"initial", "where"}:
            raise UntraceableError
        if name in _RESHAPING_FUNCTIONS or result.size == self.example.size:
            return Tracer(self.expression, result)
        return Tracer(_reduce_over_outputs(name, self.expression, len(self)), result)


ArrayBox.register(Tracer)
VSpace.register(Tracer, lambda tracer: vspace(tracer.example))


def trace_function(
    function: Callable[..., tuple], output_count: int, *extra_inputs: str
) -> ExpressionGraph:
    """Trace a function of scores and labels.

    Parameters
    ----------
    function : callable
        Takes arrays of shape (outputs, runs, rows), and returns a tuple of arrays of shape
        ([outputs,] runs, rows).
    output_count : int
    *extra_inputs : str
        The names of the parameters that follow the scores and the labels.

    Returns
    -------
    ExpressionGraph

    Raises
    ------
    UntraceableError
    """
    # No two axes have the same length, so a result's shape shows which axis was reduced.
    run_count, row_count, *_ = (length for length in (2, 3, 5) if length != output_count)
    example = np.ones((output_count, run_count, row_count))
    inputs = ("scores", "labels", *extra_inputs)
    with np.errstate(all="ignore"):
        results = function(*(Tracer(name, example) for name in inputs))
    expressions = tuple(_broadcast_result(result, output_count) for result in results)
    return ExpressionGraph(inputs, expressions)


def _broadcast_result(result: Any, output_count: int) -> Expression:
    """Give `result` the shape of the scores, even if it does not depend on them."""
    expression = _get_expression(result)
    has_output_axis = np.ndim(result) == 3 or output_count == 1
    if _depends_on_scores(expression) and (varies_by_output(expression) or not has_output_axis):
        return expression
    zeros = ("multiply", "scores", 0.0)
    return ("add", zeros if has_output_axis else ("sum", zeros), expression)


def _depends_on_scores(expression: Expression) -> bool:
    if isinstance(expression, tuple):
        return any(map(_depends_on_scores, expression[1:]))
    return expression == "scores"


def _reduce_over_outputs(reduction: str, expression: Expression, output_count: int) -> Expression:
    if reduction == "mean":
        total = _reduce_over_outputs("sum", expression, output_count)
        return ("divide", total, float(output_count))
    if varies_by_output(expression):
        return (reduction, expression)
    return ("multiply", expression, float(output_count)) if reduction == "sum" else expression


def _trace_elementwise_call(function: Any, inputs: tuple) -> Any:
    example = function(*map(_get_example, inputs))
    operands = [_get_expression(operand) for operand in inputs]
    name = function.__name__
    if name == "equal" and operands[0] == operands[1]:
        return np.ones_like(example)
    expression = _simplify_call(name, operands) if example.dtype == float else (name, *operands)
    return Tracer(expression, example)


def _simplify_call(name: str, operands: list[Expression]) -> Expression:
    """Save passes over the scores. The chain rule yields many sums with 0 and products with 1."""
    if name in _IDENTITY_ELEMENTS:
        is_commutative = name in ("add", "multiply")
        for position in (1, 0) if is_commutative else (1,):
            other_operand = operands[1 - position]
            if operands[position] == _IDENTITY_ELEMENTS[name] and is_numeric(other_operand):
                return other_operand
    call: tuple = (name, *operands)
    match call:
        case ("power", base, 2.0):
            return ("square", base)
        case ("negative", ("negative", operand)):
            return operand
        # All runs share the labels, so negating those is cheaper than negating the scores.
        case ("negative", ("multiply", "labels", factor)):
            return ("multiply", ("negative", "labels"), factor)
        case ("multiply", "labels", ("negative", factor)):
            return ("multiply", ("negative", "labels"), factor)
        case ("multiply", numerator, ("divide", 1.0, denominator)):
            return ("divide", numerator, denominator)
        # np.maximum is 3× as fast with an array of zeros as with a scalar.
        case ("maximum", operand, 0.0) if varies_by_output(operand):
            return ("maximum", operand, ("subtract", "labels", "labels"))
    return call


def _get_example(value: Any) -> Any:
    return value.example if isinstance(value, Tracer) else value


def _get_expression(value: Any) -> Expression:
    """An array that is no tracer must be constant, since the graph cannot hold arrays."""
    if isinstance(value, Tracer):
        return value.expression
    if np.min(value) != np.max(value):
        raise UntraceableError
    return float(np.min(value))
