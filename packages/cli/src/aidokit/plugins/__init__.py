"""Build one plugin for each agent CLI."""
