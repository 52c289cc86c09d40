"""The `destructive` rule: detect data loss by a file operation or a git command."""
