"""Re-export the Copilot dialect.

It is defined in the watchdog, because Copilot also runs Claude Code's hook.
"""

from aidokit_watchdog.hosts import copilot

API_VERSION = 1
CAN_ASK = copilot.CAN_ASK
SHELL_ESCAPE = copilot.SHELL_ESCAPE
EDIT_TOOLS = copilot.EDIT_TOOLS
TABLE = copilot.TABLE
read = copilot.read
answer = copilot.answer
