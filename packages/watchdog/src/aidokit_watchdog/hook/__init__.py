"""Handle one event from an agent CLI, from its native payload to the watchdog's response."""
