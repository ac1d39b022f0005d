"""Looks up the outcome of hyperparameter tuning in the result tables."""

from separatrix.models.config import Hyperparameters
from separatrix.reporting.study_summary import DatasetResults
from separatrix.utils.io import TableRow


def get_scored_candidates(
    results: DatasetResults, model_name: str
) -> list[tuple[Hyperparameters, TableRow]]:
    """Pair each candidate with its row of the tuning table. Empty if tuning did not run."""
    candidates = results.config.models[model_name].list_candidates()
    rows = [row for row in results.tables["tuning"] if row["model"] == model_name]
    return list(zip(candidates, rows, strict=False))


def get_selected_params(results: DatasetResults, model_name: str) -> Hyperparameters:
    """Return the hyperparameters of the saved model. Empty if none were selected."""
    candidates = results.config.models[model_name].list_candidates()
    if len(candidates) == 1:
        return candidates[0]
    scored_candidates = get_scored_candidates(results, model_name)
    return next((params for params, row in scored_candidates if row["chosen_for_refit"]), {})
