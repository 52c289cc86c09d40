"""The aidokit adapter for Codex CLI."""

__version__ = "0.1.2"
