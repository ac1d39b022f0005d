"""Figures. Each is a generator of `FigureSpec` objects that is listed in registry.py."""
