"""Subprocess helpers that query a CLI's account status, with a timeout."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aidokit_core.headless.embedded_json import extract_json_objects
from aidokit_core.processes import start_process_group

QUERY_TIMEOUT_SECONDS = 20.0


def ask(
    argv: Sequence[str], root: Path, send: str = "", until: Callable[[str], bool] | None = None
) -> str:
    """Run `argv` in `root` with `send` as standard input, and return its standard output.

    The process is terminated after `QUERY_TIMEOUT_SECONDS`, or once `until(output)` is true.
    """
    env, deadline = {**os.environ, "PWD": str(root)}, time.monotonic() + QUERY_TIMEOUT_SECONDS
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        output_path = Path(directory, "output")
        with (
            output_path.open("wb") as file,
            start_process_group(
                argv, root, env, subprocess.PIPE, file, subprocess.DEVNULL
            ) as process,
        ):
            assert process.stdin is not None
            with contextlib.suppress(OSError):  # stdin stays open: a server exits on EOF
                process.stdin.write(send.encode())
            while process.poll() is None and time.monotonic() < deadline:
                if until and until(output_path.read_text("utf-8", "replace")):
                    break
                time.sleep(0.05)
        return output_path.read_text("utf-8", "replace")


def call(argv: Sequence[str], root: Path, requests: str, ids: Sequence[int]) -> list[Any]:
    """Send `requests` to the JSON-RPC server `argv`, and return the result for each of `ids`.

    An error response or a missing response yields an empty dict.
    """

    def parse_results(text: str) -> dict[Any, Any]:
        return {
            message.get("id"): message.get("result")
            for message in extract_json_objects(text)
            if "method" not in message
        }

    results_by_id = parse_results(
        ask(argv, root, requests, lambda text: parse_results(text).keys() >= set(ids))
    )
    return [results_by_id.get(request_id) or {} for request_id in ids]
