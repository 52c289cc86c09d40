"""Tests for the `validate` command and its report parsers."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aidokit.validate import reports
from aidokit.validate.files import validate_paths
from aidokit_core import kit
from aidokit_core.artifacts.models import TaskBrief
from aidokit_core.contract import ProjectContext
from aidokit_core.errors import AidokitError
from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state import blockers
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.tasks import brief
from aidokit_watchdog.tasks.violation_blockers import open_blockers

PROJECT_CONTEXT = ProjectContext(project_root=".", project_name="x")
TASK_ID = "rate-limit-login-7f3a"
REPORT_EXAMPLES = {
    Path(file.path).stem: re.search(r"```markdown\n(.*?)```", file.content, re.DOTALL)[1]
    for file in kit.emit_report_formats(PROJECT_CONTEXT)
}
REPORT_PATHS = {
    "task-brief": f"agent-artifacts/task-briefs/{TASK_ID}.md",
    "change-summary": f"agent-artifacts/change-summaries/{TASK_ID}.md",
    "test-report": f"agent-artifacts/test-reports/{TASK_ID}.md",
    "maintenance-report": f"agent-artifacts/maintenance-reports/{TASK_ID}.md",
    "blocker": f"agent-artifacts/blockers/blocker-{TASK_ID}.md",
}
ADAPTER_MANIFEST = """---
name: demo
cliTarget: Demo >=1
specVersion: "2.0"
sdkVersion: ">=0.1"
conformance: minimum
capabilityDeclarations:
  writesPaths: [.demo/]
---
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


def validate_text(path, text):
    """Write `text` to `path`, validate it, and return each finding's line number and message."""
    write_file(path, text)
    findings = validate_paths([path])
    assert all(finding.path == path and finding.hint for finding in findings)
    return [(finding.line, finding.message) for finding in findings]


@pytest.mark.parametrize("name", REPORT_EXAMPLES)
@pytest.mark.parametrize(
    "reformat_text",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n\n", "\n").replace("\n- ", "\n* "),
        lambda text: re.sub(r"(?m)^## (.*)", lambda match: f"### {match[1].upper()}:", text),
        lambda text: text.replace("Verdict: FAIL", "**Verdict:** FAIL"),
        lambda text: text + "\n## Notes\n\n```text\n# Other\nVerdict: unknown\n```\n",
    ],
)
def test_report_example_is_valid_in_each_formatting_variant(name, reformat_text):
    assert validate_text(REPORT_PATHS[name], reformat_text(REPORT_EXAMPLES[name])) == []
    assert validate_text("elsewhere.md", reformat_text(REPORT_EXAMPLES[name])) == []


def test_example_brief_populates_every_model_field():
    fields = vars(brief.parse_brief(REPORT_EXAMPLES["task-brief"], REPORT_PATHS["task-brief"]))
    fields["validation"] = fields["validation_commands"]
    model = TaskBrief(**{key: fields[key] for key in TaskBrief.model_fields})
    assert all(model.as_json().values())


def test_parse_report_returns_model():
    text = REPORT_EXAMPLES["test-report"]
    report = reports.parse_report(text, reports.detect_report_kind(text))
    assert (report.id, report.verdict, len(report.acceptance)) == (TASK_ID, "FAIL", 2)
    assert [finding[-19:] for finding in report.blocking_findings] == ["it should be a 429."]


@pytest.mark.parametrize(
    ("name", "old_text", "new_text", "expected"),
    [
        ("change-summary", "## Evidence", "## Proof", (1, "there is no Evidence section")),
        ("change-summary", "## Files", "## Files\n## Other", (7, "Files is empty")),
        ("change-summary", TASK_ID, "T-2", (1, f"the title names `T-2`, and the file `{TASK_ID}`")),
        ("maintenance-report", "## Docs", "## Docs\n<!-- x -->\n## Other", (3, "Docs is empty")),
        ("test-report", "Verdict: FAIL", "", (1, "there is no verdict")),
        ("test-report", "FAIL", "PASS", (14, "the verdict is PASS, with blocking findings")),
        ("test-report", "FAIL", "FAIL\nVerdict: PASS", (4, "the report says both PASS and FAIL")),
        (
            "test-report",
            "## Blocking findings",
            "## Blocking findings\nNone.\n## Other",
            (3, "the verdict is FAIL, with no blocking finding"),
        ),
        ("blocker", "# Blocker: ", "# ", (1, "there is no `Blocker` title with an id")),
        ("blocker", "2. ", "2. x\n" * 8 + "2. ", (11, "Last 10 actions has too many items")),
    ],
)
def test_report_error_has_line_number(name, old_text, new_text, expected):
    assert validate_text(REPORT_PATHS[name], REPORT_EXAMPLES[name].replace(old_text, new_text)) == [
        expected
    ]


def test_all_report_errors_are_returned_together():
    assert len(validate_text(REPORT_PATHS["test-report"], "")) == 4


def test_validate_and_watchdog_report_same_brief_errors():
    lines = REPORT_EXAMPLES["task-brief"].replace("old_throttle.py", "../../../x").split("\n")
    error_counts = set()
    for split_index in range(len(lines)):
        for text in ("\n".join(lines[:split_index]), "\n".join(lines[split_index:])):
            try:
                brief.parse_brief(text, REPORT_PATHS["task-brief"])
                expected = []
            except AidokitError as error:
                expected = [(error.line, error.message)]
            assert validate_text(REPORT_PATHS["task-brief"], text) == expected
            error_counts.add(len(expected))
    assert error_counts == {0, 1}


def test_blocker_written_by_watchdog_is_valid(tmp_path):
    Path(".git").mkdir()
    write_file(".git/HEAD", "ref: refs/heads/main\n")
    violation = Violation(kinds.OUT_OF_SCOPE, "a.py", task_ids="T-1", scope="src")
    with WorkspaceLock(Workspace(str(tmp_path))) as transaction:
        open_blockers(transaction, [violation], "call")
    assert validate_paths([blockers.BLOCKERS_DIRECTORY]) == []


def test_indented_log_is_parsed_as_one_action_per_line():
    text = re.sub(r"(?m)^\d\. ", "    ", REPORT_EXAMPLES["blocker"])
    assert len(reports.parse_report(text, reports.detect_report_kind(text)).last_actions) == 3


def test_policy_is_validated_by_watchdog_parser():
    assert validate_text(".aido/policy.json", '{\n  // a trial\n  "mode": "observe"\n}') == []
    [(line, message)] = validate_text(".aido/policy.json", '{\n  "mode": "off"\n}')
    assert line == 2
    assert "`mode`" in message


def test_manifest_errors_name_field_and_line():
    assert validate_text("adapter.md", ADAPTER_MANIFEST) == []
    assert validate_text("adapter.md", ADAPTER_MANIFEST.replace("writesPaths", "writes")) == [
        (7, "`capabilityDeclarations.writesPaths` is missing"),
        (8, "`capabilityDeclarations.writes` is not a field"),
    ]
    assert [
        line for line, _ in validate_text("adapter.md", ADAPTER_MANIFEST.replace('"2.0"', "2.0"))
    ] == [4]
    assert (1, "`languages` is missing") in validate_text("stack-pack.md", ADAPTER_MANIFEST)
    assert validate_text("stack-pack.md", "# A pack\n") == [(1, "there is no YAML header")]


@pytest.mark.parametrize("path", [".aido/skills/x.md", ".aido/skills/x/SKILL.md", "skills/x.md"])
def test_skill_requires_description(path):
    assert validate_text(path, kit.emit_skill_template("x").content) == []
    assert validate_text(path, "Tag it.\n") == [(1, "the skill has no description")]


def test_directory_expands_to_files_with_known_format():
    for file in (
        *kit.emit_project_files(PROJECT_CONTEXT),
        *kit.emit_report_formats(PROJECT_CONTEXT),
    ):
        write_file(file.path, file.content)
    for path in ("task-briefs/notes/a.md", "digests/a.md", "task-briefs/a.md"):
        write_file(f"agent-artifacts/{path}", "free text")
    write_file(".aido/policy.json", "[]")
    assert [finding.path for finding in validate_paths(["."])] == [
        ".aido/policy.json",
        "agent-artifacts/task-briefs/a.md",
    ]


def test_unreadable_directory_is_error(repo, monkeypatch):
    original_scandir = os.scandir

    # Patch `os.scandir`, because permission bits do not apply to the root user.
    def scandir_with_permission_error(path):
        if str(path).endswith("docs"):
            raise PermissionError(13, "Permission denied", path)
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_with_permission_error)
    assert "docs" in repo.run_aidokit("validate", ".").check_exit_code(20).stderr


def test_missing_empty_unknown_and_non_utf8_inputs_are_errors():
    Path("empty").mkdir()
    assert [finding.message for finding in validate_paths(["gone.md", "empty"])] == [
        "there is no such file",
        "this directory has nothing to check",
    ]
    assert validate_text("notes.md", "# Notes\n") == [(1, "cannot detect the type of this file")]
    assert validate_text(REPORT_PATHS["blocker"], "é".encode("utf-16")) == [
        (1, "this is not UTF-8 text")
    ]


EXAMPLE_LINES = sorted({line for text in REPORT_EXAMPLES.values() for line in text.split("\n")})


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*EXAMPLE_LINES, "```", "<!--", "-", "- ", "#"]) | st.text(max_size=8))
)
def test_parse_report_returns_model_or_errors_within_line_range(lines):
    text = "\n".join(lines)
    for kind in reports.REPORT_KINDS:
        result = reports.parse_report(text, kind)
        if not isinstance(result, kind.model):
            assert result
            assert all(1 <= line <= text.count("\n") + 1 for line, _, _ in result)
