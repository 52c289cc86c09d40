"""The aidokit adapter for OpenCode."""

__version__ = "0.1.2"
