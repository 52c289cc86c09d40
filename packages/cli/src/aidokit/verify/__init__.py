"""Verify that a package is the one that its publisher signed."""
