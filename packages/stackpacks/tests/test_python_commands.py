"""Test the validation commands suggested for Python projects."""

import pytest

PYPROJECT = '[project]\nname = "app"\n'
PYTEST_PYPROJECT = PYPROJECT + '[dependency-groups]\ndev = ["pytest"]\n'
SOURCE_FILES = {"app/__init__.py": "", "tests/test_app.py": ""}
PRE_COMMIT_CONFIG = "repos:\n- repo: ruff\n  rev: v0.14.2\n  hooks:\n  - id: ruff-check\n"
NOXFILE = """
import nox

@nox.session(name="typing", python=["3.12"])
def run_mypy(session):
    session.run("mypy", "app")

@nox.session
def lint(session):
    session.install("ruff")
    session.run("ruff", "check", "--fix")

@nox.session
def tests(session):
    session.run("pytest", *session.posargs)
"""
HATCH_CONFIG = """
[envs.default.scripts]
test = "pytest {args:tests}"
[envs.types.scripts]
check = "mypy app"
[envs.style.scripts]
format = "black ."
check = ["ruff check {args:--fix}"]
"""


@pytest.mark.parametrize(
    ("pyproject", "files", "expected"),
    [
        (PYPROJECT, {}, []),
        (
            PYPROJECT,
            {"tests/test_app.py": "class T(TestCase): ..."},
            ["python -m unittest discover -s tests"],
        ),
        (PYPROJECT, {"tests/test_app.py": "import pytest"}, ["pytest"]),
        (PYPROJECT, {"manage.py": ""}, ["python manage.py test"]),
        (PYPROJECT, {"requirements-dev.txt": "flake8==7\nblack\n"}, ["black --check .", "flake8"]),
        (PYPROJECT + "[tool.ruff]\n[tool.mypy]", {}, ["ruff check .", "mypy app"]),
        (PYPROJECT + '[tool.mypy]\nfiles = ["app"]', {}, ["mypy"]),
        (PYPROJECT + "[tool.ruff.format]", {}, ["ruff format --check .", "ruff check ."]),
        (
            PYPROJECT + "[tool.ruff]\nfix = true",
            {"Makefile": "lint:\n\truff check app\n"},
            ["ruff check --no-fix ."],
        ),
        (PYTEST_PYPROJECT, {"uv.lock": ""}, ["uv run --frozen pytest"]),
        (PYTEST_PYPROJECT, {"poetry.lock": ""}, ["poetry run pytest"]),
        (PYTEST_PYPROJECT + "[tool.pdm.build]", {}, ["pytest"]),
        (PYPROJECT, {"Pipfile": '[dev-packages]\npytest = "*"'}, ["pipenv run pytest"]),
        (
            PYPROJECT
            + 'optional-dependencies.test = ["pytest-cov"]\n[dependency-groups]\nqa = ["ruff"]',
            {"uv.lock": ""},
            ["uv run --frozen --group qa ruff check .", "uv run --frozen --extra test pytest"],
        ),
        (
            PYPROJECT,
            {"uv.lock": "", ".pre-commit-config.yaml": PRE_COMMIT_CONFIG},
            ["uv run --frozen --with ruff==0.14.2 ruff check ."],
        ),
        (
            PYPROJECT + "[tool.ruff]",
            {"poetry.lock": "", ".pre-commit-config.yaml": PRE_COMMIT_CONFIG},
            [],
        ),
        (PYPROJECT, {"noxfile.py": NOXFILE}, ["nox -s typing", "nox -s tests"]),
        (PYPROJECT, {"hatch.toml": HATCH_CONFIG}, ["hatch run types:check", "hatch run test"]),
        (PYPROJECT + "[tool.hatch.envs.hatch-test]", {}, ["hatch test"]),
        (
            PYPROJECT,
            {"tox.ini": "[testenv]\ncommands = pytest\n[testenv:style]\ncommands =\n  flake8\n"},
            ["tox -e style", "tox -e py"],
        ),
        (PYPROJECT + '[tool.tox.env.type]\ncommands = [["mypy", "app"]]', {}, ["tox -e type"]),
        (
            PYPROJECT + '[tool.pdm.scripts]\ntest = "pytest"\nfix = "ruff check --fix"\n'
            'lint = {composite = ["fix", "flake8"]}',
            {},
            ["pdm run test"],
        ),
        (
            PYPROJECT + '[tool.poe.tasks]\nmypy = "mypy app"',
            {"poetry.lock": ""},
            ["poetry run poe mypy"],
        ),
    ],
)
def test_python_commands_match_project_config(pyproject, files, expected, get_commands):
    assert get_commands({"pyproject.toml": pyproject, **SOURCE_FILES, **files}) == expected


def test_pytest_is_omitted_without_test_files(get_commands):
    assert get_commands({"pyproject.toml": PYTEST_PYPROJECT, "app/__init__.py": ""}) == []


def test_bom_and_crlf_do_not_change_commands(get_commands):
    files = {
        "pyproject.toml": PYPROJECT + "[tool.ruff]\n",
        "Makefile": "test:\n\tpytest\n",
        **SOURCE_FILES,
    }
    windows_files = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    assert get_commands(windows_files) == get_commands(files) == ["ruff check .", "make test"]


def test_uv_member_omits_checks_covered_by_workspace_root(get_contributions):
    root_pyproject = (
        '[tool.uv.workspace]\nmembers = ["libs/*"]\n[dependency-groups]\ndev = ["ruff"]'
    )
    member_files = {
        "libs/a/pyproject.toml": PYTEST_PYPROJECT + "[tool.ruff]",
        "libs/a/test_a.py": "",
    }
    checks = get_contributions(
        {"pyproject.toml": root_pyproject, "uv.lock": "", **member_files}
    ).validation_commands
    assert [(check.command, check.paths) for check in checks] == [
        ("uv run --frozen --all-packages ruff check .", ()),
        ("cd libs/a && uv run --frozen pytest", ("libs/a/**", "uv.lock")),
    ]
