"""Evaluate an agent's tool calls against the rules.

Standard library only, Python 3.9 or later.

The watchdog is copied into projects and started once per event, so modules on the hook's hot path
import nothing slow: no `re`, `json`, `typing`, `pathlib`, `dataclasses` or `subprocess`.
"""

__version__ = "0.1.2"
