"""Recognize test runners, and parse the failures and totals in their output."""
