"""A cost × optimizer grid on built-in data, trained in the test process."""

from pathlib import Path

from support import ROOT

from separatrix.config.data_validation import validate_dataset
from separatrix.config.resolution import resolve_study
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.model_selection.splitters import draw_grid_split
from separatrix.optimizer_benchmark.step_size_sweep import flatten_run_results, train_sweep
from separatrix.reporting.plots.inputs import RunPlotInputs
from separatrix.reporting.plots.rendering import apply_style

IRIS_PETALS = {
    "source": "builtin:iris",
    "classes": ["versicolor", "virginica"],
    "columns": ["petal length (cm)", "petal width (cm)"],
}


def resolve_grid_study(data, costs, optimizers, **training):
    """`data` is the name of a built-in dataset, or a dataset entry of a study file."""
    content = {
        "datasets": {"d": {"source": f"builtin:{data}"} if isinstance(data, str) else data},
        "models": [],
        "costs": costs,
        "optimizers": optimizers,
        "training": training,
    }
    return resolve_study(content, "study", Path(), True)


def load_grid_dataset(data, costs, optimizers, **training):
    """Return the dataset's config, the validated dataset and the figure config."""
    study = resolve_grid_study(data, costs, optimizers, **training)
    config = study.datasets["d"]
    path = ROOT / "data/builtin" / f"{config.source.source.removeprefix('builtin:')}.csv.gz"
    dataset = read_dataset(path, config.read_options, config.column_config, SplitColumns())
    validate_dataset(dataset, config.build_requirements([]))
    return config, dataset, study.figure_config


def train_grid(data, costs, optimizers, **training):
    config, dataset, style = load_grid_dataset(data, costs, optimizers, **training)
    split = draw_grid_split(dataset, config.grid.split_config, 0)
    results = flatten_run_results(
        train_sweep(dataset, split, run, config.grid, 0) for run in config.runs.values()
    )
    apply_style(style)
    return RunPlotInputs("d", dataset, style, results, [], split, config.grid.all_rows)
