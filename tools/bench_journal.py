"""Benchmark the journal's CPU time and disk usage, also beside release 0.1.1. POSIX only.

Exits with 1 if a target is missed. The targets assume the default sizes.
"""

import argparse
import contextlib
import io
import itertools
import os
import random
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from aidokit_adapter_claude_code import dialect
from aidokit_watchdog import service
from aidokit_watchdog.hook import entry
from aidokit_watchdog.system.git import Git
from benchmark_support import (
    AIDOKIT_PATH,
    BenchmarkCase,
    build_hook_case,
    build_payload,
    check_targets,
    compute_cpu_ratio,
    create_initialized_project,
    create_repository,
    initialize_project,
    isolate_environment,
    run_interleaved,
    run_shell,
)

type Target = tuple[str, float, float]

SECTIONS = ("release", "checkpoints", "history", "bulk", "size")
RELEASE_COMMIT = "10a4ade"
EDITED_PATH = "src/app/main.py"
SCRIPT_TOOL_INPUT = {"command": "./generate"}
EDIT_TOOL_INPUT = {"file_path": EDITED_PATH, "content": ""}
TOOL_INPUTS = {
    "a read-only call": {"command": "git log --oneline | head -20"},
    "an edit": EDIT_TOOL_INPUT,
    "a script": SCRIPT_TOOL_INPUT,
}
_UNIQUE_COUNTER = itertools.count()


def measure_cpu_seconds(case: BenchmarkCase) -> float:
    case.run()
    return case.cpu_ms / 1000


def get_journal_directory(root: Path) -> Path:
    return Path(service.get_journal_directory(Git(str(root))))


def measure_journal_megabytes(root: Path) -> float:
    """Return the disk usage of the journal of `root`, counted in allocated blocks."""
    files = get_journal_directory(root).rglob("*")
    return sum(file.stat().st_blocks * 512 for file in files) / 1e6


def edit_file(root: Path) -> None:
    (root / EDITED_PATH).write_text(f"x = {next(_UNIQUE_COUNTER)}\n")


def send_event(root: Path, event: str, tool_input: dict[str, str]) -> None:
    """Run the hook for `event` in this process, unmeasured."""
    sys.stdin = io.TextIOWrapper(io.BytesIO(build_payload(root, event, tool_input).encode()))
    with contextlib.redirect_stdout(io.StringIO()):
        entry.run_hook(str(root), "claude-code", dialect, [])


def build_call_cases(root: Path, *call_names: str) -> dict[str, BenchmarkCase]:
    """Build the cases before and after each of `call_names`, which are keys of `TOOL_INPUTS`."""
    cases = {}
    for name in call_names:
        cases[f"before {name}"] = build_hook_case(root, "PreToolUse", TOOL_INPUTS[name])
        cases[f"after {name}"] = build_hook_case(root, "PostToolUse", TOOL_INPUTS[name])
        if name != "a read-only call":
            cases[f"after {name}"].setup = lambda: edit_file(root)
    return cases


def extract_release(directory: Path) -> str:
    """Extract `RELEASE_COMMIT` into `directory`, and return the path of its `aidokit` program."""
    argv = ["git", "-C", str(Path(__file__).parent.parent), "archive", RELEASE_COMMIT, "packages"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(argv))) as archive:
        archive.extractall(directory)
    python_path = os.pathsep.join(map(str, directory.glob("packages/*/src")))
    command = shlex.join(["env", f"PYTHONPATH={python_path}", AIDOKIT_PATH])
    program = directory / "aidokit"
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    return str(program)


def compare_with_release(directory: Path, round_count: int) -> list[Target]:
    """Measure both hooks of each call in `TOOL_INPUTS`, relative to those of `RELEASE_COMMIT`."""
    programs = {"current": AIDOKIT_PATH, "release": extract_release(directory / "release-source")}
    current_cases, release_cases = (
        build_call_cases(
            create_initialized_project(directory / name, 100, program=program), *TOOL_INPUTS
        )
        for name, program in programs.items()
    )
    # The limit is close to 1, so this comparison needs more rounds than the others.
    run_interleaved(round_count * 4, current_cases, release_cases)
    targets = []
    for name in TOOL_INPUTS:
        current, release = (
            [cases[f"before {name}"], cases[f"after {name}"]]
            for cases in (current_cases, release_cases)
        )
        current_ms, release_ms = (sum(case.cpu_ms for case in pair) for pair in (current, release))
        print(f"{name}: {current_ms:.1f} ms, and {release_ms:.1f} ms in release 0.1.1")
        targets.append((f"{name} / release 0.1.1", compute_cpu_ratio(current, release), 1.1))
    return targets


def create_large_project(root: Path, file_count: int, source: Path | None) -> Path:
    """Clone the repository `source`, or else generate `file_count` files, packed as in a clone."""
    if source:
        subprocess.run(["git", "clone", "-q", source, root], check=True)
        (root / EDITED_PATH).parent.mkdir(parents=True, exist_ok=True)
        edit_file(root)
    else:
        run_shell("git repack -adq", create_repository(root, file_count))
    with (root / ".gitignore").open("a") as file:
        file.write("\nnode_modules/\n")
    return initialize_project(root, should_start_task=False)


def create_node_modules(root: Path, file_count: int) -> None:
    for index in range(file_count):
        file = root / f"node_modules/package-{index // 20}/{index}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"module.exports = {index}\n")


def measure_checkpoints(root: Path, label: str, round_count: int) -> list[Target]:
    """Measure the first and later checkpoints of `root`, relative to one `git status`.

    A checkpoint's cost is that of a script's hook, less that of a read-only call's hook.
    """
    first_case = build_hook_case(root, "PreToolUse", SCRIPT_TOOL_INPUT)
    first_case.setup = lambda: shutil.rmtree(get_journal_directory(root), ignore_errors=True)
    first_status_case, status_case = (
        BenchmarkCase(["git", "--no-optional-locks", "status", "-s", "-uall"], root)
        for _ in range(2)
    )
    run_interleaved(min(round_count, 5), {"git status": first_status_case, "first": first_case})
    megabytes = measure_journal_megabytes(root)
    send_event(root, "PostToolUse", SCRIPT_TOOL_INPUT)
    cases = build_call_cases(root, "a read-only call", "a script")
    run_interleaved(round_count, {**cases, "git status": status_case})
    hook_ms, status_ms = cases["before a read-only call"].cpu_ms, status_case.cpu_ms
    first_ms = first_case.cpu_ms - hook_ms
    later_ms = max(case.cpu_ms for case in cases.values()) - hook_ms
    print(
        f"{label}: first checkpoint {first_ms:.0f} ms and {megabytes:.1f} MB, "
        f"later ones {later_ms:.0f} ms, git status {status_ms:.0f} ms"
    )
    return [
        (f"{label}: first checkpoint / git status", first_ms / first_status_case.cpu_ms, 5.0),
        (f"{label}: later checkpoint / git status", later_ms / status_ms, 1.3),
    ]


def record_turn(root: Path) -> None:
    send_event(root, "UserPromptSubmit", {})
    send_event(root, "PreToolUse", EDIT_TOOL_INPUT)
    edit_file(root)
    send_event(root, "PostToolUse", EDIT_TOOL_INPUT)
    send_event(root, "Stop", {})


def build_history_cases(root: Path, turn_count: int) -> dict[str, BenchmarkCase]:
    """Record `turn_count` turns in a new project, and build the cases that may read them."""
    create_initialized_project(root, 100, should_start_task=False)
    for _ in range(turn_count):
        record_turn(root)
    discard_input = {"command": f"git checkout -- {EDITED_PATH}"}
    return {
        "a prompt": build_hook_case(root, "UserPromptSubmit", {}, None),
        **build_call_cases(root, *TOOL_INPUTS),
        "before git checkout": build_hook_case(root, "PreToolUse", discard_input, None),
        "the end of a turn": build_hook_case(root, "Stop", {}, None),
        "status": BenchmarkCase([AIDOKIT_PATH, "status"], root),
        "log": BenchmarkCase([AIDOKIT_PATH, "log"], root),
        "undo": BenchmarkCase([AIDOKIT_PATH, "undo", "--yes"], root, expected_output="Done"),
    }


def compare_history_lengths(directory: Path, turn_count: int, round_count: int) -> list[Target]:
    """Measure the hooks and commands after `turn_count` turns, relative to a tenth of them."""
    short_cases, long_cases = (
        build_history_cases(directory / f"turns-{count}", count)
        for count in (turn_count // 10, turn_count)
    )
    run_interleaved(round_count, short_cases, long_cases)
    label = f"{turn_count:,} turns / {turn_count // 10:,}"
    return [
        (f"{label}: {name}", compute_cpu_ratio([case], [short_cases[name]]), 1.3)
        for name, case in long_cases.items()
    ]


def measure_bulk_change(directory: Path, file_count: int) -> tuple[float, float]:
    """Move and edit `file_count` files, and return the CPU seconds of the hook and of `undo`."""
    root = create_initialized_project(directory / f"moved-{file_count}", file_count)
    build_hook_case(root, "PreToolUse", SCRIPT_TOOL_INPUT).run()
    for file in (root / "lib").rename(root / "moved").rglob("*.txt"):
        file.write_text(file.read_text() + "y = 2\n")
    check_seconds = measure_cpu_seconds(
        build_hook_case(root, "PostToolUse", SCRIPT_TOOL_INPUT, "Out of scope")
    )
    undo_seconds = measure_cpu_seconds(
        BenchmarkCase([AIDOKIT_PATH, "undo", "--yes"], root, expected_output="Done")
    )
    if (root / "moved").exists() or len(list(root.glob("lib/*/*.txt"))) != file_count:
        sys.exit("undo did not restore all files to lib/")
    timings = f"{check_seconds:.2f} s to check, {undo_seconds:.2f} s to undo"
    print(f"{file_count:,} files moved and edited: {timings}")
    return check_seconds, undo_seconds


def measure_journal_growth(directory: Path, call_count: int) -> None:
    """Print the journal's size after `call_count` calls, alternating edits and scripts.

    Each call changes one line of a 10 kB file.
    """
    root, rng = (
        create_initialized_project(directory / "busy", 100, should_start_task=False),
        random.Random(0),
    )
    file_lines = [
        [f"value_{rng.random()} = {line_index}\n" for line_index in range(330)] for _ in range(50)
    ]
    for call_index in range(call_count):
        file_index = rng.randrange(len(file_lines))
        file_lines[file_index][rng.randrange(330)] = f"changed = {call_index}\n"
        name = f"src/app/{file_index}.py"
        tool_input = SCRIPT_TOOL_INPUT if call_index % 2 else {"file_path": name, "content": ""}
        send_event(root, "PreToolUse", tool_input)
        (root / name).write_text("".join(file_lines[file_index]))
        send_event(root, "PostToolUse", tool_input)
    print(f"the journal after {call_count:,} calls: {measure_journal_megabytes(root):.1f} MB")


def compare_bulk_changes(directory: Path, file_count: int) -> list[Target]:
    """Measure a change of `file_count` files, relative to one of a tenth of them."""
    small_timings = measure_bulk_change(directory, file_count // 10)
    large_timings = measure_bulk_change(directory, file_count)
    label = f"{file_count:,} files / {file_count // 10:,}"
    return [
        (f"checking {label}", large_timings[0] / small_timings[0], 12.0),
        (f"undoing {label}", large_timings[1] / small_timings[1], 12.0),
        (f"checking or undoing {file_count:,} files, seconds", max(large_timings), 10.0),
    ]


def compare_checkpoints(directory: Path, options: argparse.Namespace) -> list[Target]:
    """Measure the checkpoints of a large project, without and with an ignored `node_modules`."""
    root = create_large_project(directory / "large", options.files, options.repository)
    targets = measure_checkpoints(root, "large", options.rounds)
    create_node_modules(root, options.files // 2)
    return targets + measure_checkpoints(root, "with node_modules", options.rounds)


def run_benchmarks(directory: Path, options: argparse.Namespace) -> list[Target]:
    targets, sections = [], options.sections or SECTIONS
    if "release" in sections:
        targets += compare_with_release(directory, options.rounds)
    if "checkpoints" in sections:
        targets += compare_checkpoints(directory, options)
    if "history" in sections:
        targets += compare_history_lengths(directory, options.turns, options.rounds)
    if "bulk" in sections:
        targets += compare_bulk_changes(directory, options.files // 10)
    if "size" in sections:
        measure_journal_growth(directory, options.turns * 2 // 5)
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="default: all")
    parser.add_argument(
        "--repository",
        type=Path,
        default=os.environ.get("AIDOKIT_BENCH_REPOSITORY"),
        help="a real repository to clone as the large one (default: $AIDOKIT_BENCH_REPOSITORY)",
    )
    parser.add_argument("--files", type=int, default=100_000, help="files in the generated one")
    parser.add_argument("--turns", type=int, default=5_000, help="turns in the longer history")
    parser.add_argument("--rounds", type=int, default=15, help="measurements per case")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        scratch_directory = Path(temporary_directory).resolve()
        isolate_environment(scratch_directory)
        sys.exit(not check_targets(run_benchmarks(scratch_directory, options)))


if __name__ == "__main__":
    main()
