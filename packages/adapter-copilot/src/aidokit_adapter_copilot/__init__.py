"""The aidokit adapter for GitHub Copilot CLI."""

__version__ = "0.1.2"
