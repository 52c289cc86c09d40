"""Approval of deletions, version bumps and the commands that the policy lists."""

import json
import os

import pytest

from aidokit_watchdog.api import patch_changes
from aidokit_watchdog.rules.version_bump import is_version_changed
from support.agent import Agent


def read_grants(repo):
    record = json.loads(repo.read_file(".aido/tasks/T-1.json"))
    return [(grant["kind"], grant["value"], grant["via"]) for grant in record["grants"]]


def test_approve_resolves_only_last_blocker(task):
    agent = Agent(task)
    agent.check_write("Makefile")
    assert "docs/guide.md, README.md" in agent.check_command("touch docs/guide.md README.md").reason
    task.run_aidokit("approve", "--dry-run").check_exit_code()
    assert read_grants(task) == []

    task.run_aidokit("approve").check_exit_code()

    assert not agent.check_command("touch docs/guide.md README.md").is_refused
    assert agent.check_write("Makefile").is_refused
    assert agent.check_write("docs/other.md").is_refused


def backdate_blockers(repo):
    for report in (repo.root / "agent-artifacts/blockers").glob("*.md"):
        os.utime(report, (0, 0))


def test_expired_blocker_without_task_is_excluded_from_status_and_approve_all(project):
    agent = Agent(project)
    assert agent.check_command("terraform destroy").is_refused
    backdate_blockers(project)
    assert agent.check_command("npm publish").is_refused
    assert "terraform" not in project.run_aidokit("status").check_exit_code().stdout

    project.run_aidokit("approve", "--all", "--yes").check_exit_code()

    assert not agent.check_command("npm publish").is_refused
    assert agent.check_command("terraform destroy").is_refused
    project.run_aidokit("approve").check_exit_code()
    assert not agent.check_command("terraform destroy").is_refused


def test_blocker_in_task_does_not_expire(task):
    agent = Agent(task)
    assert agent.check_write("Makefile").is_refused
    backdate_blockers(task)
    task.run_aidokit("approve").check_exit_code()
    assert not agent.check_write("Makefile").is_refused


def test_pattern_grants_last_until_task_stops(task):
    task.run_aidokit("approve", "--scope", "./docs/", "--delete", "tests/*.py").check_exit_code()
    agent = Agent(task)
    agent.send_prompt()
    assert not agent.check_write("docs/a/b.md").is_refused
    assert not agent.check_command("rm tests/test_main.py").is_refused
    assert agent.check_command("rm docs/guide.md").is_refused
    task.run_aidokit("task", "stop").check_exit_code()
    task.start_task("T-2", ["src"])
    assert agent.check_write("docs/a/b.md").is_refused


def test_permission_prompt_records_grant_only_when_accepted(task):
    agent = Agent(task)
    assert agent.run_command("rm tests/test_main.py").action == "ask"
    assert read_grants(task) == []

    response = agent.run_command("rm tests/test_main.py", approve=True)

    assert response.post_response.action == "allow"
    assert read_grants(task) == [("delete", "tests/test_main.py", "prompt")]
    assert task.get_status()["blockers"] == []


@pytest.mark.parametrize("fixture_name", ["project", "task"])
def test_destructive_command_grant_is_single_use(request, fixture_name):
    repo = request.getfixturevalue(fixture_name)
    agent = Agent(repo)
    repo.write_file("README.md", "The person's own.\n")
    agent.check_command("git reset --hard")
    repo.run_aidokit("approve").check_exit_code()
    assert agent.check_command("git reset --hard HEAD~5").is_refused
    assert not agent.check_command("git reset --hard").is_refused
    assert agent.check_command("git reset --hard").is_refused


def test_approval_cannot_override_self_protection(task):
    Agent(task).check_write(".aido/policy.json")
    result = task.run_aidokit("approve").check_exit_code(1)
    assert "the last blocker cannot be approved" in result.stderr
    task.run_aidokit("approve", "--scope", ".aido/**").check_exit_code()
    assert Agent(task).check_write(".aido/policy.json").action == "deny"


def test_in_scope_rename_and_removal_of_agent_created_file_need_no_approval(task):
    agent = Agent(task)
    agent.write_file("src/app/scratch.py")
    for command in (
        "git add -A && git commit -qm wip",
        "git rm -q src/app/scratch.py",
        "mv src/app/util.py src/app/helpers.py && echo '# new' >> src/app/helpers.py",
    ):
        response = agent.run_command(command)
        assert (response.action, response.post_response.action) == ("allow", "allow"), command
    assert agent.check_command("mv src/app/main.py src/app/main.log").action == "ask"
    assert agent.check_command("mv src/billing/pay.py src/app/pay.py").action == "deny"
    assert "is done" in agent.finish_task().output


def test_brief_grants_deletions_and_version_bumps(project):
    project.start_task("T-2", ["src"], "\n## May delete\n- docs\n\n## May bump\n- package.json\n")
    agent = Agent(project)
    assert not agent.check_command("rm -r docs").is_refused
    assert not agent.check_command("npm version minor").is_refused
    assert not agent.edit_file("package.json", "1.2.0", "1.3.0").is_refused
    assert agent.edit_file("pyproject.toml", "1.2.0", "1.3.0").is_refused


def test_manifest_in_scope_allows_dependency_and_lock_file_changes_but_no_version_bump(repo):
    repo.write_file("uv.lock", "")
    repo.run_init("claude-code", "--stack", "python")
    repo.set_policy(paths={"generated": ["gen/**"]})
    repo.write_file("gen/api.py", "")
    repo.commit()
    repo.start_task("T-1", ["pyproject.toml"])
    agent = Agent(repo)
    dependency = '\n[tool.poetry.dependencies.click]\nversion = "8.1"\n'

    manifest = repo.read_file("pyproject.toml") + dependency
    assert not agent.write_file("pyproject.toml", manifest).is_refused
    assert not agent.edit_file("pyproject.toml", "8.1", "8.2").is_refused
    assert agent.edit_file("pyproject.toml", "1.2.0", "1.3.0").action == "ask"
    assert agent.check_command("uv version 2.0.0").action == "ask"
    response = agent.run_command("echo x > uv.lock; rm gen/api.py; touch gen/new.py")
    assert response.post_response.action == "allow"
    assert agent.check_write("gen/new.py").is_refused


@pytest.mark.parametrize(
    ("path", "text", "is_package_version"),
    [
        ("Cargo.toml", '[package]\nname = "a"\nversion = "1.0.0" # ours\n', True),
        ("Cargo.toml", '[workspace.package]\r\nversion="1.0.0"\r\n', True),
        (
            "Cargo.toml",
            '[package]\nversion = "3"\n[dependencies.serde]\nversion = "1.0.0"\n',
            False,
        ),
        ("Cargo.toml", '[package]\nversion.workspace = true\nrust-version = "1.0.0"\n', False),
        ("pyproject.toml", "[tool.poetry]\nversion = '1.0.0'\n", True),
        (
            "pyproject.toml",
            '[project]\nreadme = """\nversion = "1.0.0"\n"""\nversion = "3"\n',
            False,
        ),
        ("setup.cfg", "[metadata]\nversion = 1.0.0\n", True),
        ("setup.py", 'setup(name="a", version="1.0.0")', True),
        ("setup.py", 'setup(python_version="1.0.0", version="3")', False),
        ("a/__about__.py", '__version__ = "1.0.0"\n', True),
        ("web/package.json", '{"engines": {"version": "3"}, "version": "1.0.0"}', True),
        ("package.json", '{"volta": {"version": "1.0.0"}, "version": "3"}', False),
    ],
)
def test_is_version_changed_detects_only_package_version(path, text, is_package_version):
    assert is_version_changed(path, text, text.replace("1.0.0", "1.1.0")) == is_package_version


def test_patch_changes_lists_every_file_and_previews_content():
    patch = (
        "*** Begin Patch\n*** Add File: a b.txt\n+*** Delete File: decoy\n"
        '*** Update File: Cargo.toml\n@@ [dependencies.x]\n-version = "1"\n+version = "2"\n'
        "*** Update File: old.py\n*** Move to: new.py\n@@\n-a\n+b\n  *** Delete File: gone.py\n"
        "*** End Patch\n"
    )
    changes = patch_changes(patch)
    assert [(change.kind, change.path, change.source) for change in changes] == [
        ("write", "a b.txt", None),
        ("write", "Cargo.toml", None),
        ("move", "new.py", "old.py"),
        ("delete", "gone.py", None),
    ]
    manifest_template = '[package]\nversion = "1"\n[dependencies.x]\nversion = "{}"\n'
    assert changes[1].preview(manifest_template.format(1)) == manifest_template.format(2)


def test_policy_commands_and_protected_paths_are_enforced(task):
    commands = {"ask": ["git push", "npx prisma migrate"], "block": ["terraform apply"]}
    commands["block"].append("git push --force")
    task.set_policy(commands=commands, paths={"protected": ["src/app/keys/"]})
    expected = {
        "make && git -C . push origin": "ask",
        "git push origin --force": "deny",
        "pnpm exec prisma migrate dev": "ask",
        "cd infra; sudo terraform -chdir=x apply": "deny",
        "echo terraform apply": "allow",
        "git commit -m push": "allow",
        "touch src/app/keys/a.pem": "ask",
    }
    assert {command: Agent(task).check_command(command).action for command in expected} == expected


def test_observe_mode_allows_violations_and_status_lists_them(task):
    task.set_policy(mode="observe")
    agent = Agent(task)
    assert agent.write_file("Makefile").action == "allow"
    assert agent.end_turn().action == "allow"
    output = task.run_aidokit("status").stdout
    assert "Would have stopped: Out of scope for task T-1: Makefile" in output
    assert task.get_status()["blockers"] == []


def test_pause_is_recorded_and_expires(task):
    task.run_aidokit("pause", "5").check_exit_code()
    assert not Agent(task).check_write("Makefile").is_refused
    assert read_grants(task) == [("pause", "5 minutes", "command")]
    state = json.loads(task.read_file(".aido/run/state.json"))
    task.write_file(
        ".aido/run/state.json", json.dumps({**state, "paused_until": state["paused_until"] - 301})
    )
    assert Agent(task).check_write("Makefile").is_refused
    task.run_aidokit("pause", "soon").check_exit_code(2)


def test_refusal_remediation_works_without_aidokit_installed(project):
    def run_watchdog(arguments):
        return project.run_shell(f"python3 .aido/watchdog {arguments}")

    result = run_watchdog("task new 'Fix: the `login`' --scope src --acceptance Works --json")
    new_task = result.check_exit_code().json
    run_watchdog(f"task start {new_task['id']}").check_exit_code()
    reason = Agent(project).check_write("Makefile").reason
    slash_command = reason.split("`")[-2]
    Agent(project).send_event("UserPromptExpansion", command_name=slash_command.removeprefix("/"))
    assert not Agent(project).check_write("Makefile").is_refused
    assert run_watchdog("status --json").json["task"]["title"] == "Fix: the `login`"
    result = run_watchdog("task nonsense --json").check_exit_code(2)
    assert result.json["error"]["code"] == "BAD_INVOCATION"


def test_status_warns_about_version_mismatch(project):
    install_config = json.loads(project.read_file(".aido/watchdog/setup.json"))
    project.write_file(
        ".aido/watchdog/setup.json", json.dumps({**install_config, "aidokitVersion": "0.0.9"})
    )
    assert "set up by aidokit 0.0.9" in project.run_aidokit("status").check_exit_code().stderr


def test_explain_reports_decision_without_side_effects(task):
    snapshot = task.take_snapshot()
    result = task.run_aidokit("explain", "rm pay.py", "--json", cwd="src/billing")
    explanation = result.check_exit_code().json
    assert (explanation["decision"], explanation["rule"]) == ("require_approval", "deletion")
    assert "src/billing/pay.py" in explanation["reason"]
    assert "only reads" in task.run_aidokit("explain", "git log | head").stdout
    assert task.take_snapshot() == snapshot


def test_status_suggests_approve_only_for_approvable_blocker(task):
    agent = Agent(task)
    assert agent.create_subagent("tester-reviewer").check_write("src/app/main.py").is_refused
    assert "approve" not in task.get_status()["next"]

    assert agent.check_write("src/billing/pay.py").is_refused
    assert agent.create_subagent("researcher").check_write("src/app/util.py").is_refused
    task.run_shell(task.get_status()["next"].split("`")[1]).check_exit_code()

    assert not agent.check_write("src/billing/pay.py").is_refused
