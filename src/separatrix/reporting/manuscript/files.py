"""Renders the study-wide files that a manuscript includes."""

from separatrix import paths
from separatrix.reporting.manuscript.escaping import escape_latex, escape_markdown
from separatrix.reporting.manuscript.macros import render_macro_definitions
from separatrix.reporting.manuscript.methods_text import (
    build_methods_text,
    make_citation_key,
    render_paragraph,
)
from separatrix.reporting.manuscript.result_tables import format_overall_table
from separatrix.reporting.manuscript.table_formatting import (
    render_latex_table,
    render_markdown_table,
)
from separatrix.reporting.manuscript.tripod_checklist import build_tripod_checklist
from separatrix.reporting.study_summary import StudyResults

_TEMPLATE_DIRECTORY = paths.HOME / "workflow" / "templates" / "paper"


def render_manuscript_files(study: StudyResults) -> dict[str, str]:
    """Render the macros, the bibliography, the main table and the methods text.

    Parameters
    ----------
    study : StudyResults
        The results of all datasets.

    Returns
    -------
    dict of str to str
        The content of each file, by its name under paper/.
    """
    fragments = build_methods_text(study)
    latex_methods = render_paragraph(fragments, escape_latex, r"~\cite{{{}}}")
    markdown_methods = render_paragraph(fragments, escape_markdown, " [@{}]")
    overall_table = format_overall_table(study)
    checklist_lines = []
    for heading, items in build_tripod_checklist(study).items():
        checklist_lines += ["", f"## {heading}", "", *(f"- {item}" for item in items)]
    return {
        "macros.tex": _read_template("macros.tex") + render_macro_definitions(study),
        "references.bib": _render_bibliography(study),
        "results.tex": render_latex_table(overall_table),
        "results.md": render_markdown_table(overall_table),
        "methods.tex": "\n".join([latex_methods, *(f"% {line}" for line in checklist_lines), ""]),
        "methods.md": "\n".join([markdown_methods, *checklist_lines, ""]),
    }


def _read_template(file_name: str) -> str:
    return (_TEMPLATE_DIRECTORY / file_name).read_text(encoding="utf-8")


def _render_bibliography(study: StudyResults) -> str:
    entries = [_read_template("references.bib")]
    for dataset, results in study.datasets.items():
        if results.config.credit:
            key, credit = make_citation_key(dataset), escape_latex(results.config.credit)
            entries.append(
                f"@misc{{{key},\n  key = {{{key}}},\n  howpublished = {{{credit}}}\n}}\n"
            )
    return "\n".join(entries)
