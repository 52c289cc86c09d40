"""Run a command in a network namespace with only loopback, if Linux permits creating one."""

import os
import shutil
import socket
import struct
import subprocess
import sys

_SET_INTERFACE_FLAGS, _INTERFACE_UP_FLAG = 0x8914, 0x1

if sys.argv[1] == "--inside":
    import fcntl

    with socket.socket() as control_socket:
        fcntl.ioctl(
            control_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP_FLAG)
        )
    sys.exit(subprocess.run(sys.argv[2:]).returncode)

unshare_command = [
    "unshare",
    "--net",
    *(["--map-root-user"] if os.name == "posix" and os.getuid() else []),
]
if (
    shutil.which("unshare")
    and not subprocess.run([*unshare_command, "true"], capture_output=True).returncode
):
    sys.exit(
        subprocess.run(
            [*unshare_command, sys.executable, __file__, "--inside", *sys.argv[1:]]
        ).returncode
    )
print("Network namespaces are unavailable: only the CLIs' settings keep them offline.", flush=True)
sys.exit(subprocess.run(sys.argv[1:]).returncode)
