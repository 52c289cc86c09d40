"""Handlers for common PowerShell file cmdlets, each mapped to its POSIX equivalent."""

from __future__ import annotations

import os
import re

from aidokit_watchdog.shell.evaluate.file_selection import select_by_predicate
from aidokit_watchdog.shell.evaluate.globs import matches_glob, to_glob_word
from aidokit_watchdog.shell.evaluate.invocation import build_preview
from aidokit_watchdog.shell.evaluate.streams import read_file_text, read_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.shell.evaluate.invocation import Invocation, ShellProtocol, Stream

    ScriptRunner = Callable[[ShellProtocol, str], Stream]

_SWITCH_PARAMETERS = """force recurse append nonewline whatif passthru noclobber raw file directory
    verbose confirm hidden usebasicparsing asbytestream rf fr"""
_PATH_PARAMETERS = "path literalpath filepath"
_READ_ONLY_CMDLETS = """get-location gl pwd test-path select-string sls write-host measure-object
    measure foreach-object % format-table ft format-list fl out-null out-string get-command get-date
    get-process split-path convertfrom-json convertto-json start-sleep select-object select exit
    return"""
_COMMAND_BY_STATIC_METHOD = {
    **dict.fromkeys(("writealltext", "writealllines", "writeallbytes"), ("touch", 1)),
    **dict.fromkeys(("appendalltext", "appendalllines", "create"), ("touch", 1)),
    "delete": ("rm -r", 1),
    "move": ("mv -T", 2),
    "copy": ("cp -T", 2),
}


class CmdletParameters:
    """The parameters of a cmdlet: positional, or named (case-insensitive, may be abbreviated)."""

    def __init__(self, call: Invocation, arguments: list[list[str]]) -> None:
        self.invocation = call
        self.named_values: dict[str, list[str]] = {}
        self.positional_values: list[list[str]] = []
        remaining_arguments = arguments[::-1]
        while remaining_arguments:
            values = remaining_arguments.pop()
            if len(values) != 1 or not re.match(r"-[a-zA-Z]", values[0]):
                self.positional_values.append(values)
                continue
            name, colon, value = values[0][1:].partition(":")
            name = name.lower()
            is_switch = any(switch.startswith(name) for switch in _SWITCH_PARAMETERS.split())
            self.named_values[name] = (
                [value]
                if colon or is_switch or not remaining_arguments
                else remaining_arguments.pop()
            )

    def get_named(self, names: str) -> list[str] | None:
        """Return the values of the parameter with one of the space-separated `names`, or None."""
        for abbreviation, values in self.named_values.items():
            if any(name.startswith(abbreviation) for name in names.split()) and values != ["false"]:
                return values
        return None

    def consume_values(self, names: str) -> list[str]:
        """Return the values of the parameter in `names`, or else pop the next positional one."""
        values = self.get_named(names)
        if values is None or values == [""]:
            values = self.positional_values.pop(0) if self.positional_values else []
        return values

    def consume_paths(self, names: str = _PATH_PARAMETERS) -> list[str]:
        """Return `consume_values(names)` with forward slashes and expanded globs."""
        words = [word.replace("\\", "/") for word in self.consume_values(names)]
        return self.invocation.shell.expand_globs(
            [to_glob_word(word) for word in words], self.invocation.cwd
        )


def run_command(call: Invocation, arguments: list[list[str]], run_script: ScriptRunner) -> Stream:
    """Evaluate `call` with `arguments`. `run_script` evaluates the `Invoke-Expression` script."""
    name = call.name.lower()
    words = [word for values in arguments for word in values]
    handlers = {
        **_CMDLET_HANDLERS,
        "invoke-expression iex": lambda *args: _handle_invoke_expression(run_script, *args),
    }
    handler = next(
        (candidate for names, candidate in handlers.items() if name in names.split()), None
    )
    if handler is None and name not in _READ_ONLY_CMDLETS.split():
        words = [word.replace("\\", "/") if _is_path(word) else word for word in words]
        return call.shell.run_program([call.name, *words], call.stdin)
    call.argv += map(call.state.restore_source_text, words)
    call.state.analysis.commands.append(call.register_invocation().argv)
    parameters = CmdletParameters(call, arguments)
    if handler is None or "whatif" in parameters.named_values:
        return None
    change_count = len(call.state.analysis.changes)
    output = handler(call, parameters)
    if output is None and change_count == len(call.state.analysis.changes):
        call.state.analysis.is_read_only = False
    return output


def _is_path(word: str) -> bool:
    return bool(re.fullmatch(r"[\w.:*/\\-]+", word))


def run_static_method(call: Invocation, arguments: list[list[str]]) -> None:
    """Record the effects of a .NET static method such as `[IO.File]::WriteAllText(...)`."""
    type_name, _, method = call.name.lower().partition("]::")
    call.state.analysis.is_read_only = False
    if (
        type_name.endswith(("io.file", "io.directory"))
        and method in _COMMAND_BY_STATIC_METHOD
        and arguments
    ):
        command, path_count = _COMMAND_BY_STATIC_METHOD[method]
        call.emulate_command(
            command, [word.replace("\\", "/") for word in arguments[0][:path_count]]
        )


def _handle_set_content(call: Invocation, parameters: CmdletParameters) -> Stream:
    paths = parameters.consume_paths()
    content: Stream = [*parameters.consume_values("value inputobject")] or call.stdin
    is_append = (
        call.name.lower() in ("add-content", "ac") or parameters.get_named("append") is not None
    )
    for path in paths:
        call.record_write(path, build_preview(call.shell, content, append=is_append))
    return call.stdin if call.name.lower().startswith("tee") else None


def _handle_new_item(call: Invocation, parameters: CmdletParameters) -> Stream:
    item_type = "".join(parameters.get_named("itemtype type") or []).lower()
    is_directory = item_type.startswith("d") or call.name.lower() in ("mkdir", "md")
    name = "".join(parameters.named_values.get("name", []))
    paths = [
        os.path.join(path, name) if name else path for path in parameters.consume_paths() or ["."]
    ]
    call.emulate_command("mkdir" if is_directory else "touch", paths)
    return None


def _handle_remove_item(call: Invocation, parameters: CmdletParameters) -> Stream:
    paths = parameters.consume_paths() or _get_piped_paths(call)
    # cmd accepts several positional paths, as in `del a b`.
    while parameters.positional_values and parameters.get_named(_PATH_PARAMETERS) is None:
        paths += parameters.consume_paths()
    if parameters.get_named("include filter exclude") is not None:
        paths = _select_files(call, parameters, paths)
    call.emulate_command("rm -r", paths)
    return None


def _handle_copy_or_move(call: Invocation, parameters: CmdletParameters) -> Stream:
    is_piped = isinstance(call.stdin, list) and parameters.get_named(_PATH_PARAMETERS) is None
    sources = _get_piped_paths(call) if is_piped else parameters.consume_paths()
    targets = parameters.consume_paths("destination newname") or ["."]
    if call.name.lower().startswith("r"):
        targets = [os.path.join(os.path.dirname("".join(sources[:1])), targets[0])]
    call.emulate_command("cp" if call.name.lower().startswith("c") else "mv", sources + targets[:1])
    return None


def _get_piped_paths(call: Invocation) -> list[str]:
    items = call.stdin if isinstance(call.stdin, list) else []
    return [item for item in items if isinstance(item, str)]


def _handle_download(call: Invocation, parameters: CmdletParameters) -> Stream:
    for path in parameters.get_named("outfile destinationpath") or []:
        call.record_write(path.replace("\\", "/"))
    call.state.analysis.is_read_only = False
    return call


def _handle_set_location(call: Invocation, parameters: CmdletParameters) -> Stream:
    name = call.name.lower()
    builtin = "pushd" if name.startswith("push") else "popd" if name.startswith("pop") else "cd"
    call.shell.run_program([builtin, *parameters.consume_paths()], None)
    call.state.analysis.commands.pop()
    return ""


def _handle_get_child_item(call: Invocation, parameters: CmdletParameters) -> Stream:
    paths = parameters.consume_paths() or ["."]
    if parameters.positional_values:
        parameters.named_values["filter"] = parameters.positional_values[0]
    return [*_select_files(call, parameters, paths)]


def _select_files(call: Invocation, parameters: CmdletParameters, paths: list[str]) -> list[str]:
    """Return a selection placeholder for each of `paths`, filtered by `parameters`."""
    include_globs = (
        parameters.get_named("include") or parameters.named_values.get("filter") or ["*"]
    )
    exclude_globs = parameters.get_named("exclude") or []
    is_recursive = parameters.get_named("recurse") is not None

    def create_selection(word: str) -> str:
        directory = call.resolve_path(word)

        def is_selected(path: str, is_directory: bool) -> bool:
            parent, name = os.path.split(path)
            if ("file" if is_directory else "directory") in parameters.named_values:
                return False
            is_match = any(matches_glob(glob.lower(), name.lower()) for glob in include_globs)
            is_match = is_match and not any(
                matches_glob(glob.lower(), name.lower()) for glob in exclude_globs
            )
            return is_match and (
                not is_directory if path == directory else is_recursive or parent == directory
            )

        return select_by_predicate(call.state, word, call.cwd, is_selected)

    return [create_selection(word) for word in paths]


def _handle_get_content(call: Invocation, parameters: CmdletParameters) -> Stream:
    call.words = parameters.consume_paths()
    texts = [read_file_text(call, path) for path in call.words[:1]]
    return [*texts]


def _handle_write_output(call: Invocation, parameters: CmdletParameters) -> Stream:
    return [word for values in parameters.positional_values for word in values]


def _handle_resolve_path(call: Invocation, parameters: CmdletParameters) -> Stream:
    return [*parameters.consume_paths()]


def _handle_where_object(call: Invocation, parameters: CmdletParameters) -> Stream:
    """Return the selections that the filter block produced; any other result is unknown."""
    filter_results = parameters.consume_values("filterscript")
    return [word if word in call.state.selections else None for word in filter_results]


def _handle_join_path(call: Invocation, parameters: CmdletParameters) -> Stream:
    return [
        "/".join(
            parameters.consume_values(_PATH_PARAMETERS) + parameters.consume_values("childpath")
        )
    ]


def _handle_invoke_expression(
    run_script: ScriptRunner, call: Invocation, parameters: CmdletParameters
) -> Stream:
    script = " ".join(parameters.consume_values("command"))
    call.record_script_source(script or call.stdin)
    call.state.depth += 1
    run_script(call.shell, script or read_stream(call.stdin) or "")
    call.state.depth -= 1
    return None


_CMDLET_HANDLERS: dict[str, Callable[[Invocation, CmdletParameters], Stream]] = {
    "set-content add-content ac out-file tee-object tee": _handle_set_content,
    "clear-content clc export-csv": _handle_set_content,
    "new-item ni mkdir md": _handle_new_item,
    "remove-item ri rm del erase rd rmdir": _handle_remove_item,
    "copy-item cpi cp copy move-item mi mv move rename-item rni ren": _handle_copy_or_move,
    "invoke-webrequest iwr invoke-restmethod irm expand-archive compress-archive": _handle_download,
    "set-location sl cd chdir push-location pushd pop-location popd": _handle_set_location,
    "get-childitem gci ls dir": _handle_get_child_item,
    "get-content gc cat type": _handle_get_content,
    "write-output write echo get-item gi": _handle_write_output,
    "resolve-path convert-path": _handle_resolve_path,
    "where-object where ?": _handle_where_object,
    "join-path": _handle_join_path,
}
