"""Provide git, path, glob, JSON, file and secret utilities, independent of tasks and rules."""
