"""Renders the study as one self-contained HTML file."""

import base64
import json
import re
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from separatrix import paths
from separatrix.reporting.advice import build_advice
from separatrix.reporting.html.figure_selection import FigureSelector
from separatrix.reporting.html.thumbnails import shrink_thumbnails
from separatrix.reporting.manuscript import analysis_tables, result_tables
from separatrix.reporting.manuscript.methods_text import build_methods_text, render_paragraph
from separatrix.reporting.manuscript.sample_size_text import describe_events_per_parameter
from separatrix.reporting.manuscript.tripod_checklist import build_tripod_checklist
from separatrix.reporting.plots.rendered_figure import RenderedFigure
from separatrix.reporting.resolved_config import format_config_summary
from separatrix.reporting.study_summary import StudyResults
from separatrix.utils.formatting import format_count, format_score
from separatrix.utils.io import sanitize_file_name


def render_report(
    study: StudyResults,
    dataset_figures: dict[str, list[RenderedFigure]],
    overview_figures: list[RenderedFigure],
    provenance: dict[str, Any],
    study_file: str | None,
    threads: int = 1,
) -> str:
    """Render report.html.

    Parameters
    ----------
    study : StudyResults
        The results of all datasets.
    dataset_figures : dict of str to list of RenderedFigure
        The figures of each dataset, by its name.
    overview_figures : list of RenderedFigure
        The figures that cover all datasets.
    provenance : dict
        The result of `build_provenance`.
    study_file : str or None
        The file that suggested fixes refer to. None for a study defined in Python.
    threads : int, default=1
        Threads for compressing the embedded images.

    Returns
    -------
    str
        The HTML document, with its images, styles and scripts inline.
    """
    dataset_figures = shrink_thumbnails(dataset_figures, threads=threads)
    template = create_environment().get_template("report.html")
    return template.render(
        study_name=provenance["study"],
        study=study,
        advice_items=build_advice(study, study_file),
        figure_selectors={
            name: FigureSelector(dataset_figures[name], results)
            for name, results in study.datasets.items()
        },
        overview_figures=overview_figures,
        prediction_names=list(provenance["settings"]["predict"]),
        methods_text=render_paragraph(build_methods_text(study), str, ""),
        provenance=provenance,
        tripod_checklist=build_tripod_checklist(study),
    )


def create_environment() -> Environment:
    """Create the Jinja environment, in which an undefined name raises an error."""
    environment = Environment(
        loader=FileSystemLoader(paths.HOME / "workflow" / "templates" / "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {
        "encode_data_uri": _encode_data_uri,
        "format_config_summary": format_config_summary,
        "format_json": _format_json,
        "render_code_spans": _render_code_spans,
        "sanitize_file_name": sanitize_file_name,
    }
    environment.globals |= {
        "analysis_tables": analysis_tables,
        "result_tables": result_tables,
        "describe_events_per_parameter": describe_events_per_parameter,
        "format_count": format_count,
        "format_score": format_score,
    }
    # Jinja's own test accepts an undefined value, so `x.typo is not none` would be true.
    environment.tests["none"] = _is_none
    return environment


def _is_none(value: Any) -> bool:
    if isinstance(value, StrictUndefined):
        bool(value)  # raises UndefinedError with the missing name
    return value is None


def _encode_data_uri(figure: RenderedFigure) -> Markup:
    content = base64.b64encode(figure.preview).decode()
    return Markup(f"data:image/{figure.preview_format};base64,{content}")


def _render_code_spans(text: str) -> Markup:
    """Wrap backticked keys in <code>. `text` is escaped first, so it cannot inject markup."""
    return Markup(re.sub(r"`([\w.:{}, ]+)`", r"<code>\1</code>", str(escape(text))))


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
