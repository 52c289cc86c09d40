"""Create and extract the project archives that test whether stored data still opens.

`AIDOKIT_FREEZE=NAME pytest tests/surface -k freeze` writes `NAME.tar.xz` with the installed
release. `NAME.json` holds what that release reported for the project, and what each undo restored.
"""

import json
import shutil
import tarfile
from pathlib import Path

from support.agent import Agent
from support.repo import TASK_SCOPE, Repo
from support.transcripts import Transcript

ARCHIVE_DIRECTORY = Path(__file__).parents[1] / "surface" / "projects"
USER_FILES = {
    "AGENTS.md": "# Ours\n\nPrices are in cents.\n",
    ".claude/settings.json": '{\n  "model": "large"\n}\n',
    ".codex/config.toml": '# ours\nmodel = "large"\n',
}
ROLE_PATH = ".claude/agents/builder.md"
PYTEST_FAILURE_OUTPUT = "FAILED tests/test_main.py::test_main - assert 0"
_EDITED_DIRECTORIES = ("src/", "docs/", "notes/", "tools/")


def extract_project(archive_path, directory):
    with tarfile.open(archive_path) as archive:
        archive.extractall(directory, filter="data")
    return Repo(directory)


def query_project(repo):
    """Return the stored data that the read-only commands report, without message text."""
    status = repo.get_status()
    turns = repo.run_aidokit("log", "--limit", "100", "--json").check_exit_code().json["turns"]
    task_keys = ("id", "stage", "scope", "grants", "changed", "repairs")
    return {
        "task": {key: status["task"][key] for key in task_keys},
        "tasks": [[task["id"], task["state"]] for task in status["tasks"]],
        "blockers": [[blocker["id"], blocker["rule"]] for blocker in status["blockers"]],
        "turns": turns,
        "patches": [
            repo.run_aidokit("diff", turn["turn"], "--json").check_exit_code().json["patch"]
            for turn in turns
        ],
        "lanes": repo.run_aidokit("lane", "--json").check_exit_code().json,
    }


def undo_all_turns(repo):
    """Undo one turn at a time. Return the turn numbers and the resulting files of each step."""
    steps = []
    while turns := repo.run_aidokit("undo", "--yes", "--json").check_exit_code().json["turns"]:
        files = {
            path: [content.decode(), bool(mode & 0o100)]
            for path, (content, mode) in sorted(repo.read_work_tree(_EDITED_DIRECTORIES).items())
        }
        steps.append({"turns": turns, "files": files})
    return steps


def archive_project(repo, name):
    """Work in `repo` until a task is half done, and archive it as `name`."""
    _initialize_project(repo)
    _record_turns_without_task(repo)
    _suspend_task(repo)
    _start_task(repo)
    repo.run_git("gc", "-q", "--prune=now")
    for cache in list(repo.root.rglob("__pycache__")):
        shutil.rmtree(cache)
    for path, (content, _) in repo.take_snapshot().items():
        if content and bytes(repo.root) in content:
            assert repo.run_git("check-ignore", path)  # no committed file contains an absolute path
            repo.write_file(path, content.replace(bytes(repo.root), b"/project"))
    archive_path = ARCHIVE_DIRECTORY / f"{name}.tar.xz"
    with tarfile.open(archive_path, "x:xz") as archive:
        archive.add(repo.root, ".", filter=_clear_owner)
    copy = extract_project(archive_path, repo.root.with_name("extracted"))
    outputs = {"queries": query_project(copy), "undoSteps": undo_all_turns(copy)}
    (ARCHIVE_DIRECTORY / f"{name}.json").write_text(json.dumps(outputs, indent=1) + "\n", "utf-8")
    return archive_path


def _initialize_project(repo):
    for path, text in USER_FILES.items():
        repo.write_file(path, text)
    repo.write_file(".aido/project.md", "Deploy on Mondays.\n")
    repo.write_file(
        ".aido/skills/release/SKILL.md", "---\ndescription: To release.\n---\nTag it.\n"
    )
    repo.run_init("claude-code,codex,copilot", "--mcp", "context7")
    repo.set_policy(validation=["python3 check.py"])
    role = repo.read_file(ROLE_PATH).replace("name: builder\n", "name: builder\nmodel: large\n")
    repo.write_file(ROLE_PATH, role)
    repo.run_aidokit("sync", "--apply").check_exit_code()
    repo.start_task("T-0", ["docs/**"])
    repo.run_aidokit("task", "finish").check_exit_code()
    repo.run_aidokit("task", "stop").check_exit_code()
    repo.commit()


def _record_turns_without_task(repo):
    agent = Agent(repo, session="history")
    agent.send_prompt("Extend the guide")
    agent.edit_file("docs/guide.md", "# Guide\n", "# Guide\n\nInstall it first.\n")
    agent.write_file("docs/faq.md", "# Questions\n")
    agent.simulate_command("pytest", 0, "1 passed in 0.01s")
    agent.end_turn()

    repo.write_file("notes/ideas.txt", "Never committed.\n")
    agent.send_prompt("Tidy up")
    agent.run_script("rm notes/ideas.txt; mkdir tools; echo true > tools/lint; chmod +x tools/lint")
    agent.run_command("git add tools/lint")
    agent.end_turn()
    repo.run_aidokit("undo", "--yes").check_exit_code()
    repo.run_aidokit("redo", "--yes").check_exit_code()

    agent.send_prompt("Stash the guide")
    agent.run_command("git stash push -q docs/guide.md")
    agent.end_turn()
    agent.send_prompt("Restore it, and add a section")
    agent.run_command("git stash pop -q")
    agent.edit_file("docs/guide.md", "first.\n", "first.\n\n## Usage\n")
    agent.end_turn()

    agent.send_prompt("Draft a page")
    agent.write_file("docs/draft.md", "# Draft\n")
    agent.end_turn()
    repo.run_aidokit("undo", "--yes").check_exit_code()
    repo.commit()


def _suspend_task(repo):
    repo.start_task("T-2", ["docs/**"])
    repo.run_aidokit("approve", "--delete", "docs/guide.md").check_exit_code()
    agent = Agent(repo, session="parked")
    agent.send_prompt("Answer the first question")
    agent.write_file("docs/faq.md", "# Questions\n\nWhy? Because.\n")
    repo.run_aidokit("task", "stop").check_exit_code()
    repo.run_git("commit", "-qm", "Answer a question", "docs")


def _start_task(repo):
    repo.start_task("T-1", TASK_SCOPE, "\n## Depends on\n- T-0\n")
    repo.run_aidokit("approve", "--scope", "Makefile").check_exit_code()
    Transcript("codex", repo.root).add_user_messages("Use backoff.").add_agent_messages("Added.")
    repo.run_aidokit(
        "handoff", "claude-code", "--decision", "No new library", "--yes"
    ).check_exit_code()
    Agent(repo, session="handed-over").send_event("SessionStart")
    repo.run_aidokit("lane", "new", "hotfix", "--yes").check_exit_code()
    agent = Agent(repo)
    agent.send_prompt("Retry five times")
    agent.write_file("src/app/main.py", "retries = 5\n")
    agent.write_file("src/app/new.py")
    agent.write_file("src/billing/pay.py")
    for _ in range(2):
        agent.simulate_command("pytest", 1, PYTEST_FAILURE_OUTPUT)


def _clear_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member
