"""Encodes a column as categories, merging the string variants of each value."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from separatrix.data.parsing.normalization import (
    make_category_key,
    normalize_cell,
    parse_numeric_label,
)
from separatrix.utils.typing import Array

_ALLELE_PAIRS = re.compile(r"(([a-z])[/|]?\2 ?)+")


@dataclass
class EncodedCategories:
    names: list[str]  # the most frequent variant of each category; numbers sort before words
    codes: Array  # (row_count,), with -1 for a missing value
    merged_variants: list[list[str]]  # of each category that has several
    case_sensitive: bool = False


def encode_categories(
    column: pa.ChunkedArray, missing_markers: Collection[str], as_written: bool = False
) -> EncodedCategories:
    """Encode a text column. With `as_written`, every distinct string is its own category."""
    encoded = column.combine_chunks().dictionary_encode()
    variants, row_variants = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    variant_counts = np.bincount(row_variants, minlength=len(variants)).tolist()
    missing_keys = set(map(make_category_key, missing_markers))
    keys = {
        index: key
        for index, variant in enumerate(variants)
        if (key := make_category_key(variant)) not in missing_keys
    }
    case_sensitive = as_written or _are_genotypes([variants[index] for index in keys])
    if as_written:
        keys = {index: variants[index] for index in keys}
    elif case_sensitive:
        keys = {index: normalize_cell(variants[index]) for index in keys}

    indices_by_key: dict[str, list[int]] = {}
    for index in sorted(keys, key=lambda index: (-variant_counts[index], variants[index])):
        indices_by_key.setdefault(keys[index], []).append(index)
    groups = [indices_by_key[key] for key in sorted(indices_by_key, key=_make_natural_sort_key)]
    variant_codes = np.full(len(variants), -1)
    for code, group in enumerate(groups):
        variant_codes[group] = code
    names = [variants[group[0]] for group in groups]
    merged_variants = [[variants[index] for index in group] for group in groups if len(group) > 1]
    return EncodedCategories(names, variant_codes[row_variants], merged_variants, case_sensitive)


def _are_genotypes(variants: list[str]) -> bool:
    """Whether most values are allele pairs, such as AA, Aa and aa, and some differ only in case."""
    pairs = [variant for variant in variants if _ALLELE_PAIRS.fullmatch(variant.lower())]
    case_insensitive_count = len({pair.lower() for pair in pairs})
    return len(pairs) > max(len(variants) / 2, case_insensitive_count)


def _make_natural_sort_key(key: str) -> tuple[bool, float, str]:
    number = parse_numeric_label(key)
    return number is None, number or 0.0, key
