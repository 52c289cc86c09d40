"""The installer: build a context from the config, emit files, then plan and apply changes."""
