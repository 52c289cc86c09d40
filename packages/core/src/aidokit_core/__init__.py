"""Core package of aidokit: the adapter contract, the installer and the prompt kit."""

__version__ = "0.1.2"
