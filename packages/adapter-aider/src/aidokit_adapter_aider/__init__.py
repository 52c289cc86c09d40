"""The aidokit adapter for Aider."""

__version__ = "0.1.1"
