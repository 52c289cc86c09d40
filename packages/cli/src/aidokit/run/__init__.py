"""Run tasks in headless agent CLIs, and verify their reports."""
