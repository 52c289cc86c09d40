"""Implement the task workflow: briefs, approvals, start, finish, status and review."""
