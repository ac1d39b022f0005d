"""Snakemake integration: plans, launches and runs jobs, and decides which results are stale."""
