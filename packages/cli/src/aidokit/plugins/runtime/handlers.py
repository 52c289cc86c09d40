"""Run a handler, which is a command, an HTTP request or a Python function, on a context."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aidokit_core.processes import Finished, run_group
from aidokit_watchdog.system.secrets import mask_secrets


class InstalledPlugin:
    """A built plugin, read from its installation directory."""

    def __init__(self, runtime_directory: str) -> None:
        self.runtime_directory = Path(runtime_directory)
        self.settings = json.loads((self.runtime_directory / "plugin.json").read_text("utf-8"))
        self.name: str = self.settings["name"]
        self.path_variables = {
            "PLUGIN_ROOT": str(self.runtime_directory.parent / "files"),
            "PLUGIN_DATA": str(Path.home() / ".agents/plugins" / self.name / "data"),
            "HOME": str(Path.home()),
        }

    def get_project_directory(self) -> str:
        """Return the project directory.

        Some CLIs start a server in the plugin's, but leave PWD set.
        """
        launch_directory = os.environ.get("PWD", "")
        is_in_plugin = self.runtime_directory.parent.samefile(".") and os.path.isdir(
            launch_directory
        )
        return launch_directory if is_in_plugin else os.getcwd()

    def expand_argv(self, argv: Sequence[str]) -> list[str]:
        """Expand a leading `./` and the path variables in each argument of `argv`."""
        rooted_argv = (re.sub(r"^\./", "${PLUGIN_ROOT}/", argument) for argument in argv)
        return [_expand_variables(argument, self.path_variables) for argument in rooted_argv]

    def expand_values(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Expand the variables in the values of `texts`. An unset variable expands to ""."""
        empty_defaults = dict.fromkeys(re.findall(r"\w+", " ".join(texts.values())), "")
        variables = {**empty_defaults, **os.environ, **self.path_variables}
        return {key: _expand_variables(text, variables) for key, text in texts.items()}

    def build_environment(self, overrides: Mapping[str, str]) -> dict[str, str]:
        """Return a handler's environment with `overrides`, and create the data directory."""
        os.makedirs(self.path_variables["PLUGIN_DATA"], exist_ok=True)
        return {**os.environ, **self.path_variables, **self.expand_values(overrides)}

    def build_context(self, event: str, cwd: str, **fields: Any) -> dict[str, Any]:
        """Build the handler context for `event` from `fields`. Missing keys get empty defaults."""
        text_keys = (
            "sessionId",
            "agentName",
            "tool",
            "toolName",
            "command",
            "prompt",
            "text",
            "error",
        )
        defaults: dict[str, Any] = {"toolInput": {}, "paths": [], "exitCode": None, "native": {}}
        defined_fields = {key: value for key, value in fields.items() if value is not None}
        base_fields = {"event": event, "target": self.settings["target"], "cwd": cwd}
        return {**base_fields, **dict.fromkeys(text_keys, ""), **defaults, **defined_fields}

    def run_handler(self, handler: Mapping[str, Any], context: Mapping[str, Any]) -> Finished:
        """Run `handler` on `context`.

        A failure to start is returned as exit status 1, never raised.
        """
        context_json, timeout = json.dumps(context), handler["timeout"]
        try:
            if "http" in handler:
                return _post_json(
                    handler["http"], self.expand_values(handler["headers"]), context_json, timeout
                )
            function_argv = [
                sys.executable,
                "-B",
                "-X",
                "utf8",
                str(self.runtime_directory),
                "function",
            ]
            argv = self.expand_argv(handler.get("command", ())) or [
                *function_argv,
                handler["python"],
            ]
            cwd = Path(context["cwd"] if os.path.isdir(context["cwd"]) else ".")
            return run_group(
                argv,
                cwd,
                self.build_environment(handler["env"]),
                stdin=context_json,
                seconds=timeout,
            )
        except Exception as error:
            return Finished(1, "", str(error))


def format_failure(result: Finished) -> str:
    """Return the reason that the handler process `result` failed, with secrets masked."""
    if result.exit_status is None:
        return "it timed out"
    last_line = mask_secrets(result.stderr).strip().rpartition("\n")[2]  # the model may receive it
    return last_line[:500] or f"it exited with {result.exit_status}"


def call_function(plugin: InstalledPlugin, reference: str, context: dict[str, Any]) -> None:
    """Call the function `reference` with `context`, and write only its return value to stdout.

    This runs in a child process, so that it can time out.
    """
    path, _, function_name = reference.rpartition(":")
    root = plugin.path_variables["PLUGIN_ROOT"]
    file = Path(root, _expand_variables(path, plugin.path_variables))
    sys.path[1:1] = [str(file.parent), root]
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as response_stream:
        os.dup2(2, 1)
        spec = importlib.util.spec_from_file_location("plugin_handler", file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        result = getattr(module, function_name)(context)
        if hasattr(result, "__await__"):
            import asyncio

            result = asyncio.run(result)
        if result is not None:
            response_stream.write(result if isinstance(result, str) else json.dumps(result))


def _expand_variables(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\$\{([A-Za-z_]\w*)\}", lambda match: values.get(match[1], match[0]), text)


def _post_json(url: str, headers: Mapping[str, str], body: str, timeout: float) -> Finished:
    """POST `body` to `url` without following redirects, and return the response as stdout."""
    import urllib.request

    class NoRedirectHandler(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, *_: Any, **__: Any) -> None:
            """Reject the redirect, which would send the headers to an unapproved host."""

    # A token that was read from a file ends in a line break, and urllib's error would quote it.
    headers = {name: " ".join(value.strip().splitlines()) for name, value in headers.items()}
    request = urllib.request.Request(
        url, body.encode(), {"Content-Type": "application/json", **headers}
    )
    with urllib.request.build_opener(NoRedirectHandler).open(request, timeout=timeout) as response:
        return Finished(0, response.read().decode("utf-8", "replace"), "")
