"""Reads and writes saved models."""
