"""The model families, each in its own module or package."""
