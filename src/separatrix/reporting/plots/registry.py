"""The figures of a dataset, and the function that renders them all.

To add a figure, write a module with a generator function that takes one of the `PlotInputs`
classes and yields `FigureSpec` objects, and list it under that class in `FIGURES`. It yields
nothing where the figure does not apply.
"""

from collections.abc import Callable, Iterator
from typing import Any

from separatrix.reporting.plots import (
    analyses,
    boundary_animation,
    confusion_matrices,
    convergence,
    decision_regions,
    decision_tree,
    feature_importance,
    feature_selection,
    images,
    optimizer_trajectories,
    pair_plot,
    performance_curves,
    permutation_test,
    regularization_paths,
    scores,
    step_size_sweeps,
    training_curves,
    validation_curves,
)
from separatrix.reporting.plots.animation_encoding import encode_animation
from separatrix.reporting.plots.inputs import (
    AnalysisPlotInputs,
    DataPlotInputs,
    ImagePlotInputs,
    ModelPlotInputs,
    PlotInputs,
    RunPlotInputs,
)
from separatrix.reporting.plots.layout import FigureSpec
from separatrix.reporting.plots.preloading import preload_deferred_imports
from separatrix.reporting.plots.rendered_figure import RenderedFigure
from separatrix.reporting.plots.rendering import apply_style, render_figure
from separatrix.utils.processes import create_process_pool

type PlotFunction = Callable[[Any], Iterator[FigureSpec]]

FIGURES: dict[type[PlotInputs], list[PlotFunction]] = {
    DataPlotInputs: [pair_plot.plot_pairs],
    ModelPlotInputs: [
        scores.plot_scores,
        performance_curves.plot_performance_curves,
        confusion_matrices.plot_model_confusion,
        decision_regions.plot_model_regions,
        validation_curves.plot_validation_curves,
        validation_curves.plot_tuning_grids,
        feature_importance.plot_importance,
        feature_importance.plot_coefficients,
        regularization_paths.plot_l2_path,
        feature_selection.plot_selection_frequency,
        regularization_paths.plot_lasso_path,
        feature_selection.plot_top_terms,
        decision_tree.plot_decision_trees,
    ],
    AnalysisPlotInputs: [
        analyses.plot_contrasts,
        analyses.plot_decision_curves,
        analyses.plot_calibration,
        analyses.plot_odds_ratios,
        analyses.plot_partial_dependence,
        analyses.plot_subgroups,
        analyses.plot_learning_curve,
        permutation_test.plot_permutation_test,
    ],
    ImagePlotInputs: [
        images.plot_image_predictions,
        images.plot_image_probabilities,
        images.plot_weight_images,
    ],
    RunPlotInputs: [
        training_curves.plot_histories,
        step_size_sweeps.plot_step_sweeps,
        optimizer_trajectories.plot_optimizer_paths,
        boundary_animation.animate_boundaries,
        confusion_matrices.plot_accuracy_grid,
        training_curves.plot_class_errors,
        training_curves.plot_held_out_errors,
        convergence.plot_convergence,
        confusion_matrices.plot_run_confusion,
        decision_regions.plot_run_regions,
        decision_regions.plot_probability_contours,
        decision_regions.plot_snapshots,
    ],
}

# Set once per process, so that a task carries an index and not the pickled results.
_process_inputs: list[PlotInputs] = []


def render_figures(all_inputs: list[PlotInputs], process_count: int = 1) -> list[RenderedFigure]:
    """Render every registered figure that applies to one dataset.

    Parameters
    ----------
    all_inputs : list of PlotInputs
        At least one. They share one `style`.
    process_count : int
        Number of worker processes. With 1, the calling process renders.

    Returns
    -------
    list of RenderedFigure
        In the order of `all_inputs` and then of `FIGURES`. The bytes do not depend on
        `process_count`.
    """
    _initialize_process(all_inputs)  # before forking, so that the workers inherit the font subset
    tasks = [
        (index, plot) for index, inputs in enumerate(all_inputs) for plot in FIGURES[type(inputs)]
    ]
    if process_count == 1:
        return [*_render_task(task) for task in tasks]
    preload_deferred_imports()
    with create_process_pool(process_count, _initialize_process, all_inputs) as pool:
        return [*figures for figures in pool.map(_render_task, tasks)]


def _initialize_process(all_inputs: list[PlotInputs]) -> None:
    _process_inputs[:] = all_inputs
    apply_style(all_inputs[0].style)


def _render_task(task: tuple[int, PlotFunction]) -> list[RenderedFigure]:
    inputs_index, plot = task
    inputs = _process_inputs[inputs_index]
    return [
        encode_animation(spec, render_figure(spec, inputs.style, inputs.section))
        for spec in plot(inputs)
    ]
