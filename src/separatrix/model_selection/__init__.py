"""Splits, hyperparameter search and nested cross-validation."""
