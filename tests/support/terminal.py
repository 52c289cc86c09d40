"""Run aidokit on a pseudo-terminal, with scripted user input for its prompts."""

import os
import subprocess
import sys

from support.repo import CommandResult


def run_in_terminal(repo, *arguments, keystrokes):
    import pty

    master_fd, slave_fd = pty.openpty()
    os.write(master_fd, keystrokes.encode())
    argv = [sys.executable, "-m", "aidokit", *arguments]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave_fd)
    with subprocess.Popen(argv, cwd=repo.root, **streams) as process:
        os.close(slave_fd)
        output = b""
        try:
            while chunk := os.read(master_fd, 4096):
                output += chunk
        except OSError:
            pass  # Linux raises EIO when the slave side is closed
    os.close(master_fd)
    return CommandResult(process.returncode, output.decode(), "")
