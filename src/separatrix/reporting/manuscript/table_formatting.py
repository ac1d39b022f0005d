"""Renders tables and paragraphs as LaTeX and Markdown."""

from collections.abc import Callable, Iterable
from pathlib import Path

from separatrix.reporting.manuscript.escaping import escape_latex, escape_markdown
from separatrix.reporting.manuscript.result_tables import FormattedTable
from separatrix.utils.io import write_text

_BOLD_COLUMN_COUNT = 2


def write_formatted_table(paths: Iterable[Path], table: FormattedTable) -> None:
    """Write `table` to each path: as LaTeX if its suffix is .tex, and otherwise as Markdown."""
    for path in paths:
        render = render_latex_table if path.suffix == ".tex" else render_markdown_table
        write_text(path, render(table))


def write_paragraphs(paths: Iterable[Path], paragraphs: Iterable[str]) -> None:
    """Write `paragraphs` to each path, escaped for LaTeX if its suffix is .tex, else Markdown."""
    texts = list(paragraphs)
    for path in paths:
        escape = escape_latex if path.suffix == ".tex" else escape_markdown
        write_text(path, "\n\n".join(map(escape, texts)) + "\n")


def render_latex_table(table: FormattedTable) -> str:
    """Render a tabular environment, which needs the booktabs package."""
    header, *body = (
        " & ".join(cells) + r" \\" for cells in _escape_rows(table, escape_latex, r"\textbf{{{}}}")
    )
    numeric_column_count = len(table.header) - table.text_column_count
    alignment = "l" * table.text_column_count + "r" * numeric_column_count
    opening = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}%", ""])


def render_markdown_table(table: FormattedTable) -> str:
    header, *body = (
        f"| {' | '.join(cells)} |" for cells in _escape_rows(table, escape_markdown, "**{}**")
    )
    numeric_column_count = len(table.header) - table.text_column_count
    delimiter = "|---" * table.text_column_count + "|--:" * numeric_column_count + "|"
    return "\n".join([header, delimiter, *body, ""])


def _escape_rows(
    table: FormattedTable, escape: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    """Return the escaped cells of the header and of each row, with bold markup applied."""
    rows = [list(map(escape, row)) for row in table.rows]
    for index in table.bold_rows:
        cells = rows[index]
        cells[:_BOLD_COLUMN_COUNT] = map(bold_template.format, cells[:_BOLD_COLUMN_COUNT])
    return [list(map(escape, table.header)), *rows]
