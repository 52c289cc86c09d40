"""Run a real CLI interactively on a pseudo-terminal, and send it the user's keystrokes."""

import contextlib
import os
import re
import shutil
import signal
import struct
import subprocess
import threading
import time

# Responses to the cursor position and device attributes queries.
_TERMINAL_QUERY_RESPONSES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
_ESCAPE_SEQUENCE_PATTERN = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_].*?(\x07|\x1b\\)|.)|[^!-~]")


class Screen:
    def __init__(self, master_fd):
        self._master_fd, self._raw_output = master_fd, b""
        threading.Thread(target=self._read_output, daemon=True).start()

    def _read_output(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._master_fd, 65536):
                self._raw_output += chunk
                for query, response in _TERMINAL_QUERY_RESPONSES.items():
                    os.write(self._master_fd, response * chunk.count(query))

    @property
    def text(self):
        """The output so far, as printable ASCII without escape sequences or spaces.

        Spaces are removed because some CLIs move the cursor instead of printing them.
        """
        return _ESCAPE_SEQUENCE_PATTERN.sub("", self._raw_output.decode(errors="replace"))

    def wait_until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, self.text[-2500:]
            time.sleep(0.05)

    def wait_for_text(self, expected_text):
        self.wait_until(lambda: "".join(expected_text.split()) in self.text)

    def type_line(self, line):
        """Type `line` and Enter with delays between the writes.

        Without delays, a CLI treats the input as a paste, in which Enter does not submit.
        """
        for keys in (line[:1], line[1:], "\r"):
            time.sleep(0.7)
            os.write(self._master_fd, keys.encode())


@contextlib.contextmanager
def spawn_in_terminal(argv, cwd, env):
    import fcntl
    import pty
    import termios

    master_fd, slave_fd = pty.openpty()
    fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
    process = subprocess.Popen(
        [shutil.which(argv[0], path=env["PATH"]), *argv[1:]],
        cwd=cwd,
        env={**env, "TERM": "xterm-256color", "PWD": str(cwd)},
        start_new_session=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave_fd),
    )
    os.close(slave_fd)
    try:
        yield Screen(master_fd)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(master_fd)
