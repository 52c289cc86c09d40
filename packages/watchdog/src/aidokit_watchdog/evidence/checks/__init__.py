"""Find the checks in a command line, and determine the result of each."""
