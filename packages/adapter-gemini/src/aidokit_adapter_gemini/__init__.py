"""The aidokit adapter for Gemini CLI."""

__version__ = "0.1.2"
