"""Import the watchdog's modules from `source.txt` and run the command.

The launcher calls `main`.

A module is compiled on first import and stored in one cache file per Python version. That file
holds the index's checksum (8 bytes) and size (3 bytes), the index, and the bytecode. It is valid
for the source whose hash is the index's `digest`. The source is not read while its size, timestamps
and inode equal the index's `stamp`. Bytecode with a checksum mismatch is recompiled.
"""

from __future__ import annotations

import builtins
import gc
import marshal
import os
import sys
from _frozen_importlib import ModuleSpec  # `importlib` itself is slow to import
from _imp import source_hash

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any, BinaryIO

MODULE_MARKER = "\n#### module "
"""The separator before each module in `source.txt`, followed by its path and a newline."""
_BUNDLED_PACKAGES = ("aidokit_watchdog", "aidokit_dialects")
_BUILTIN_IMPORT = builtins.__import__


class Loader:
    """A finder and loader for `sys.meta_path`."""

    def __init__(
        self,
        source_path: str,
        stat_signature: object,
        loader_code: CodeType,
        cache_path: str,
        cache: BinaryIO | None,
        index: dict[str, Any],
    ) -> None:
        self.source_path, self._cache_path, self._cache = source_path, cache_path, cache
        self._body_offset = cache.tell() if cache else 0
        self._sources: dict[str, str] = {}
        self._new_bytecode: dict[str, bytes] = {}
        self._digest = index.get("digest")
        # The offset in the cache, the size and the checksum, by module path.
        self._cache_offsets: dict[str, tuple[int, int, bytes]] = index.get("places", {})
        self._header = {"stamp": stat_signature, "loader": loader_code}
        self._is_stale = index.get("stamp") != stat_signature
        if self._is_stale:
            self._read_sources()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        path = self._find_module_path(name) if name.startswith(_BUNDLED_PACKAGES) else None
        if path is None:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=path, is_package=path.endswith("/__init__.py"))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        path = module.__spec__.origin
        bytecode = self._read_cached_bytecode(path)
        if bytecode is None:
            code = _compile_module(self._read_sources()[path], path)
            self._new_bytecode[path] = marshal.dumps(code)
        exec(marshal.loads(bytecode) if bytecode else code, module.__dict__)

    def import_module(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        """Replace `__import__` in a single-threaded process, loading bundled modules directly.

        The locks and finders of `importlib` take a tenth of a hook's run time.
        """
        if name.startswith(_BUNDLED_PACKAGES) and hasattr(self._load_module(name), "__path__"):
            imported_names = arguments[2] if len(arguments) > 2 else None
            for imported_name in imported_names or ():
                if not hasattr(sys.modules[name], imported_name):
                    self._load_module(f"{name}.{imported_name}")
        return _BUILTIN_IMPORT(name, *arguments, **keywords)

    def _load_module(self, name: str) -> ModuleType | None:
        """Return the module `name`, executing it on first use, or None if it is not bundled."""
        if name in sys.modules:
            return sys.modules[name]
        package_name, _, base_name = name.rpartition(".")
        package = self._load_module(package_name) if package_name else None
        if name not in sys.modules and (spec := self.find_spec(name)):
            module = sys.modules[name] = type(sys)(name)
            vars(module).update(__spec__=spec, __loader__=self, __package__=spec.parent)
            if spec.submodule_search_locations is not None:
                module.__path__ = spec.submodule_search_locations
            try:
                self.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            if package:
                setattr(package, base_name, module)
        return sys.modules.get(name)

    def get_source(self, name: str) -> str | None:
        """Return the source of the module `name`, for tracebacks."""
        return self._read_sources().get(self._find_module_path(name) or "")

    def save(self) -> None:
        """Replace the cache file atomically if it is outdated. Write errors are ignored."""
        if not (self._new_bytecode or self._is_stale):
            return
        offsets, body = {}, bytearray()
        for path in {**self._cache_offsets, **self._new_bytecode}:
            if bytecode := self._new_bytecode.get(path) or self._read_cached_bytecode(path):
                offsets[path] = len(body), len(bytecode), source_hash(0, bytecode)
                body += bytecode
        index = marshal.dumps({**self._header, "digest": self._digest, "places": offsets})
        temp_path = f"{self._cache_path}.{os.getpid()}"
        try:
            if self._cache:
                self._cache.close()  # Windows cannot replace an open file
            os.makedirs(os.path.dirname(temp_path), exist_ok=True)
            with open(temp_path, "xb") as file:
                file.write(source_hash(0, index) + len(index).to_bytes(3, "big") + index + body)
            os.replace(temp_path, self._cache_path)
        except OSError:
            try:
                os.remove(temp_path)
            except OSError:
                pass
        self._cache_offsets = {}

    def _find_module_path(self, name: str) -> str | None:
        stem = name.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in self._cache_offsets or path in self._sources:
                return path
        return self._find_module_path(name) if not self._sources and self._read_sources() else None

    def _read_cached_bytecode(self, path: str) -> bytes | None:
        if self._cache is None or path not in self._cache_offsets:
            return None
        offset, size, checksum = self._cache_offsets[path]
        self._cache.seek(self._body_offset + offset)
        bytecode = self._cache.read(size)
        return bytecode if source_hash(0, bytecode) == checksum else None

    def _read_sources(self) -> dict[str, str]:
        if not self._sources:
            with open(self.source_path, "rb") as file:
                content = file.read().replace(b"\r\n", b"\n")
            digest = source_hash(0, content)
            if digest != self._digest:
                self._digest, self._cache_offsets = digest, {}
            sections = (part.partition("\n") for part in content.decode().split(MODULE_MARKER)[1:])
            self._sources = {path: text for path, _, text in sections}
        return self._sources


def _compile_module(source: str, path: str) -> CodeType:
    """Compile `source` without docstrings and type annotations, which every hook would load."""
    import _ast  # `ast` is slow to import

    tree: Any = compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    # A dialect may read its annotations, and the watchdog reads only those of classes.
    nodes = list(tree.body) if path.startswith("aidokit_watchdog/") else []
    for node in nodes:
        if isinstance(node, _ast.ClassDef):
            nodes += node.body
        elif isinstance(node, _ast.FunctionDef):
            node.returns = None
            for argument in (*node.args.args, *node.args.kwonlyargs):
                argument.annotation = None
    code: CodeType = compile(tree, path, "exec", dont_inherit=True, optimize=2)
    return code


def main(loader: Loader) -> None:
    """Install `loader`, then run the hook or the command in `sys.argv`."""
    root = os.path.dirname(os.path.dirname(os.path.dirname(loader.source_path)))
    sys.meta_path.insert(0, loader)
    try:
        if sys.argv[1:2] != ["hook"]:
            from aidokit_watchdog.cli.main import main as run_command

            gc.set_threshold(200_000)  # a query's objects live until exit
            sys.exit(run_command(root, sys.argv[1:]))
        gc.disable()  # a hook exits too soon to benefit from garbage collection
        builtins.__import__ = loader.import_module
        from aidokit_watchdog.hook import entry

        entry.run_hook(root, sys.argv[2], entry.load_dialect(sys.argv[2]), sys.argv[3:])
    finally:
        if os.path.exists(loader.source_path):  # a checkout may have deleted the directory
            loader.save()
    sys.stdout.flush()
    sys.stderr.flush()
    # Interpreter shutdown adds 10% to the run time, but its finalizers delete temporary files.
    if "tempfile" not in sys.modules:
        os._exit(0)
