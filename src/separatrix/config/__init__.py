"""Loads and validates study files."""
