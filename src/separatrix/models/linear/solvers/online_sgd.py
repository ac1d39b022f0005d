"""Compiled single-sample SGD. The loss's gradient is the one that autograd derived."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from separatrix.autodiff.numba_codegen import (
    compile_array_function,
    compile_scalar_function,
    make_array_signature,
)
from separatrix.models.linear.objective import LinearObjective
from separatrix.utils.typing import ALL, Array

_JIT_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": {"reassoc", "contract"}}


def run_single_sample_epoch(
    objective: LinearObjective,
    weights: Array,
    step_sizes: Array,
    draw_row_order: Callable[[], Array],
) -> Array:
    """Return `weights`, (runs, parameters), after a gradient step on each row.

    Each start gets its own row order. All its step sizes and one-vs-all runs share that order, so
    a sweep gives what each step size gives alone.
    """
    assert objective.loss.graphs
    gradient_graph = objective.loss.graphs.gradient
    if objective.output_count > 1:
        run_epoch, loss_gradient = _compile_joint_epoch(), compile_array_function(gradient_graph)
    else:
        run_epoch, loss_gradient = _run_binary_epoch, compile_scalar_function(gradient_graph)
    design = np.ascontiguousarray(objective.design)
    weights = weights.copy()
    batch_shape = (objective.step_size_count, -1, objective.targets.runs_per_model)
    runs_by_start = np.arange(len(weights)).reshape(batch_shape).swapaxes(0, 1)
    for start_runs in runs_by_start:
        row_order = draw_row_order()
        for run in start_runs.ravel():
            run_epoch(
                loss_gradient,
                design,
                objective.get_labels(np.array([run]), ALL)[:, 0],
                objective.get_sample_weights(np.array([run]), ALL)[0],
                row_order,
                weights[run],
                step_sizes[run, 0],
                objective.penalty.hessian_diagonal[run],
            )
    objective.passes += 1
    return weights


@numba.njit(**_JIT_OPTIONS)
def _run_binary_epoch(
    loss_gradient: Any,
    design: Array,
    labels: Array,
    sample_weights: Array,
    row_order: Array,
    weights: Array,
    step_size: float,
    l2: Array,
) -> None:
    decay = 1 - step_size * l2
    has_decay = l2.max() > 0
    for row in row_order:
        features = design[row]
        coefficient = step_size * loss_gradient(_compute_score(weights, features), labels[0, row])
        coefficient *= sample_weights[row if len(sample_weights) > 1 else 0]
        if coefficient != 0 or has_decay:
            _update_weights(weights, decay, coefficient, features)


def _run_joint_epoch(
    loss_gradient: Any,
    design: Array,
    labels: Array,
    sample_weights: Array,
    row_order: Array,
    weights: Array,
    step_size: float,
    l2: Array,
) -> None:
    output_count = len(labels)
    weights_by_output = weights.reshape(output_count, -1)
    decay = 1 - step_size * l2[: design.shape[1]]
    scores, row_labels = np.empty((output_count, 1, 1)), np.empty((output_count, 1, 1))
    for row in row_order:
        features = design[row]
        for output, output_weights in enumerate(weights_by_output):
            scores[output, 0, 0] = _compute_score(output_weights, features)
            row_labels[output, 0, 0] = labels[output, row]
        score_gradients = loss_gradient(scores, row_labels)[0]
        weighted_step = step_size * sample_weights[row if len(sample_weights) > 1 else 0]
        for output, output_weights in enumerate(weights_by_output):
            coefficient = weighted_step * score_gradients[output, 0, 0]
            _update_weights(output_weights, decay, coefficient, features)


@cache
def _compile_joint_epoch() -> Callable[..., None]:
    """With an explicit type for `loss_gradient`, one compiled loop serves every cost."""
    types = numba.types
    vector = numba.float64[::1]
    matrix = types.Array(numba.float64, 2, "C", readonly=True)
    signature = types.void(
        types.FunctionType(make_array_signature(1)),  # loss_gradient
        matrix,  # design
        matrix.copy(layout="A"),  # labels
        vector,  # sample_weights
        numba.int64[::1],  # row_order
        vector,  # weights
        numba.float64,  # step_size
        vector,  # l2
    )
    return numba.njit(signature, **_JIT_OPTIONS)(_run_joint_epoch)


@numba.njit(inline="always")
def _compute_score(weights: Array, features: Array) -> float:
    score = 0.0
    for column in range(len(weights)):
        score += weights[column] * features[column]
    return score


@numba.njit(inline="always")
def _update_weights(weights: Array, decay: Array, coefficient: float, features: Array) -> None:
    for column in range(len(weights)):
        weights[column] = decay[column] * weights[column] - coefficient * features[column]
