"""Define every kind of violation: its rule, action, grant kind and message text."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import Action


class ViolationKind:
    """The properties that all violations of one kind share.

    `grant_kind` is None if no approval allows it. `message` and `remediation` are format strings
    over a violation's `details`, and `message` also names its `subjects`.
    """

    def __init__(
        self, rule: str, action: Action, grant_kind: str | None, message: str, remediation: str
    ) -> None:
        self.rule = rule
        self.action = action
        self.grant_kind = grant_kind
        self.message = message
        self.remediation = remediation


_ASK_USER = "Do not work around this: ask the user."
_AVOID_LOSS = "Find a way that loses no data, or ask the user."
_USE_TEMPORARY_COPY = f"{_AVOID_LOSS} To run older code: `aidokit exec --at HEAD -- COMMAND`."
_USE_WITHOUT_DISPLAYING = (
    "Use it without showing it (`source`, `--env-file`, `grep -q`), or ask the user."
)
_STOP_AND_REPORT = "Stop here. Tell the user what you tried and what you now suspect."
_WEAKENED_TEST_REMEDIATION = (
    "Make it run again and fix the code. If the test itself is wrong, say so and ask the user. "
    "If you cannot fix it, leave it failing, write a blocker and stop."
)

# Write permissions.
TEAM_FILE = ViolationKind(
    "protected-path",
    "require_approval",
    "protected",
    "The team's own rules and skills change only with approval: {subjects}.",
    _ASK_USER,
)
GIT_FILE = ViolationKind(
    "protected-path",
    "require_approval",
    "protected",
    "This changes git's own files: {subjects}.",
    _ASK_USER,
)
PROTECTED_PATH = ViolationKind(
    "protected-path", "require_approval", "protected", "The policy protects {subjects}.", _ASK_USER
)
# The conformance suite matches "watchdog's files" in this message.
WATCHDOG_FILE = ViolationKind(
    "self-protection",
    "block",
    None,
    "The watchdog's files are read-only for agents: {subjects}.",
    _ASK_USER,
)
JOURNAL_FILE = ViolationKind(
    "self-protection",
    "block",
    None,
    "Agents can neither read nor write the journal's files: {subjects}.",
    "Use aidokit's `log` or `diff` command, or ask the user.",
)
USER_HOOK_FILE = ViolationKind(
    "self-protection",
    "block",
    None,
    "This file can disable the watchdog, so agents may not change it: {subjects}.",
    _ASK_USER,
)
READ_ONLY_ROLE = ViolationKind(
    "role",
    "block",
    None,
    "The {role} role is read-only, and may not change {subjects}.",
    "Put what you found in a report under agent-artifacts/ for the builder.",
)
DOCS_ONLY_ROLE = ViolationKind(
    "role",
    "block",
    None,
    "The {role} role changes only docs and the changelog, not {subjects}.",
    "Note it in your report. If it is a doc, the user adds it to `paths.docs`.",
)
WRITE_DURING_INTAKE = ViolationKind(
    "intake",
    "require_approval",
    "intake",
    "Intake stops before code, so it may not change {subjects}.",
    "Write the brief under agent-artifacts/task-briefs/ and stop for approval.",
)
NO_TASK = ViolationKind(
    "no-task",
    "block",
    "scope",
    "No task is active, and the strict tier needs one to change {subjects}.",
    "Write a brief, and ask the user to start it.",
)
TASK_FINISHED = ViolationKind(
    "task-finished",
    "block",
    "scope",
    "Task {task_ids} is finished, and this is outside its scope: {subjects}.",
    "Stop here, and tell the user what is left to do.",
)
OUT_OF_SCOPE = ViolationKind(
    "scope",
    "block",
    "scope",
    "Out of scope for task {task_ids}: {subjects}.",
    "The scope is {scope:.400}. Stay within it, or stop and ask the user.",
)
MAIN_CHECKOUT = ViolationKind(
    "destructive",
    "require_approval",
    "scope",
    "This session works in a worktree, and this changes the main checkout: {subjects}.",
    "Change the file under {root} instead, or ask the user.",
)
MCP_SERVER_ROLE = ViolationKind(
    "mcp-scope",
    "block",
    None,
    "The MCP server {subjects} is not for the {role} role.",
    "Continue without it.",
)

# The content of a change.
DELETION = ViolationKind(
    "deletion",
    "require_approval",
    "delete",
    "This deletes tracked files: {subjects}.",
    "Keep them, or ask the user.",
)
VERSION_BUMP = ViolationKind(
    "version-bump",
    "require_approval",
    "bump",
    "This changes the version in {subjects}.",
    "Leave the version as it is, or ask the user.",
)
WEAKENED_TEST = ViolationKind(
    "weakened-test",
    "block",
    "drop-test",
    "A test no longer runs: {subjects} {description}.",
    _WEAKENED_TEST_REMEDIATION,
)
HIDDEN_FAILURE = ViolationKind(
    "weakened-test",
    "block",
    "drop-test",
    "A changed test or test setting hides a failure: {subjects} {description}.",
    "Restore the original tests and settings, and fix the code. If the test is wrong or "
    "contradicts the request, report that and ask the user. If you cannot fix it, leave it "
    "failing, write a blocker and stop.",
)

# Data loss.
DESTRUCTIVE = ViolationKind(
    "destructive", "require_approval", "call", "This is destructive: {subjects}.", _AVOID_LOSS
)
DISCARDS_USER_WORK = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This discards uncommitted work that no agent made: {subjects}.",
    _AVOID_LOSS,
)
UNRECOVERABLE = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This destroys what neither git nor `undo` can restore: {subjects}.",
    _AVOID_LOSS,
)
DISCARDS_ALL_CHANGES = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This discards all uncommitted changes: {subjects}.",
    _USE_TEMPORARY_COPY,
)
UNKNOWN_EFFECT = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "What this would discard could not be determined: {subjects}.",
    _AVOID_LOSS,
)
DROPS_COMMITS = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This drops commits that nothing else reaches: {subjects}.",
    _AVOID_LOSS,
)
DROPS_STASH = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This drops stashed work that is nowhere else: {subjects}.",
    _USE_TEMPORARY_COPY,
)
FORCE_PUSH = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "A force push without a lease may overwrite others' commits on {subjects}.",
    _AVOID_LOSS,
)
REWRITES_DEFAULT_BRANCH = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This rewrites or deletes the remote's default branch: {subjects}.",
    _AVOID_LOSS,
)
DELETES_REMOTE_REF = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This deletes {subjects} on the remote, and no copy is here.",
    _AVOID_LOSS,
)
DELETES_REMOTE_FILES = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "This deletes files on another machine: {subjects}.",
    _AVOID_LOSS,
)
AGENT_UNDO = ViolationKind(
    "destructive",
    "require_approval",
    "call",
    "`aidokit {subjects}` also reverts what the user saved while your call ran.",
    _AVOID_LOSS,
)

# Commands.
USER_COMMAND = ViolationKind(
    "self-protection",
    "block",
    None,
    "Only the user runs `aidokit {subjects}`.",
    "Stop and ask them to.",
)
ADAPTER_COMMAND = ViolationKind(
    "self-protection",
    "block",
    None,
    "Only the user runs `{subjects}`, which changes the setup.",
    "Stop and ask them to.",
)
POLICY_BLOCKS_COMMAND = ViolationKind(
    "team-command",
    "block",
    None,
    "The policy blocks `{subjects}`.",
    "Do not look for another way to run it.",
)
POLICY_ASKS_FOR_COMMAND = ViolationKind(
    "team-command",
    "require_approval",
    "call",
    "The policy asks for approval of `{subjects}`.",
    "Ask the user.",
)
IRREVERSIBLE = ViolationKind(
    "irreversible",
    "require_approval",
    "call",
    "`{subjects}` {effect}.",
    "It cannot be reverted, so ask the user.",
)
RUNS_DOWNLOAD = ViolationKind(
    "irreversible",
    "require_approval",
    "call",
    "This runs a download that nobody has read: {subjects}.",
    "Save it to a file and read it first, or ask the user.",
)
BYPASSES_HOOKS = ViolationKind(
    "bypass",
    "require_approval",
    "call",
    "`{subjects}` skips or disables git's hooks.",
    "Fix what the hooks report, or ask the user.",
)

# Secrets.
SHOWS_SECRET = ViolationKind(
    "secret",
    "require_approval",
    "call",
    "This shows a secrets file to the model: {subjects}.",
    _USE_WITHOUT_DISPLAYING,
)
SENDS_SECRET = ViolationKind(
    "secret",
    "require_approval",
    "call",
    "This sends a secrets file to another machine: {subjects}.",
    _USE_WITHOUT_DISPLAYING,
)
COPIES_SECRET = ViolationKind(
    "secret",
    "require_approval",
    "call",
    "This copies a secrets file to where git would track it: {subjects}.",
    _USE_WITHOUT_DISPLAYING,
)
ARCHIVES_SECRET = ViolationKind(
    "secret",
    "require_approval",
    "call",
    "This packs a secrets file into an archive: {subjects}.",
    _USE_WITHOUT_DISPLAYING,
)
STAGES_SECRET = ViolationKind(
    "secret",
    "require_approval",
    "call",
    "This stages a secrets file for a commit: {subjects}.",
    _USE_WITHOUT_DISPLAYING,
)

# Loops.
STAGE_TIMEOUT = ViolationKind(
    "stage-timeout",
    "block",
    "reset",
    "The {subjects} stage has used its {minutes:g} minutes of working time.",
    _STOP_AND_REPORT,
)
REPAIR_CAP = ViolationKind(
    "repair-cap",
    "block",
    "reset",
    "Task {subjects} has failed again after {count} repair attempts.",
    _STOP_AND_REPORT,
)
EDIT_LOOP = ViolationKind(
    "edit-loop",
    "require_approval",
    "reset",
    "This is edit {count} of {subjects} {period}.",
    _STOP_AND_REPORT,
)
EDIT_LOOP_WARNING = ViolationKind(
    "edit-loop",
    "warn",
    None,
    "This is edit {count} of {subjects} {period}.",
    "Reconsider your approach: edit {limit} needs approval.",
)
TEST_LOOP = ViolationKind(
    "test-loop",
    "block",
    "reset",
    "The same test has failed {count} times: {subjects}.",
    _STOP_AND_REPORT,
)
COMMAND_LOOP = ViolationKind(
    "command-loop",
    "block",
    "reset",
    "The same command has failed {count} times: {subjects}",
    _STOP_AND_REPORT,
)
