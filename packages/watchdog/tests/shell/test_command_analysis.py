"""Test the static analysis of shell commands. No analyzed command is executed."""

import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import aidokit_watchdog
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.shell.programs.registry import HANDLER_REGISTRY


@pytest.mark.parametrize(
    ("command", "expected_changes"),
    [
        ("echo x > a 2>> b 3>&1 < c", "write b, write a"),
        ("echo x > /dev/null 2> /dev/stderr", ""),
        ("echo x > ~/a; touch '~/b' $TMPDIR/c", "write /home/me/a, write ~/b, write /scratch/c"),
        ("cd docs; (cd ../src); touch a", "write docs/a"),
        ("cd docs > log", "write log"),
        ("cd $SOMEWHERE; touch a /bin/b", "write /bin/b"),
        ("if x; then cd docs; fi; touch a", ""),
        ("f=a; x || f=b; touch $f", ""),
        ("f=a; f=b true; touch $f", "write a"),
        ("f='a b'; touch $f \"$f\"", "write a, write b, write a b"),
        ("touch $X $X/a src/$X src/$X/a.py", ""),
        ("touch docs/$X.md", "write docs/_.md"),
        (
            "touch a{1..2} {b,c{d,e}} '{f,g}'",
            "write a1, write a2, write b, write cd, write ce, write {f,g}",
        ),
        ("rm src/*/u*.py '*.md' *.none", "delete src/app/util.py, delete *.md, delete *.none"),
        ("touch a.new; rm *.new", "write a.new, delete a.new"),
        ("rm docs", ""),
        ("rmdir docs", ""),
        ("rmdir \ud800; touch \ud800", ""),
        ("rm -r src/**/p*.py", "delete src/billing/pay.py"),
        ("mkdir out; cp README.md out", "mkdir out, write out/README.md"),
        ("cp -r docs src; cp -r docs new", "write src/docs, write new"),
        ("cp -n tests/test_main.py README.md", ""),
        ("sed -i.bak s/a/b/ README.md", "write README.md.bak, write README.md"),
        ("black; ruff format docs missing", "format {root}, format docs"),
        ("black $FILES", ""),
        ("git restore docs; git restore --staged src", "restore docs"),
        ("git rm README.md; git mv docs d", "delete README.md, move d"),
        ("npm install left-pad; uv add httpx", ""),
        ("touch a\r\ntouch b\r\n", "write a, write b"),
        ("touch a\nif then\ntouch b", "write a"),
        ("f() { touch $1; f b; }; f a", "write a"),
    ],
)
def test_analysis_predicts_file_changes(shell_project, command, expected_changes):
    root = os.path.splitdrive(shell_project.root)[1]
    assert shell_project.describe_changes(command) == expected_changes.replace("{root}", root)


@pytest.mark.parametrize(
    ("command", "expected_changes"),
    [
        ("find . -name '*.md' -delete", "delete docs/guide.md, delete README.md"),
        ("find . -maxdepth 1 -name '*.md' -delete", "delete README.md"),
        ("find . -name billing -exec rm -r {} +", "delete src/billing/pay.py"),
        ("find . -name billing -exec rm {} +", ""),
        ("find src -name app -prune -o -type f -print | xargs rm", "delete src/billing/pay.py"),
        ("find src -name 'm*' -o -name 'u*' -delete", "delete src/app/util.py"),
        ("find src -type f ! -empty | grep -v app | xargs touch", "write src/billing/pay.py"),
        ("find src -type f -mtime +30 -delete", ""),
        ("find src -exec grep -q TAX {} ';' -delete", ""),
        ("grep -rl old_ . | xargs rm", ""),
        ("grep -rl old_ src | xargs sed -i s/a/b/", "format src"),
        (
            "git ls-files '*.md' | while read f; do rm $f; done",
            "delete docs/guide.md, delete README.md",
        ),
        ("find docs -type f | xargs -I@ sh -c 'echo > @'", "write docs/guide.md"),
        ("git diff --name-only | xargs rm", ""),
    ],
)
def test_file_search_selects_only_matching_files(shell_project, command, expected_changes):
    assert shell_project.describe_changes(command) == expected_changes


def test_copy_and_move_record_source_path(shell_project):
    changes = shell_project.analyze("cp README.md docs/; cd src; mv app/util.py ..").changes
    root = shell_project.root
    assert [(change.kind, change.source, change.path) for change in changes] == [
        ("write", f"{root}/README.md", f"{root}/docs/README.md"),
        ("move", f"{root}/src/app/util.py", f"{root}/util.py"),
    ]


@pytest.mark.parametrize(
    "command",
    [
        'printf \'[project]\\nname = "demo"\\nversion = "1.3.0"\\n\' | tee t; mv t pyproject.toml',
        "printf '%s\\n' [project] 'name = \"demo\"' 'version = \"1.3.0\"' > pyproject.toml",
        'cat > pyproject.toml <<E\n[project]\nname = "demo"\nversion = "1.3.0"\nE',
        "python -c \"p=Path('pyproject.toml'); p.write_text(p.read_text().replace('.2','.3'))\"",
    ],
)
def test_preview_returns_new_content(shell_project, command):
    expected = '[project]\nname = "demo"\nversion = "1.3.0"\n'
    assert shell_project.preview_file(command, "pyproject.toml") == expected


@pytest.mark.parametrize(
    "command",
    [
        "generate > package.json",
        'echo "$UNSET" > package.json',
        "jq '.version = 1' package.json | sponge package.json",
    ],
)
def test_preview_returns_none_for_unknown_content(shell_project, command):
    assert shell_project.preview_file(command, "package.json") is None


@pytest.mark.parametrize(
    ("command", "expected_commands"),
    [
        ("A=1 sudo -u x env B=2 timeout 5 /bin/ls.exe -l", [["ls", "-l"]]),
        ("uv run --with x python -u -m pytest -q | tail", [["pytest", "-q"], ["tail"]]),
        ("python tool.py -m x", [["python", "tool.py", "-m", "x"]]),
        ("npx -y @scope/tool@2 go; pnpm exec vitest", [["tool", "go"], ["vitest"]]),
        ("bash -c 'a; eval b' && echo $(c)", [["a"], ["b"], ["c"], ["echo", "$(c)"]]),
        ('deploy "$TARGET"/x', [["deploy", "$TARGET/x"]]),
        ("command -v rm", [["command", "-v", "rm"]]),
        ("git mv a b", [["git", "mv", "a", "b"]]),
    ],
)
def test_commands_are_listed_without_wrappers(shell_project, command, expected_commands):
    assert shell_project.analyze(command).commands == expected_commands


@pytest.mark.parametrize(
    "command",
    ["ls | wc -l", "git status 2>&1", "cd src && sed -n 1p a", "find . -exec cat {} +", "x=1", ""],
)
def test_command_without_side_effects_is_read_only(shell_project, command):
    assert shell_project.analyze(command).is_read_only


@pytest.mark.parametrize(
    "command",
    [
        "ls; make",
        "echo $(make)",
        "echo > $X",
        "$TOOL",
        "ls 'open",
        'sh -c "$X"',
        "git commit",
        "find . -exec make {} +",
        "awk '{ system($0) }'",
        "sed -n '1h;w out' a",
        "sort -o $X",
        "uv run ls",
        "tar xf a.tar -C $X",
    ],
)
def test_command_that_may_write_is_not_read_only(shell_project, command):
    assert not shell_project.analyze(command).is_read_only


@pytest.mark.parametrize(
    ("command", "expected_changes"),
    [
        ("echo x >! a; echo x >>! b; echo x &>| c", "write a, write b, write c"),
        ("rm src/**/p*.py(N)", "delete src/billing/pay.py"),
        ("rm docs/*(.N)", "delete docs/guide.md"),
        ("rm -r src/b*(/)", "delete src/billing"),
        ("rm *.(md|toml)", "delete README.md, delete pyproject.toml"),
        ("rm docs/*.md(om[1]); touch a", "write a"),
        ("repeat 2 touch a; nocorrect touch b &!", "write a, write b"),
        ("diff =(ls) =(touch a)", "write a"),
        ("sed -I '' s/a/b/ README.md", "write README.md"),
        ("sed -I .bak s/a/b/ README.md", "write README.md.bak, write README.md"),
        ("find -x docs -type f -delete", "delete docs/guide.md"),
        ("arch -arm64 rm README.md; xcrun --sdk macosx touch a", "delete README.md, write a"),
    ],
)
def test_analysis_supports_zsh_syntax_and_bsd_options(shell_project, command, expected_changes):
    assert shell_project.describe_changes(command) == expected_changes


def test_every_registered_handler_accepts_its_settings():
    for handler, settings in HANDLER_REGISTRY.values():
        module_name, _, function_name = handler.partition(".")
        handler_module = importlib.import_module(f"aidokit_watchdog.shell.programs.{module_name}")
        inspect.signature(getattr(handler_module, function_name)).bind("call", **settings)


def test_version_bump_records_target_directory(shell_project):
    analysis = shell_project.analyze(
        "npm --prefix docs version patch; cd src; uv version --bump minor"
    )
    root = shell_project.root
    assert analysis.version_bump_directories == [f"{root}/docs", f"{root}/src"]
    assert analysis.changes == []


def test_git_prune_is_destructive_outside_temp_directory(shell_project):
    assert not shell_project.analyze("cd /scratch/clone && git prune").destructive_effects
    assert shell_project.analyze("cd ~/other && git prune").destructive_effects
    assert shell_project.analyze("cd $X && git prune").destructive_effects


@pytest.mark.parametrize(
    ("command", "expected_changes"),
    [
        ("Set-Content -Path docs\\a.md -Value 'b.md'", "write docs/a.md"),
        ("'x' | Out-File -Encoding utf8 -Append a; echo y 2>$null >> b", "write a, write b"),
        ("@'\nrm README.md\n'@ | Add-Content \"$env:TEMP\\a\"", "write /scratch/a"),
        ("Remove-Item -Recurse -Force docs, README.md", "delete docs, delete README.md"),
        ("rm -r -fo src\\app\\*.py", "delete src/app/main.py, delete src/app/util.py"),
        ("Remove-Item README.md -WhatIf; Write-Host 'del docs' # del src", ""),
        ("gci -Recurse -Filter *.md | Remove-Item", "delete docs/guide.md, delete README.md"),
        ("Get-ChildItem -Recurse -Directory -Filter __pycache__ | Remove-Item -Recurse", ""),
        ("gci src -r | Where-Object { $_.Name -like '*.pyc' } | Remove-Item", ""),
        ("gci docs | ForEach-Object { Remove-Item $_.FullName }", "delete docs/guide.md"),
        ("$p = Join-Path docs a.md; if (Test-Path $p) { del $p }", "delete docs/a.md"),
        ("foreach ($f in 'a', 'b') { ni $f }", "write a, write b"),
        (
            "New-Item -ItemType Directory -Force out | Out-Null; cp README.md out",
            "mkdir out, write out/README.md",
        ),
        ("Set-Location docs; Rename-Item guide.md -NewName b.md", "move docs/b.md"),
        ("Move-Item -Destination tests -Path README.md", "move tests/README.md"),
        ("(Get-Content a) -replace 'x', 'y' | Set-Content a", "write a"),
        ("[System.IO.File]::WriteAllText('a', 'x')", "write a"),
        ("iwr https://example.invalid -OutFile a", "write a"),
        ("& git.exe rm docs\\guide.md", "delete docs/guide.md"),
        ("function Clear-All { del docs }; Remove-Item $unknown", ""),
    ],
)
def test_analysis_predicts_powershell_file_changes(shell_project, command, expected_changes):
    assert shell_project.describe_changes(command, powershell=True) == expected_changes


def test_analysis_handles_programs_in_powershell_and_nested_pwsh(shell_project):
    analysis = shell_project.analyze("npm test; if ($?) { git prune }", powershell=True)
    assert analysis.destructive_effects
    assert shell_project.analyze("Get-Content a | Select-String b", powershell=True).is_read_only
    command = "pwsh -NoProfile -Command 'del README.md'"
    assert shell_project.describe_changes(command) == "delete README.md"


@pytest.mark.parametrize(
    "command",
    [
        "a" * 1_000_001,
        "$(" * 40 + ")" * 40,
        "( " * 40,
        "${a:-" * 40,
        "sudo " * 40 + "ls",
        "echo " + "{a,b}" * 20,
        "a=xx; " + "a=$a$a; " * 30,
        "x='eval $x'; eval $x",
        "f0() { :; }; "
        + "".join(f"f{index + 1}() {{ f{index}; f{index}; }}; " for index in range(25))
        + "f25",
        "find " + "! " * 40,
    ],
    ids=lambda command: command[:12],
)
def test_input_above_limit_raises_input_too_large(shell_project, command):
    with pytest.raises(AidokitError) as error:
        shell_project.analyze(command)
    assert error.value.code == "INPUT_TOO_LARGE"


def test_long_input_within_limits_is_analyzed(shell_project):
    heredoc = "cat > a <<'E'\n" + "rm -rf $(x)\n" * 50_000 + "E"
    assert shell_project.describe_changes(heredoc) == "write a"
    nested_loops = (
        "for a in {1..99}; do for b in {1..99}; do for c in {1..99}; do :; done; done; done"
    )
    assert shell_project.describe_changes(f"{nested_loops}; touch a") == "write a"


def test_common_commands_import_no_additional_stdlib_modules():
    code = f"""
import os, sys, __future__
sys.path.insert(0, {str(Path(aidokit_watchdog.__file__).parent.parent)!r})
initial_modules = set(sys.modules)
from aidokit_watchdog.shell import analyze_command
command = "pytest -q 2>&1 | tail; git status; ls *; echo x > f; npm test; uv run mypy"
analyze_command(command, ".", {{}})
command = "git commit -m \\"$(cat <<E\\nx\\nE\\n)\\"; sed -n 1p a; find . -name a; rm *.o"
analyze_command(command, ".", {{}})
new_modules = set(sys.modules) - initial_modules
print(*(name for name in new_modules if not name.startswith("aidokit_watchdog")))
"""
    result = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, env={})
    assert (result.stdout.split(), result.stderr) == ([], b"")
