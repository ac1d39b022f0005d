"""Linear models: their objective, solvers and regularization paths."""
