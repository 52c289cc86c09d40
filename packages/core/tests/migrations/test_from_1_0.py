"""Tests of the migration from the 1.0 project layout."""

import json
import os
import shutil
import tomllib

import pytest

from aidokit_core import frontmatter
from aidokit_core.errors import AidokitError
from aidokit_core.migrations import chain, migrate
from support import legacy
from support.agent import Agent
from support.legacy import LAYOUTS_BY_ADAPTER, build_hook, build_legacy_hook, format_json
from support.repo import Repo

MIGRATE_ARGUMENTS = ("migrate", "--from", "1.0", "--to", "2.0")
BUILDER_PATHS = {
    "claude-code": ".claude/agents/builder.md",
    "codex": ".codex/agents/builder.toml",
    "copilot": ".github/agents/builder.agent.md",
}
USER_EDIT = 'Never touch """billing""" or C:\\new.'


@pytest.fixture
def legacy_repo(tmp_path):
    return legacy.create_project(tmp_path / "my app (1.0)", "claude-code")


def run_migration(repo, *extra_arguments):
    return (
        repo.run_aidokit(*MIGRATE_ARGUMENTS, "--yes", "--json", *extra_arguments)
        .check_exit_code()
        .json
    )


def update_json_file(repo, path, mutate):
    value = json.loads(repo.read_file(path))
    mutate(value)
    repo.write_file(path, format_json(value))


def read_mcp_servers(repo):
    return {
        mcp["server"]["id"]: mcp for mcp in json.loads(repo.read_file(".aido/state.json"))["mcps"]
    }


@pytest.mark.parametrize("adapter", LAYOUTS_BY_ADAPTER)
def test_migration_preserves_customizations_and_passes_doctor(tmp_path, adapter):
    repo = legacy.create_project(tmp_path / "my app (1.0)", adapter)
    cli_directory, _, role_path_template, rules_path = LAYOUTS_BY_ADAPTER[adapter]
    builder_path = f"{cli_directory}/{role_path_template.format('builder')}"
    repo.write_file(builder_path, f"{repo.read_file(builder_path)}\n{USER_EDIT}\n")
    repo.commit()
    repo.write_file(rules_path, f"{repo.read_file(rules_path)}\nUse tabs.\n")
    repo.write_file(f"{cli_directory}/notes.txt", "Mine.\n")
    original_snapshot = repo.take_snapshot()
    dry_run_report = (
        repo.run_aidokit(*MIGRATE_ARGUMENTS, "--dry-run", "--json").check_exit_code().json
    )
    repo.run_aidokit(*MIGRATE_ARGUMENTS).check_exit_code(40)
    assert repo.take_snapshot() == original_snapshot

    report = run_migration(repo)

    assert report["changes"] == dry_run_report["changes"]
    migrated_snapshot = repo.take_snapshot()
    for path, (content, mode) in original_snapshot.items():
        if content:
            assert (content, mode) in (
                migrated_snapshot.get(path),
                migrated_snapshot.get(f".aido/backup/1.0/{path}"),
            ), path
    assert repo.read_file(rules_path).startswith(original_snapshot[rules_path][0].decode())
    prompt = repo.read_file(BUILDER_PATHS[adapter])
    prompt = tomllib.loads(prompt)["developer_instructions"] if adapter == "codex" else prompt
    assert USER_EDIT in prompt
    assert not repo.run_shell(f"grep -rs 'of 1.0' {cli_directory} .github").stdout
    assert "Tag on Tuesdays" in repo.run_shell("cat .*/skills/release-steps/SKILL.md").stdout
    assert not repo.has_path(f"{cli_directory}/skills/release-steps.md")
    config = frontmatter.split(repo.read_file(".aido/adapter.md"))[0]
    assert (config["adapters"], config["stacks"]) == ([adapter], ["python"])
    assert config["unrecognised"] == {"installedOn": "2026-01-05"}
    assert json.loads(repo.read_file(".aido/state.json"))["unrecognised"] == {"teamColour": "green"}
    assert {".aido/state.json: teamColour", f"{cli_directory}/notes.txt"} < {
        *report["unrecognised"]
    }
    listed_servers = repo.run_aidokit("mcp", "list", "--json").json["servers"]
    roles_by_server = {
        server["id"]: server["roles"] for server in listed_servers if server["state"] == "installed"
    }
    assert roles_by_server == {"context7": ["researcher"], "wiki": ["planner"]}
    audit_entries = repo.run_aidokit("audit", "export", "--json").json["entries"]
    assert [entry["at"][:7] for entry in audit_entries[:3]] == ["2026-01", "2026-02", "2026-03"]
    assert audit_entries[2].items() > legacy.LEGACY_STATE["auditLog"][1].items()
    assert [(entry["mcp"], entry["userConfirmed"]) for entry in audit_entries[3:5]] == [
        ("context7", False),
        ("wiki", True),
    ]
    assert repo.get_status()["ready"] == ["T-1"]
    checks = repo.run_aidokit("doctor", "--json").json["checks"]
    severities = {check["id"]: check["severity"] for check in checks}
    assert severities[f"{adapter}.hook"] == severities["files"] == severities["audit"] == "pass"
    failed_check_ids = {key for key, severity in severities.items() if severity == "fail"}
    assert failed_check_ids <= {f"{adapter}.trust"}

    assert run_migration(repo)["changes"] == []
    repo.run_aidokit("sync", "--apply").check_exit_code()
    expected = {path: entry for path, entry in migrated_snapshot.items() if "/run/" not in path}
    synced_snapshot = repo.take_snapshot()
    assert {path: synced_snapshot.get(path) for path in expected} == expected


def test_migration_removes_legacy_hooks_and_preserves_user_hooks(legacy_repo):
    user_hook, unknown_hook = (
        build_hook("node .claude/scripts/my-lint.mjs"),
        build_legacy_hook("log-event"),
    )
    compound_hook = build_hook("node .claude/scripts/validate-bash.mjs && ./notify.sh")

    def add_user_hooks(settings):
        settings["hooks"]["PreToolUse"][0]["hooks"].append(user_hook)
        settings["hooks"]["Stop"] = [{"hooks": [compound_hook, unknown_hook]}]
        settings["permissions"]["allow"] = ["Bash(node .claude/scripts/health-check.mjs)"]

    update_json_file(legacy_repo, ".claude/settings.json", add_user_hooks)
    local_settings = {
        "env": {"TOKEN": "hunter2"},
        "hooks": {"Stop": [{"hooks": [build_legacy_hook("health-check")]}]},
    }
    legacy_repo.write_file(".claude/settings.local.json", format_json(local_settings))
    legacy_repo.write_file(".claude/scripts/my-lint.mjs", "import './validate-version.mjs';\n")
    legacy_repo.write_file(".claude/scripts/log-event.mjs", legacy.HOOK_SCRIPT_TEXT)
    legacy_repo.write_file(".claude/scripts/validate-scope.mjs", "// changed\n")
    legacy_repo.write_file(".claude/schemas/mine.json", "{}\n")
    dry_run_report = legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS, "--dry-run", "--json").json
    assert {".claude/scripts/log-event.mjs", ".claude/schemas/mine.json"} < {
        *dry_run_report["unrecognised"]
    }
    legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS, "--yes", "--retire", "src/*").check_exit_code(2)

    report = run_migration(legacy_repo, "--retire", "./.claude/scripts/log-*")

    settings = json.loads(legacy_repo.read_file(".claude/settings.json"))
    hooks = [
        hook for groups in settings["hooks"].values() for group in groups for hook in group["hooks"]
    ]
    user_hooks = [hook for hook in hooks if ".aido/watchdog" not in hook["command"]]
    assert user_hooks == [user_hook, compound_hook]
    assert settings["permissions"]["allow"]
    assert "health-check" not in legacy_repo.read_file(".claude/settings.local.json")
    expected_scripts = ["my-lint.mjs", "validate-bash.mjs", "validate-version.mjs"]
    assert sorted(os.listdir(legacy_repo.root / ".claude/scripts")) == expected_scripts
    assert any("validate-scope.mjs: you edited it" in note for note in report["notes"])
    legacy_repo.commit()
    assert legacy_repo.run_process(["git", "grep", "hunter2"]).exit_code == 1
    assert "hunter2" in legacy_repo.read_file(".aido/run/backup/1.0/.claude/settings.local.json")
    legacy_repo.run_aidokit("task", "start", "T-1").check_exit_code()
    assert Agent(legacy_repo).check_write("src/billing/pay.py").is_refused


def test_servers_are_migrated_or_skipped_without_copying_secrets(legacy_repo):
    server_configs = {
        "context7": {"command": "npx", "args": ["-y", "@upstash/context7-mcp@1.0.0"]},
        "wiki": {"command": "wiki", "env": {"WIKI_TOKEN": "hunter2"}},
        "web": {"type": "http", "url": "https://x.invalid/"}
        | {"headers": {"Authorization": "Bearer ${T}"}},
        "db": {"command": "db", "args": ["postgres://me:hunter2@localhost/app"]},
        "off": {"command": "off", "disabled": True},
    }
    legacy_repo.write_file(".claude/mcp.json", format_json({"mcpServers": server_configs}))
    legacy_repo.write_file(
        ".mcp.json", format_json({"mcpServers": {"mine": {"command": "m"}, "own": {"url": "u"}}})
    )
    extra_selections = ["github", "postgres", {"id": "playwright", "roles": ["qa"]}, {"id": "mine"}]
    update_json_file(
        legacy_repo,
        ".aido/state.json",
        lambda state: state["selectedMcps"].extend(extra_selections),
    )
    legacy_repo.write_file(".aido/policy.json", '{"licences": ["MIT"]}')

    report = run_migration(legacy_repo)

    migrated_servers = read_mcp_servers(legacy_repo)
    assert sorted(migrated_servers) == ["context7", "github", "mine", "playwright", "web", "wiki"]
    assert migrated_servers["playwright"]["roles"] == []
    written_configs = json.loads(legacy_repo.read_file(".mcp.json"))["mcpServers"]
    assert written_configs["context7"] == server_configs["context7"]
    assert written_configs["web"] == server_configs["web"]
    assert written_configs["wiki"]["env"] == {"WIKI_TOKEN": "${WIKI_TOKEN}"}
    assert (written_configs["mine"], written_configs["own"]) == ({"command": "m"}, {"url": "u"})
    assert legacy_repo.run_shell("grep -rl hunter2 .").stdout == "./.claude/mcp.json\n"
    for server in ("db", "off", "postgres"):
        assert any(f"{server} is not set up" in note for note in report["notes"])
    assert ".aido/policy.json" in report["unrecognised"]
    assert "MIT" in legacy_repo.read_file(".aido/backup/1.0/.aido/policy.json")


def test_migration_supports_two_clis_without_git_with_bom_and_crlf(tmp_path):
    repo = Repo(tmp_path / "plain")
    files = legacy.build_project_files("codex") | legacy.build_project_files("copilot")
    files[".aido/adapter.md"] = "# Ours\n\n```yaml\nname: codex\ntier: Starter\nstack: cobol\n```\n"
    files[".aido/state.json"] = '{"mcps": {"context7": ["builder"]}}'
    files[".codex/skills/My Notes.md"] = "Plain words.\n"
    files[".copilot/skills/my-notes.md"] = "Other words.\n"
    files[".aido/backup/1.0/earlier.txt"] = "Earlier.\n"
    files["agent-artifacts/task-briefs/T-9.md"] = "# Do it\n"
    for path, text in files.items():
        repo.write_file(path, "\ufeff" + text.replace("\n", "\r\n"))
    repo.write_file(".codex/config.toml", "")

    result = migrate("1.0", "2.0", repo.root)

    config = frontmatter.split(repo.read_file(".aido/adapter.md"))[0]
    assert (config["adapters"], config["conformance"]) == (["codex", "copilot"], "minimum")
    assert config["unrecognised"] == {"stacks": ["cobol"]}
    assert read_mcp_servers(repo)["context7"]["roles"] == ["builder"]
    assert "Plain words." in repo.read_file(".agents/skills/my-notes/SKILL.md")
    assert ".copilot/skills/my-notes.md" in result.unrecognised
    assert result.backup == ".aido/backup/1.0-2"
    assert any("T-9.md:1: there is no Goal" in note for note in result.plan.notes)
    repo.run_aidokit("sync", "--check").check_exit_code()


def test_migration_preserves_header_edit_and_skips_symlink(legacy_repo):
    path = ".claude/agents/planner.md"
    legacy_repo.write_file(
        path, legacy_repo.read_file(path).replace("---\n\n", "model: opus\n---\n\n")
    )
    (legacy_repo.root / ".claude/skills/guide.md").symlink_to("../../docs/guide.md")
    assert ".claude/skills/guide.md" in run_migration(legacy_repo)["unrecognised"]
    assert legacy_repo.read_file("docs/guide.md") == "# Guide\n"
    assert frontmatter.split(legacy_repo.read_file(path))[0].items() > {"model": "opus"}.items()


@pytest.mark.parametrize("version_line", ["", "contractVersion: '1.0'\n"])
def test_other_commands_suggest_migration(legacy_repo, version_line):
    legacy_repo.write_file(
        ".aido/adapter.md",
        legacy_repo.read_file(".aido/adapter.md").replace("---\n", f"---\n{version_line}", 1),
    )
    original_snapshot = legacy_repo.take_snapshot()
    commands = """init -y, sync, add adapter codex, remove adapter codex, uninstall, doctor, status,
    task list, task start T-1, approve, pause, explain ls, check, mcp list, mcp add context7,
    mcp remove wiki, audit export, prove, new skill notes -y"""
    for command in commands.split(","):
        result = legacy_repo.run_aidokit(*command.split(), cwd="src")
        assert result.exit_code == 30, (command, result.output)
        assert "aidokit migrate --from 1.0 --to 2.0" in result.stderr
    validate_result = legacy_repo.run_aidokit(
        "validate", "agent-artifacts/task-briefs/T-1.md"
    ).check_exit_code()
    assert "aidokit migrate" in validate_result.stderr
    assert legacy_repo.take_snapshot() == original_snapshot


@pytest.mark.parametrize(
    ("path", "text", "exit_code", "expected_message"),
    [
        (".aido/state.json", '{"auditLog": [', 30, "state.json:1"),
        (".claude/settings.json", "[]", 60, "settings.json:1"),
        (".aido/adapter.md", "---\nadapter: acme\n---\n", 11, "acme"),
        (".aido/adapter.md", "---\nconformance: gold\n---\n", 30, "is not valid"),
        (".aido/adapter.md", "---\ncontractVersion: '3.0'\n---\n", 10, "newer"),
        (".aido/adapter.md", "---\ncontractVersion: '10'\n---\n", 10, "newer"),
        (".aido/adapter.md", "---\ncontractVersion: two\n---\n", 1, "is not a version"),
    ],
)
def test_unreadable_input_aborts_migration_before_any_write(
    legacy_repo, path, text, exit_code, expected_message
):
    legacy_repo.write_file(path, text)
    original_snapshot = legacy_repo.take_snapshot()
    assert (
        expected_message
        in legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS, "--yes").check_exit_code(exit_code).stderr
    )
    assert legacy_repo.take_snapshot() == original_snapshot


def test_migration_rejects_unknown_versions_and_missing_project(legacy_repo):
    for versions in (("--from", "2.0", "--to", "1.0"), ("--to", "3.0"), ("--from", "0.5")):
        assert (
            "from 1.0 to 2.0"
            in legacy_repo.run_aidokit("migrate", *versions).check_exit_code(2).stderr
        )
    shutil.rmtree(legacy_repo.root / ".aido")
    legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS).check_exit_code(10)


def test_write_failure_rolls_back_migration(legacy_repo, monkeypatch):
    original_snapshot, original_replace = legacy_repo.take_snapshot(), os.replace

    def replace_or_fail(source, target):
        if str(target).endswith("CLAUDE.md") and str(source).endswith(".put"):
            raise OSError(28, "No space left on device")
        original_replace(source, target)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    with pytest.raises(AidokitError, match="nothing was changed"):
        migrate(project_root=legacy_repo.root)
    assert legacy_repo.take_snapshot() == original_snapshot


def test_migration_steps_run_in_sequence(legacy_repo, monkeypatch):
    manifest = legacy_repo.read_file(".aido/adapter.md")
    legacy_repo.write_file(".aido/adapter.md", "---\ncontractVersion: '0.9'\n---\n")
    monkeypatch.setitem(
        chain.MIGRATION_STEPS,
        "0.9",
        lambda context: context.tree.write_file(".aido/adapter.md", manifest),
    )
    legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS).check_exit_code(30)

    assert migrate("0.9", "2.0", legacy_repo.root).backup == ".aido/backup/0.9"

    assert sorted(read_mcp_servers(legacy_repo)) == ["context7", "wiki"]
    assert "0.9" in legacy_repo.read_file(".aido/backup/0.9/.aido/adapter.md")


@pytest.mark.parametrize(
    ("path", "old_text", "new_text"),
    [
        (".aido/state.json", "teamColour", r"\ud800"),
        (".aido/state.json", '"green"', "9" * 5000),
        (".claude/mcp.json", "wiki.py", r"\ud83d"),
        (".aido/adapter.md", "2026-01-05", "2026-13-45"),
        (".aido/adapter.md", "2026-01-05", "&itself [*itself]"),
    ],
    ids=["key", "number", "value", "date", "loop"],
)
def test_unserializable_value_is_reported_with_path(legacy_repo, path, old_text, new_text):
    legacy_repo.write_file(path, legacy_repo.read_file(path).replace(old_text, new_text))
    original_snapshot = legacy_repo.take_snapshot()
    result = legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS, "--yes")
    assert (
        result.exit_code
        and path in result.stderr
        and legacy_repo.take_snapshot() == original_snapshot
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_non_utf8_edit_aborts_migration(legacy_repo, encoding):
    path = ".claude/agents/builder.md"
    legacy_repo.write_file(path, f"{legacy_repo.read_file(path)}Caf\xe9.\n".encode(encoding))
    assert (
        f"{path}: not UTF-8"
        in legacy_repo.run_aidokit(*MIGRATE_ARGUMENTS, "--yes").check_exit_code(30).stderr
    )


def test_lone_surrogate_in_user_hook_is_preserved(legacy_repo):
    path, user_hook = ".claude/settings.json", build_hook("echo \ud83d")
    update_json_file(
        legacy_repo,
        path,
        lambda settings: settings["hooks"]["PreToolUse"][0]["hooks"].append(user_hook),
    )
    run_migration(legacy_repo)
    assert [user_hook] in [
        group["hooks"] for group in json.loads(legacy_repo.read_file(path))["hooks"]["PreToolUse"]
    ]


def test_legacy_history_secrets_are_masked_in_audit_log(legacy_repo):
    entry = {"line": "x --token hunter2", "args": ["--api-key", "hunter2", "--quiet"]}
    entry["env"] = {"WIKI_PASSWORD": "hunter2"}
    update_json_file(legacy_repo, ".aido/state.json", lambda state: state["auditLog"].append(entry))

    run_migration(legacy_repo)

    assert '["--api-key", "[masked]", "--quiet"]' in legacy_repo.read_file(".aido/audit.jsonl")
    assert "hunter2" not in legacy_repo.read_file(".aido/audit.jsonl")


def test_ignored_file_content_is_not_copied_to_committed_files(legacy_repo):
    secret = "plum-pudding"  # Matches no secret detection pattern.
    server = {"url": f"https://mcp.example.invalid/{secret}/sse"}
    builder_text = legacy_repo.read_file(".claude/agents/builder.md")
    ignored_files = {
        ".claude/mcp.json": format_json({"mcpServers": {"wiki": server}}),
        ".mcp.json": format_json({"mcpServers": {"mine": {"command": "m", "args": [secret]}}}),
        ".claude/skills/release-steps.md": f"{legacy.SKILL_TEXT}\n{secret}\n",
        ".claude/agents/builder.md": f"{builder_text}\n{secret}\n",
        ".codex/config.toml": f'[features]\nx = true\n[mine]\nword = "{secret}"',
    }
    legacy_repo.run_git(
        "rm", "-q", "--cached", "--ignore-unmatch", ".aido/state.json", *ignored_files
    )
    legacy_repo.write_file(".gitignore", "\n".join([".aido/state.json", *ignored_files, ""]))
    legacy_repo.commit()
    for path, text in ignored_files.items():
        legacy_repo.write_file(path, text)

    def add_secret_entries(state):
        state["auditLog"].append({"note": secret})
        state["selectedMcps"] += ["mine", {"id": "inline", **server}]

    update_json_file(legacy_repo, ".aido/state.json", add_secret_entries)

    def find_files_with_secret():
        return legacy_repo.run_process(["git", "grep", "--untracked", "-l", secret]).stdout

    notes = "\n".join(run_migration(legacy_repo)["notes"])
    legacy_repo.run_aidokit("add", "adapter", "codex", "--yes").check_exit_code()

    assert find_files_with_secret() == ""
    assert list(read_mcp_servers(legacy_repo)) == ["context7"]
    assert all(f"aidokit mcp add {name}" in notes for name in ("wiki", "mine", "inline"))
    assert secret in legacy_repo.read_file(".aido/state.json")
    legacy_repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert find_files_with_secret() == ""
    assert secret in legacy_repo.read_file(".aido/run/backup/1.0/.aido/state.json")
    assert secret in legacy_repo.read_file(".aido/run/backup/1.0/.claude/agents/builder.md")
    del ignored_files[".claude/agents/builder.md"]
    assert {path: legacy_repo.read_file(path) for path in ignored_files} == ignored_files
