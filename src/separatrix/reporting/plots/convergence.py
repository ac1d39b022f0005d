"""Each optimizer's suboptimality against its number of data passes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from separatrix.optimizer_benchmark.convergence import get_objective_key
from separatrix.optimizer_benchmark.results import RunResult
from separatrix.reporting.plots import layout, primitives
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.layout import FigureSpec

_MIN_SUBOPTIMALITY = 1e-12
_POINT_COUNT = 60


def plot_convergence(inputs: RunPlotInputs) -> Iterator[FigureSpec]:
    runs = [run for run in inputs.runs if run.is_finished]
    if not runs:
        return
    min_costs: dict[str, float] = {}
    for run in runs:
        objective = get_objective_key(run)
        min_costs[objective] = min(min_costs.get(objective, np.inf), run.histories["cost"].min())
    table = pd.concat(
        _build_suboptimality_table(run, min_costs[get_objective_key(run)]) for run in runs
    )

    figure, axes = layout.create_panels(list(table.cost.unique()), max_height=2.6, sharex=True)
    for ax, (_, cost_rows) in zip(axes, table.groupby("cost", sort=False), strict=True):
        for optimizer, curve in cost_rows.groupby("optimizer", sort=False):
            style = inputs.optimizer_styles[optimizer]
            passes, median, low, high = curve[["passes", "gap", "low", "high"]].to_numpy().T
            ax.fill_between(passes, low, high, color=style["color"], alpha=0.15, linewidth=0)
            ax.plot(passes, median, linewidth=0.9, **style)
        primitives.set_log_scale(ax.yaxis, tick_count=4)
    primitives.set_log_scale(axes[0].xaxis)
    layout.label_outer_axes(axes, "passes over the data", "cost − best cost")
    layout.add_legend(figure, inputs.get_legend_entries(table.optimizer))

    caption = (
        "How far each optimizer's lowest cost so far is from the lowest that any run reached, "
        "against its passes over the data. Lower and further left is better. Lines are medians and "
        "bands span the starts. A Hessian counts as one pass, though it costs more."
    )
    if unfinished_labels := [run.label for run in inputs.runs if not run.is_finished]:
        caption += f" Diverged or failed, and so not drawn: {'; '.join(unfinished_labels)}."
    yield FigureSpec("convergence", figure, "Convergence", caption, table)


def _build_suboptimality_table(run: RunResult, min_cost: float) -> pd.DataFrame:
    """Interpolate each start on log-log axes to common pass counts, and summarize the starts."""
    passes = np.geomspace(1, max(2, run.histories["passes"].max()), _POINT_COUNT)
    log_curves = []
    for start in range(len(run.starts)):
        suboptimality = np.minimum.accumulate(run.get_history("cost", start)) - min_cost
        log_suboptimality = np.log(np.maximum(suboptimality, _MIN_SUBOPTIMALITY))
        log_passes = np.log(np.maximum(run.get_history("passes", start), 1))
        log_curves.append(np.interp(np.log(passes), log_passes, log_suboptimality))
    low, median, high = np.quantile(np.exp(log_curves), [0, 0.5, 1], axis=0)
    return pd.DataFrame(
        {
            "cost": run.cost,
            "optimizer": run.optimizer,
            "passes": passes,
            "gap": median,
            "low": low,
            "high": high,
        }
    )
