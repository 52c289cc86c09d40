"""Merge managed content into existing text and configuration files."""
