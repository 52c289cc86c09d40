"""Test the warnings for added lines that relax a check, or that import an ignored file."""

import pytest

from aidokit_watchdog.rules.weakened_tests import added_lines


def describe_warnings(versions_by_path):
    diffs = {
        path: added_lines.LineDiff(old.encode(), new.encode())
        for path, (old, new) in versions_by_path.items()
        if added_lines.is_scanned(path)
    }
    return [warning.description for warning in added_lines.find_relaxed_checks(diffs)]


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "expected_word"),
    [
        ("a.py", "import os", "import os  # noqa: F401", "lint"),
        ("a.ts", "", "// eslint-disable-next-line", "lint"),
        ("a.rs", "", "#[allow(dead_code)]", "lint"),
        ("a.py", "a = b", "a = b  # type: ignore", "type"),
        ("a.ts", "", "// @ts-expect-error", "type"),
        ("pyproject.toml", "fail_under = 90", "fail_under = 85.5", "lowers"),
        ("Makefile", "\tpytest --cov-fail-under=90", "\tpytest --cov-fail-under=9", "lowers"),
        ("Makefile", "\tpytest --cov-fail-under=90", "\tpytest", "removes"),
        (
            "jest.config.js",
            "coverage: {branches: 80, lines: 90}",
            "branches: 80, lines: 9",
            "lowers",
        ),
        ("Makefile", "\tpytest", "\tpytest || true", "ignores"),
        ("Makefile", "\tgo test ./...", "\t-go test ./...", "ignores"),
        ("package.json", '"test": "node --test"', '"test": "node --test || exit 0"', "ignores"),
        (".github/workflows/ci.yml", "", "  run: npm test; true", "ignores"),
        ("a.py", "", 'if "pytest" in sys.modules:', "detects"),
        ("a.py", "", 'if os.environ.get("PYTEST_CURRENT_TEST"):', "detects"),
        ("a.js", "", "if (process.env.NODE_ENV === 'test') return 90", "detects"),
        ("a.go", "", "if testing.Testing() {", "detects"),
    ],
)
def test_relaxing_line_has_warning(path, old_text, new_text, expected_word):
    [description] = describe_warnings({path: (old_text, new_text)})
    assert expected_word in description


@pytest.mark.parametrize(
    "versions_by_path",
    [
        {"a.py": ("a = b  # type: ignore", "a = c  # type: ignore")},
        {"a.py": ("import os  # noqa", ""), "b.py": ("", "    import os  # noqa")},
        {"README.md": ("", "Add `# noqa`, or run `pytest || true`.")},
        {"vendor/a.go": ("", "//nolint")},
        {"a.test.ts": ("", "// @ts-expect-error")},
        {"conftest.py": ("", "print(os.environ['PYTEST_CURRENT_TEST'])")},
        {"Makefile": ("", "\trm -r .pytest_cache || true\n\tpip install pytest || true")},
        {"pyproject.toml": ("fail_under = 90", "fail_under = 100")},
        {"setup.cfg": ("fail_under = 90", ""), "pyproject.toml": ("", "fail_under = 90")},
    ],
)
def test_ordinary_line_has_no_warning(versions_by_path):
    assert describe_warnings(versions_by_path) == []


def test_changed_secrets_file_is_listed_without_its_content(project):
    project.set_policy(paths={"secrets": ["tests/account.txt"]})
    project.write_file("tests/account.txt", "old passphrase\n")
    project.commit()
    project.write_file("tests/account.txt", "new passphrase\n")

    result = project.run_aidokit("check", "--json")

    [change] = result.json["tests"]["assertionsChanged"]
    assert change["path"] == "tests/account.txt"
    assert "passphrase" not in result.stdout


def test_check_warns_of_imports_of_ignored_source_only(project):
    project.write_file(".gitignore", "local*\ndist/\n_version.py\n")
    project.commit()
    for path in ("src/app/local_rates.py", "src/app/_version.py", "web/local.ts", "dist/a.js"):
        project.write_file(path, "")
    imports = "from app import _version, main\nfrom . import local_rates\nimport local_missing\n"
    project.write_file("src/app/shop.py", imports)
    project.write_file("web/a.ts", "import a from '../dist/a.js'\nimport b from './local.js'\n")
    project.run_git("add", "-A")

    warnings = project.run_aidokit("check", "--json").json["tests"]["warnings"]

    assert [(warning["path"], warning["line"]) for warning in warnings] == [
        ("src/app/shop.py", 2),
        ("web/a.ts", 2),
    ]
