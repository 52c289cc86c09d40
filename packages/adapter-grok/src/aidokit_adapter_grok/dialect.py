"""Re-export the Grok dialect.

It is defined in the watchdog, because Grok also runs Claude Code's hook.
"""

from aidokit_watchdog.hosts import grok

API_VERSION = 1
CAN_ASK = grok.CAN_ASK
APPROVE_VERB = grok.APPROVE_VERB
TABLE = grok.TABLE
read = grok.read
answer = grok.answer
