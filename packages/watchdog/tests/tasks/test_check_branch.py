"""`check --base`, its report formats, and the CI configurations in docs/ci.md."""

import json
import os
import re
from urllib.parse import unquote

import pytest
import yaml
from markdown_it import MarkdownIt

from aidokit_watchdog.system.git import Git
from support.agent import Agent
from support.doc_examples import read_examples
from support.repo import TASK_SCOPE, Repo

SKIPPED_TEST_SOURCE = "import pytest\n\n@pytest.mark.skip\ndef test_main():\n    assert True\n"


def create_work_branch(repo, **policy):
    repo.set_policy(**policy)
    repo.commit()
    repo.run_git("switch", "-qc", "work")


def commit_finished_task(repo, task_id="T-1", scope=TASK_SCOPE, extra_sections=""):
    repo.start_task(task_id, scope, extra_sections)
    repo.write_file("src/app/main.py", f"retries = 5  # {task_id}\n")
    repo.run_aidokit("task", "finish").check_exit_code()
    repo.commit()


def run_check(repo, *arguments):
    return repo.run_aidokit("check", "--base", "main", *arguments)


def get_check_results(repo):
    """Return the findings and the listed changes of `repo`, as lists of (rule, path)."""
    result = run_check(repo, "--json")
    assert result.exit_code == (1 if result.json["findings"] else 0)
    return tuple(
        [(item["rule"], item["path"]) for item in result.json[key]]
        for key in ("findings", "listed")
    )


@pytest.mark.parametrize("task_state", ["no task", "done", "cancelled"])
@pytest.mark.parametrize("is_task_required", [False, True])
def test_unauthorized_changes_are_reported_in_every_task_state(
    project, task_state, is_task_required
):
    create_work_branch(project, review={"requireTask": is_task_required})
    if task_state == "done":
        commit_finished_task(project)
    elif task_state == "cancelled":
        project.start_task("T-1", ["**"], "## May delete\n- `**`\n")
        project.run_aidokit("task", "cancel", "--yes").check_exit_code()
    project.run_shell("rm src/billing/pay.py; sed -i s/1.2/2.0/ package.json").check_exit_code()
    project.write_file("tests/test_main.py", SKIPPED_TEST_SOURCE)
    project.commit()

    findings, listed_changes = get_check_results(project)

    assert not (listed_changes if is_task_required else findings)
    assert [row for row in findings + listed_changes if row[0] != "scope"] == [
        ("version-bump", "package.json"),
        ("deletion", "src/billing/pay.py"),
        ("weakened-test", "tests/test_main.py"),
    ]


def test_deletion_of_all_tests_is_reported_in_every_format(project):
    create_work_branch(project)
    project.run_git("rm", "-rq", "tests")
    project.commit()
    for output_format in ("text", "markdown", "github"):
        output = run_check(project, "--format", output_format).check_exit_code().stdout
        assert "No findings" not in output
        assert "1 no longer run" in output and "tests/test_main.py" in output


@pytest.mark.parametrize(
    ("review_policy", "expected_findings"),
    [
        ({}, []),
        ({"requireTask": True}, [("scope", "Makefile")]),
        ({"requireFreshEvidence": True}, [("stale-evidence", ".aido/tasks/T-2.json")]),
    ],
)
def test_user_edit_after_tasks_is_finding_only_when_policy_requires(
    project, review_policy, expected_findings
):
    create_work_branch(project, review=review_policy)
    commit_finished_task(project, "T-1")
    record = json.loads(project.read_file(".aido/tasks/T-1.json"))
    record["evidence"]["at"] = "2020-01-01T00:00:00Z"
    commit_finished_task(project, "T-2")
    project.write_file(".aido/tasks/T-1.json", json.dumps(record))
    assert run_check(project).check_exit_code().stdout.endswith("No findings.\n")

    project.write_file("Makefile", "fixed:\n")
    project.commit()

    assert get_check_results(project)[0] == expected_findings
    assert "changed since the evidence of task T-2" in run_check(project).stdout


@pytest.mark.parametrize("status", ["active", "stopped", "done"])
def test_task_without_evidence_is_finding_and_remediation_resolves_it(project, status):
    create_work_branch(project)
    project.start_task("T-1", TASK_SCOPE)
    record = json.loads(project.read_file(".aido/tasks/T-1.json"))
    project.write_file(".aido/tasks/T-1.json", json.dumps({**record, "status": status}))
    project.commit()
    assert get_check_results(project)[0] == [("unfinished-task", ".aido/tasks/T-1.json")]
    remediation = run_check(project).stderr
    assert "approve" not in remediation
    for command in re.findall(r"(task (?:start ID|finish))`", remediation):
        project.run_aidokit(*command.replace("ID", "T-1").split()).check_exit_code()
    assert get_check_results(project) == ([], [])


def test_branch_is_evaluated_with_task_grants_and_base_policy(project):
    create_work_branch(project, review={"requireTask": True})
    project.start_task("T-1", TASK_SCOPE)
    project.run_aidokit("approve", "--scope", "Makefile").check_exit_code()
    agent = Agent(project)
    agent.write_file("Makefile")
    agent.create_subagent("maintainer").write_file("docs/guide.md")
    agent.finish_task()
    project.commit()
    assert "Granted: scope Makefile" in run_check(project).check_exit_code().stdout

    project.set_policy(mode="observe", review={}, paths={"generated": ["**"]})
    project.write_file("src/billing/pay.py", "TAX = 0\n")
    assert get_check_results(project)[0] == [
        ("self-protection", ".aido/policy.json"),
        ("scope", "src/billing/pay.py"),
    ]


def test_unapproved_brief_grants_no_scope(project):
    create_work_branch(project, review={"requireTask": True})
    project.write_brief("T-2", ["**"])
    project.write_file("Makefile", "changed\n")
    project.commit()
    output = run_check(project).check_exit_code(1).stdout
    assert "No task covers Makefile" in output and "Brief T-2 has no record" in output
    assert "Approved" not in output


def test_uncommitted_task_record_is_reported_locally_and_in_ci(project):
    create_work_branch(project)
    project.start_task("T-1", TASK_SCOPE)
    project.write_file("src/app/main.py", "retries = 5\n")
    project.run_aidokit("task", "finish").check_exit_code()
    project.run_git("commit", "-qam", "Work")
    result = run_check(project).check_exit_code()
    assert "`git add` its record, .aido/tasks/T-1.json" in result.stdout
    project.run_git("clean", "-fdq")
    assert "`git commit -a` leaves new files out" in run_check(project).check_exit_code().stdout


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        ("src/billing/pay.py", "protected-path"),
        (".aido/policy.json", "self-protection"),
        (".aido/project.md", "protected-path"),
        (".claude/settings.local.json", "self-protection"),
        ("tests/test_main.py", "scope"),
    ],
)
def test_adding_path_to_lock_does_not_exempt_it(project, path, rule):
    create_work_branch(
        project, paths={"protected": ["src/billing/**"]}, review={"requireTask": True}
    )
    lock = json.loads(project.read_file(".aido/lock.json"))
    lock["files"][path] = {"kind": "file"}
    project.write_file(".aido/lock.json", json.dumps(lock))
    project.write_file(path, "{}\n")
    project.run_git("add", "-f", path)
    assert (rule, path) in get_check_results(project)[0]


def test_generated_changes_pass_and_are_noted_in_report(project):
    create_work_branch(project)
    project.run_init("claude-code", "--tier", "starter")
    project.commit()
    assert get_check_results(project) == ([], [])
    assert "own setup changes" in run_check(project, "--format", "markdown").stdout


def test_large_branch_reports_every_finding_kind_with_constant_git_call_count(project, monkeypatch):
    for number in range(200):
        project.write_file(
            f"tests/test_{number}.py", f"def test_{number}():\n    assert f{number}()\n"
        )
    create_work_branch(project)
    project.start_task("T-1", TASK_SCOPE)
    git_calls, real_run_unchecked = [], Git.run_unchecked

    def record_git_call(*arguments, **options):
        git_calls.append(arguments)
        return real_run_unchecked(*arguments, **options)

    monkeypatch.setattr(Git, "run_unchecked", record_git_call)
    call_counts = []
    for pattern in ("tests/test_1.py", "tests/test_*.py"):
        project.run_shell(f"rm {pattern}; echo x > new.txt").check_exit_code()
        project.commit()
        git_calls.clear()
        report = run_check(project, "--format", "markdown").check_exit_code(1).stdout
        call_counts.append(len(git_calls))
    assert call_counts[0] == call_counts[1]
    assert "is unverified" in report and "and 171 more" in report and len(report) < 10_000


def test_invalid_base_and_format_produce_specific_errors(project):
    error_output = project.run_aidokit("check", "--base", "nowhere").check_exit_code(1).stderr
    assert "fetch-depth" in error_output
    assert "text, markdown, github" in run_check(project, "--format", "html").stderr


@pytest.mark.skipif(os.name == "nt", reason="the file name is invalid on Windows")
def test_user_supplied_text_is_escaped_in_reports(project):
    markup_text = "``<img src=x> [a](b) @all *c* | %0A, {0}\n::error::no\r# \u202e`"
    project.write_file(f"tests/test_{markup_text}.js", "")
    project.write_file("a.test.js", "it('<b>`x`</b> @all', () => { expect(f()).toBe(2) })\n")
    create_work_branch(project)
    commit_finished_task(project)
    record = json.loads(project.read_file(".aido/tasks/T-1.json"))
    record |= dict.fromkeys(("id", "title", "approvedBy", "review"), markup_text)
    record |= {"scope": [markup_text], "grants": [{"kind": markup_text, "value": markup_text}]}
    record["evidence"]["commands"] = [{"command": markup_text, "problem": markup_text}]
    project.write_file(".aido/tasks/T-1.json", json.dumps(record))
    project.run_git("rm", "-rq", "tests", "a.test.js")

    blocks = MarkdownIt().parse(run_check(project, "--format", "markdown").check_exit_code().stdout)
    spans = [span for block in blocks for span in block.children or ()]
    text_outside_code = "".join(span.content for span in spans if span.type != "code_inline")
    assert not re.search(r"[<@|\[*`]|::error", text_outside_code)
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    escaped_text = markup_text.encode("unicode_escape").decode()
    assert {escaped_text, "<b>`x`</b> @all"} <= {span.content for span in spans}

    lines = run_check(project, "--format", "github").check_exit_code().stdout.splitlines()
    annotation_pattern = (
        r"::warning file=([^,:]+),line=\d+,title=[\w -]+::.*|::notice title=aidokit::.*"
    )
    files = [unquote(re.fullmatch(annotation_pattern, line)[1] or "") for line in lines]
    assert f"tests/test_{escaped_text}.js" in files


@pytest.fixture(params=["GitHub", "GitLab"])
def run_ci(request, tmp_path_factory):
    """Return a function that runs the CI script in a fresh clone and returns (result, report)."""
    if os.name == "nt":
        pytest.skip("the CI scripts require a Linux runner")
    _, [github_step], gitlab, *_ = map(yaml.safe_load, read_examples("ci.md", "yaml"))

    def run_ci_script(repo):
        directory = tmp_path_factory.mktemp("ci")
        repo.run_git("clone", "-q", ".", directory / "clone")
        if request.param == "GitHub":
            script, report = github_step["run"], directory / "summary"
            env = {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": str(report)}
        else:
            script, report = "\n".join(gitlab["aidokit"]["script"]), directory / "clone/aidokit.md"
            env = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
        # The temporary directory of a runner may be inside another repository.
        repo.run_git("init", "-q", directory)
        env["TMPDIR"] = str(directory)
        result = Repo(directory / "clone").run_process(
            ["bash", "-eo", "pipefail", "-c", script], env=env
        )
        return result, report.read_text("utf-8")

    return run_ci_script


def test_ci_script_passes_install_branch_and_branch_predating_install(repo, run_ci):
    repo.run_git("branch", "old")
    repo.run_git("switch", "-qc", "work")
    repo.run_init("claude-code")
    repo.commit()
    result, report = run_ci(repo)
    assert result.exit_code == 0 and "own setup changes" in report, result.output

    repo.run_git("branch", "-f", "main")
    repo.run_git("switch", "-q", "old")
    repo.run_git("rm", "-q", "Makefile")
    repo.run_git("commit", "-qm", "Work")
    result, report = run_ci(repo)
    assert result.exit_code == 0 and "deletes tracked files: `Makefile`" in report, result.output


def test_ci_script_runs_base_watchdog_despite_export_ignore(project, run_ci):
    project.write_file(".gitattributes", ".aido export-ignore\n.aido/** export-ignore\n")
    create_work_branch(project, review={"requireTask": True, "requireFreshEvidence": True})
    commit_finished_task(project)
    result, report = run_ci(project)
    assert result.exit_code == 0 and report.startswith("## aidokit: passed"), result.output

    project.write_file(".aido/watchdog/__main__.py", "")
    project.commit()
    result, report = run_ci(project)
    assert result.exit_code == 1 and "read-only for agents: `.aido/watchdog/__main__.py`" in report
