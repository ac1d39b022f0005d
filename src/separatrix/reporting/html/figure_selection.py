"""Selects the figures that a dataset's section shows expanded. The others are collapsed."""

from separatrix.reporting.plots.rendered_figure import RenderedFigure
from separatrix.reporting.study_summary import DatasetResults

_MAX_FEATURED_FIGURES = 4
_DEFAULT_PRIORITY = (
    "regions",
    "image_predictions",
    "telling_words",
    "importance",
    "pairs",
    "selection",
    "run_regions",
    "accuracy_grid",
    "confusion",
    "curves",
)


class FigureSelector:
    """Distributes a dataset's figures over the report, so that each appears once."""

    def __init__(self, figures: list[RenderedFigure], results: DatasetResults) -> None:
        self._remaining = {figure.name: figure for figure in figures}
        names = [name for name in _rank_figure_names(figures, results) if name in self._remaining]
        self._featured = self.pop_figures(*names[:_MAX_FEATURED_FIGURES])

    def get_featured(self, *sections: str) -> list[RenderedFigure]:
        return [figure for figure in self._featured if figure.section in sections]

    def pop_figures(self, *names: str) -> list[RenderedFigure]:
        return [self._remaining.pop(name) for name in names if name in self._remaining]

    def pop_remaining(self, *sections: str) -> list[RenderedFigure]:
        """Remove and return the remaining figures of `sections`, or of all if none is given."""
        names = [
            name
            for name, figure in self._remaining.items()
            if not sections or figure.section in sections
        ]
        return self.pop_figures(*names)


def _rank_figure_names(figures: list[RenderedFigure], results: DatasetResults) -> list[str]:
    """Order figure names by priority: those that the study requested precede the default ones."""
    validation, dataset_row = results.config.validation, results.tables["datasets"][0]
    is_requested = {
        "calibration": validation.is_clinical,
        "decision_curves": validation.threshold is not None,
        # These three are plotted only on request.
        "subgroups": True,
        "learning_curve": True,
        "permutation": True,
        "selection": dataset_row["features"] > dataset_row["rows"],
    }
    has_step_sweep = any(run.step_sizes for run in results.config.runs.values())
    names = [
        "scores",
        "step_sweeps" if has_step_sweep else "histories",
        "optimizer_paths",
        *(figure.name for figure in figures if "gif" in figure.files),
        *(name for name in is_requested if is_requested[name]),
        *_DEFAULT_PRIORITY,
    ]
    return list(dict.fromkeys(names))
