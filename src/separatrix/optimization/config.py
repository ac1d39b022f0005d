"""The settings of one fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from separatrix.errors import StudyError, make_unknown_name_error, require
from separatrix.method_registry import (
    Method,
    explain_incompatibility,
    get_option_names,
    get_traits,
    resolve_method,
)
from separatrix.optimization.initialization import parse_initial_weights
from separatrix.utils.typing import Array

# What `optimizer="auto"` means before any data is known. `models.linear.solver_selection` may
# replace it once the data is. No import statement reaches these optimizers, so the workflow's
# code fingerprint reads both constants.
_SMOOTH_DEFAULT = "preconditioned_lbfgs"
_NON_SMOOTH_DEFAULT = "adam"
_L1_DEFAULT = "proximal_newton"
AUTO_OPTIMIZERS = (_SMOOTH_DEFAULT, _NON_SMOOTH_DEFAULT, _L1_DEFAULT)
EXACT_HINGE_OPTIMIZER = "interior_point"

_CHOICES = frozendict(
    schedule=("auto", "fixed", "diminishing"),
    keep=("auto", "last", "best"),
    multiclass=("joint", "one_vs_all"),
)
_NAMED_STARTS = ("zero", "random")
_MAX_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of one fit. The field names are keys of a study file.

    Parameters
    ----------
    cost, optimizer : str or callable
        A built-in name, "path/to/file.py:function", or the function itself.
    l2, l1 : float
        The penalty is l2/2 · ‖w‖² + l1 · ‖w‖₁. Biases are not penalized.
    iterations : int, optional
        The iteration limit. By default, the one in the optimizer's traits.
    tolerance : float
        A run has converged once no entry of its gradient exceeds this in absolute value.
    step : float, optional
        The step size. By default it is chosen by a short trial.
    schedule : {"auto", "fixed", "diminishing"}
        "diminishing" divides the step size by the square root of the iteration.
    start : {"zero", "random"} or list
        A list holds the initial weights, (outputs, 1 + features), with the bias first.
    keep : {"auto", "last", "best"}
        The iterate to return. "auto" is the best one for a non-smooth cost, else the last one.
    multiclass : {"joint", "one_vs_all"}
    class_weight : "balanced" or dict, optional
    bias : bool
        If false, the biases stay at 0.
    options : dict
        Keyword arguments of the optimizer.
    """

    cost: str | Callable[..., Any] = "softmax"
    optimizer: str | Callable[..., Any] = "auto"
    l2: float = 1e-4
    iterations: int | None = None
    tolerance: float = 1e-7
    step: float | None = None
    schedule: Literal["auto", "fixed", "diminishing"] = "auto"
    start: str | list[Any] = "zero"
    keep: Literal["auto", "last", "best"] = "auto"
    multiclass: Literal["joint", "one_vs_all"] = "joint"
    class_weight: Literal["balanced"] | dict[Any, float] | None = None
    bias: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    l1: float = 0.0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise make_unknown_name_error(name, getattr(self, name), choices)
        if self.initial_weights is None and self.start not in _NAMED_STARTS:
            start_choices = [*_NAMED_STARTS, "[bias, weight, ...]"]
            raise make_unknown_name_error("start", self.start, start_choices)
        require(0 <= self.l2 < math.inf, f"l2 must be 0 or more and finite, got l2={self.l2}.")
        require(0 <= self.l1 < math.inf, f"l1 must be 0 or more and finite, got l1={self.l1}.")
        require(
            self.tolerance >= 0, f"tolerance must be 0 or more, got tolerance={self.tolerance}."
        )
        require(self.step is None or self.step > 0, f"step must be above 0, got step={self.step}.")
        require(
            self.iterations is None or 1 <= self.iterations <= _MAX_ITERATIONS,
            f"iterations must be between 1 and {_MAX_ITERATIONS:,}, "
            f"got iterations={self.iterations}.",
        )
        if isinstance(self.class_weight, dict):
            is_class_weight_valid = min(self.class_weight.values(), default=0) >= 0
        else:
            is_class_weight_valid = self.class_weight in (None, "balanced")
        require(
            is_class_weight_valid,
            "class_weight must be 'balanced', or map classes to weights of 0 or more, "
            f"got class_weight={self.class_weight!r}.",
        )

    @property
    def cost_function(self) -> Method:
        return resolve_method("cost", self.cost)

    @property
    def has_smooth_cost(self) -> bool:
        return get_traits(self.cost_function).smooth

    @property
    def optimizer_function(self) -> Method:
        if self.optimizer != "auto":
            return resolve_method("optimizer", self.optimizer)
        default = _SMOOTH_DEFAULT if self.has_smooth_cost else _NON_SMOOTH_DEFAULT
        return resolve_method("optimizer", _L1_DEFAULT if self.l1 else default)

    @property
    def initial_weights(self) -> Array | None:
        """The explicit start, (outputs, 1 + features), or None if it is zero or random."""
        return None if isinstance(self.start, str) else parse_initial_weights(self.start, self.bias)

    @property
    def max_iterations(self) -> int:
        return self.iterations or get_traits(self.optimizer_function).iterations

    @property
    def uses_step_size(self) -> bool:
        return "step" in get_option_names(self.optimizer_function)

    @property
    def uses_step_decay(self) -> bool:
        if self.schedule != "auto":
            return self.schedule == "diminishing"
        requires_decay = get_traits(self.optimizer_function).restless or not self.has_smooth_cost
        return self.step is None and requires_decay

    @property
    def keeps_best(self) -> bool:
        return self.keep == "best" or (self.keep == "auto" and not self.has_smooth_cost)

    @property
    def allows_solver_selection(self) -> bool:
        """Whether only the optimum matters: no optimizer, start, limit or iterate is specified."""
        return (
            self.optimizer == "auto"
            and not self.uses_step_size
            and self.initial_weights is None
            and self.iterations is None
            and not self.keeps_best
        )

    @property
    def incompatibility_reason(self) -> str | None:
        """Why the cost, optimizer and penalty cannot be combined, or None if they can."""
        return explain_incompatibility(self.cost_function, self.optimizer_function, self.l1)

    def check_methods(self) -> None:
        """Raise StudyError for an incompatible combination or an unknown optimizer option."""
        optimizer = self.optimizer_function
        if reason := self.incompatibility_reason:
            raise StudyError(f"{reason}. {self._suggest_compatible_methods()}")
        option_names = get_option_names(optimizer)
        for name in self.options:
            if name not in option_names:
                raise make_unknown_name_error(f"option of {optimizer.__name__}", name, option_names)

    def _suggest_compatible_methods(self) -> str:
        if not self.l1:
            return "Choose a first-order optimizer such as adam."
        if self.has_smooth_cost:
            return "Choose auto, proximal_gd, fista or proximal_newton."
        return "Choose a smooth cost such as squared_hinge, or remove l1."
