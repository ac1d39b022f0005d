"""The record in which every stage reports a condition that the user should review.

This package imports no other, so that any stage can emit a `Diagnostic`. Each producer lives with
its subject, as `data.diagnostics` and `comparison.diagnostics` do.
"""
