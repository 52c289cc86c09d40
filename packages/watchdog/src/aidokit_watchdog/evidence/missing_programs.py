"""Find a program that a validation command needs and that is not installed, without running it.

The analysis stops at anything that could install a program or change how one is found, so it
reports only certain cases.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from aidokit_watchdog.system import filesystem

_INERT_BUILTINS = frozenset((":", "[", "echo", "false", "printf", "pwd", "set", "test", "true"))
_OTHER_SHELL_WORDS = frozenset(
    re.findall(
        r"\S+",
        ". alias builtin case command coproc declare eval exec exit export for function hash if "
        "let local mapfile popd pushd read readonly return select shift shopt source time trap "
        "type typeset ulimit umask unset until wait while",
    )
)
_PYTHON_PATTERN = re.compile(r"(?:python|pypy)[\d.]*(?:\.exe)?")
_TOKEN_PATTERN = re.compile(r"""&&|\|\||(?:'[^']*'|"[^"]*"|>&|[^\s'"|;&])+|\S""")
_UNSUPPORTED_TOKENS = frozenset(("||", "&", "'", '"'))
_DYNAMIC_SYNTAX_PATTERN = re.compile(r"[$`(){}#\\]|<<")
_LOOKUP_VARIABLE_PATTERN = re.compile(r"\w*(?:PATH|HOME|VERSION)=")
_SETUP_PATTERN = re.compile(r"install|setup|bootstrap|sync|deps|venv\b(?!/)|\b(?:ci|i|add|build)\b")
_MODULE_PROBE = "import importlib.util as u, sys; sys.exit(0 if u.find_spec(sys.argv[1]) else 3)"
_PROBE_TIMEOUT_SECONDS = 10
_MAX_SCRIPT_DEPTH = 3


def find_missing_program(command: str, root: str) -> str:
    """Return the program or Python module that `command` would not find in `root`, or ""."""
    return _find_in_script(command, root, os.environ.get("PATH", os.defpath), _MAX_SCRIPT_DEPTH)


def _find_in_script(script: str, cwd: str, search_path: str, remaining_depth: int) -> str:
    can_create_files = False
    for argv in _split_commands(script) if remaining_depth else ():
        name = argv[0]
        if name == "cd" and len(argv) == 2 and os.path.isdir(os.path.join(cwd, argv[1])):
            cwd = os.path.join(cwd, argv[1])
            continue
        if name in _INERT_BUILTINS:
            continue
        if name == "cd" or name in _OTHER_SHELL_WORDS or not re.fullmatch(r"[\w./+-]+", name):
            break
        program = _resolve_program(name, cwd, search_path)
        if program is None:
            return "" if can_create_files and "/" in name else name
        if missing := _find_in_arguments(program, argv[1:], cwd, search_path, remaining_depth):
            return missing
        if _SETUP_PATTERN.search(" ".join(argv)) or ("/" in name and "/bin/" not in name):
            break
        can_create_files = True
    return ""


def _split_commands(script: str) -> Iterator[list[str]]:
    """Yield the argv of each command of `script`, up to the first that needs a shell to parse."""
    for line in script.splitlines():
        tokens = _TOKEN_PATTERN.findall(line)
        if not _UNSUPPORTED_TOKENS.isdisjoint(tokens):
            return
        argv: list[str] = []
        for token in (*tokens, ";"):
            if token in ("&&", "|", ";"):
                yield from filter(None, [argv])
                if _DYNAMIC_SYNTAX_PATTERN.search(" ".join(argv)):
                    return
                argv = []
            elif argv or not re.match(r"\w+=", token):
                argv.append(re.sub(r"""^(["'])(.*)\1$""", r"\2", token))
            elif _LOOKUP_VARIABLE_PATTERN.match(token) or _DYNAMIC_SYNTAX_PATTERN.search(token):
                return


def _resolve_program(name: str, cwd: str, search_path: str) -> str | None:
    directory, file_name = os.path.split(name)
    if directory and os.path.exists(os.path.join(cwd, name)):
        return os.path.join(cwd, name)
    directories = [directory] if directory else search_path.split(os.pathsep)
    candidates = [os.path.join(cwd, entry) for entry in directories]
    # On Windows, bash also runs scripts that have no extension, which `which` rejects.
    scripts = (os.path.join(entry, file_name) for entry in candidates)
    return shutil.which(file_name, path=os.pathsep.join(candidates)) or next(
        filter(os.path.isfile, scripts), None
    )


def _find_in_arguments(
    program: str, arguments: list[str], cwd: str, search_path: str, remaining_depth: int
) -> str:
    """Return what is missing for the module, package script or make target in `arguments`."""
    name = os.path.basename(program)
    if _PYTHON_PATTERN.fullmatch(name) and arguments[:1] == ["-m"] and arguments[1:]:
        module = arguments[1].partition(".")[0]
        return module if _is_module_missing(program, module, cwd) else ""
    if os.path.splitext(name)[0] in ("npm", "pnpm"):
        script = _read_package_script(arguments, cwd)
        search_path = os.pathsep.join([*_list_node_bin_directories(cwd), search_path])
    else:
        script = _read_make_recipe(arguments, cwd) if name == "make" else ""
    return _find_in_script(script, cwd, search_path, remaining_depth - 1)


def _is_module_missing(python: str, module: str, cwd: str) -> bool:
    try:
        probe = subprocess.run(
            [python, "-c", _MODULE_PROBE, module],
            cwd=cwd,
            input=b"",
            capture_output=True,
            timeout=_PROBE_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 3


def _read_package_script(arguments: list[str], cwd: str) -> str:
    """Return the script that npm runs first for `arguments`, or "" if that is uncertain."""
    match = re.fullmatch(r"(?:run(?:-script)? ([\w:.-]+)|(test))(?: -- .*)?", " ".join(arguments))
    if not match or os.name == "nt":  # there, cmd.exe runs the script
        return ""
    name = match[1] or match[2]
    try:
        scripts = json.loads(filesystem.read_text(f"{cwd}/package.json") or "")["scripts"]
        return str(scripts.get(f"pre{name}") or scripts[name])
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def _list_node_bin_directories(cwd: str) -> Iterator[str]:
    directory, child = os.path.abspath(cwd), ""
    while directory != child:
        yield os.path.join(directory, "node_modules", ".bin")
        directory, child = os.path.dirname(directory), directory


def _read_make_recipe(arguments: list[str], cwd: str) -> str:
    """Return the first recipe line of the target in `arguments`, or "" if that is uncertain."""
    makefile = filesystem.read_text(f"{cwd}/Makefile") or ""
    is_dynamic = re.search(r"PATH|SHELL|\$\(shell|^\s*(?:-?include|ifn?eq|ifn?def)", makefile, re.M)
    if len(arguments) != 1 or is_dynamic or os.path.exists(f"{cwd}/GNUmakefile"):
        return ""
    rule_pattern = (
        rf"^(?:[^\s:=#][^:=\n]* )?{re.escape(arguments[0])}(?: [^:=\n]*)?:(.*)\n(?:\t@?(.*))?"
    )
    rules = re.findall(rule_pattern, makefile, re.M)
    if len(rules) != 1:
        return ""
    prerequisites, recipe = rules[0]
    # A prerequisite may install the program, and a leading `-` ignores the error.
    return "" if prerequisites.partition("#")[0].strip() or recipe[:1] in "-+" else str(recipe)
