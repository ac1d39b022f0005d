"""Compares the cross-validated models of a dataset, and recommends one."""
