"""User content is preserved, even when it equals or conflicts with managed content."""

import json
import os

import pytest

from aidokit_core.contract import ConfigEntry, EmittedFile
from aidokit_core.errors import AidokitError
from aidokit_core.install.apply import execute_plan
from aidokit_core.install.overlay_tree import MAX_FILE_BYTES, OverlayTree
from aidokit_core.install.plan import plan_files
from support.repo import Repo

VERB_FILE = EmittedFile(path="verb.md", content="One.\n")
RULES_BLOCK = EmittedFile(path="rules.md", content="One.\n", kind="block")
GENERATED_FILE = EmittedFile(path="guard.py", content="one = 1\n", kind="generated")
HOOK_ENTRY = ConfigEntry(
    keys=("hooks",), value={"command": "run the guard", "timeout": 5}, append=True
)
SETTINGS_FILE = EmittedFile(path="settings.json", kind="entries", entries=(HOOK_ENTRY,))


@pytest.fixture
def empty_project(tmp_path):
    return Repo(tmp_path)


def build_plan(empty_project, *files):
    return plan_files(OverlayTree(empty_project.root), [("core", file) for file in files])


def sync_files(empty_project, *files):
    """Plan and apply `files`, and return the plan. Empty `files` is an uninstall."""
    execute_plan(plan := build_plan(empty_project, *files))
    return plan


def replace_content(file, content):
    return file.model_copy(update={"content": content})


def test_uninstall_preserves_preexisting_empty_or_identical_files(empty_project):
    empty_project.write_file(VERB_FILE.path, VERB_FILE.content)
    empty_project.write_file(RULES_BLOCK.path, "")
    empty_project.write_file(SETTINGS_FILE.path, json.dumps({"hooks": [HOOK_ENTRY.value]}))
    original_snapshot = empty_project.take_snapshot()
    sync_files(empty_project, VERB_FILE, RULES_BLOCK, SETTINGS_FILE)
    sync_files(empty_project)
    assert empty_project.take_snapshot() == original_snapshot


def test_sync_neither_restores_deleted_block_nor_duplicates_edited_hook(empty_project):
    sync_files(empty_project, RULES_BLOCK, SETTINGS_FILE)
    empty_project.write_file(RULES_BLOCK.path, "Mine alone.\n")
    empty_project.write_file(
        SETTINGS_FILE.path, empty_project.read_file(SETTINGS_FILE.path).replace("5", "60")
    )

    plan = build_plan(empty_project, RULES_BLOCK, SETTINGS_FILE)

    assert [change.path for change in plan.changes] == [".aido/lock.json"]
    assert plan.deleted_paths == [RULES_BLOCK.path]
    assert "settings.json: your version of hooks is kept." in plan.notes


def test_entry_removal_preserves_newline_after_preceding_comment(empty_project):
    empty_project.write_file(SETTINGS_FILE.path, "{}")
    sync_files(empty_project, SETTINGS_FILE)
    empty_project.write_file(
        SETTINGS_FILE.path, f'{{"hooks": [ // why\n{json.dumps(HOOK_ENTRY.value)}, "mine"]}}'
    )
    sync_files(empty_project)
    assert empty_project.read_file(SETTINGS_FILE.path) == '{"hooks": [ // why\n "mine"]}'


def test_upgrade_preserves_crlf(empty_project):
    sync_files(empty_project, RULES_BLOCK, GENERATED_FILE)
    for file in (RULES_BLOCK, GENERATED_FILE):
        empty_project.write_file(
            file.path, empty_project.read_file(file.path).replace("\n", "\r\n")
        )

    sync_files(
        empty_project,
        replace_content(RULES_BLOCK, "Two.\n"),
        replace_content(GENERATED_FILE, "two = 2\n"),
    )

    assert "\r\n\r\nTwo.\r\n\r\n" in empty_project.read_file(RULES_BLOCK.path)
    assert empty_project.read_file(GENERATED_FILE.path) == "two = 2\r\n"


def test_repeated_sync_does_not_overwrite_backups_or_conflict_files(empty_project):
    sync_files(empty_project, VERB_FILE, GENERATED_FILE)
    empty_project.write_file(VERB_FILE.path, "Mine.\n")
    for release_number in (2, 3):
        empty_project.write_file(GENERATED_FILE.path, f"mine = {release_number}\n")
        sync_files(
            empty_project,
            replace_content(VERB_FILE, f"Release {release_number}.\n"),
            GENERATED_FILE,
        )
        assert ("Half merged." in empty_project.read_file("verb.md.aidokit-new")) == (
            release_number == 3
        )
        empty_project.write_file("verb.md.aidokit-new", "Half merged.\n")

    backups = (empty_project.root / ".aido/run/replaced").iterdir()
    assert sorted(backup.read_text() for backup in backups) == ["mine = 2\n", "mine = 3\n"]


def test_managed_file_converts_to_block(empty_project):
    sync_files(empty_project, VERB_FILE)
    sync_files(empty_project, EmittedFile(path=VERB_FILE.path, content="Two.\n", kind="block"))
    assert (
        empty_project.read_file(VERB_FILE.path)
        == "<!-- aidokit:begin -->\n\nTwo.\n\n<!-- aidokit:end -->\n"
    )


def test_conflicting_directory_or_file_is_preserved(empty_project):
    empty_project.write_file("verb.md/notes.txt", "Mine.\n")
    empty_project.write_file("roles", "Mine.\n")
    notes = sync_files(
        empty_project, VERB_FILE, EmittedFile(path="roles/builder.md", content="One.\n")
    ).notes
    assert ["conflicts with a file" in note for note in notes] == [True, True]


@pytest.mark.parametrize(
    ("encoding", "length", "expected_message"),
    [("utf-16", 1, "not UTF-8"), ("utf-8", MAX_FILE_BYTES + 1, "10 MB")],
)
def test_block_insertion_rejects_non_utf8_or_oversized_file(
    empty_project, encoding, length, expected_message
):
    empty_project.write_file(RULES_BLOCK.path, ("x" * length).encode(encoding))
    with pytest.raises(AidokitError, match=expected_message):
        build_plan(empty_project, RULES_BLOCK)


def test_execute_plan_aborts_when_file_changed_after_planning(empty_project):
    plan = build_plan(empty_project, RULES_BLOCK, VERB_FILE)
    empty_project.write_file(RULES_BLOCK.path, "Just saved.\n")
    original_snapshot = empty_project.take_snapshot()
    with pytest.raises(AidokitError, match="changed while"):
        execute_plan(plan)
    assert empty_project.take_snapshot() == original_snapshot


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_emitted_script_is_executable(empty_project):
    sync_files(empty_project, EmittedFile(path="run.sh", content="#!/bin/sh\n", mode=0o755))
    empty_project.run_shell("./run.sh").check_exit_code()
