"""Parse the arguments of the watchdog's commands, and print their results."""
