"""Solvers that use the structure of a linear model."""
