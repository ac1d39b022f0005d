"""The CSV tables of a study."""
