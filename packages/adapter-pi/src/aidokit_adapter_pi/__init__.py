"""The aidokit adapter for Pi."""

__version__ = "0.1.2"
