"""Abstract interpretation of parsed shell commands. Nothing is executed."""
