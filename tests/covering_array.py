"""Builds a small set of rows in which each required pair of settings occurs together."""

import random
from collections import Counter
from itertools import combinations, product

_STEPS_PER_ROW_COUNT = 500
_RANDOM_MOVE_PROBABILITY = 0.02  # to leave a local optimum


def list_required_pairs(level_counts, conflicts):
    """List the compatible pairs of (key, level) settings, except those of two defaults.

    Level 0 is a key's default. `conflicts` holds frozensets of two keys of which at most one may
    differ from its default.
    """
    return [
        ((first, first_level), (second, second_level))
        for first, second in combinations(sorted(level_counts), 2)
        for first_level, second_level in product(
            *map(range, map(level_counts.get, (first, second)))
        )
        if (first_level or second_level)
        and not (first_level and second_level and {first, second} in conflicts)
    ]


def build_covering_array(level_counts, conflicts, seed):
    """Return rows that map each key to a level, by local search with a growing row count."""
    rng, keys = random.Random(seed), sorted(level_counts)
    required_pairs = list_required_pairs(level_counts, conflicts)
    required_set = set(required_pairs)
    rows, pair_counts = [], Counter()

    def apply_pair(row, pair):
        changes = dict(pair)
        for key, level in pair:
            changes |= {other: 0 for other in keys if level and {key, other} in conflicts}
        return row | changes

    def list_changed_pairs(row, other_row):
        return {
            (min(setting, other), max(setting, other))
            for setting in row.items() - other_row.items()
            for other in row.items()
        } & required_set

    def compute_gain(row, new_row):
        gained = sum(pair_counts[pair] == 0 for pair in list_changed_pairs(new_row, row))
        return gained - sum(pair_counts[pair] == 1 for pair in list_changed_pairs(row, new_row))

    min_row_count = max(level_counts.values()) ** 2
    while True:
        rows.append(dict.fromkeys(keys, 0))
        for _ in range(_STEPS_PER_ROW_COUNT if len(rows) >= min_row_count else 0):
            uncovered = [pair for pair in required_pairs if not pair_counts[pair]]
            if not uncovered:
                return rows
            pair = rng.choice(uncovered)
            moves = [(row, apply_pair(row, pair)) for row in rng.sample(rows, len(rows))]
            is_random = rng.random() < _RANDOM_MOVE_PROBABILITY
            row, new_row = moves[0] if is_random else max(moves, key=lambda m: compute_gain(*m))
            pair_counts.subtract(list_changed_pairs(row, new_row))
            pair_counts.update(list_changed_pairs(new_row, row))
            row.update(new_row)
