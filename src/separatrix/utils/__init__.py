"""File I/O, formatting, seeds, limits and array helpers."""
