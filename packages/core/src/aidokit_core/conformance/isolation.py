"""Execution of an adapter or a pack in subprocesses that differ in hash seed, root, home and OS."""

import json
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aidokit_core.processes import run_group
from aidokit_core.static_checks.fixtures import SECRET_VARIABLE
from aidokit_core.static_checks.source_checks import find_source_file

_CHILD_SCRIPT_PATH = Path(__file__).with_name("sandboxed_child.py")
_CHILD_MARKER_VARIABLE = "AIDOKIT_CONFORMANCE_CHILD"


def run_in_subprocesses(
    subject: object, job: str, methods: Sequence[str], directory: Path, processes: int = 3
) -> list[dict[str, Any]]:
    """Run `job` on `subject` in `processes` subprocesses, with their homes under `directory`.

    `job` names a job of `sandboxed_child`. Each result has the keys `output` and `effects`.
    """
    subject_class = type(subject)
    source_file = find_source_file(subject_class)
    if source_file is None or "<locals>" in subject_class.__qualname__:
        raise TypeError(
            f"another process cannot load {subject_class.__name__}: define it at module level"
        )
    if _CHILD_MARKER_VARIABLE in os.environ:
        raise RuntimeError("the module runs the harness at import time; guard that call")
    request = {
        "path": [os.path.abspath(entry) for entry in sys.path],
        "class": [subject_class.__module__, str(source_file), subject_class.__qualname__],
        "state": pickle.dumps(getattr(subject, "__dict__", {})).hex(),
        "job": job,
        "methods": methods,
    }

    def run_child(seed: int, platform: str) -> dict[str, Any]:
        home = directory / f"{job} on {platform}"
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        # The PATH is empty, so that no agent CLI on this machine is started.
        env = dict.fromkeys(("HOME", "USERPROFILE", "PATH"), str(home))
        env |= dict.fromkeys(("TMPDIR", "TEMP"), str(home / "tmp"))
        env |= {"PYTHONHASHSEED": str(seed), "USER": platform, SECRET_VARIABLE: f"secret-{seed}"}
        env |= {_CHILD_MARKER_VARIABLE: "1", "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
        argv = [sys.executable, "-B", "-P", str(_CHILD_SCRIPT_PATH)]
        result = run_group(
            argv, home, env, stdin=json.dumps({**request, "os": platform}), seconds=120
        )
        if result.exit_status != 0:
            last_line = result.stderr.strip().rpartition("\n")[2] or "it timed out"
            raise RuntimeError(f"in another process: {last_line}")
        child_result: dict[str, Any] = json.loads(result.stdout)
        return child_result

    with ThreadPoolExecutor() as pool:
        return list(pool.map(run_child, range(1, processes + 1), ("linux", "win32", "darwin")))


def find_output_differences(results: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Yield a message for each output in `results` that differs from the first process's."""
    first_output = results[0]["output"]
    for output in (result["output"] for result in results[1:]):
        names = (
            name
            for name in {**first_output, **output}
            if first_output.get(name) != output.get(name)
        )
        yield from (f"{name} differs" for name in names)
