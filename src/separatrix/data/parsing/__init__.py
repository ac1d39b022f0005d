"""Parses cells into numbers, dates and categories."""
