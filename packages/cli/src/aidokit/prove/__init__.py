"""Test on real agent CLIs that a project's setup enforces each rule."""
