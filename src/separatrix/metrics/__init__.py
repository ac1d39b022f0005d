"""Classification metrics and their influence functions."""
