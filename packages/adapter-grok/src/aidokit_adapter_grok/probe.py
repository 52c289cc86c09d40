"""Simulate Grok's hook calls for `doctor` and `conformance`."""

import uuid
from typing import Any

from aidokit_adapter_grok.adapter import HOOK_SETTINGS
from aidokit_adapter_grok.scripted import TOOL_NAMES
from aidokit_core.scripted.probe import POWERSHELLS, ClaudeStyleProbe, Moment


class GrokProbe(ClaudeStyleProbe):
    """Probe for Grok's hooks."""

    tools = TOOL_NAMES
    windows_shells = POWERSHELLS

    def payload(self, moment: Moment) -> dict[str, Any]:
        key_map = {"agent_type": "subagentType", "last_assistant_message": "lastAssistantMessage"}
        payload = {key_map.get(key, key): value for key, value in super().payload(moment).items()}
        return {**payload, "promptId": str(uuid.uuid4())}

    def result(self, moment: Moment) -> dict[str, Any]:
        output = f"exit: {moment.exit_code}\n{moment.text}"
        return {"tool_response": {"exit_code": moment.exit_code, "output_for_prompt": output}}


probe = GrokProbe(HOOK_SETTINGS)
