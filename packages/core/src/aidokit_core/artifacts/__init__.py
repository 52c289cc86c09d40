"""Models and JSON schemas of the artifacts that users and agents write."""
