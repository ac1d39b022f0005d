"""Model-independent optimization: the loop, step size search and history."""
