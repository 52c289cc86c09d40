"""A wrapper for an adapter under test, which caches the output that several checks share."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from aidokit_core.contract import Adapter, EmittedFile, ProjectContext, ShellCommand
from aidokit_core.static_checks import fixtures

ADAPTER_METHODS = (
    "emit_agent_rules_file",
    "emit_engine_config",
    "emit_verbs",
    "emit_roles",
    "emit_skills",
    "emit_watchdog",
    "emit_output_styles",
    "post_install",
    "install_mcp",
    "remove_mcp",
)
type AdapterOutput = EmittedFile | ShellCommand


def call_adapter_method(adapter: Adapter, method: str, ctx: ProjectContext) -> list[AdapterOutput]:
    """Call `method` of `adapter` with arguments from `ctx`, and return its output as a list."""
    if method == "emit_agent_rules_file":
        return [adapter.emit_agent_rules_file(ctx)]
    if method == "emit_skills":
        return list(adapter.emit_skills(ctx, ctx.skills))
    if method == "install_mcp":
        return [*adapter.install_mcp(m.server, m.roles, ctx) for m in ctx.mcps]
    if method == "remove_mcp":
        return [*adapter.remove_mcp(mcp.server.id, ctx) for mcp in ctx.mcps]
    return list(getattr(adapter, method)(ctx))


def get_searchable_text(file: EmittedFile) -> str:
    """Return the content and the JSON-encoded entries of `file` as one string."""
    entries = (json.dumps([entry.keys, entry.value], ensure_ascii=False) for entry in file.entries)
    return "\n".join([file.content, *entries])


class TemporaryWorkspace(ExitStack):
    """A context manager that creates `directory` on first access and deletes it on exit."""

    @cached_property
    def directory(self) -> Path:
        temporary_directory = tempfile.TemporaryDirectory(
            prefix="aidokit-", ignore_cleanup_errors=True
        )
        return Path(self.enter_context(temporary_directory)).resolve()


class AdapterUnderTest(TemporaryWorkspace):
    """An adapter with its sample contexts. `quick` keeps only `full_context`."""

    def __init__(self, adapter: Adapter, *, quick: bool = False) -> None:
        super().__init__()
        self.adapter, self.manifest = adapter, adapter.manifest
        self.contexts = fixtures.build_contexts(
            self.manifest.name, Path("/aidokit-fixture/project")
        )
        self.contexts = self.contexts[-1:] if quick else self.contexts
        self.full_context = self.contexts[-1]
        self._output_cache: dict[tuple[str, str], list[AdapterOutput]] = {}

    def get_output(self, method: str, ctx: ProjectContext) -> list[AdapterOutput]:
        """Return the cached output of the adapter's `method` for `ctx`."""
        key = (method, ctx.tier)
        if key not in self._output_cache:
            self._output_cache[key] = call_adapter_method(self.adapter, method, ctx)
        return self._output_cache[key]

    def get_files(self, method: str, ctx: ProjectContext) -> list[EmittedFile]:
        return [item for item in self.get_output(method, ctx) if isinstance(item, EmittedFile)]

    def collect_outputs(self, contexts: Sequence[ProjectContext] = ()) -> list[AdapterOutput]:
        """Return the output of every method for `contexts`, by default for all sample contexts."""
        methods = self.method_names
        return [
            o for ctx in contexts or self.contexts for m in methods for o in self.get_output(m, ctx)
        ]

    @property
    def method_names(self) -> Sequence[str]:
        """The methods to call, without the MCP methods if the adapter does not support MCP.

        Such an adapter may reject servers; the MCP checks report that.
        """
        return [method for method in ADAPTER_METHODS if self.has_mcp or not method.endswith("_mcp")]

    @cached_property
    def has_mcp(self) -> bool:
        try:
            return bool(self.get_output("install_mcp", self.full_context))
        except Exception:
            return False

    @cached_property
    def emitted_files(self) -> list[EmittedFile]:
        return [item for item in self.collect_outputs() if isinstance(item, EmittedFile)]
