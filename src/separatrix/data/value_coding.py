"""Interprets the value labels of a column in an SPSS, Stata, SAS or R file."""

import re
from bisect import insort
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from separatrix.data.detection.continuous_target import MAX_SCALE_POINTS
from separatrix.data.parsing.nonresponse import has_nonresponse_wording
from separatrix.data.parsing.normalization import make_category_key

type Code = float | str

_SENTINEL_CODE = re.compile(r"9+\d?|8+|7+")  # by convention: 8, 9, 77, 98, 999
_MAX_RELATIVE_DISTANCE = 2  # to the nearest answer, over the largest spacing of answers


@dataclass(frozen=True)
class ValueCoding:
    """How the codes of one column are decoded. Saved models store it, as in `to_json`.

    Attributes
    ----------
    labels : dict
        The label of each code, as in the file.
    missing_codes : list
        The codes that mean no answer.
    is_categorical : bool
        Whether every answer has a label. A scale with labels on only its endpoints is numeric.
    missing_ranges : list of list of float
        The [lower, upper] ranges that the file declares as missing.
    """

    labels: dict[Code, str]
    missing_codes: list[Code]
    is_categorical: bool
    missing_ranges: list[list[float]] = field(default_factory=list)

    def get_category_names(self) -> dict[Code, str]:
        """Return a distinct name for each code. A label that codes share gets the code appended."""
        key_counts = Counter(map(make_category_key, self.labels.values()))
        return {
            code: f"{label} ({format_code(code)})"
            if key_counts[make_category_key(label)] > 1
            else label
            for code, label in self.labels.items()
        }

    def is_declared_missing(self, code: Code) -> bool:
        return not isinstance(code, str) and any(
            lower <= code <= upper for lower, upper in self.missing_ranges
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "labels": [[code, label] for code, label in self.labels.items()],
            "missing_codes": self.missing_codes,
            "categorical": self.is_categorical,
            "missing_ranges": self.missing_ranges,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            dict(stored["labels"]),
            stored["missing_codes"],
            stored["categorical"],
            stored.get("missing_ranges", []),
        )


def format_code(code: Code) -> str:
    return str(code) if isinstance(code, str) else repr(code).removesuffix(".0")


def infer_value_coding(
    labels: Mapping[Code, str], present_codes: Collection[Code], as_written: bool = False
) -> ValueCoding:
    """Infer the coding of a column from its labels and its distinct values.

    With `as_written`, no code is taken for a non-response.
    """
    is_categorical = all(code in labels for code in present_codes)
    missing_codes = []
    if not as_written:
        missing_codes = _find_nonresponse_codes(labels, present_codes, is_categorical)
    has_answer_labels = len(missing_codes) < len(labels)
    return ValueCoding(dict(labels), missing_codes, is_categorical and has_answer_labels)


def _find_nonresponse_codes(
    labels: Mapping[Code, str], present_codes: Collection[Code], is_categorical: bool
) -> list[Code]:
    """Find the codes that their wording, or their distance from the answers, marks as no answer."""
    worded_codes = {code for code, label in labels.items() if has_nonresponse_wording(label)}
    if any(isinstance(code, str) for code in labels):
        has_answers = len({*labels, *present_codes} - worded_codes) >= 2
        return [code for code in labels if code in worded_codes and has_answers]

    # A label with a number is a top code, as in "90 or older". Among categories, 99 is often
    # "Other", so there only a negative code counts.
    sentinel_codes = {
        code
        for code, label in labels.items()
        if not re.search(r"\d", label.replace(format_code(code) + ".", "", 1))
        and (
            float(code) < 0 or (not is_categorical and _SENTINEL_CODE.fullmatch(format_code(code)))
        )
    }
    answers = sorted(map(float, {*labels, *present_codes} - worded_codes - sentinel_codes))
    if len(answers) < 2:
        return [] if is_categorical else [code for code in labels if code in worded_codes]
    spacings = [upper - lower for lower, upper in pairwise(answers)]
    max_distance = _MAX_RELATIVE_DISTANCE * max(spacings)
    is_nonnegative_measurement = (
        not is_categorical and answers[0] >= 0 and len(answers) > MAX_SCALE_POINTS
    )

    def get_distance(code: Code) -> float:
        return max(answers[0] - float(code), float(code) - answers[-1])

    missing_codes = set()
    # The range of answers grows outwards, so that a scale from -3 to 3 stays whole.
    for code in sorted(sentinel_codes - worded_codes, key=get_distance):
        if get_distance(code) > max_distance or (float(code) < 0 and is_nonnegative_measurement):
            missing_codes.add(code)
        else:
            insort(answers, float(code))
    # Among categories, "Refused" with the next code may be an outcome like the others.
    missing_codes |= {
        code
        for code in worded_codes
        if not is_categorical
        or all(abs(float(code) - answer) > min(spacings) for answer in answers)
    }
    return [code for code in labels if code in missing_codes]
