"""Run a short-lived program and capture its output."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

_CHUNK_BYTES = 65536


def run_process(
    argv: Sequence[str], env: Mapping[str, str], stdin: bytes = b""
) -> tuple[int, bytes, bytes]:
    """Run `argv` with `env` and `stdin`, and return its exit status, stdout and stderr.

    The program runs in its own process group, so that Ctrl-C cannot interrupt it mid-write.
    """
    if sys.platform == "win32":
        import subprocess

        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        result = subprocess.run(
            argv, input=stdin, capture_output=True, env=env, creationflags=flags
        )
        return result.returncode, result.stdout, result.stderr
    # Importing subprocess costs several times what most git calls do.
    child_stdin, stdin_fd = os.pipe()
    stdout_fd, child_stdout = os.pipe()
    stderr_fd, child_stderr = os.pipe()
    child_fds = (child_stdin, child_stdout, child_stderr)
    actions = [(os.POSIX_SPAWN_DUP2, fd, target_fd) for target_fd, fd in enumerate(child_fds)]
    try:
        pid = os.posix_spawnp(argv[0], list(argv), env, file_actions=actions, setpgroup=0)
    except OSError:
        for fd in (stdin_fd, stdout_fd, stderr_fd):
            os.close(fd)
        raise
    finally:
        for fd in child_fds:
            os.close(fd)
    outputs = _communicate_with_child(stdin_fd, stdin, (stdout_fd, stderr_fd))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), outputs[0], outputs[1]


def _communicate_with_child(
    stdin_fd: int, stdin: bytes, output_fds: tuple[int, ...]
) -> list[bytes]:
    """Write `stdin` to `stdin_fd`, and return the data read from each of `output_fds`.

    Reads and writes are interleaved, because either process blocks when its pipe is full.
    """
    import select

    os.set_blocking(stdin_fd, False)
    chunks: dict[int, list[bytes]] = {output_fd: [] for output_fd in output_fds}
    pending_input, open_fds, poller = memoryview(stdin), {stdin_fd, *output_fds}, select.poll()
    for fd in open_fds:
        poller.register(fd, select.POLLOUT if fd == stdin_fd else select.POLLIN)
    while open_fds:
        for fd, _ in poller.poll():
            if fd == stdin_fd:
                try:
                    pending_input = pending_input[
                        os.write(stdin_fd, pending_input[:_CHUNK_BYTES]) :
                    ]
                except BrokenPipeError:
                    pending_input = pending_input[:0]
                is_done = not pending_input
            else:
                chunks[fd].append(os.read(fd, _CHUNK_BYTES))
                is_done = not chunks[fd][-1]
            if is_done:
                poller.unregister(fd)
                open_fds.remove(fd)
                os.close(fd)
    return [b"".join(chunks[output_fd]) for output_fd in output_fds]
