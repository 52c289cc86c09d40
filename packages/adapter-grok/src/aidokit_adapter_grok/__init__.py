"""The aidokit adapter for Grok Build."""

__version__ = "0.1.1"
