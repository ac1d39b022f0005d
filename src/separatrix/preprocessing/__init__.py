"""Transformers that are fitted on training rows and build the design matrix."""
