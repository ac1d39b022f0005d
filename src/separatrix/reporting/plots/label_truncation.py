"""Truncation of long labels to the space that a figure has for them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile


def truncate_label(text: str, max_length: int = 24) -> str:
    """Remove characters from the middle, since long names often differ only at one end."""
    text = " ".join(text.split())
    if len(text) <= max_length:
        return text
    head_length, tail_length = max_length // 2, (max_length - 1) // 2
    return f"{text[:head_length]}…{text[-tail_length:]}"


def truncate_labels(names: Iterable[str], max_length: int) -> list[str]:
    """Like `truncate_label`, but names that would collide keep the part in which they differ."""
    names = list(names)
    labels = [truncate_label(name, max_length) for name in names]
    names_by_label = defaultdict(set)
    for name, label in zip(names, labels, strict=True):
        names_by_label[label].add(name)
    return [
        _disambiguate_label(name, names_by_label[label], max_length)
        if len(names_by_label[label]) > 1
        else label
        for name, label in zip(names, labels, strict=True)
    ]


def _disambiguate_label(name: str, colliding_names: set[str], max_length: int) -> str:
    prefix_length = _measure_common_prefix(colliding_names)
    suffix_length = _measure_common_prefix(other[prefix_length:][::-1] for other in colliding_names)
    end = len(name) - suffix_length
    # Space that the distinct part and two ellipses leave goes to the end of the common prefix.
    context_length = max(0, max_length - 2 - (end - prefix_length))
    start = max(0, prefix_length - context_length)
    leading_ellipsis = "…" if start else ""
    trailing_ellipsis = "…" if suffix_length else ""
    return truncate_label(leading_ellipsis + name[start:end] + trailing_ellipsis, max_length)


def _measure_common_prefix(names: Iterable[str]) -> int:
    aligned_characters = zip(*names, strict=False)
    return len(list(takewhile(lambda characters: len(set(characters)) == 1, aligned_characters)))
