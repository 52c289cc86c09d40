"""Load and store the watchdog's settings and the state that persists between events."""
