"""Request each test runner's machine-readable report, and parse it into results per test."""
