"""Confidence intervals and hypothesis tests."""
