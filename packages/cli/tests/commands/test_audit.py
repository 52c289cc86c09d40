"""Tests for the `audit export` command."""

import csv
import io
import json

import pytest

AUDIT_LOG_PATH = ".aido/audit.jsonl"


def test_export_reports_malformed_and_duplicate_lines_and_retains_valid_rows(project):
    lines = [
        b'{"n": 1}',
        b"<<<<<<< HEAD",
        b'{"n": 2',
        b"",
        b'{"n":1}',
        b"[]",
        b'"\xff"',
        b'{"n": 3}',
    ]
    project.write_file(AUDIT_LOG_PATH, b"\xef\xbb\xbf" + b"\r\n".join(lines))
    result = project.run_aidokit("audit", "export").check_exit_code()
    assert [json.loads(line)["n"] for line in result.stdout.splitlines()] == [1, 1, 3]
    assert "line 5 repeats line 1" in result.stderr
    errors = project.run_aidokit("audit", "export", "--json").check_exit_code().json["faults"]
    assert [error["line"] for error in errors] == [2, 3, 5, 6, 7]


def test_csv_export_escapes_spreadsheet_formulas(project):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    literal_text = 'a,"b"\ncafé\u2028'
    rows = [{"action": text, "=key": ["x"]} for text in (*formulas, literal_text)]
    project.write_file(
        AUDIT_LOG_PATH, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    )
    project.run_aidokit("audit", "export", "--output", "out/log.csv").check_exit_code()
    text = project.read_file("out/log.csv")
    assert text.startswith("\ufeff")
    exported_rows = list(csv.DictReader(io.StringIO(text[1:], newline="")))
    assert [row["action"] for row in exported_rows] == [
        *(f"'{text}" for text in formulas),
        literal_text,
    ]
    assert exported_rows[0]["'=key"] == '["x"]'


def test_export_includes_consent_of_mcp_install(project):
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    text = project.run_aidokit("audit", "export", "--format", "csv").check_exit_code().stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["action"] for row in (rows[0], *rows[-2:])] == ["init", "mcp-add", "mcp-install"]
    assert (rows[-1]["source"], rows[-1]["userConfirmed"]) == ("catalog", "false")


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        ("README.md --yes", 2),
        (AUDIT_LOG_PATH, 2),
        (".aido/tasks/new.json", 2),
        ("new.csv --dry-run", 0),
    ],
)
def test_export_does_not_overwrite_files(project, arguments, exit_code):
    snapshot = project.take_snapshot()
    project.run_aidokit("audit", "export", "--output", *arguments.split()).check_exit_code(
        exit_code
    )
    assert project.take_snapshot() == snapshot
