const EDIT_TOOLS = ["write", "edit", "apply_patch"];
const READ_TOOLS = ["read", "grep"];
// `aidokit run` sets this for a reviewer.
const IS_READ_ONLY = Boolean(process.env.AIDOKIT_READ_ONLY);
const UNCHECKED_TOOLS = [
  ...["glob", "list", "lsp", "webfetch", "websearch", "skill", "task", "invalid"],
  ...["question", "todowrite", "plan_enter", "plan_exit"],
  ...["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"],
];

async function server({ client, directory }) {
  const sessionStates = new Map();
  const pendingCalls = new Map();
  let [shell, lastNotice] = [process.env.SHELL, ""];

  /** Return the state of session `id`. Warnings are queued for the next message or tool result. */
  function getSessionState(id) {
    if (!sessionStates.has(id)) sessionStates.set(id, { session: id, pendingWarnings: new Set() });
    return sessionStates.get(id);
  }

  function showNotice(message, isTurnSummary) {
    if (message === lastNotice && !isTurnSummary) return;
    lastNotice = message;
    const style = isTurnSummary ? { variant: "info", duration: 15000 } : { variant: "warning" };
    client.tui.showToast({ body: { message, ...style } }).catch(() => {});
  }

  function sendEvent(state, event, fields = {}) {
    const payload = { event, cwd: directory, session: state.session, role: state.role, shell };
    const response = consult({ ...payload, ...fields }, EDIT_TOOLS.includes(fields.tool));
    if (response.notice) showNotice(response.notice, event === "stop");
    if (response.action === "warn") state.pendingWarnings.add(response.reason);
    return response;
  }

  function drainWarnings(state) {
    const text = [...state.pendingWarnings].join("\n");
    state.pendingWarnings.clear();
    return text;
  }

  function endTurn(id, state) {
    const fields = { text: state.lastMessage, again: state.hasResumed };
    const { action, reason } = sendEvent(state, state.role ? "role_stop" : "stop", fields);
    if (action !== "block" || state.hasResumed) return;
    state.hasResumed = true;
    // There is no stop hook. This message joins the run if it is still active, or else resumes it.
    const parts = [{ type: "text", text: reason, synthetic: true }];
    client.session.prompt({ path: { id }, body: { ...state.promptOptions, parts } }).catch(() => {});
  }

  const sendStartEvent = (state) => sendEvent(state, state.role ? "role_start" : "session_start");

  return {
    config: async (config) => {
      shell = config.shell ?? shell;
      if (!IS_READ_ONLY) return;
      // An agent's own permissions override all others, so define a dedicated reviewer agent.
      const permission = { edit: "deny", bash: "deny", task: "deny" };
      config.agent = { ...config.agent, "aidokit-reviewer": { mode: "primary", permission } };
    },

    // Only the user can trigger this event: the model has no tool that runs one.
    "command.execute.before": async (input) => {
      getSessionState(input.sessionID).command = { command: input.command, text: input.arguments };
    },

    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      const state = getSessionState(id);
      const { agent, model } = message;
      const { command } = state;
      Object.assign(state, { command: undefined, promptOptions: { agent, model, variant: model.variant } });
      const userParts = parts.filter((part) => !part.synthetic);
      if (userParts.length === 0) return;
      state.hasResumed = false;
      // No event names the parent of a resumed session, so look it up.
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      if (parent) Object.assign(state, { session: getSessionState(parent).session, role: agent });
      if (!state.hasStarted) sendStartEvent(state);
      state.hasStarted = true;
      if (!parent) {
        const response = sendEvent(state, "prompt", { text: joinTextParts(userParts), byPerson: true, ...command });
        // A throw would hide the reason from the user, so replace the prompt with it instead.
        if (response.action === "block") {
          parts.splice(0, parts.length, { ...parts[0], type: "text", text: response.reason });
        }
      }
      const text = drainWarnings(state);
      const partIds = { id: `${parts.at(-1).id}0`, sessionID: id, messageID: message.id };
      if (text) parts.push({ ...partIds, type: "text", text, synthetic: true });
    },

    // Every request lists each skill's path, and a relative one is half as long.
    "experimental.chat.system.transform": async (_, { system }) => {
      const prefix = `<location>${join(directory, "/")}`;
      system.forEach((text, index) => (system[index] = text.replaceAll(prefix, "<location>")));
    },

    "chat.params": async ({ sessionID, agent }) => {
      getSessionState(sessionID).isCompacting = agent === "compaction";
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      getSessionState(sessionID).lastMessage = text;
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const state = getSessionState(sessionID);
      state.hasCalledTools = true;
      if (UNCHECKED_TOOLS.includes(tool)) return;
      if (IS_READ_ONLY && !READ_TOOLS.includes(tool)) throw new Error("A reviewer may only read.");
      const call = { tool, input: args, call: `${sessionID}/${callID}` };
      const { action, reason } = sendEvent(state, "before", call);
      if (action === "block") throw new Error(reason);
      if (!READ_TOOLS.includes(tool)) pendingCalls.set(call.call, call);
    },

    "tool.execute.after": async ({ sessionID, callID }, result) => {
      const [state, call] = [getSessionState(sessionID), pendingCalls.get(`${sessionID}/${callID}`)];
      pendingCalls.delete(call?.call);
      if (call) sendEvent(state, "after", { ...call, text: result?.output, exit: result?.metadata?.exit });
      const text = result && drainWarnings(state);
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output = `${result.output ?? ""}\n\n${text}`;
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.deleted") sessionStates.delete(properties.info.id);
      if (type === "session.compacted") sendStartEvent(getSessionState(properties.sessionID));
      if (type !== "message.part.updated") return;
      const { part } = properties;
      const [state, key] = [getSessionState(part.sessionID), `${part.sessionID}/${part.callID}`];
      // A tool that fails skips `tool.execute.after`, but may still have written files.
      if (part.state?.status === "error" && pendingCalls.has(key)) {
        sendEvent(state, "after", pendingCalls.get(key));
        pendingCalls.delete(key);
      }
      if (part.type !== "step-finish") return;
      const willContinue = state.hasCalledTools || ["tool-calls", "unknown"].includes(part.reason);
      state.hasCalledTools = false;
      if (state.promptOptions && !willContinue && !state.isCompacting) endTurn(part.sessionID, state);
    },
  };
}

// Any other export would make OpenCode skip the file.
export default { id: "aidokit", server };
