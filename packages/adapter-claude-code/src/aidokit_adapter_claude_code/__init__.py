"""The aidokit adapter for Claude Code."""

__version__ = "0.1.2"
