async function server({ client, directory }) {
  const sessionStates = new Map();
  const pendingCalls = new Map();

  /** Return the state of session `id`. Warnings are queued for the next message or tool result. */
  function getSessionState(id) {
    if (!sessionStates.has(id)) sessionStates.set(id, { session: id, pendingWarnings: [] });
    return sessionStates.get(id);
  }

  function showNotice(message) {
    client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  }

  function sendEvent(id, nativeEvent, event, fields = {}) {
    const { session, role, pendingWarnings } = getSessionState(id);
    const response = consult(nativeEvent, { event, cwd: directory, session, role, ...fields });
    if (response.notice) showNotice(response.notice);
    if (response.action === "warn") pendingWarnings.push(response.reason);
    return response;
  }

  const drainWarnings = (id) => getSessionState(id).pendingWarnings.splice(0).join("\n");
  // The CLI expands `{env:NAME}` only in the files that it reads itself.
  const expandEnvVariables = (text) => text.replace(/\{env:(\w+)\}/g, (_, name) => process.env[name] ?? "");
  const tools = new Map(PLUGIN.tools.map((tool) => [getToolName(tool), tool]));
  const buildToolDefinition = (tool) => ({
    description: tool.description,
    args: tool.parameters.properties,
    execute: (input, context) => callTool(tool, input, directory, context.abort),
  });

  return {
    // A user's entry with the same name takes precedence.
    config: async (config) => {
      const mcp = readJson("mcp.json", (text) => resolveRuntimePath(expandEnvVariables(text)));
      for (const [key, pluginEntries] of Object.entries({ ...readJson("prompts.json"), mcp })) {
        config[key] = { ...pluginEntries, ...config[key] };
      }
      config.skills ??= {};
      config.skills.paths = [...(config.skills.paths ?? []), join(ROOT, "skills")];
    },

    tool: Object.fromEntries([...tools].map(([name, tool]) => [name, buildToolDefinition(tool)])),

    // From `args` alone, every parameter would be required.
    "tool.definition": async ({ toolID }, definition) => {
      if (tools.has(toolID)) definition.jsonSchema = tools.get(toolID).parameters;
    },

    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      const state = getSessionState(id);
      const userParts = parts.filter((part) => !part.synthetic);
      if (userParts.length === 0) return;
      // Treat the first message as the start, since a resumed session has no start event.
      if (!state.hasStarted) {
        const parent = (await client.session.get({ path: { id } })).data?.parentID;
        if (parent) Object.assign(state, { session: getSessionState(parent).session, role: message.agent });
        sendEvent(id, ...(parent ? ["subagent.start", "role_start"] : ["session.start", "session_start"]));
      }
      const response = state.role ? {} : sendEvent(id, "chat.message", "prompt", { text: joinTextParts(userParts), byPerson: true });
      state.hasStarted = true;
      if (response.action === "block") {
        showNotice(response.reason);
        throw new Error(response.reason);
      }
      state.isBusy = true;
      const text = drainWarnings(id);
      const partIds = { id: `${parts.at(-1).id}0`, sessionID: id, messageID: message.id };
      if (text) parts.push({ ...partIds, type: "text", text, synthetic: true });
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      getSessionState(sessionID).lastMessage = text;
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      sendEvent(sessionID, "experimental.session.compacting");
    },

    "tool.execute.before": async ({ tool, sessionID: id, callID }, { args }) => {
      const { action, reason, input } = sendEvent(id, "tool.execute.before", "before", { tool, input: args });
      if (action === "block") throw new Error(reason);
      pendingCalls.set(`${id}/${callID}`, { tool, input: Object.assign(args, input) });
    },

    "tool.execute.after": async ({ sessionID: id, callID }, result) => {
      const call = pendingCalls.get(`${id}/${callID}`);
      pendingCalls.delete(`${id}/${callID}`);
      const outcome = { text: result?.output, exit: result?.metadata?.exit };
      if (call) sendEvent(id, "tool.execute.after", "after", { ...call, ...outcome });
      const text = result && drainWarnings(id);
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output = `${result.output ?? ""}\n\n${text}`;
    },

    event: async ({ event: { type, properties } }) => {
      const { sessionID: id, part } = properties ?? {};
      const key = `${part?.sessionID}/${part?.callID}`;
      if (type === "session.idle" && getSessionState(id).isBusy) {
        const state = Object.assign(getSessionState(id), { isBusy: false }); // the event can repeat
        const eventNames = state.role ? ["subagent.idle", "role_stop"] : [type, "stop"];
        sendEvent(id, ...eventNames, { text: state.lastMessage });
      } else if (type === "permission.asked") {
        sendEvent(id, type, type, { tool: properties.permission, input: properties.metadata });
      } else if (type === "session.error" || type === "session.compacted") {
        sendEvent(id, type, type, { error: properties.error?.data?.message });
      } else if (part?.state?.status === "error" && pendingCalls.has(key)) {
        // A tool that fails skips `tool.execute.after`.
        const call = { ...pendingCalls.get(key), error: part.state.error };
        pendingCalls.delete(key);
        sendEvent(part.sessionID, "tool.execute.after", "after", call);
      }
    },

    dispose: async () => {
      for (const [id, state] of sessionStates) if (state.hasStarted && !state.role) sendEvent(id, "dispose");
    },
  };
}

// Any other export would make OpenCode skip the file.
export default { id: PLUGIN.name, server };
