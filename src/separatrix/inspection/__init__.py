"""Coefficients, feature importance and structure of fitted models."""
