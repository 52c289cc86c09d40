import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, relative } from "node:path";
import { fileURLToPath } from "node:url";

const EXTENSION_PATH = fileURLToPath(import.meta.url);
const ROLES_DIRECTORY = join(dirname(EXTENSION_PATH), "../roles");
const ROLE_TOOL = "aidokit_role";
// The calls inside a codemode script arrive one by one.
const UNCHECKED_TOOLS = ["find", "ls", "codemode", "tool_search", ROLE_TOOL];
const READ_TOOLS = ["read", "grep"];
const { AIDOKIT_PI_ROLE: role, AIDOKIT_PI_PARENT: parentSession } = process.env;

export default function (pi) {
  const warnings = new Map();
  let [hasStarted, hasResumed, lastMessage, lastNotice] = [false, false, "", ""];

  function showNotice(ctx, text, isTurnSummary = false) {
    if (ctx.hasUI) ctx.ui.notify(text, isTurnSummary ? "info" : "warning");
    else if (isTurnSummary || text !== lastNotice) console.error(text);
    lastNotice = text;
  }

  function sendEvent(ctx, event, fields = {}) {
    const session = parentSession ?? ctx.sessionManager.getSessionId();
    const isEdit = ["write", "edit"].includes(fields.tool);
    const response = consult({ event, cwd: ctx.cwd, session, role, ...fields }, isEdit);
    if (response.notice) showNotice(ctx, response.notice, event === "stop");
    return response;
  }

  function forwardWarning({ action, reason }) {
    const message = { customType: "aidokit", content: reason, display: false };
    if (action === "warn") pi.sendMessage(message, { triggerTurn: false });
  }

  const getCallFields = (e) => ({ tool: e.toolName, input: e.input, call: e.toolCallId });

  // Send the start event at the first message, since a task may begin while Pi waits for input.
  pi.on("input", (e, ctx) => {
    hasResumed = false;
    if (!hasStarted) forwardWarning(sendEvent(ctx, role ? "role_start" : "session_start"));
    hasStarted = true;
    if (role) return;
    const source = { byPerson: e.source !== "extension", typed: e.source === "interactive" };
    const response = sendEvent(ctx, "prompt", { text: e.text, ...source });
    if (response.action !== "block") return forwardWarning(response);
    showNotice(ctx, response.reason);
    return { action: "handled" };
  });

  // Every request lists each skill's path, and a relative one is half as long.
  pi.on("before_agent_start", ({ systemPromptOptions: options }, { cwd }) => {
    const isProjectSkill = (skill) => skill.filePath.startsWith(join(cwd, ".agents/skills/"));
    const makePathRelative = (skill) => ({ ...skill, filePath: relative(cwd, skill.filePath) });
    options.skills = options.skills.map((skill) => (isProjectSkill(skill) ? makePathRelative(skill) : skill));
  });

  pi.on("session_compact", (_, ctx) => forwardWarning(sendEvent(ctx, role ? "role_start" : "session_start")));

  pi.on("tool_call", async (e, ctx) => {
    if (UNCHECKED_TOOLS.includes(e.toolName)) return;
    // Pi before 1.11 drops a leading `@` after the hook. `./` makes the path unambiguous.
    const hasPath = ["write", "edit", ...READ_TOOLS].includes(e.toolName);
    if (hasPath && e.input.path?.startsWith("@")) e.input.path = `./${e.input.path}`;
    const { action, reason } = sendEvent(ctx, "before", getCallFields(e));
    if (action === "warn") warnings.set(e.toolCallId, reason);
    if (action === "require_approval" && (await ctx.ui.confirm("Allow this?", reason))) return;
    if (action === "require_approval" || action === "block") return { block: true, reason };
  });

  pi.on("tool_result", (e, ctx) => {
    if (UNCHECKED_TOOLS.includes(e.toolName)) return;
    const { content, structuredContent, toolCallId } = e;
    const result = { text: joinTextParts(content), exit: structuredContent?.exit_code };
    const isRead = READ_TOOLS.includes(e.toolName);
    const { reason } = isRead ? {} : sendEvent(ctx, "after", { ...getCallFields(e), ...result });
    const text = [...new Set([warnings.get(toolCallId), reason])].filter(Boolean).join("\n");
    warnings.delete(toolCallId);
    // The result of a call inside a script goes to the script, and not to the model.
    if (text && e.parentToolCallId) return forwardWarning({ action: "warn", reason: text });
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });

  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") lastMessage = joinTextParts(message.content);
  });

  pi.on("agent_before_settle", (e, ctx) => {
    const fields = { text: lastMessage, again: hasResumed || e.continue || e.outcome !== "completed" };
    const { action, reason } = sendEvent(ctx, role ? "role_stop" : "stop", fields);
    if (action !== "block" || fields.again) return;
    hasResumed = true;
    const entry = { type: "custom_message", customType: "aidokit", content: reason, display: true };
    return { entries: [...e.entries, entry], continue: true };
  });

  const files = !role && existsSync(ROLES_DIRECTORY) ? readdirSync(ROLES_DIRECTORY) : [];
  const roles = files.filter((name) => name.endsWith(".md")).map((name) => basename(name, ".md"));
  if (roles.length === 0) return;
  pi.registerTool({
    name: ROLE_TOOL,
    label: "Role",
    description: "Run an aidokit role as a subagent, and wait for its response.",
    parameters: {
      type: "object",
      properties: { role: { type: "string", enum: roles }, prompt: { type: "string" } },
      required: ["role", "prompt"],
    },
    execute: (_, params, signal, __, ctx) => runRole(pi, ctx, params, signal),
  });
}

/** Run `params.role` in a child Pi with the same model, tools and trust: Pi has no subagents. */
function runRole(pi, ctx, params, signal) {
  const tools = pi.getActiveTools().filter((name) => name !== ROLE_TOOL);
  const args = [
    ...(existsSync(process.argv[1]) && !process.versions.bun ? [process.argv[1]] : []),
    ...["--print", "--no-session", ctx.isProjectTrusted() ? "--approve" : "--no-approve"],
    ...["--extension", EXTENSION_PATH, "--append-system-prompt", join(ROLES_DIRECTORY, `${params.role}.md`)],
    ...["--model", `${ctx.model.provider}/${ctx.model.id}`, "--thinking", pi.getThinkingLevel()],
    ...(tools.length > 0 ? ["--tools", tools.join(",")] : ["--no-tools"]),
  ];
  const session = ctx.sessionManager.getSessionId();
  const env = { ...process.env, AIDOKIT_PI_ROLE: params.role, AIDOKIT_PI_PARENT: session };
  return new Promise((resolve, reject) => {
    const child = spawn(process.execPath, args, { cwd: ctx.cwd, env, signal, windowsHide: true });
    let [text, stderr] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (data) => (text += data));
    child.stderr.setEncoding("utf8").on("data", (data) => (stderr += data));
    child.stdin.on("error", () => {}).end(params.prompt); // an early exit is reported on close
    child.on("error", reject).on("close", (status) => {
      if (status === 0) resolve({ content: [{ type: "text", text }], details: {} });
      else reject(new Error(`${params.role} failed: ${stderr.slice(-2000)}`));
    });
  });
}
