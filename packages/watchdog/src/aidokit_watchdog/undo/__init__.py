"""Revert changes: `selection` and `restore` build a `plan`, and `apply` writes it."""
