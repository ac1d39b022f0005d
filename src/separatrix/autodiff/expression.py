"""The expression graph of a traced function of scores and labels, and its evaluation in numpy."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from separatrix.utils.typing import Array

# An input's name, a constant, or (numpy function name, *operands). Equal subexpressions compare
# equal, which is how they are shared.
type Expression = str | float | tuple

REDUCTIONS = ("sum", "max", "min")  # always over the output axis
_BOOLEAN_FUNCTIONS = {
    *("greater", "greater_equal", "less", "less_equal", "equal", "not_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert"),
    *("isfinite", "isinf", "isnan", "signbit"),
}


@dataclass(frozen=True, eq=False)
class ExpressionGraph:
    """A traced function. Calling it evaluates it in numpy.

    It takes one array of shape (outputs, runs or 1, rows) for each input, and returns one array
    of shape (1 or outputs, runs, rows) for each result.

    Attributes
    ----------
    inputs : tuple of str
        The parameter names.
    results : tuple of Expression
    """

    inputs: tuple[str, ...]
    results: tuple[Expression, ...]

    def __call__(self, *inputs: Array) -> tuple[Array, ...]:
        return self._numpy_function(*inputs)

    @cached_property
    def _numpy_function(self) -> Callable[..., tuple[Array, ...]]:
        namespace: dict[str, Any] = {"np": np, "inf": np.inf, "nan": np.nan}
        exec(_generate_numpy_source(self.inputs, self.results), namespace)
        return namespace["evaluate"]


def varies_by_output(expression: Expression) -> bool:
    """Return whether `expression` has a separate value for each output."""
    if not isinstance(expression, tuple):
        return isinstance(expression, str)
    function_name, *operands = expression
    return function_name not in REDUCTIONS and any(map(varies_by_output, operands))


def calls_function(expression: Expression, function_name: str) -> bool:
    if not isinstance(expression, tuple):
        return False
    return expression[0] == function_name or any(
        calls_function(operand, function_name) for operand in expression[1:]
    )


def is_numeric(expression: Expression) -> bool:
    """Return False for a boolean expression, which adding 0 or multiplying by 1 would convert."""
    return not (isinstance(expression, tuple) and expression[0] in _BOOLEAN_FUNCTIONS)


def _generate_numpy_source(inputs: tuple[str, ...], results: tuple[Expression, ...]) -> str:
    """Only shared subexpressions get a variable. The rest nest, so their memory is freed early."""
    use_counts: Counter[Expression] = Counter()
    variable_names: dict[Expression, str] = {}
    lines = [f"def evaluate({', '.join(inputs)}):"]

    def count_uses(expression: Expression) -> None:
        use_counts[expression] += 1
        if isinstance(expression, tuple) and use_counts[expression] == 1:
            for operand in expression[1:]:
                count_uses(operand)

    def format_expression(expression: Expression) -> str:
        if not isinstance(expression, tuple):
            return str(expression)
        if expression not in variable_names:
            function_name, *operands = expression
            arguments = ", ".join(map(format_expression, operands))
            if function_name in REDUCTIONS:
                call = f"{arguments}.{function_name}(axis=0, keepdims=True)"
            else:
                call = f"np.{function_name}({arguments})"
            if use_counts[expression] == 1:
                return call
            variable_names[expression] = f"v{len(variable_names)}"
            lines.append(f"    {variable_names[expression]} = {call}")
        return variable_names[expression]

    for result in results:
        count_uses(result)
    return_values = ", ".join(map(format_expression, results))
    return "\n".join([*lines, f"    return {return_values},"])
