"""The aidokit adapter for Cursor."""

__version__ = "0.1.1"
