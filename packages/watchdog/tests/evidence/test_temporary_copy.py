"""Copy real checkouts, and check that commands in the copy use and change only the copy."""

import json
import os
import subprocess
import venv
from pathlib import Path

import pytest

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.evidence.copying import listing
from aidokit_watchdog.evidence.temporary_copy import TemporaryCopy
from aidokit_watchdog.journal.diff import FileContent
from aidokit_watchdog.system.git import Git
from aidokit_watchdog.tasks import check_diff
from support.repo import Repo

pytestmark = pytest.mark.posix

FINDER_SOURCE = """import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "sample":
            return importlib.util.spec_from_file_location(name, {path!r})
sys.meta_path.append(Finder)
"""


def create_copy(root, **options):
    return TemporaryCopy(Git(str(root)), **options)


def run_script(copy, script):
    env = {name: value for name, value in {**os.environ, **copy.env}.items() if value is not None}
    argv = ["sh", "-ec", script]
    return subprocess.check_output(argv, cwd=copy.root, env=env, text=True)


def create_content(text):
    return FileContent("100644", text.encode())


def create_environment(directory, project_root, *, is_editable=True):
    """Create a virtual environment that records an install, and return its site-packages."""
    venv.create(directory, symlinks=True)
    site_packages = Repo(next(directory.glob("lib/*/site-packages")))
    origin = {"url": project_root.as_uri(), "dir_info": {"editable": is_editable}}
    site_packages.write_file("sample-1.dist-info/direct_url.json", json.dumps(origin))
    return site_packages


def test_writes_reach_neither_work_tree_nor_link_targets(repo, tmp_path):
    external = Repo(tmp_path / "external")
    external.write_file("data/value.txt", "shared\n")
    external.write_file("app.db", "database\n")
    repo.write_file(".gitignore", ".env\nbuild/\nnode_modules/\n")
    repo.write_file(".env", f"OUTPUT='{repo.root}/README.md'\n")
    for path in ("build/schema.py", "node_modules/.cache/a", "node_modules/.vite/a"):
        repo.write_file(path, "generated\n")
    (repo.root / "absolute").symlink_to(repo.root / "docs")
    (repo.root / "reentrant").symlink_to(f"../{repo.root.name}/Makefile")
    (repo.root / "data").symlink_to("../external/data")
    (repo.root / "app.db").symlink_to(external.root / "app.db")
    snapshots = repo.take_snapshot(), external.take_snapshot()

    with create_copy(repo.root) as copy:
        directory = Path(copy.root).parents[1]
        assert directory.stat().st_mode & 0o777 == 0o700
        output = run_script(copy, "cat build/schema.py data/value.txt app.db")
        assert output == "generated\nshared\ndatabase\n"
        run_script(
            copy,
            ". ./.env; mkdir -p node_modules/.cache node_modules/.vite;"
            'echo x | tee "$OUTPUT" .env build/schema.py absolute/guide.md reentrant app.db'
            " data/value.txt node_modules/.cache/a node_modules/.vite/a; chmod -R a-w build",
        )
        copy.write_files({"data/value.txt": create_content("y"), "absolute/guide.md": None})
        assert run_script(copy, "cat docs/guide.md data/value.txt") == "x\ny"

    assert (repo.take_snapshot(), external.take_snapshot()) == snapshots
    assert not directory.exists()


def test_git_uses_separate_directory_in_hook_of_linked_worktree(repo, tmp_path, monkeypatch):
    repo.run_git("tag", "-a", "v1", "-m", "Release")
    repo.run_git("worktree", "add", "-q", "-b", "feature", tmp_path / "linked")
    git_directory = repo.root / ".git/worktrees/linked"
    monkeypatch.setenv("GIT_DIR", str(git_directory))
    monkeypatch.setenv("GIT_INDEX_FILE", str(git_directory / "index"))
    snapshot = Repo(repo.root / ".git").take_snapshot()

    with create_copy(tmp_path / "linked/src") as copy:
        script = "git describe --dirty; git branch --show-current; git rev-parse --show-toplevel"
        assert run_script(copy, script) == f"v1\nfeature\n{Path(copy.root).parent}\n"
        run_script(copy, "echo x > ../README.md; git commit -qam Change; git tag -d v1")

    assert Repo(repo.root / ".git").take_snapshot() == snapshot


@pytest.mark.parametrize("install_method", ["pth", "finder", "symlink"])
@pytest.mark.parametrize("location", ["project", "active", "inactive"])
def test_editable_install_imports_copy(repo, tmp_path, monkeypatch, install_method, location):
    repo.write_file("src/sample/__init__.py", "print(1)\n")
    directory = repo.root / ".venv" if location == "project" else tmp_path / "environment"
    site_packages = create_environment(directory, repo.root)
    if install_method == "pth":
        site_packages.write_file("sample.pth", f"{repo.root}/src\n")
    elif install_method == "finder":
        source = FINDER_SOURCE.format(path=f"{repo.root}/src/sample/__init__.py")
        site_packages.write_file("__editable___sample_finder.py", source)
        site_packages.write_file("sample.pth", "import __editable___sample_finder\n")
    else:
        (site_packages.root / "sample").symlink_to(repo.root / "src/sample")
    command = f"'{directory}/bin/python'"
    if location != "inactive":
        monkeypatch.setenv("PATH", f"{directory}/bin:{os.environ['PATH']}")
        command = "PYTHONPATH= python"

    with create_copy(repo.root) as copy:
        copy.write_files({"src/sample/__init__.py": create_content("print(2)\n")})
        assert run_script(copy, f"{command} -c 'import sample'") == "2\n"
        copy.reset_files(["src/sample/__init__.py"])
        assert run_script(copy, f"{command} -c 'import sample'") == "1\n"
        assert not copy.isolation_error


@pytest.mark.parametrize(
    "statement", ["import sample", "sys.path += sys.argv[1:]; import app.main"]
)
def test_import_of_work_tree_code_is_isolation_error(repo, statement):
    site_packages = create_environment(repo.root / ".venv", repo.root, is_editable=False)
    site_packages.write_file("sample-1.dist-info/RECORD", "sample/__init__.py,,\n")
    site_packages.write_file("sample/__init__.py", "")

    with create_copy(repo.root) as copy:
        run_script(copy, ".venv/bin/python -c 'import src.app.main'")
        assert not copy.isolation_error
        run_script(copy, f".venv/bin/python -c 'import sys; {statement}' '{repo.root}/src'")
        assert "Python imported the work tree's code" in copy.isolation_error


@pytest.mark.parametrize("allows_installs", [True, False])
def test_uninstall_in_copy_keeps_original_package(repo, allows_installs):
    site_packages = create_environment(repo.root / ".venv", repo.root)
    site_packages.write_file("library/core/__init__.py", "")

    with create_copy(repo.root, allows_installs=allows_installs) as copy:
        copy.write_files({} if allows_installs else {"uv.lock": create_content("")})
        run_script(copy, "rm .venv/lib/*/site-packages/library/core/__init__.py")

    assert site_packages.has_path("library/core/__init__.py")


def test_workspace_links_and_variables_resolve_to_copy(repo, monkeypatch):
    repo.write_file("node_modules/.pnpm/library@1/node_modules/library/index.js", "library\n")
    repo.write_file("packages/core/index.js", "new\n")
    (repo.root / "node_modules/library").symlink_to(".pnpm/library@1/node_modules/library")
    (repo.root / "node_modules/@scope").mkdir()
    (repo.root / "node_modules/@scope/core").symlink_to("../../packages/core")
    outside_paths = f"{repo.root}-other:{repo.root}/../other"
    monkeypatch.setenv("SOURCES", f"{repo.root}/packages:{outside_paths}")

    with create_copy(repo.root) as copy:
        copy.write_files({"packages/core/index.js": create_content("old\n")})
        script = "cd node_modules; cat library/index.js @scope/core/index.js"
        assert run_script(copy, script) == "library\nold\n"
        assert copy.env["SOURCES"] == f"{copy.root}/packages:{outside_paths}"


def test_build_output_is_stale_once_read_and_until_rebuilt(repo):
    repo.write_file("src/index.ts", "new\n")
    repo.write_file("dist/index.js", "new\n")

    with create_copy(repo.root) as copy:
        copy.write_files({"src/index.test.ts": create_content("old\n")})
        run_script(copy, "cat dist/index.js")
        assert not copy.isolation_error
        copy.write_files({"src/index.ts": create_content("old\n")})
        run_script(copy, "cat dist/index.js")
        assert "dist/index.js" in copy.isolation_error
        source, output = (Path(copy.root, path) for path in ("src/index.ts", "dist/index.js"))
        assert source.stat().st_mtime_ns > output.stat().st_mtime_ns
        run_script(copy, "cp src/index.ts dist/index.js")
        assert not copy.isolation_error


def test_limits_omit_ignored_directory_and_refuse_sources(repo, monkeypatch):
    for index in range(3):
        repo.write_file(f"build/{index}", "")
    monkeypatch.setattr(listing, "MAX_IGNORED_FILES", 2)
    with create_copy(repo.root) as copy:
        assert copy.omitted_paths == ["build"]
        assert not Path(copy.root, "build").exists()

    monkeypatch.setattr(listing, "MAX_SOURCE_FILES", 2)
    with pytest.raises(AidokitError, match="more than 2 files"):
        create_copy(repo.root)


def test_originals_from_git_have_checkout_line_endings_and_modes(repo):
    repo.write_file(".gitattributes", "*.txt eol=crlf\n")
    repo.write_file("src/golden.txt", "a\r\n")
    (repo.root / "src/golden.txt").chmod(0o755)
    (repo.root / "src/link").symlink_to("golden.txt")
    repo.commit()
    repo.run_git("rm", "-q", "src/golden.txt", "src/link")
    repo.write_file("src/added.py", "")
    git = Git(str(repo.root / "src"))
    diff = check_diff.build_diff(git, check_diff.diff_work_tree(git, "HEAD"))

    assert diff.read_originals(diff.status_by_path) == {
        "added.py": None,
        "golden.txt": FileContent("100755", b"a\r\n"),
        "link": FileContent("120000", b"golden.txt"),
    }
