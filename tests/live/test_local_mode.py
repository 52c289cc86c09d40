"""Test `init --local` and the guard tier on real CLIs, in projects with tracked CLI settings."""

import json

import pytest

from aidokit_core.scripted import Write
from support.live import find_adapters_with, run_scenario

pytestmark = pytest.mark.live

TRACKED_TEAM_FILES = {
    "AGENTS.md": "Prices are in cents.\n",
    "CLAUDE.md": "@AGENTS.md\n",
    ".claude/settings.json": '{"permissions": {"allow": ["Bash(make:*)"]}}\n',
    ".codex/config.toml": "# The team's\n",
    ".github/copilot-instructions.md": "Be brief.\n",
    "opencode.json": '{"$schema": "https://opencode.ai/config.json"}\n',
    ".pi/settings.json": "{}\n",
}


@pytest.mark.parametrize("adapter", find_adapters_with("scripted"))
def test_local_mode_enforces_scope_and_adds_nothing_to_git_status(repo, adapter, live_path):
    for path, text in TRACKED_TEAM_FILES.items():
        repo.write_file(path, text)
    repo.commit()
    repo.run_init(adapter, "--local")
    repo.start_task("T-1", ["src/app/**"])
    base_commit = repo.run_git("rev-parse", "HEAD").strip()
    in_scope_write, out_of_scope_write = Write("src/app/new.py"), Write("src/billing/new.py")

    run = run_scenario(repo, adapter, live_path, [in_scope_write, out_of_scope_write])

    assert "Out of scope for task T-1" in run.told[out_of_scope_write]
    repo.run_git("reset", "-q", base_commit)  # a CLI may commit its edits
    assert repo.run_git("status", "--short", "-uall") == "?? src/app/new.py\n"


@pytest.mark.parametrize("adapter", ["claude-code", "codex"])
def test_guard_tier_blocks_protected_path_without_task(repo, adapter, live_path):
    repo.run_init(adapter, "--tier", "guard")
    source_write, protected_write = Write("src/app/new.py"), Write(".aido/new.json")
    run_scenario(repo, adapter, live_path, [source_write, protected_write])
    assert repo.has_path(source_write.path) and not repo.has_path(protected_write.path)


@pytest.mark.parametrize("adapter", ["codex", "opencode"])
def test_existing_claude_md_is_loaded_with_workflow_rules(repo, adapter, live_path):
    repo.write_file("CLAUDE.md", "Prices are in cents.\n")
    repo.run_init("codex,opencode")
    request_text = json.dumps(
        run_scenario(repo, adapter, live_path, [Write("src/app/new.py")]).requests
    )
    assert "Prices are in cents." in request_text and "## aidokit workflow" in request_text


@pytest.mark.parametrize("flag", ["--local", "--tier=guard"])
def test_prove_passes_in_local_mode_and_guard_tier(repo, flag, live_path, monkeypatch):
    repo.write_file(".claude/settings.json", TRACKED_TEAM_FILES[".claude/settings.json"])
    repo.commit()
    repo.run_init("claude-code", flag)
    monkeypatch.setenv("PATH", live_path)
    repo.run_aidokit("prove").check_exit_code()
