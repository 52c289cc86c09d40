"""Hold the code shared by the wrappers: Python scripts through which a shim starts its runner.

A wrapper requests detailed output from the runner, records it, and prints the usual output.
"""

RUN_WRAPPER_SCRIPT = (
    'exec "$aidokit_python" -I -S "$aidokit_directory/wrapper.py" "$aidokit_report" "$@"'
)

WRAPPER_PRELUDE = r'''
import json
import os
import re
import subprocess
import sys
import threading

REPORT_PATH, *ARGUMENTS = sys.argv[1:]
REQUEST_DIRECTORY = os.path.normpath(os.path.join(__file__, "..", ".."))
with open(os.path.join(REQUEST_DIRECTORY, "request.json")) as request_file:
    REQUEST = json.load(request_file)
SELECTED_PATHS = set(map(os.path.realpath, REQUEST["selectedPaths"] or ()))
END_MARKER = b"\0aidokit-end\n"


def write_record(**record):
    with open(REPORT_PATH, "ab") as file:
        file.write(json.dumps(record).encode() + b"\n")


def write_output(text, stream=sys.stdout):
    stream.buffer.write(text.encode("utf-8", "surrogateescape"))
    stream.flush()


def parse_json(line):
    """Return the JSON object in `line`, or an empty one."""
    try:
        return json.loads(line) if line.startswith("{") else {}
    except ValueError:
        return {}


def query_program(*argv):
    """Return the standard output of `argv`, or "" if it fails."""
    result = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL)
    return "" if result.returncode else os.fsdecode(result.stdout)


def run_unchanged(program):
    if os.name == "nt":
        sys.exit(subprocess.call([program, *ARGUMENTS]))
    os.execvp(program, [program, *ARGUMENTS])


def stream_program(argv, handle_line):
    """Run `argv`, pass each line of both output streams to `handle_line`, and return its status.

    A process that a test left running may hold the pipe open, so a marker ends the output.
    """
    read_end, write_end = os.pipe()
    env = dict(os.environ, AIDOKIT_IN_TEST=REQUEST_DIRECTORY)
    process = subprocess.Popen(argv, stdout=write_end, stderr=write_end, env=env, close_fds=False)
    waiter = threading.Thread(
        target=lambda: (process.wait(), os.write(write_end, END_MARKER)), daemon=True
    )
    waiter.start()
    for line in open(read_end, "rb", closefd=False):
        if line != END_MARKER:
            handle_line(line.removesuffix(END_MARKER).decode("utf-8", "surrogateescape"))
        if line.endswith(END_MARKER):
            return process.returncode if process.returncode >= 0 else 128 - process.returncode
'''
