"""Parsing of task briefs: formatting variants yield the same result as the canonical form."""

import pytest

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.tasks import brief
from support.agent import Agent

CANONICAL_BRIEF = """# T-1: Rate-limit the login

## Goal
Five failed logins get a 429.

## Scope
- `src/app/**`
- `tests/**`

## Acceptance
- The sixth attempt is refused.
"""


def parse_text(text):
    return brief.parse_brief(text, "T-1.md")


@pytest.mark.parametrize(
    "replacements",
    [
        {"\n": "\r\n", "# T-1": "\ufeff# T-1"},
        {"\n": "\r"},
        {"## ": "### "},
        {"## ": "# "},
        {"## ": "##"},
        {"Scope": "SCOPE:", "Goal": "goal", "Acceptance": "Acceptance criteria"},
        {"## Scope": "**Scope:**", "## Goal": "**Goal**", "## Acceptance": "Acceptance:"},
        {
            "## Scope": "Scope\n-----",
            "## Goal": "Goal\n====",
            "## Acceptance": "## 3. Acceptance ##",
        },
        {"\n- ": "\n* "},
        {"\n- ": "\n  1. [ ] "},
        {"\n- ": "\n\u2022\xa0"},
        {"\n- `": "\n`"},
        {"`": ""},
        {"`": "", "\n- src": "\nsrc", "\n- tests": "\ntests"},
        {"`": "", "**": "\\*\\*"},
        {"/**": "/"},
        {"`src": "`./src", "`tests": "`/tests"},
        {"/": "\\"},
        {"`\n- `tests": "`, `tests"},
        {"## Scope\n- `src/app/**`\n- ": "Scope: `src/app/**` and "},
        {"app/**`": "app/**` (see `Makefile`)", "`tests/**`": "tests/** - the new cases"},
        {"## Scope\n": "## Scope\nOnly these, not `Makefile`:\n\n### Code\n<!-- - `docs` -->\n"},
        {"- `src/app/**`\n- `tests/**`": "```\nsrc/app/**\ntests/**\n```"},
        {"## Acceptance": "### Out of scope\n- `docs/**`\n\n## Acceptance"},
        {"## Acceptance": "Do not touch:\n- `docs/**`\n\n## Acceptance"},
        {"## Acceptance": "**Not in this task (later):**\n- `docs/**`\n\n## Acceptance"},
        {"## Acceptance": "## Notes\n```\n## Scope\n- docs\n```\n## Acceptance"},
        {"## Acceptance": "## May delete\nNone.\n## Acceptance"},
    ],
    ids=str,
)
def test_formatting_variant_parses_like_canonical_brief(replacements):
    text = CANONICAL_BRIEF
    for old_text, new_text in replacements.items():
        assert old_text in text
        text = text.replace(old_text, new_text)
    assert vars(parse_text(text)) == vars(parse_text(CANONICAL_BRIEF))


def test_canonical_brief_fields_are_parsed():
    parsed_brief = parse_text(
        CANONICAL_BRIEF + "## Validation\n- `make a, b`\n- pytest -k x\n## Depends on\nT-0, T-2\n"
    )
    assert (parsed_brief.id, parsed_brief.title) == ("T-1", "Rate-limit the login")
    assert parsed_brief.scope == ["src/app/**", "tests/**"]
    assert parsed_brief.validation_commands == ["make a, b", "pytest -k x"]
    assert parsed_brief.depends_on == ["T-0", "T-2"]


def test_scope_accepts_bare_directory_and_exclusion(project):
    text = CANONICAL_BRIEF.replace("`src/app/**`", "src\n- Not `src/billing`")
    project.write_file("agent-artifacts/task-briefs/T-2.md", text)
    project.run_aidokit("task", "start", "T-2").check_exit_code()
    assert not Agent(project).check_write("src/app/main.py").is_refused
    assert Agent(project).check_write("src/billing/pay.py").is_refused


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CANONICAL_BRIEF.replace("## Scope", "## Files we like"),
            "T-1.md:1: there is no Scope section",
        ),
        (
            CANONICAL_BRIEF.replace("- The sixth attempt is refused.", ""),
            "T-1.md:10: Acceptance is empty",
        ),
        (
            CANONICAL_BRIEF.replace("tests/", "../other/"),
            "T-1.md:8: `../other/\\*\\*` is not relative to",
        ),
        (CANONICAL_BRIEF.encode("utf-16").decode("utf-8", "replace"), "not UTF-8"),
        (CANONICAL_BRIEF + "x" * brief.MAX_BRIEF_BYTES, "over 256,000 bytes"),
    ],
    ids=range(5),
)
def test_parse_error_names_cause_and_line(text, message):
    with pytest.raises(AidokitError, match=message):
        parse_text(text)


def test_task_new_escapes_markdown_in_arguments(project):
    title, command = "Scope: ** <!-- \n## Scope\n- `**`", "echo `date` $(id), 'a'"
    arguments = ("--scope", "a b/[id]", "--acceptance", "Scope: **", "--validation", command)
    result = project.run_aidokit("task", "new", title, *arguments, "--json")
    new_task = result.check_exit_code().json
    parsed_brief = brief.parse_brief(project.read_file(new_task["path"]), new_task["path"])
    assert (parsed_brief.scope, parsed_brief.validation_commands) == (["a b/[id]"], [command])
    assert project.run_aidokit("task", "new", "x", "--id", "../x").exit_code == 2


def test_validation_commands_are_extracted_from_prose():
    list_items = "- Run `a` then `b`\n- Unit tests: `c`\n- Do not run `d`\n- echo `date`\n"
    parsed_brief = parse_text(f"{CANONICAL_BRIEF}## Validation\n{list_items}")
    assert parsed_brief.validation_commands == ["a", "b", "c", "echo `date`"]
