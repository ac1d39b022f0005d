"""Saved models: a zip file of JSON and plain arrays, which loads without running its content.

Format 1
    model.json        format, schema (fields, classes), and the kind of model
    arrays.npz        the preprocessor, and the classes seen in training
    learner.npz       the arrays of the model, as its family exports them
    estimator.skops   for a model without an array form, with scikit-learn's version in model.json

Format 2 adds a `decision` (a recalibration and a threshold), fields of the kind `unused`, and
the kinds `boosted_trees` and `average`. An average lists the kind of each member
under `members` in model.json, and has their other files in the directories 0/, 1/ and so on.
It also adds fields of the kinds `text` and `sparse`, with a weighting0.npz, weighting1.npz and so
on for them, and logarithm.npz for a `transform`.

Format 3 adds the arrays `missing_features` and `constant` to arrays.npz, `proportions` to
logarithm.npz, and imputation.npz for `fill: iterative`. Its schema may have further optional keys.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
lazy import skops.io

from separatrix.data.schema import Schema
from separatrix.data.sparse_features import FeatureMatrix
from separatrix.errors import StudyError, error_context, format_exception, require
from separatrix.metrics.classification import Prediction
from separatrix.models.base import StoredModel
from separatrix.models.ensemble_base import FittedEnsemble, list_pipelines
from separatrix.models.pipeline import FittedPipeline
from separatrix.models.postprocessing import PostProcessor
from separatrix.models.registry import find_registration_by_saved_kind
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.serialization.trusted_types import TrustedTypes, load_estimator
from separatrix.utils.typing import Array

FORMAT_VERSION = 3


@dataclass(frozen=True)
class SavedModel:
    schema: Schema
    classifier: FittedPipeline | FittedEnsemble
    postprocessor: PostProcessor | None = None

    def predict(self, values: FeatureMatrix) -> Prediction:
        """Predict rows of shape (rows, source features) that were encoded with `schema`."""
        for pipeline in list_pipelines(self.classifier):
            pipeline.preprocessor.check_input(values, self.schema.features)
        prediction = self.classifier.predict(values)
        return self.postprocessor.apply(prediction) if self.postprocessor else prediction


def serialize_model(model: SavedModel) -> bytes:
    """Return the content of a .model file. `replace_postprocessor` adds the postprocessor."""
    header: dict[str, Any] = {"format": FORMAT_VERSION, "schema": model.schema.to_json()}
    classifier, buffer = model.classifier, io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        if isinstance(classifier, FittedEnsemble):
            entries = [
                _write_pipeline(archive, f"{index}/", member)
                for index, member in enumerate(classifier.members)
            ]
            header |= {"kind": classifier.saved_kind, "members": entries}
        else:
            header |= _write_pipeline(archive, "", classifier)
        _write_file(archive, "model.json", json.dumps(header).encode())
    return buffer.getvalue()


def replace_postprocessor(content: bytes, postprocessor: PostProcessor | None) -> bytes:
    """Return a copy of a .model file's content with another postprocessor."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer, "w") as copy:
        header = json.loads(source.read("model.json"))
        header["decision"] = postprocessor.to_json() if postprocessor else None
        for name in source.namelist():
            data = json.dumps(header).encode() if name == "model.json" else source.read(name)
            _write_file(copy, name, data)
    return buffer.getvalue()


def serialize_placeholder(reason: str) -> bytes:
    """Return the file of a model that failed or was skipped. Reading it reports `reason`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        header = {"format": FORMAT_VERSION, "absent": reason}
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header))
    return buffer.getvalue()


def read_model(path: str | Path, trust: TrustedTypes = ()) -> SavedModel:
    """Read a .model file of any format up to FORMAT_VERSION.

    Parameters
    ----------
    path : str or pathlib.Path
    trust : collection of str, or True
        Additional types or packages that a stored estimator may be built from. True allows any.

    Raises
    ------
    StudyError
        If the file is missing, damaged, too new, a placeholder, or holds an untrusted type.
    """
    with error_context(path):
        require(Path(path).is_file(), "there is no such file. Models are in results/*/models/.")
        try:
            with zipfile.ZipFile(path) as archive:
                return _ArchiveReader(archive, Path(path), trust).read_model()
        except StudyError:
            raise
        except Exception as error:  # a damaged or foreign file can raise anything
            cause = format_exception(error)
            raise StudyError(f"this is no readable saved model ({cause}).") from None


def _write_pipeline(
    archive: zipfile.ZipFile, prefix: str, pipeline: FittedPipeline
) -> dict[str, Any]:
    """Write the pipeline's files, and return its entry for model.json."""
    files = pipeline.preprocessor.export_files()
    main_arrays = files.pop("arrays") | {"present": pipeline.present_classes}
    for stem, arrays in (files | {"arrays": main_arrays}).items():
        _write_arrays(archive, f"{prefix}{stem}.npz", arrays)
    stored = pipeline.model.export()
    entry = {"kind": stored.kind, **stored.metadata}
    if stored.arrays:
        _write_arrays(archive, f"{prefix}learner.npz", stored.arrays)
    if stored.estimator is not None:
        _write_file(archive, f"{prefix}estimator.skops", skops.io.dumps(stored.estimator))
        entry["scikit_learn"] = version("scikit-learn")
    return entry


def _write_arrays(archive: zipfile.ZipFile, name: str, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **dict(sorted(arrays.items())))  # sorted, so that saving again is idempotent
    _write_file(archive, name, buffer.getvalue())


def _write_file(archive: zipfile.ZipFile, name: str, data: bytes) -> None:
    # A bare ZipInfo has a fixed date, so equal models give equal bytes.
    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


@dataclass(frozen=True)
class _ArchiveReader:
    archive: zipfile.ZipFile
    path: Path
    trust: TrustedTypes

    def read_model(self) -> SavedModel:
        header = json.loads(self.archive.read("model.json"))
        require(
            header["format"] <= FORMAT_VERSION,
            f"it has format {header['format']}, and this release reads {FORMAT_VERSION}. "
            "Upgrade Separatrix.",
        )
        if "absent" in header:
            raise StudyError(f"this holds no model: {header['absent']}. Choose another.")
        schema = Schema.from_json(header["schema"])
        class_count = len(schema.classes)
        if "members" in header:
            members = [
                self._read_pipeline(f"{index}/", entry, class_count)
                for index, entry in enumerate(header["members"])
            ]
            family_class = find_registration_by_saved_kind(header["kind"]).import_class()
            classifier = family_class.combine_pipelines(members)
        else:
            classifier = self._read_pipeline("", header, class_count)
        stored_postprocessor = header.get("decision")
        postprocessor = (
            PostProcessor.from_json(stored_postprocessor) if stored_postprocessor else None
        )
        return SavedModel(schema, classifier, postprocessor)

    def _read_pipeline(
        self, prefix: str, entry: dict[str, Any], class_count: int
    ) -> FittedPipeline:
        family_class = find_registration_by_saved_kind(entry["kind"]).import_class()
        names = self.archive.namelist()
        files = {
            name.removeprefix(prefix).removesuffix(".npz"): self._read_arrays(name)
            for name in names
            if name.startswith(prefix) and name.endswith(".npz")
        }
        estimator = None
        if (estimator_name := f"{prefix}estimator.skops") in names:
            content = self.archive.read(estimator_name)
            estimator = load_estimator(content, entry["scikit_learn"], self.trust, self.path)
        stored = StoredModel(entry["kind"], files.pop("learner", {}), entry, estimator)
        present_classes = files["arrays"]["present"]
        model = family_class.load_model(stored, len(present_classes))
        preprocessor = Preprocessor.from_files(
            {stem: _unwrap_scalars(arrays) for stem, arrays in files.items()}
        )
        return FittedPipeline(preprocessor, model, present_classes, class_count)

    def _read_arrays(self, name: str) -> dict[str, Array]:
        return dict(np.load(io.BytesIO(self.archive.read(name)), allow_pickle=False))


def _unwrap_scalars(arrays: dict[str, Array]) -> dict[str, Any]:
    return {key: array if array.ndim else array.item() for key, array in arrays.items()}
