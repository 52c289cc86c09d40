"""Tests of rules and MCP path selection against a reference model of each CLI's manifest."""

import itertools

import pytest

from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.path_selection import PathSelector
from aidokit_core.registry import Registry
from support.live import ADAPTER_NAMES


def get_loaded_paths(files, existing_paths):
    return {
        file.path
        for file in files
        if file.path in existing_paths and not existing_paths & set(file.hidden_by)
    }


@pytest.mark.parametrize("field", ["rules_files", "mcp_files"])
def test_selection_shadows_no_file_and_minimizes_duplicates(tmp_path, field):
    registry = Registry.discover()
    files_by_adapter = {
        name: getattr(registry.get_adapter(name).manifest, field) for name in ADAPTER_NAMES
    }
    files_by_adapter = {name: files for name, files in files_by_adapter.items() if files}
    for names in (
        *itertools.combinations(files_by_adapter, 1),
        *itertools.combinations(files_by_adapter, 2),
        files_by_adapter,
    ):
        readers = {name: files_by_adapter[name] for name in names}
        paths = sorted({file.path for files in readers.values() for file in files if file.writable})
        for user_paths in (set(), *({path} for path in paths)):

            def compute_cost(managed_paths, readers=readers, user_paths=user_paths):
                """Count CLIs that load no managed file, shadowed files, and loaded copies."""
                loaded_after = [
                    get_loaded_paths(files, user_paths | managed_paths)
                    for files in readers.values()
                ]
                loaded_before = [get_loaded_paths(files, user_paths) for files in readers.values()]
                return (
                    sum(not files & managed_paths for files in loaded_after),
                    sum(
                        len(previous_files - files)
                        for previous_files, files in zip(loaded_before, loaded_after, strict=True)
                    ),
                    sum(len(files & managed_paths) for files in loaded_after),
                )

            sizes = range(min(len(readers), 2) + 1)
            min_cost = min(
                compute_cost(set(subset))
                for size in sizes
                for subset in itertools.combinations(paths, size)
            )
            selector = PathSelector(
                OverlayTree(tmp_path), dict.fromkeys(user_paths, "Ours.").get, ()
            )
            try:
                selected_cost = compute_cost(set(selector.select_paths(readers, {}).values()))
            except AidokitError:
                assert min_cost[:2] != (0, 0), (names, user_paths)
            else:
                assert selected_cost[:2] == (0, 0), (names, user_paths)
                assert selected_cost <= min_cost, (names, user_paths)


@pytest.mark.parametrize(
    ("files", "adapters", "expected_path"),
    [
        ({"AGENTS.md": "Ours.\n"}, "claude-code", "AGENTS.md"),
        ({"AGENTS.md": "Ours.\n", "CLAUDE.md": "@AGENTS.md\n"}, "claude-code,codex", "AGENTS.md"),
        ({}, "claude-code,codex,copilot", "AGENTS.md"),
        ({"AGENTS.md": "A.\n", "AGENTS.override.md": "B.\n"}, "codex", "AGENTS.override.md"),
    ],
)
def test_rules_block_is_written_to_single_file(repo, files, adapters, expected_path):
    for path, text in files.items():
        repo.write_file(path, text)

    repo.run_init(adapters)

    marker = b"<!-- aidokit:begin -->"
    snapshot = repo.take_snapshot()
    marked_paths = [
        path for path, (content, _) in snapshot.items() if content and marker in content
    ]
    assert marked_paths == [expected_path]


def test_rules_block_moves_to_avoid_shadowing_new_user_file(project):
    project.write_file("AGENTS.md", "Ours.\n")

    project.run_aidokit("sync", "--apply").check_exit_code()

    assert not project.has_path("CLAUDE.md")
    assert project.read_file("AGENTS.md").startswith("Ours.\n\n<!-- aidokit:begin -->")


def test_no_adapter_combination_shadows_sole_claude_md(tmp_path):
    files_by_adapter = {
        manifest.name: manifest.rules_files
        for manifest in Registry.discover().read_first_party_manifests()
    }
    selector = PathSelector(OverlayTree(tmp_path), {"CLAUDE.md": "Ours."}.get, ())
    for size in range(1, len(files_by_adapter) + 1):
        for names in itertools.combinations(files_by_adapter, size):
            other_readers = {
                name: files_by_adapter[name] for name in files_by_adapter.keys() - names
            }
            selected_paths = selector.select_paths(
                {name: files_by_adapter[name] for name in names}, other_readers
            )
            assert not {"AGENTS.md", "AGENTS.override.md"} & {*selected_paths.values()}, names


@pytest.mark.parametrize("adapters", ["claude-code,codex,copilot", ",".join(ADAPTER_NAMES)])
def test_init_does_not_shadow_sole_claude_md(repo, adapters):
    repo.write_file("CLAUDE.md", "Ours.\n")

    repo.run_init(adapters)

    assert not repo.has_path("AGENTS.md") and not repo.has_path("AGENTS.override.md")
    assert 'project_doc_fallback_filenames = ["CLAUDE.md"]' in repo.read_file(".codex/config.toml")
