"""Compiles expression graphs with numba. Each is compiled once and then read from numba's cache."""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from separatrix.autodiff.expression import (
    REDUCTIONS,
    Expression,
    ExpressionGraph,
    is_numeric,
    varies_by_output,
)
from separatrix.utils.numba_cache import can_cache

_RESULT_TYPE = numba.types.Array(numba.float64, 3, "C")
_INPUT_TYPE = _RESULT_TYPE.copy(readonly=True)
SCALAR_SIGNATURE = numba.float64(numba.float64, numba.float64)

# Recomputing these is faster than storing their results.
_CHEAP_FUNCTIONS = {
    *("add", "subtract", "multiply", "negative", "square"),
    *("maximum", "minimum", "where"),
}
# numba compiles operators much faster than the equivalent numpy functions.
_OPERATOR_TEMPLATES = frozendict(
    add="{} + {}",
    subtract="{} - {}",
    multiply="{} * {}",
    divide="{} / {}",
    negative="-{}",
    greater="{} > {}",
    where="{1} if {0} else {2}",
)
_REDUCTION_INITIAL_VALUES = frozendict(sum="0.0", max="-inf", min="inf")
_REDUCTION_TEMPLATES = frozendict(
    sum="{} + {}", max="maximum({}, 1.0 * {})", min="minimum({}, 1.0 * {})"
)
# Defined below, under their numpy names. They are in this file because numba's cache notices edits
# only to the file of the generated function.
_VECTORIZABLE_FUNCTIONS = ("exp", "log", "maximum", "minimum")

_jit_inline = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})
_ROUNDING_OFFSET = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # their sum is log(2)
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(13))
_ATANH_COEFFICIENTS = tuple(1 / power for power in range(1, 27, 2))
_SQRT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


@_jit_inline
def _evaluate_polynomial(c: tuple[float, ...], x: float) -> float:
    """Evaluate 13 coefficients `c` by Estrin's scheme, whose products can run in parallel."""
    x2 = x * x
    x4 = x2 * x2
    low = c[1] + c[2] * x + (c[3] + c[4] * x) * x2
    middle = c[5] + c[6] * x + (c[7] + c[8] * x) * x2
    high = c[9] + c[10] * x + (c[11] + c[12] * x) * x2
    return c[0] + x * (low + x4 * (middle + x4 * high))


# The C library's exp and log are scalar, and would take most of an iteration's time. These have no
# calls and no branches, so the compiler vectorizes the loops over the rows.
@_jit_inline
def exp(x: float) -> float:
    offset_exponent = x * (1 / math.log(2)) + _ROUNDING_OFFSET
    exponent = offset_exponent - _ROUNDING_OFFSET
    remainder = x - exponent * _LOG_2_HIGH - exponent * _LOG_2_LOW
    series = _evaluate_polynomial(_EXP_COEFFICIENTS, remainder)
    biased_exponent = np.float64(offset_exponent).view(np.int64) + _EXPONENT_BIAS
    power_of_two = np.int64(biased_exponent << _MANTISSA_BITS).view(np.float64)
    result: float = series * power_of_two
    result = 0.0 if x < -708 else result
    return np.inf if x > 709.4 else result


@_jit_inline
def log(x: float) -> float:
    is_tiny = x < 1e-300  # scaled up, since a subnormal number has no exponent bits
    bits = np.float64(x * 2.0**64 if is_tiny else x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)  # log(mantissa) = 2 atanh(ratio)
    series = _evaluate_polynomial(_ATANH_COEFFICIENTS, ratio * ratio)
    unscaled_exponent = np.int32(exponent) - (64.0 if is_tiny else 0.0)
    result: float = 2 * ratio * series + unscaled_exponent * math.log(2)
    result = result if x < np.inf else x
    return result if x > 0 else (-np.inf if x == 0 else np.nan)


@_jit_inline
def maximum(first: float, second: float) -> float:
    return first if (first > second) | (first != first) else second


@_jit_inline
def minimum(first: float, second: float) -> float:
    return first if (first < second) | (first != first) else second


def make_array_signature(result_count: int, input_count: int = 2) -> Any:
    """Build the numba signature of a function that `compile_array_function` returns."""
    input_types = [_INPUT_TYPE] * input_count
    return numba.types.UniTuple(_RESULT_TYPE, result_count)(*input_types)


@cache
def compile_array_function(graph: ExpressionGraph) -> Callable[..., tuple]:
    """Compile `graph` into loops over arrays.

    Returns
    -------
    numba dispatcher
        It takes C-contiguous arrays of shape (outputs, runs, rows), of which the labels may have
        one run. It returns a tuple of arrays of shape (1 or outputs, runs, rows).
    """
    signature = make_array_signature(len(graph.results), len(graph.inputs))
    function = _define_function(_LoopGenerator(graph).source)
    return numba.njit(
        signature, cache=can_cache(function), error_model="numpy", fastmath={"contract"}
    )(function)


@cache
def compile_scalar_function(graph: ExpressionGraph) -> Any:
    """Compile the first result of a one-output `graph` into a C callback of a score and a label."""
    variables: dict[Expression, str] = {"scores": "score", "labels": "label"}
    result = _format_expression(graph.results[0], variables, local_functions=())
    function = _define_function(f"(score, label):\n    return 1.0 * {result}")
    return numba.cfunc(SCALAR_SIGNATURE, cache=can_cache(function), error_model="numpy")(function)


def _define_function(source: str) -> Callable:
    """Define a function from its parameter list and body.

    numba's cache key is a function's file and name, so it gets this file and a hash of `source`.
    """
    name = f"graph_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
    namespace: dict[str, Any] = globals() | {"inf": np.inf, "nan": np.nan}
    exec(compile(f"def {name}{source}", __file__, "exec"), namespace)
    return namespace[name]


def _format_expression(
    expression: Expression,
    variables: dict[Expression, str],
    local_functions: tuple[str, ...] = _VECTORIZABLE_FUNCTIONS,
) -> str:
    """Generate scalar code. `variables` has the code that reads each stored subexpression."""
    if not isinstance(expression, tuple) or expression in variables:
        return variables.get(expression, f"({expression})")
    name, *operands = expression
    arguments = [_format_expression(operand, variables, local_functions) for operand in operands]
    # np.add of two booleans is a logical or, which + is not.
    is_boolean_sum = name == "add" and not any(map(is_numeric, operands))
    if name in _OPERATOR_TEMPLATES and not is_boolean_sum:
        return f"({_OPERATOR_TEMPLATES[name].format(*arguments)})"
    if name in REDUCTIONS:  # over a single output; any other reduction is in `variables`
        return arguments[0]
    module_prefix = "" if name in local_functions else "np."
    return f"{module_prefix}{name}({', '.join(arguments)})"


class _LoopGenerator:
    """Generates a loop over the rows for each result, reduction and expensive subexpression."""

    def __init__(self, graph: ExpressionGraph) -> None:
        self._variables: dict[Expression, str] = {
            name: f"{name}[output, run, row]" for name in graph.inputs
        }
        self._variables["labels"] = "labels[output, label_run, row]"
        self._allocations: list[str] = []
        self._loop_lines: list[str] = []
        result_names = [f"result{index}" for index in range(len(graph.results))]
        for name, expression in zip(result_names, graph.results, strict=True):
            self._add_result(name, expression)
        body = [
            "output_count, run_count, row_count = scores.shape",
            *self._allocations,
            "for run in range(run_count):",
            "    label_run = run if labels.shape[1] > 1 else 0",
            *(f"    {line}" for line in self._loop_lines),
            f"return {', '.join(result_names)},",
        ]
        self.source = "\n    ".join([f"({', '.join(graph.inputs)}):", *body])

    def _add_result(self, name: str, expression: Expression) -> None:
        self._store_intermediates(expression)
        length, index = ("output_count", "output") if varies_by_output(expression) else ("1", "0")
        self._allocations.append(f"{name} = np.empty(({length}, run_count, row_count))")
        value = _format_expression(expression, self._variables)
        self._add_loop(expression, f"{name}[{index}, run, row] = {value}")

    def _store_intermediates(self, expression: Expression) -> None:
        """Compute each reduction and expensive call within `expression` into a buffer."""
        if not isinstance(expression, tuple) or expression in self._variables:
            return
        function_name, *operands = expression
        for operand in operands:
            self._store_intermediates(operand)
        if function_name in _CHEAP_FUNCTIONS or not is_numeric(expression):
            return
        buffer = f"buffer{len(self._allocations)}"
        if varies_by_output(expression):
            shape, element = "(output_count, row_count)", f"{buffer}[output, row]"
        else:
            shape, element = "row_count", f"{buffer}[row]"
        self._allocations.append(f"{buffer} = np.empty({shape})")
        if function_name in REDUCTIONS:
            term = _format_expression(operands[0], self._variables)
            accumulated = _REDUCTION_TEMPLATES[function_name].format(element, term)
            self._add_loop(expression, f"{element} = {_REDUCTION_INITIAL_VALUES[function_name]}")
            self._add_loop(operands[0], f"{element} = {accumulated}")
        else:
            value = _format_expression(expression, self._variables)
            self._add_loop(expression, f"{element} = {value}")
        self._variables[expression] = element

    def _add_loop(self, expression: Expression, statement: str) -> None:
        """Execute `statement` for each element of `expression`."""
        lines = ["for row in range(row_count):", f"    {statement}"]
        if varies_by_output(expression):
            lines = ["for output in range(output_count):", *(f"    {line}" for line in lines)]
        self._loop_lines += lines
