"""Predicts new rows with a saved model."""

import warnings
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from separatrix.data.config import ReadOptions
from separatrix.data.inference_input import diagnose_new_table, encode_table, read_new_table
from separatrix.data.readers.parquet_and_dataframe import read_dataframe
from separatrix.data.value_decoding import decode_new_table
from separatrix.errors import ReadingWarning, error_context, make_unknown_name_error, require
from separatrix.serialization.archive import SavedModel, TrustedTypes, read_model


@dataclass(frozen=True)
class Predictor:
    """A saved model, ready to predict new rows. `load_model` returns one.

    Parameters
    ----------
    model : SavedModel
        The classifier, and how its training table was read.

    Examples
    --------
    >>> model = load_model("results/iris/models/iris/logistic.model")  # doctest: +SKIP
    >>> model.predict("new.csv").prediction  # doctest: +SKIP
    """

    model: SavedModel

    def predict(self, source: Any, **layout: Any) -> pd.DataFrame:
        """Predict the rows of a table, which is read as the training table was.

        Parameters
        ----------
        source : path or pandas.DataFrame
            The new rows. Columns are matched by name, and extra ones are ignored.
        **layout
            A study's keys for reading a file, such as `sheet`, `decimal` or `day_first`.

        Returns
        -------
        pandas.DataFrame
            One row for each row of `source`: `prediction`, then `probability_<class>` if the
            model has probabilities. `attrs["unseen"]` counts, by column, the rows with a category
            that training did not have, and `attrs["notices"]` repeats the warnings.

        Warns
        -----
        ReadingWarning
            For unseen categories, and for any detected option that changed which rows were read.

        Examples
        --------
        >>> model.predict("new.xlsx", sheet="March")  # doctest: +SKIP
        """
        options, schema = _parse_read_options(layout), self.model.schema
        is_dataframe = isinstance(source, pd.DataFrame)
        with error_context("the data frame" if is_dataframe else source):
            if is_dataframe:
                require(not source.empty, "it is empty. Add the rows to label.")
                table = read_dataframe(source, ReadOptions())
            else:
                table = read_new_table(Path(source), options, schema)
            values, unseen_categories = encode_table(
                decode_new_table(table, schema), options, schema
            )
            prediction = self.model.predict(values)
        columns = {"prediction": np.array(schema.classes, object)[prediction.classes]}
        if prediction.probabilities is not None:
            names = (f"probability_{name}" for name in schema.classes)
            columns |= dict(zip(names, prediction.probabilities.T, strict=True))
        frame = pd.DataFrame(columns, source.index if is_dataframe else None)
        frame.attrs["unseen"] = {
            unseen.column: unseen.row_count for unseen in unseen_categories if unseen.values
        }
        frame.attrs["notices"] = list(map(str, diagnose_new_table(table, unseen_categories)))
        for message in frame.attrs["notices"]:
            warnings.warn(message, ReadingWarning, stacklevel=2)
        return frame


def _parse_read_options(arguments: dict[str, Any]) -> ReadOptions:
    known_keys = [option.name for option in fields(ReadOptions)]
    for key in arguments:
        if key not in known_keys:
            raise make_unknown_name_error("key", key, known_keys)
    return ReadOptions(**{key: value for key, value in arguments.items() if value is not None})


def load_model(path: str | Path, trust: TrustedTypes = ()) -> Predictor:
    """Open a model that a study saved. No code from the file is run.

    Parameters
    ----------
    path : str or pathlib.Path
        A `.model` file from `results/<study>/models/<dataset>/`.
    trust : collection of str, or True
        Additional types or packages that the model's estimator may be built from. True allows any.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> model = load_model("results/iris/models/iris/logistic.model")  # doctest: +SKIP
    >>> model.predict("new.csv")  # doctest: +SKIP
    """
    return Predictor(read_model(path, trust))
