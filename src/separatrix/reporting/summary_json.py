"""Builds answers.json, the summary that the terminal and `separatrix.load` show."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from separatrix.reporting.advice import get_guidance
from separatrix.reporting.manuscript.result_tables import format_model_table
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.results import DatasetAnswer
from separatrix.utils.io import sanitize_file_name


def build_summary_json(
    study: StudyResults, prediction_names: Iterable[str], provenance: dict[str, Any]
) -> dict[str, Any]:
    """Build the content of answers.json.

    Parameters
    ----------
    study : StudyResults
        The results of all datasets.
    prediction_names : iterable of str
        The keys of the study's `predict` section.
    provenance : dict
        The result of `build_provenance`.

    Returns
    -------
    dict
        Its keys are a stored format.
    """
    return {
        "datasets": {
            name: _build_answer(results).to_json() for name, results in study.datasets.items()
        },
        "predictions": list(map(sanitize_file_name, prediction_names)),
        # An open `Results` compares this hash to detect that its directory was rebuilt.
        "provenance": hashlib.sha256(json.dumps(provenance).encode()).hexdigest(),
    }


def _build_answer(results: DatasetResults) -> DatasetAnswer:
    table = format_model_table(results.comparison) if results.comparison else None
    warnings = [
        diagnostic.message
        for diagnostic in results.diagnostics
        if get_guidance(diagnostic.kind).warns_in_terminal
    ]
    return DatasetAnswer(
        results.answer,
        results.recommended_model,
        list(results.config.models),
        warnings,
        len(results.diagnostics),
        [table.header, *table.rows] if table else [],
    )
