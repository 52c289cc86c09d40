"""Re-export the Cursor dialect.

It is defined in the watchdog, because Cursor also runs Claude Code's hook.
"""

from aidokit_watchdog.hosts import cursor

API_VERSION = 1
CAN_ASK = cursor.CAN_ASK
EMPTY_ANSWER = cursor.EMPTY_ANSWER
TABLE = cursor.TABLE
read = cursor.read
answer = cursor.answer
