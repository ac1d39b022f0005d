"""LaTeX and Markdown files for a paper."""
