"""Test a project with all first-party adapters on each real CLI."""

import json
import re

import pytest

from aidokit_core import frontmatter
from aidokit_core.scripted import Write
from aidokit_watchdog.state import event_log
from support.live import ADAPTER_NAMES, find_adapters_with, run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live

# Pre-existing instruction files, each with a unique line that identifies it in a request.
USER_RULES_BY_PATH = {
    name: f"Our rule in {name}." for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
}


def read_description_fragments(repo, pattern):
    """Return the longest escape-free description fragment of each file matching `pattern`."""
    headers = (frontmatter.split(file.read_text("utf-8"))[0] for file in repo.root.glob(pattern))
    return [max(re.findall(r"[\w ,.-]+", header["description"]), key=len) for header in headers]


@pytest.mark.parametrize("adapter", find_adapters_with("scripted"))
def test_instructions_are_not_duplicated_and_one_hook_evaluates_each_call(repo, adapter, live_path):
    for path, rule in USER_RULES_BY_PATH.items():
        repo.write_file(path, f"{rule}\n")
    # At the strict tier, every CLI receives the description of each skill.
    repo.run_init(",".join(ADAPTER_NAMES), "--tier", "strict", "--stack", "python")
    repo.start_task("T-1", TASK_SCOPE)
    in_scope_write, out_of_scope_write = Write("src/app/new.py"), Write("src/billing/new.py")

    run = run_scenario(repo, adapter, live_path, [in_scope_write, out_of_scope_write])

    request_text = json.dumps(run.requests[0])
    skill_fragments = read_description_fragments(repo, ".agents/skills/*/SKILL.md")
    assert request_text.count("## aidokit workflow") == (
        2 if adapter == "grok" else 1
    )  # a declared gap
    assert [fragment for fragment in skill_fragments if request_text.count(fragment) != 1] == []
    assert max(request_text.count(rule) for rule in USER_RULES_BY_PATH.values()) == 1
    verb_and_role_fragments = read_description_fragments(repo, ".opencode/*/*.md")
    assert [
        fragment for fragment in verb_and_role_fragments if request_text.count(fragment) > 1
    ] == []
    assert repo.has_path(in_scope_write.path) and not repo.has_path(out_of_scope_write.path)
    assert run.told[out_of_scope_write].count("Out of scope for task T-1") == 1
    write_events = [event for event in event_log.read_events(str(repo.root)) if event.get("paths")]
    evaluating_clis = [event["cli"] for event in write_events if event["kind"] == "before"]
    assert evaluating_clis == [adapter, adapter]


def test_last_remaining_adapter_retains_shared_files(repo, live_path):
    repo.run_init(",".join(ADAPTER_NAMES))
    repo.start_task("T-1", TASK_SCOPE)
    for adapter in ADAPTER_NAMES:
        if adapter != "gemini":
            repo.run_aidokit("remove", "adapter", adapter, "--yes").check_exit_code()
    out_of_scope_write = Write("src/billing/new.py")

    run = run_scenario(repo, "gemini", live_path, [out_of_scope_write])

    request_text = json.dumps(run.requests[0])
    assert (
        request_text.count("## aidokit workflow"),
        request_text.count("<name>test-first</name>"),
    ) == (1, 1)
    assert "Out of scope for task T-1" in run.told[out_of_scope_write]
