"""Traces a loss and its derivatives once, and evaluates them with numpy or numba."""
