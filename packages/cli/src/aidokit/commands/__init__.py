"""The CLI commands, one module per command family. `aidokit.main` registers them."""
