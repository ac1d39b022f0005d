"""Measures whether random splits would leak, and finds columns that only restate the label."""
