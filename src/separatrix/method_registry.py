"""Resolves costs and optimizers by name, built in or from a plug-in, and describes their traits."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module, util
from pathlib import Path
from typing import Any, Literal

from separatrix.errors import StudyError, format_exception, make_unknown_name_error

MethodKind = Literal["cost", "optimizer"]
Method = Callable[..., Any]

COST_ALIASES = frozendict(logistic="softmax", cross_entropy="softmax", adaline="least_squares")


@dataclass(frozen=True)
class MethodTraits:
    """The properties of a cost or an optimizer. `traits` documents the fields."""

    # Costs
    smooth: bool = True
    scale_free: bool = False
    probabilities: bool = False
    # Optimizers
    needs_smooth: bool = False
    restless: bool = False
    proximal: bool = False
    compiled: bool = False
    only_for: Method | None = None
    requires: type | None = None
    iterations: int = 1000


_DEFAULT_TRAITS = MethodTraits()


def traits(**values: Any) -> Callable[[Method], Method]:
    """Declare the properties of a cost or an optimizer that the training loop must know.

    Parameters
    ----------
    smooth : bool, default=True
        For a cost: its derivative is continuous. A fit with a non-smooth cost keeps its best
        iterate, and accepts neither `l1` nor an optimizer that relies on curvature.
    scale_free : bool, default=False
        For a cost: scaling the weights down lowers it, so runs are compared by their errors.
    probabilities : bool, default=False
        For a cost: its scores are log-odds.
    needs_smooth : bool, default=False
        For an optimizer: it relies on curvature.
    restless : bool, default=False
        For an optimizer: it converges only if its step size decays.
    proximal : bool, default=False
        For an optimizer: it supports `l1`, through `state.objective.penalty.shrink`.
    compiled : bool, default=False
        For an optimizer: it imports numba anyway, so the cost is compiled even for small data.
    only_for : callable, optional
        For an optimizer: the only cost that it can minimize.
    requires : type, optional
        For an optimizer: a `typing.Protocol` with the optional methods of the objective that it
        calls, such as those in `separatrix.optimization.optional_methods`. Training an objective
        that lacks one of them raises `StudyError`.
    iterations : int, default=1000
        For an optimizer: its default iteration limit.

    Returns
    -------
    callable
        A decorator that attaches the traits to a function and returns it.

    Examples
    --------
    >>> import autograd.numpy as np
    >>> from separatrix import traits
    >>> @traits(smooth=False)
    ... def absolute(scores, labels):
    ...     return np.abs(scores - labels)
    >>> absolute.traits.smooth
    False
    """

    def attach_traits(function: Method) -> Method:
        function.__dict__["traits"] = MethodTraits(**values)
        return function

    return attach_traits


def get_traits(function: Method) -> MethodTraits:
    return getattr(function, "traits", _DEFAULT_TRAITS)


def get_option_names(optimizer: Method) -> list[str]:
    """Return the names of the optimizer's parameters after `state`."""
    return list(_get_parameter_names(optimizer))[1:]


def explain_incompatibility(cost: Method, optimizer: Method, l1: float = 0) -> str | None:
    """Return why `cost`, `optimizer` and `l1` cannot be combined, or None if they can."""
    is_smooth, optimizer_traits = get_traits(cost).smooth, get_traits(optimizer)
    if l1 and not is_smooth:
        return f"l1 needs a smooth cost for its exact zeros, and the {cost.__name__} cost has kinks"
    if l1 and not optimizer_traits.proximal:
        return f"{optimizer.__name__} follows a gradient, and l1 has none where a weight is 0"
    if (required_cost := optimizer_traits.only_for) and required_cost is not cost:
        return f"{optimizer.__name__} is made for the {required_cost.__name__} cost alone"
    if optimizer_traits.needs_smooth and not is_smooth:
        return (
            f"{optimizer.__name__} relies on curvature, and the {cost.__name__} cost has none: "
            "it is flat between kinks"
        )
    return None


@cache
def list_builtin_methods(kind: MethodKind) -> dict[str, Path]:
    """Map each name to its file in costs/ or optimizers/, which defines a function of that name."""
    directory = Path(__file__).parent / f"{kind}s"
    return {path.stem: path for path in sorted(directory.glob("[a-z]*.py"))}


def resolve_method(kind: MethodKind, method: str | Method) -> Method:
    """Return the function that `method` refers to.

    Parameters
    ----------
    kind : {"cost", "optimizer"}
    method : str or callable
        The name of a built-in method, "path/to/file.py:function", or the function itself.
    """
    if callable(method):
        return method
    plugin_path, _, name = str(method).rpartition(":")
    if plugin_path:
        return load_plugin_functions(plugin_path)[name]
    if kind == "cost":
        name = COST_ALIASES.get(name, name)
    if name not in list_builtin_methods(kind):
        raise make_unknown_name_error(kind, name, list_builtin_methods(kind))
    return _import_builtin_method(kind, name)


@cache
def _import_builtin_method(kind: MethodKind, name: str) -> Method:
    return getattr(import_module(f"separatrix.{kind}s.{name}"), name)


def load_plugin_functions(path: str) -> dict[str, Method]:
    """Return the functions of a plug-in file, which may import modules from its directory."""
    return _load_plugin(path, Path.cwd())


@cache
def _load_plugin(path: str, working_directory: Path) -> dict[str, Method]:
    spec = util.spec_from_file_location(f"separatrix_plugin_{Path(path).stem}", path)
    if spec is None or not Path(path).is_file():
        raise StudyError(f"the plug-in {path} is not a Python file. Correct `plugins`.")
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    sys.path.append(str((working_directory / path).parent))
    try:
        # The loader is bypassed: its bytecode cache misses a same-size edit within one second.
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise StudyError(f"the plug-in {path} does not load: {format_exception(error)}") from None
    return {name: value for name, value in vars(module).items() if inspect.isfunction(value)}


@cache
def _get_parameter_names(function: Method) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)
