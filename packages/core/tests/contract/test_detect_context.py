"""Tests of `DetectContext`, through which stack packs read a project."""

import os

import pytest

from aidokit_core.contract import DetectContext, detect_context


def create_context(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return DetectContext(root)


def test_tree_excludes_non_project_directories(tmp_path):
    excluded_paths = [
        "docs/x",
        ".cache/x",
        "env/pyvenv.cfg",
        "clone/.git",
        "tmp/x",
        "a/b/c/d/e/f/x",
    ]
    ctx = create_context(tmp_path, "x", "a/x", "a/tmp/x", "env/x", "clone/x", *excluded_paths)
    (tmp_path / ".gitignore").write_text("/tmp/\n")
    assert ctx.folders_with("x") == ["", "a", "a/tmp"]


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks and named pipes")
def test_symlink_loop_and_named_pipe_do_not_hang(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "package.json")
    ctx = DetectContext(tmp_path)
    assert list(ctx.tree) == [""]
    assert ctx.read_manifest("package.json") == {}


def test_tree_keeps_shallowest_directories_up_to_max_directories(tmp_path, monkeypatch):
    monkeypatch.setattr(detect_context, "MAX_DIRECTORIES", 3)
    assert list(create_context(tmp_path, "a/deep/x", "b/x", "c/x").tree) == ["", "a", "b"]


def test_workspace_members_match_globs_inside_workspace(tmp_path):
    directories = ["w/p/a", "w/p/b", "w/q/r/s", "w/q/node_modules/t", "outside"]
    ctx = create_context(tmp_path, "w/p/empty/x", *(f"{directory}/m" for directory in directories))
    globs = ["./p/*/", "!p/b", "q/**", "../../*", "/etc"]
    assert ctx.workspace_members("w", globs, "m") == ["w/p/a", "w/q/r/s"]


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("m.json", '{"a": {"b": "c"}}'),
        ("m.toml", '[a]\nb = "c"'),
        ("m.yaml", "a:\n  b: c"),
        ("m.ini", "[a]\nb = c"),
    ],
)
def test_read_manifest_parses_each_format_and_ignores_invalid_content(file_name, text, tmp_path):
    (tmp_path / file_name).write_text(text, "utf-8-sig", newline="\r\n")
    assert DetectContext(tmp_path).read_manifest(file_name) == {"a": {"b": "c"}}
    (tmp_path / file_name).write_text("{" + text)
    assert DetectContext(tmp_path).read_manifest(file_name) == {}


def test_read_file_returns_none_above_max_file_bytes(tmp_path):
    (tmp_path / "big").write_bytes(b" " * (detect_context.MAX_FILE_BYTES + 1))
    assert DetectContext(tmp_path).read_file("big") is None


@pytest.mark.parametrize(
    ("gitignore", "expected"),
    [
        ("a/**/gen\n", ["", "a", "a/b", "gen"]),
        ("gen/\n!/gen/\n", ["", "a", "a/b", "gen"]),
        ("*\n!*/\n", ["", "a", "gen", "a/b", "a/b/gen"]),
        ("/*\n!/a/\n", ["", "a", "a/b", "a/b/gen"]),
        ("a/**\n!a/b/\n", ["", "a", "a/b", "gen"]),
        ("a/*\n!a/b\n", ["", "a", "a/b", "a/b/gen", "gen"]),
        ("gen\n!a\n", ["", "a", "a/b"]),
        ("!\n[z-a]\nb\\\ngen\n", ["", "a", "a/b"]),
    ],
)
def test_tree_applies_gitignore_patterns(gitignore, expected, tmp_path):
    ctx = create_context(tmp_path, "a/b/gen/x", "gen/x")
    (tmp_path / ".gitignore").write_text(gitignore)
    assert sorted(ctx.tree) == sorted(expected)
