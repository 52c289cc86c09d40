"""The parts of a `TemporaryCopy`: its files, dependencies, git directories and environment."""
