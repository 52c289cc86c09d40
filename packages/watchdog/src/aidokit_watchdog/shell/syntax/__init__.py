"""Parse shell source text into a syntax tree."""
