"""Handlers that record the file system effects of known programs."""
