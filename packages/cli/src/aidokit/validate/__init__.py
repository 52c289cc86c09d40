"""Validate the files that users and agents write."""
