"""Reads a finished study."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Self

lazy import pandas as pd

from separatrix import paths
from separatrix.errors import make_unknown_name_error, require
from separatrix.utils.formatting import format_count
from separatrix.utils.io import read_json, read_table_csv, sanitize_file_name
from separatrix.utils.manifest import find_outputs_newer_than_answer, read_manifests
lazy from separatrix.inference.predictor import Predictor, load_model


@dataclass(frozen=True)
class DatasetAnswer:
    """One dataset's entry in answers.json."""

    answer: str
    recommended: str | None
    models: list[str]
    warnings: list[str]  # the urgent notices, which the terminal shows
    notice_count: int
    table: list[list[str]]  # the report's table of models, with its header row

    def to_json(self) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "recommended": self.recommended,
            "models": self.models,
            "warnings": self.warnings,
            "notices": self.notice_count,
            "table": self.table,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            answer=stored["answer"],
            recommended=stored["recommended"],
            models=stored["models"],
            warnings=stored["warnings"],
            notice_count=stored["notices"],
            table=stored["table"],
        )


class Results:
    """A finished study, as `run` and `load` return it. It shows itself in a notebook.

    Parameters
    ----------
    folder : str or Path
        Such as "results/name".

    Attributes
    ----------
    folder, report : Path
        The study's directory, and its HTML report.
    answer : str
        Which model to use and how good it is. With several datasets, a line for each.

    Examples
    --------
    >>> results = separatrix.run({"datasets": {"iris": {"source": "builtin:iris"}}}, costs=[])
    >>> results.table("datasets").rows.item()
    150
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.report, self._is_trusted = self.folder / paths.REPORT, False
        require(
            (self.folder / paths.ANSWERS).is_file(),
            f"{folder} holds no finished study. Give a directory under results/, or run it again.",
        )
        self._stored = read_json(self.folder / paths.ANSWERS)
        self._answers = {
            name: DatasetAnswer.from_json(entry) for name, entry in self._stored["datasets"].items()
        }

    @property
    def answer(self) -> str:
        if len(self._answers) == 1:
            return next(iter(self._answers.values())).answer
        return "\n".join(f"{name}: {entry.answer}" for name, entry in self._answers.items())

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the study's tables.

        Parameters
        ----------
        name : str
            Such as "summary" or "out_of_fold/iris"; the manual's page on results lists them.

        Examples
        --------
        >>> results.table("summary").query("metric == 'accuracy'")  # doctest: +SKIP
        """
        self._check_unchanged()
        directory = self.folder / "tables"
        files = {
            path.relative_to(directory).with_suffix("").as_posix(): path
            for path in sorted(directory.rglob("[!.]*.csv"))
        }
        if (stored := sanitize_file_name(name)) not in files:
            raise make_unknown_name_error("table", name, files)
        self._check_matches_answer(paths.TABLE.format(table=stored))
        return read_table_csv(files[stored])

    def model(
        self, name: str | None = None, dataset: str | None = None, trust: Any = ()
    ) -> Predictor:
        """Load a saved model, whose `predict` labels new rows.

        Parameters
        ----------
        name : str, optional
            By default, the model that the answer recommends.
        dataset : str, optional
            Needed if the study has several.
        trust : collection of str, or True
            As for `load_model`. Results that `run` has just made trust their own models.

        Examples
        --------
        >>> results.model("logistic").predict(new_rows)  # doctest: +SKIP
        """
        self._check_unchanged()
        require(
            dataset or len(self._answers) == 1, "the study has several datasets: give `dataset`."
        )
        dataset = dataset or next(iter(self._answers))
        if dataset not in self._answers:
            raise make_unknown_name_error("dataset", dataset, self._answers)
        entry = self._answers[dataset]
        model_name = name or entry.recommended
        require(model_name, f"no model is recommended for {dataset}. {entry.answer}")
        if model_name not in entry.models:
            raise make_unknown_name_error("model", model_name, entry.models)
        file = paths.MODEL.format(
            dataset=sanitize_file_name(dataset), model=sanitize_file_name(model_name)
        )
        self._check_matches_answer(file)
        return load_model(self.folder / file, self._is_trusted or trust)

    def _check_unchanged(self) -> None:
        file = self.folder / paths.ANSWERS
        require(
            file.is_file() and read_json(file) == self._stored,
            f"{self.folder} was rebuilt since these results were opened. Open it again with "
            "`separatrix.load`, or give each study its own `name`.",
        )

    def _check_matches_answer(self, file: str) -> None:
        require(
            file not in find_outputs_newer_than_answer(read_manifests(self.folder)),
            f"{_shorten_path(self.folder / file)} was rebuilt after the study's answer, which may "
            "not describe it. Run the whole study again.",
        )

    def __repr__(self) -> str:
        answers = self._answers.items()
        lines = [f"{name}: {entry.answer}" for name, entry in answers]
        lines += [f"Warning: {name}: {text}" for name, entry in answers for text in entry.warnings]
        for key in self._stored["predictions"]:
            warnings_file = self.folder / paths.PREDICTION_NOTICES.format(key=key)
            if warnings_file.exists():
                lines += [f"Warning: {key}: {text}" for text in read_json(warnings_file)]
            predictions_file = self.folder / paths.PREDICTIONS.format(key=key)
            lines.append(f"Predictions: {_shorten_path(predictions_file)}")
        if any(entry.models for _, entry in answers):
            lines.append(f"Saved models: {_shorten_path(self.folder / 'models')}")
        notice_count = sum(entry.notice_count for _, entry in answers)
        suffix = f" ({format_count(notice_count, 'notice')})" if notice_count else ""
        return "\n".join([*lines, f"Report{suffix}: {_shorten_path(self.report)}"])

    def _repr_html_(self) -> str:
        elements = []
        for name, entry in self._answers.items():
            elements.append(f"<p><b>{escape(name)}:</b> {escape(entry.answer)}</p>")
            elements += [f"<p><b>Warning:</b> {escape(text)}</p>" for text in entry.warnings]
            elements.append(_format_html_table(entry.table))
        report = escape(str(_shorten_path(self.report)))
        elements.append(f'<p>Report: <a href="{report}" target="_blank">{report}</a></p>')
        return "\n".join(elements)


def _shorten_path(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _format_html_table(rows: list[list[str]]) -> str:
    html = ""
    for index, row in enumerate(rows):
        tag = "th" if index == 0 else "td"
        html += "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
    return f"<table>{html}</table>"


def load(folder: str | Path) -> Results:
    """Open a finished study.

    Parameters
    ----------
    folder : str or Path
        Such as "results/name".

    Examples
    --------
    >>> print(separatrix.load("results/default").answer)  # doctest: +SKIP
    """
    return Results(folder)
