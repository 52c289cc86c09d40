"""Test a project with all first-party adapters. tests/live/ repeats this on the real CLIs."""

import os
from itertools import pairwise

import pytest

from aidokit_core.registry import Registry
from aidokit_core.scripted import Write
from aidokit_core.scripted.probe import Moment, run_hook
from support.live import ADAPTER_NAMES
from support.repo import SAMPLE_FILES, TASK_SCOPE, Repo

RULES_HEADING = "## aidokit workflow"
# Excluded from comparisons: these paths record every file ever written, or the commands run.
STATE_PATHS = (".aido/audit.jsonl", ".aido/run", ".aido/lock.json", ".aido/state.json")


def read_project_files(repo):
    contents = {
        path: content for path, (content, _) in repo.take_snapshot().items() if content is not False
    }
    return {path: content for path, content in contents.items() if not path.startswith(STATE_PATHS)}


def count_loaded_rule_copies(repo, adapter):
    rules_files = Registry.discover().get_adapter(adapter).manifest.rules_files
    existing_files = [file for file in rules_files if repo.has_path(file.path)]
    loaded_files = [file for file in existing_files if not any(map(repo.has_path, file.hidden_by))]
    return sum(repo.read_file(file.path).count(RULES_HEADING) for file in loaded_files)


@pytest.mark.parametrize(
    "user_paths", [(), ("GEMINI.md",), ("AGENTS.md", "CLAUDE.md", "GEMINI.md")]
)
def test_each_cli_loads_rules_once(repo, user_paths):
    for path in user_paths:
        repo.write_file(path, f"Our {path}.\n")

    repo.run_init(",".join(ADAPTER_NAMES))

    # Grok loads both AGENTS.md and the instruction files of Claude Code, which is a declared gap.
    expected = dict.fromkeys(ADAPTER_NAMES, 1) | {"grok": 2 if "CLAUDE.md" in user_paths else 1}
    assert {
        adapter: count_loaded_rule_copies(repo, adapter) for adapter in ADAPTER_NAMES
    } == expected
    assert all(repo.read_file(path).startswith(f"Our {path}.\n") for path in user_paths)
    repo.run_aidokit("sync", "--check").check_exit_code()


@pytest.mark.parametrize("removed_adapter", ["claude-code", "gemini"])
def test_removing_adapter_equals_init_without_it(repo, tmp_path, removed_adapter):
    remaining_adapters = [adapter for adapter in ADAPTER_NAMES if adapter != removed_adapter]
    expected_repo = Repo.create(tmp_path / "without" / repo.root.name, SAMPLE_FILES)
    expected_repo.run_init(",".join(remaining_adapters))
    repo.run_init(",".join(ADAPTER_NAMES))

    repo.run_aidokit("remove", "adapter", removed_adapter, "--yes").check_exit_code()

    assert read_project_files(repo) == read_project_files(expected_repo)


def test_remaining_hooks_enforce_scope_as_adapters_are_removed(repo, tmp_path):
    repo.run_init(",".join(ADAPTER_NAMES))
    repo.start_task("T-1", TASK_SCOPE)
    out_of_scope_call = Moment("before", repo.root, tmp_path, Write("src/billing/new.py"))

    for removed_adapter, next_adapter in pairwise(ADAPTER_NAMES):
        repo.run_aidokit("remove", "adapter", removed_adapter, "--yes").check_exit_code()

        probe = Registry.discover().get_adapter(next_adapter).extension("probe")
        response = run_hook(probe, out_of_scope_call, os.environ)
        assert response.action == "block" and "Out of scope for task T-1" in response.reason
        assert count_loaded_rule_copies(repo, next_adapter) == 1
        assert repo.has_path(".agents/skills/test-first/SKILL.md")
