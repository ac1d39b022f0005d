"""A compiled proximal Newton solver for l1 and l2 paths."""
