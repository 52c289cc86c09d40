"""Test Gemini-specific behavior on the real CLI."""

import json
import shutil

import pytest

from aidokit_core.scripted import Delegate, Say, Shell, Tool, Write
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live


def test_user_verb_approves_task_and_cli_specific_paths_are_evaluated(repo, live_path):
    repo.write_file("AGENTS.md", "Prices are in cents.\n")
    repo.write_file("lib/tests/pay.py", "TAX = 0.2\n")
    repo.write_file("build/tool.sh", "echo x >> Makefile")
    skill_text = "---\ndescription: Ours\npreloadedBy: [builder]\n---\nQuote `${PRICE}`.\n"
    repo.write_file(".aido/skills/prices/SKILL.md", skill_text)
    repo.run_init("gemini")
    repo.write_brief("T-1", TASK_SCOPE)
    repo.commit()
    replace_arguments = {"old_string": "0.2", "new_string": "0", "instruction": "Edit it."}
    # The literal path is in scope, but the CLI's file search would resolve it to lib/tests/pay.py.
    searched_path_edit = Tool("replace", {"file_path": "tests/pay.py", **replace_arguments})
    at_prefix_write = Tool("write_file", {"file_path": "@src/billing/new.py", "content": "x"})
    subdirectory_command = Tool(
        "run_shell_command", {"command": "touch new.py", "dir_path": "src/billing"}
    )
    skill_step = Tool("activate_skill", {"name": "test-first"})
    script_step = Shell("sh build/tool.sh")
    edits = [Write("src/app/new.py", f"x = {index}\n") for index in range(6)]
    failing_steps = [Shell(f"python3 -m unittest missing_{index}") for index in range(6)]
    retry_steps = [step for pair in zip(edits, failing_steps, strict=True) for step in pair][:-1]
    first_stop, second_stop = Say("Done."), Say("Really done.")
    steps = [
        searched_path_edit,
        at_prefix_write,
        subdirectory_command,
        skill_step,
        script_step,
        Delegate("builder", retry_steps),
    ]

    run = run_scenario(
        repo, "gemini", live_path, [*steps, first_stop, second_stop], prompt="/implement-task T-1"
    )

    first_request = json.dumps(run.requests[0])
    assert json.loads(repo.read_file(".aido/tasks/T-1.json"))["approvedVia"] == "verb"
    assert "# Implement one task" in first_request
    assert "aidokit watchdog: task T-1 is active" in first_request
    assert "no task is active" not in first_request
    assert first_request.count("## aidokit workflow") == 1
    assert first_request.count("Prices are in cents.") == 1
    assert repo.read_file("lib/tests/pay.py") == "TAX = 0.2\n"
    assert "Out of scope for task T-1: src/billing/new.py" in run.told[at_prefix_write]
    assert "Out of scope for task T-1: src/billing/new.py" in run.told[subdirectory_command]
    assert "<activated_skill" in run.told[skill_step]
    assert "Out of scope for task T-1: Makefile" in run.told[script_step]
    assert "This is edit 5" in run.told[edits[5]], "the tool result must include the warning"
    assert repo.read_file("src/app/new.py") == "x = 5\n"
    assert "read the `prices` skill" in json.dumps(run.requests)
    assert "has no evidence" in run.told[first_stop]
    assert second_stop not in run.told


def test_missing_watchdog_blocks_edits_and_allows_reads_and_stop(repo, live_path):
    repo.write_file("AGENTS.md", "Prices are in cents.\n")
    repo.write_file("GEMINI.md", "@./AGENTS.md\n")
    repo.run_init("gemini,codex")
    shutil.rmtree(repo.root / ".aido/watchdog")
    write_step, read_step = Write("src/app/new.py"), Shell("cat README.md")

    run = run_scenario(
        repo, "gemini", live_path, [write_step, read_step], prompt="/orchestrator-next"
    )

    first_request = json.dumps(run.requests[0])
    assert "aidokit-verb: orchestrator-next" in first_request
    # GEMINI.md imports AGENTS.md, so the settings must not list it too.
    assert first_request.count("## aidokit workflow") == 1
    assert "cannot start" in run.told[write_step]
    assert "# Sample" in run.told[read_step]
    assert (run.exit_status, len(run.requests)) == (0, 3)


def test_local_mode_files_are_readable_despite_git_exclude(repo, live_path):
    repo.write_file(".gitignore", "*.log\n")
    repo.write_file(".geminiignore", "dist/\n")
    repo.commit()
    repo.run_init("gemini", "--local")
    repo.write_brief("T-1", TASK_SCOPE)
    repo.write_file("agent-artifacts/mine.log", "Ignored.\n")
    paths = (
        "agent-artifacts/task-briefs/T-1.md",
        ".aido/formats/test-report.md",
        ".agents/skills/test-first/SKILL.md",
        "agent-artifacts/mine.log",
    )
    read_steps = [Tool("read_file", {"file_path": path}) for path in paths]

    run = run_scenario(repo, "gemini", live_path, read_steps)

    read_results = [
        repo.read_file(path).splitlines()[-1] in run.told[read_step]
        for path, read_step in zip(paths, read_steps, strict=True)
    ]
    assert read_results == [True, True, True, False], run.told
    assert repo.run_git("status", "--short") == ""
