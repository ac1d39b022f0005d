"""Detects the structure of a table: header, orientation, column types and groups."""
