export default function (pi) {
  const warnings = new Map();
  let [hasResumed, lastMessage] = [false, ""];

  function showNotice(ctx, text) {
    if (ctx.hasUI) ctx.ui.notify(text, "warning");
    else console.error(text);
  }

  function sendEvent(ctx, nativeEvent, event, fields = {}) {
    const session = ctx.sessionManager.getSessionId();
    const response = consult(nativeEvent, { event, cwd: ctx.cwd, session, ...fields });
    if (response.notice) showNotice(ctx, response.notice);
    return response;
  }

  function forwardWarning({ action, reason }) {
    const message = { customType: PLUGIN.name, content: reason, display: false };
    if (action === "warn") pi.sendMessage(message, { triggerTurn: false });
  }

  pi.on("session_start", (e, ctx) => forwardWarning(sendEvent(ctx, e.type, "session_start")));

  for (const nativeEvent of ["session_shutdown", "session_before_compact", "session_compact"]) {
    pi.on(nativeEvent, (_, ctx) => void sendEvent(ctx, nativeEvent));
  }

  pi.on("input", (e, ctx) => {
    hasResumed = false;
    const response = sendEvent(ctx, e.type, "prompt", { text: e.text, byPerson: e.source !== "extension" });
    if (response.action !== "block") return forwardWarning(response);
    showNotice(ctx, response.reason);
    return { action: "handled" };
  });

  pi.on("tool_call", (e, ctx) => {
    const response = sendEvent(ctx, e.type, "before", { tool: e.toolName, input: e.input });
    if (response.action === "block") return { block: true, reason: response.reason };
    if (response.action === "warn") warnings.set(e.toolCallId, response.reason);
    Object.assign(e.input, response.input);
  });

  pi.on("tool_result", (e, ctx) => {
    const { content, structuredContent, toolCallId } = e;
    const result = { text: joinTextParts(content), exit: structuredContent?.exit_code };
    const error = e.isError ? result.text || "failed" : "";
    const response = sendEvent(ctx, e.type, "after", { tool: e.toolName, input: e.input, ...result, error });
    const text = [warnings.get(toolCallId), response.reason].filter(Boolean).join("\n");
    warnings.delete(toolCallId);
    // The result of a call inside a script goes to the script, and not to the model.
    if (text && e.parentToolCallId) return forwardWarning({ action: "warn", reason: text });
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });

  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") lastMessage = joinTextParts(message.content);
  });

  pi.on("agent_before_settle", (e, ctx) => {
    if (e.outcome !== "completed") return;
    const response = sendEvent(ctx, e.type, "stop", { text: lastMessage, again: hasResumed || e.continue });
    if (response.action !== "block") return;
    hasResumed = true;
    const entry = { type: "custom_message", customType: PLUGIN.name, content: response.reason };
    return { entries: [...e.entries, { ...entry, display: true }], continue: true };
  });

  for (const [name, server] of Object.entries(readJson("mcp.json", resolveRuntimePath))) {
    pi.registerMcpServer(name, server);
  }

  for (const tool of PLUGIN.tools) {
    pi.registerTool({
      name: getToolName(tool),
      label: tool.name,
      description: tool.description,
      parameters: tool.parameters,
      execute: async (_, input, signal, __, ctx) => {
        const text = await callTool(tool, input, ctx.cwd, signal);
        return { content: [{ type: "text", text }], details: {} };
      },
    });
  }
}
