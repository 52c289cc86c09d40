"""Stack detection, validation commands and skills for aidokit."""

__version__ = "0.1.2"
