"""k-nearest neighbors."""
