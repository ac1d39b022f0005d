"""Trains and compares the cost × optimizer grid."""
