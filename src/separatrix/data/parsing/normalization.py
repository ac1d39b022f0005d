"""Decides when two strings are variants of the same value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

from separatrix.errors import make_unknown_name_error

# YAML parses the label `true` as a boolean. The study parser inspects this alias at run time.
ClassLabel = str | bool
type _KeyFunction = Callable[[str], set]

# Missing-value markers that can also be real values.
AMBIGUOUS_MISSING_MARKERS = frozenset({"na", "n/a", "null"})
_BOOLEAN_WORDS = frozendict(
    dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai"), True)
    | dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux"), False)
)
# An integer with a plus sign or a zero fraction (but ".000" could be thousands), or the full stop
# after a word.
_REDUNDANT_CHARACTERS = re.compile(r"^(?:\+|(-))?(\d+)([.,](?!000$)0+)?$|(?<=[^\W\d])\.$")
_DECIMAL_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED_INTEGER = re.compile(r"-?[1-9]\d{0,2}([., '’]\d{3})+")


def normalize_cell(cell: str) -> str:
    """Remove extra whitespace, a number's plus sign, and a trailing ".0" or full stop."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).split())
    return _REDUNDANT_CHARACTERS.sub(r"\1\2", cell)


def make_category_key(cell: str) -> str:
    """Return the key that all case-insensitive variants of a value share."""
    return normalize_cell(cell).lower()


def parse_numeric_label(cell: str) -> float | None:
    """Return the value of a label such as -1, 2.5 or 2,5, or None if it is not a number."""
    text = cell.replace(",", ".")
    return float(text) if _DECIMAL_NUMBER.fullmatch(text) else None


def parse_boolean_label(cell: str) -> bool | None:
    """Return the value of a label such as yes, F or 1, or None if it is not a boolean."""
    return _BOOLEAN_WORDS.get(make_category_key(cell))


def format_class_label(label: ClassLabel) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


class CategoryMatcher:
    """Matches known categories as another program may have saved them: 01 as 1, or True as 1.

    The strictest comparison with a match decides. A string that matches two categories under that
    comparison matches neither.
    """

    def __init__(self, codes: Mapping[str, int], case_sensitive: bool = False) -> None:
        self._codes = codes
        key_functions: list[_KeyFunction] = [
            lambda cell: {cell},
            lambda cell: {normalize_cell(cell)},
        ]
        if not case_sensitive:
            key_functions.append(lambda cell: {make_category_key(cell)})
        key_functions.append(_get_numeric_keys)
        if all(_get_boolean_keys(name) for name in codes):
            key_functions.append(_get_boolean_keys)
        self._indexes = [(get_keys, self._build_index(get_keys)) for get_keys in key_functions]

    def find_code(self, cell: str) -> int | None:
        for get_keys, index in self._indexes:
            if matches := {*index.get(key, ()) for key in get_keys(cell)}:
                return matches.pop() if len(matches) == 1 else None
        return None

    def resolve_class_code(self, label: ClassLabel, key: str) -> int:
        """Return the code of the class that the study key `key` refers to, or raise."""
        name = format_class_label(label)
        if (code := self.find_code(name)) is None:
            raise make_unknown_name_error(f"class in `{key}`", name, self._codes)
        return code

    def _build_index(self, get_keys: _KeyFunction) -> dict[Hashable, set[int]]:
        index = defaultdict(set)
        for name, code in self._codes.items():
            for key in get_keys(name):
                index[key].add(code)
        return index


def _get_numeric_keys(cell: str) -> set[float | None]:
    """Return every number that the cell could mean: "1,000" is 1 or 1000."""
    cell = normalize_cell(cell)
    keys = {parse_numeric_label(cell)}
    if _GROUPED_INTEGER.fullmatch(cell):
        keys.add(float(re.sub(r"[^-\d]", "", cell)))
    return keys - {None}


def _get_boolean_keys(cell: str) -> set[bool | None]:
    return {parse_boolean_label(cell)} - {None}
