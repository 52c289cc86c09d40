"""The aidokit adapter for Kimi Code."""

__version__ = "0.1.2"
