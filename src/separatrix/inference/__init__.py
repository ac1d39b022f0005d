"""Predicts new rows with a saved model."""
