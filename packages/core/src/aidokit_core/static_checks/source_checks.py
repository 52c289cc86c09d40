"""Static analysis of an adapter's source for undeclared processes and network connections."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from aidokit_core.contract import Capabilities
from aidokit_core.static_checks.adapter_under_test import AdapterUnderTest
from aidokit_core.static_checks.report import CheckRegistry
from aidokit_watchdog import api

checks = CheckRegistry[AdapterUnderTest]("adapter")
_PROCESS_API_PATTERN = re.compile(
    r"subprocess|multiprocessing|pty\b|os\.(system|popen|exec|spawn|posix_spawn|fork)"
    r"|asyncio\.create_subprocess|(aidokit_core\.processes\.)?run_group"
)
_NETWORK_API_PATTERN = re.compile(
    r"(socket|urllib\.request(?!\.url2pathname|\.pathname2url)|urllib3|http\.client|requests|httpx"
    r"|aiohttp|ftplib|smtplib)\b"
)
# Parsing adds milliseconds to `init`, so a file that contains none of these is skipped.
_PREFILTER_KEYWORDS = (
    *("subprocess", "multiprocessing", "run_group", "import pty", "from pty ", "from os "),
    *(f"os.{call}" for call in ("system", "popen", "exec", "spawn", "posix_spawn", "fork")),
    *(
        "socket",
        "urllib",
        "from requests",
        "httpx",
        "aiohttp",
        "tplib",
        "from http ",
        "http.client",
    ),
)
_REQUESTS_IMPORT_PATTERN = re.compile(r"import [\w., ]*requests")  # the word alone is too common


def find_source_file(cls: type) -> Path | None:
    """Return the file that defines `cls`, even if its module is not in `sys.modules`."""
    functions = (value for value in vars(cls).values() if inspect.isfunction(value))
    namespaces = [getattr(sys.modules.get(cls.__module__), "__dict__", {})]
    namespaces += [function.__globals__ for function in functions]
    matches = (n for n in namespaces if n.get("__name__") == cls.__module__ and n.get("__file__"))
    return next((Path(namespace["__file__"]) for namespace in matches), None)


def _read_sources(subject: object) -> dict[str, str]:
    """Return the source, by file, of the packages or modules that define `subject`'s classes.

    Classes from `aidokit_core` and the standard library are excluded.
    """
    sources = {}
    for cls in type(subject).__mro__:
        root_package = cls.__module__.partition(".")[0]
        file = (
            None
            if root_package in ("aidokit_core", *sys.stdlib_module_names)
            else find_source_file(cls)
        )
        if file is None:
            continue
        package_dirs = [parent for parent in file.parents if parent.name == root_package][:1]
        if file.name.startswith(("test_", "conftest")):  # exclude the surrounding test code
            sources[cls.__name__] = textwrap.dedent(inspect.getsource(cls))
        elif package_dirs and (package_dirs[0] / "__init__.py").is_file():
            files = sorted(package_dirs[0].rglob("*.py"))
            sources |= {
                f.relative_to(package_dirs[0].parent).as_posix(): f.read_text("utf-8")
                for f in files
            }
        else:
            sources[file.name] = file.read_text("utf-8")
    return sources


def _find_imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = "." * node.level + (node.module or "")
            yield from (f"{origin}.{alias.name}" for alias in node.names)
        elif not isinstance(node, ast.expr):
            yield from _find_imports(node)


def find_undeclared_capabilities(subject: object, capabilities: Capabilities) -> Iterator[str]:
    """Yield a message for each process or network use in `subject` beyond `capabilities`.

    Only direct calls are detected: this catches mistakes, not obfuscated code.
    """
    programs = {command.split()[0] for command in capabilities.shell_commands if command.strip()}
    for source_name, source in _read_sources(subject).items():
        has_keyword = any(word in source for word in _PREFILTER_KEYWORDS)
        if not (has_keyword or _REQUESTS_IMPORT_PATTERN.search(source)):
            continue
        tree = ast.parse(source)
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        callees = (ast.unparse(call.func) for call in calls)
        for api_name in (
            *_find_imports(tree),
            *(callee for callee in callees if callee.startswith("os.")),
        ):
            if _PROCESS_API_PATTERN.match(api_name) and not programs:
                yield f"{source_name} uses {api_name}, and no command is declared"
            elif _NETWORK_API_PATTERN.match(api_name) and not capabilities.network_endpoints:
                yield f"{source_name} uses {api_name}, and no endpoint is declared"
        for program in filter(None, map(_extract_program_name, calls)):
            if program not in programs:
                yield f"{source_name} starts {program}, which is not declared"


def _extract_program_name(call: ast.Call) -> str | None:
    """Return the program that `call` starts, or None unless it is a string literal."""
    argument = (
        call.args[0] if call.args and _PROCESS_API_PATTERN.match(ast.unparse(call.func)) else None
    )
    if isinstance(argument, ast.List | ast.Tuple) and argument.elts:
        argument = argument.elts[0]
    text = argument.value if isinstance(argument, ast.Constant) else None
    return next(iter(text.split()), None) if isinstance(text, str) else None


@checks.register(
    "capabilities.source-matches", "standard", "Remove it, or declare it in `capabilities`."
)
def _check_source_capabilities(subject: AdapterUnderTest) -> Iterator[str]:
    return find_undeclared_capabilities(
        subject.adapter, subject.manifest.capabilities or Capabilities()
    )


def _find_unsupported_syntax(tree: ast.AST) -> Iterator[str]:
    """Yield a message for Python 3.15 syntax in `tree`, which `feature_version` does not reject."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(is_lazy=1) | ast.ImportFrom(is_lazy=1):
                yield f"line {node.lineno}: a lazy import requires Python 3.15"
            case (
                ast.ListComp(elt=ast.Starred())
                | ast.SetComp(elt=ast.Starred())
                | ast.GeneratorExp(elt=ast.Starred())
                | ast.DictComp(value=None)
            ):
                yield f"line {node.lineno}: unpacking in a comprehension requires Python 3.15"


@checks.register(
    "watchdog.dialect-standalone",
    "minimum",
    "Write the dialect for Python 3.9, with the standard library and aidokit_watchdog only, and "
    "define the names that aidokit_watchdog.api lists.",
)
def _check_dialect(subject: AdapterUnderTest) -> Iterator[str]:
    path_suffix = f"/aidokit_dialects/{subject.manifest.name.replace('-', '_')}.py"
    files = [
        f
        for f in subject.get_files("emit_watchdog", subject.full_context)
        if f.path.endswith(path_suffix)
    ]
    if not files:
        yield f"emit_watchdog returns no {path_suffix[1:]}"
        return
    tree = ast.parse(files[0].content, feature_version=(3, 9))
    yield from _find_unsupported_syntax(tree)
    for name in _find_imports(tree):
        root_package = name.partition(".")[0]
        if (
            root_package not in ("aidokit_watchdog", *sys.stdlib_module_names)
            or root_package == "tomllib"
        ):
            yield f"it imports {name}"
    if not re.search(rf"^API_VERSION\b.*= {api.API_VERSION}\b", files[0].content, re.MULTILINE):
        yield f"its API_VERSION is not {api.API_VERSION}"
    for name in ("CAN_ASK", "read", "answer"):
        if not re.search(rf"^(def )?{name}\b", files[0].content, re.MULTILINE):
            yield f"it has no {name}"
