"""Analyses of stored out-of-fold predictions: calibration, contrasts, odds ratios and subgroups."""
