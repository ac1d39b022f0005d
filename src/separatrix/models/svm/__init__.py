"""Support vector machines with an RBF kernel."""
