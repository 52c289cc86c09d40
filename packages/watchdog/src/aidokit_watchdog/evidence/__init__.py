"""Run validation commands, parse test output, and fingerprint the tested code."""
