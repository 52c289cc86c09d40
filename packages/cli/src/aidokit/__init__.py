"""One enforced workflow for every AI coding CLI."""

__version__ = "0.1.2"
