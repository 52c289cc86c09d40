"""The script that `isolation` runs. It blocks and records every write, process and connection."""

import contextlib
import importlib
import importlib.util
import json
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

lazy from aidokit_core.contract import DetectContext, EmittedFile
lazy from aidokit_core.registry.loading import import_file
lazy from aidokit_core.static_checks import adapter_under_test, fixtures

_WRITE_EVENTS = "os.remove os.rename os.mkdir os.rmdir os.symlink os.link os.chmod os.truncate"
_PROCESS_EVENTS = "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.fork"
_NETWORK_EVENTS = "socket.connect socket.bind socket.getaddrinfo socket.gethostbyname socket.sendto"
_EFFECT_LABELS = frozendict(
    {
        event: label
        for label, events in (
            ("writes", _WRITE_EVENTS),
            ("starts", _PROCESS_EVENTS),
            ("connects to", _NETWORK_EVENTS),
        )
        for event in events.split()
    }
)
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
side_effects: list[str] = []
_monitored_methods: list[str] = []


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Record and block the audit `event` if it is a side effect of a monitored method."""
    label = (
        "writes" if event == "open" and arguments[2] & _WRITE_FLAGS else _EFFECT_LABELS.get(event)
    )
    if _monitored_methods and label:
        target = next((a for a in arguments if isinstance(a, str | tuple | list | Path)), event)
        side_effects.append(f"{_monitored_methods[-1]} {label} {target}")
        raise PermissionError(side_effects[-1])


@contextlib.contextmanager
def _monitor_side_effects(method: str) -> Iterator[None]:
    """Attribute side effects to `method`, and suppress exceptions once one has been blocked."""
    initial_count = len(side_effects)
    _monitored_methods.append(method)
    try:
        yield
    except Exception:
        if len(side_effects) == initial_count:
            raise
    finally:
        _monitored_methods.pop()


def _run_adapter_job(adapter: Any, request: dict[str, Any]) -> dict[str, Any]:
    output: dict[str, Any] = {"the manifest": adapter.manifest.model_dump_json()}
    (root := Path.cwd() / "project").mkdir()
    for ctx in fixtures.build_contexts(adapter.manifest.name, root, request["os"]):
        for method in request["methods"]:
            with _monitor_side_effects(method):
                files = [
                    f
                    for f in adapter_under_test.call_adapter_method(adapter, method, ctx)
                    if isinstance(f, EmittedFile)
                ]
                output.setdefault(f"the order of {method}", []).extend(f.path for f in files)
                for file in files:
                    output.setdefault(file.path, []).append(file.model_dump_json())
        for method in ("gitignore_entries", "list_installed_mcps", "manual_steps"):
            with _monitor_side_effects(method):
                result = list(getattr(adapter, method)(ctx))
                if method == "gitignore_entries":
                    output.setdefault(method, []).extend(result)
    return output


def _run_doctor_job(adapter: Any, request: dict[str, Any]) -> dict[str, Any]:
    home = Path.cwd()
    (home / "project").mkdir()
    ctx = fixtures.build_contexts(adapter.manifest.name, home / "project")[1]
    checks = [check.as_json() for check in adapter.doctor(ctx)]
    created_paths = (path.relative_to(home).as_posix() for path in sorted(home.rglob("*")))
    side_effects.extend(
        f"it writes {n}" for n in created_paths if n != "project" and not n.startswith("tmp")
    )
    return {"checks": checks}


def _run_pack_job(pack: Any, request: dict[str, Any]) -> dict[str, Any]:
    output: dict[str, Any] = {}
    signals = pack.manifest.detection_signals
    for root in fixtures.write_pack_projects(Path.cwd(), signals.files + signals.config_files):
        for method in request["methods"]:
            with _monitor_side_effects(method):
                result = getattr(pack, method)(DetectContext(root, "linux"))
                output.setdefault(method, []).append(repr(result))
    return output


def _load_class(module_name: str, file: str, qualified_name: str) -> Any:
    """Import `module_name` from `file`, and return its class `qualified_name`."""
    module: ModuleType | None
    try:
        module = importlib.import_module(module_name)
    except ImportError:
        root_package = module_name.partition(".")[0]
        packages = [p.name for p in Path(file).parents if (p / "__init__.py").is_file()]
        is_listed = root_package.startswith("aidokit_listed_") or root_package in packages
        module = import_file(Path(file)) if is_listed else None
    if module is None or module_name == "__main__" or module.__file__ != file:
        spec = importlib.util.spec_from_file_location(module_name.strip("_"), file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return reduce(getattr, qualified_name.split("."), module)


def _main() -> None:
    request = json.load(sys.stdin)
    sys.path[:] = request["path"]
    jobs: dict[str, Callable[..., Any]] = {
        "adapter": _run_adapter_job,
        "doctor": _run_doctor_job,
        "pack": _run_pack_job,
    }
    with contextlib.redirect_stdout(sys.stderr):
        subject = object.__new__(_load_class(*request["class"]))
        getattr(subject, "__dict__", {}).update(pickle.loads(bytes.fromhex(request["state"])))
        sys.addaudithook(_handle_audit_event)
        output = jobs[request["job"]](subject, request)
    json.dump({"output": output, "effects": side_effects}, sys.stdout)


if __name__ == "__main__":
    _main()
