"""The objective of a linear model, mean loss plus penalty, for a batch of runs on one matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from separatrix.autodiff.loss import Loss
from separatrix.method_registry import Method
from separatrix.optimization.objective import Iterate
from separatrix.optimization.penalty import Penalty
from separatrix.utils.design_matrix import (
    DesignMatrix,
    backpropagate_to_weights,
    compute_column_mean_squares,
    compute_linear_scores,
    is_sparse,
)
from separatrix.utils.indicator_compression import compress_indicators
from separatrix.utils.targets import Targets
from separatrix.utils.typing import ALL, Array, Index

# Rows are processed in chunks whose scores and features fit in the processor's cache.
_MAX_CHUNK_SCORES = 16_000
_MAX_CHUNK_SCORES_JOINT = 60_000
_MAX_CHUNK_FEATURE_VALUES = 500_000
# Sparse chunks are large: each is a copy, and its gradient is as wide as all columns.
_MAX_CHUNK_SCORES_SPARSE = 2_000_000

# Indicator patterns repeat only in long chunks, and only a long run amortizes finding them.
_MIN_COMPRESSED_ROWS = 2_000
_MAX_COMPRESSED_CHUNK_ROWS = 10_000
_MAX_COMPRESSED_OUTPUTS = 32
_EVALUATIONS_BEFORE_COMPRESSION = 40


@dataclass
class LinearObjective:
    """Implements `optimization.objective.Objective` for scores that are linear in the weights.

    The weights of a run are a flattened (outputs, columns) matrix whose column 0 is the bias.
    `problem.build_objective` creates a subclass that adds the optional methods.

    Attributes
    ----------
    loss : Loss
    design : ndarray or csr_array of shape (rows, columns)
    targets : Targets
    penalty : Penalty
    sample_weights : ndarray of shape (1 or runs, rows), optional
        Each row has mean 1. A cross-validation fold is a row with zeros.
    counts_errors : bool
        Whether `evaluate` fills in `Iterate.errors`.
    step_size_count : int
        How often the batch repeats its starts: once for each step size of a sweep.
    passes : ndarray of shape (runs,)
    shape : (runs, parameters)
    """

    loss: Loss
    design: DesignMatrix
    targets: Targets
    penalty: Penalty
    sample_weights: Array | None = None
    counts_errors: bool = False
    step_size_count: int = 1
    passes: Array = field(init=False)

    def __post_init__(self) -> None:
        self.row_count, self.column_count = self.design.shape
        self.output_count = self.targets.output_count
        self.shape = self.penalty.factors.shape
        self.passes = np.zeros(self.shape[0])
        self._evaluation_count = 0
        self._label_vector_indices = np.arange(self.shape[0]) % self.targets.signs.shape[1]

    @property
    def cost_function(self) -> Method:
        return self.loss.cost

    @cached_property
    def column_mean_squares(self) -> Array:
        return compute_column_mean_squares(self.design)

    def evaluate(self, weights: Array, runs: Index = ALL) -> Iterate:
        """Compute the cost, gradient and errors of `runs` in one data pass."""
        run_count = len(weights)
        stacked = self.stack_weights(weights)
        loss_sum = gradient_sum = errors = np.zeros((), int)
        self._evaluation_count += 1
        is_long_run = self._evaluation_count > _EVALUATIONS_BEFORE_COMPRESSION
        compressed_chunks = self._compressed_chunks if is_long_run else []
        for rows, chunk in compressed_chunks or self.iter_row_chunks(run_count):
            scores = compute_linear_scores(stacked, chunk).reshape(self.output_count, run_count, -1)
            labels = self.get_labels(runs, rows)
            losses, score_gradients = self.loss.compute_values_and_gradients(scores, labels)
            if self.sample_weights is None:
                loss_sum = loss_sum + losses.sum(axis=1)
            else:
                sample_weights = self.get_sample_weights(runs, rows)
                loss_sum = loss_sum + np.vecdot(losses, sample_weights)
                score_gradients = score_gradients * sample_weights
            score_gradients = score_gradients.reshape(len(stacked), -1)
            gradient_sum = gradient_sum + backpropagate_to_weights(score_gradients, chunk)
            if self.counts_errors:
                errors = errors + self.targets.count_errors(scores, rows)
        self.passes[runs] += 1
        penalty = self.penalty if runs is ALL else self.penalty[runs]
        penalty_value, penalty_gradient = penalty.compute_value_and_gradient(weights)
        return Iterate(
            weights,
            loss_sum / self.row_count + penalty_value,
            self.unstack_weights(gradient_sum / self.row_count) + penalty_gradient,
            errors if self.counts_errors else None,
        )

    def batch_gradient(self, weights: Array, rows: Array) -> Array:
        """Estimate the gradient of all runs from the row indices `rows`."""
        features = self.design[rows]
        stacked = self.stack_weights(weights)
        scores = (stacked @ features.T).reshape(self.output_count, len(weights), -1)
        score_gradients = self.loss.compute_gradients(scores, self.get_labels(ALL, rows))
        if self.sample_weights is not None:
            score_gradients = score_gradients * self.get_sample_weights(ALL, rows)
        self.passes += len(rows) / self.row_count
        gradient_sum = score_gradients.reshape(len(stacked), -1) @ features
        loss_gradient = self.unstack_weights(gradient_sum / len(rows))
        return loss_gradient + self.penalty.compute_gradient(weights)

    def compute_loss_and_errors(
        self, weights: Array, with_loss: bool = True
    ) -> tuple[Array, Array]:
        """Return the mean loss and the errors by class of `weights`, (..., outputs, columns).

        The loss excludes the penalty. For one-vs-all models, `outputs` counts the classes.
        """
        *batch_shape, output_count, column_count = weights.shape
        by_output = weights.reshape(-1, output_count, column_count).swapaxes(0, 1)
        stacked = by_output.reshape(-1, column_count)
        model_count, targets = len(stacked) // output_count, self.targets
        loss_sum = np.zeros(model_count)
        errors = np.zeros((model_count, targets.class_count), np.int64)
        for rows, chunk in self.iter_row_chunks(model_count * targets.runs_per_model):
            scores = (stacked @ chunk.T).reshape(output_count, model_count, -1)
            errors += targets.count_errors(scores, rows)
            if not with_loss:
                continue
            sample_weights = self.get_sample_weights(slice(1), rows)
            for run, run_scores in enumerate(np.split(scores, targets.runs_per_model)):
                losses = self.loss.compute_values(run_scores, targets.signs[:, run : run + 1, rows])
                loss_sum += (losses * sample_weights).sum(axis=1)
        return loss_sum.reshape(batch_shape) / self.row_count, errors.reshape(*batch_shape, -1)

    def get_labels(self, runs: Index, rows: Index) -> Array:
        """Return ±1 labels that broadcast to (outputs, runs, rows)."""
        signs = self.targets.signs[:, :, rows]
        label_vector_count = signs.shape[1]
        if label_vector_count == 1 or (runs is ALL and label_vector_count == self.shape[0]):
            return signs
        return signs[:, self._label_vector_indices[runs]]

    def get_sample_weights(self, runs: Index, rows: Index) -> Array:
        """Return sample weights that broadcast to (runs, rows)."""
        if self.sample_weights is None:
            return np.ones((1, 1))
        sample_weights = self.sample_weights[:, rows]
        return sample_weights if len(sample_weights) == 1 else sample_weights[runs]

    def iter_row_chunks(self, run_count: int) -> Iterator[tuple[slice, DesignMatrix]]:
        """Yield the slice and the design matrix of each chunk of rows."""
        chunk_size = self.get_chunk_size(run_count)
        if chunk_size >= self.row_count:
            return iter([(ALL, self.design)])
        return ((rows, self.design[rows]) for rows in self._iter_row_slices(chunk_size))

    def get_chunk_size(self, run_count: int) -> int:
        scores_per_row = run_count * self.output_count
        if is_sparse(self.design):
            return max(256, _MAX_CHUNK_SCORES_SPARSE // scores_per_row)
        is_elementwise = self.loss.graphs and self.output_count == 1
        max_scores = _MAX_CHUNK_SCORES if is_elementwise else _MAX_CHUNK_SCORES_JOINT
        max_rows = min(max_scores // scores_per_row, _MAX_CHUNK_FEATURE_VALUES // self.column_count)
        min_rows = 64 if self.loss.is_compiled else 256
        return max(min_rows, max_rows)

    def stack_weights(self, weights: Array) -> Array:
        """Reshape (runs, parameters) to (outputs · runs, columns), for one matrix product."""
        if self.output_count == 1:
            return weights
        by_run = weights.reshape(len(weights), self.output_count, self.column_count)
        return by_run.swapaxes(0, 1).reshape(-1, self.column_count)

    def unstack_weights(self, stacked: Array) -> Array:
        if self.output_count == 1:
            return stacked
        by_run = stacked.reshape(self.output_count, -1, self.column_count).swapaxes(0, 1)
        return by_run.reshape(len(by_run), -1)

    def _iter_row_slices(self, chunk_size: int) -> Iterator[slice]:
        for offset in range(0, self.row_count, chunk_size):
            yield slice(offset, offset + chunk_size)

    @cached_property
    def _compressed_chunks(self) -> list[tuple[slice, DesignMatrix]]:
        """Chunks with compressed indicator columns. Empty if compression would not be faster."""
        scores_per_row = self.shape[0] * self.output_count
        if (
            is_sparse(self.design)
            or self.row_count < _MIN_COMPRESSED_ROWS
            or scores_per_row > _MAX_COMPRESSED_OUTPUTS
        ):
            return []
        chunk_count = math.ceil(self.row_count / _MAX_COMPRESSED_CHUNK_ROWS)
        chunks: list[tuple[slice, DesignMatrix]] = []
        for rows in self._iter_row_slices(math.ceil(self.row_count / chunk_count)):
            chunk = compress_indicators(self.design[rows], scores_per_row)
            if not chunks and isinstance(chunk, np.ndarray):  # the first chunk decides
                return []
            chunks.append((rows, chunk))
        return chunks
