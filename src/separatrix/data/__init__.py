"""Downloads and reads tables, and encodes them as a `Dataset`."""
