"""Benchmark a handoff from a 100 MB transcript against one parse of that file. POSIX only.

Usage: bench_handoff.py [ROUNDS]. Exits with 1 if a target is missed.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

ROUND_COUNT = int(sys.argv[1]) if sys.argv[1:] else 7
AIDOKIT_PATH = str(Path(sys.executable).with_name("aidokit"))
TRANSCRIPT_BYTES = 100_000_000
FINAL_MESSAGE = "These are the last whole words."
PARSE_ROWS_SCRIPT = """
import json, sys
for line in open(sys.argv[1], "rb"):
    try:
        json.loads(line)
    except ValueError:
        print("truncated")
"""
FILLER_TEXT = "the retry test reads a token from its config and fails when the key is missing, so"


def generate_rows(cwd: Path) -> Iterator[dict[str, object]]:
    """Yield Claude Code transcript rows endlessly: per turn, a prompt, six calls and a response."""
    rng, timestamps = random.Random(1), iter(range(1_700_000_000, 1_800_000_000))
    corpus = " ".join(rng.choices([*FILLER_TEXT.split(), "\n", '"é"'], k=20_000))

    def sample_text(mean_length: int) -> str:
        start = rng.randrange(len(corpus) // 2)
        return corpus[start : start + 1 + int(rng.expovariate(1 / mean_length))]

    def build_row(kind: str, **fields: object) -> dict[str, object]:
        timestamp = datetime.fromtimestamp(next(timestamps), UTC).isoformat()
        ids = {name: f"{rng.getrandbits(144):x}" for name in ("uuid", "parentUuid", "sessionId")}
        return {"type": kind, **fields, **ids, "timestamp": timestamp, "cwd": str(cwd)}

    def build_message(role: str, **part: object) -> dict[str, object]:
        return build_row(role, message={"role": role, "content": [part]})

    while True:
        yield build_message("user", type="text", text=sample_text(200))
        for _ in range(6):
            yield build_message(
                "assistant", type="tool_use", id="t", input={"command": sample_text(300)}
            )
            yield build_message(
                "user", tool_use_id="t", type="tool_result", content=sample_text(4000)
            )
            yield build_row(f"unknown-{rng.randrange(9)}", data=[sample_text(200), {"n": 1}])
        yield build_message("assistant", type="text", text=sample_text(1000))


def write_transcript(path: Path, cwd: Path, min_bytes: int) -> None:
    with path.open("wb") as file:
        for row in generate_rows(cwd):
            is_last = file.tell() > min_bytes and row["type"] == "user"
            if is_last:
                row["message"] = {"role": "user", "content": FINAL_MESSAGE}
            line = json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode()
            file.write(line + b"\n")
            if is_last:
                file.write(line[: len(line) // 2])
                return


def create_project(directory: Path, min_bytes: int) -> tuple[Path, Path]:
    root = directory / f"project{min_bytes}x"
    root.mkdir()
    init_command = f'"{AIDOKIT_PATH}" init --adapter claude-code,codex --yes --allow-unverified'
    subprocess.run(
        f"git init -q && {init_command}", shell=True, cwd=root, check=True, capture_output=True
    )
    transcript = directory / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(root)) / "s.jsonl"
    transcript.parent.mkdir(parents=True)
    write_transcript(transcript, root, min_bytes)
    return root, transcript


def measure_process(argv: list[str], cwd: Path, expected_output: str) -> tuple[float, float]:
    """Run `argv` in `cwd`, and return its CPU seconds and peak megabytes."""
    shutil.rmtree(cwd / ".aido/run/handoff", ignore_errors=True)
    with subprocess.Popen(argv, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status or expected_output not in output:
        sys.exit(f"{argv[1]} failed or did not print {expected_output!r}:\n{output}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return usage.ru_utime + usage.ru_stime, kilobytes * 1024 / 1e6


def main(directory: Path) -> bool:
    (directory / "bin").mkdir()
    for name, program in {"git": shutil.which("git"), "python3": sys.executable}.items():
        (directory / "bin" / name).symlink_to(os.path.realpath(program or name))
    os.environ.clear()
    os.environ.update(HOME=str(directory), PATH=str(directory / "bin"))
    small_root, small_transcript = create_project(directory, 1)
    large_root, large_transcript = create_project(directory, TRANSCRIPT_BYTES)
    parse_argv = [sys.executable, "-c", PARSE_ROWS_SCRIPT]
    handoff_argv = [AIDOKIT_PATH, "handoff", "codex", "--yes", "--json"]
    cases = {
        "parse every row, 1 turn": ([*parse_argv, str(small_transcript)], small_root, "truncated"),
        "parse every row, 100 MB": ([*parse_argv, str(large_transcript)], large_root, "truncated"),
        "aidokit handoff, 1 turn": (handoff_argv, small_root, FINAL_MESSAGE),
        "aidokit handoff, 100 MB": (handoff_argv, large_root, FINAL_MESSAGE),
    }
    rounds = [[measure_process(*case) for case in cases.values()] for _ in range(ROUND_COUNT + 1)]
    del rounds[0]  # the first round only warms the caches
    cpu_seconds = [
        statistics.median(seconds for seconds, _ in case) for case in zip(*rounds, strict=True)
    ]
    peak_megabytes = [max(megabytes for _, megabytes in case) for case in zip(*rounds, strict=True)]
    print(f"Median of {ROUND_COUNT} rounds.\n\n{'':38}{'CPU ms':>8}{'peak MB':>9}")
    for name, seconds, megabytes in zip(cases, cpu_seconds, peak_megabytes, strict=True):
        print(f"{name:38}{seconds * 1000:8.0f}{megabytes:9.1f}")
    targets = [
        (
            "handoff / one read, less start-up",
            (cpu_seconds[3] - cpu_seconds[2]) / (cpu_seconds[1] - cpu_seconds[0]),
            1.5,
        ),
        ("handoff, MB", peak_megabytes[3], 100),
    ]
    print()
    for name, value, limit in targets:
        print(f"{name:38}{value:8.2f}   at most {limit:<5g}{'' if value <= limit else 'MISSED'}")
    return all(value <= limit for _, value, limit in targets)


with tempfile.TemporaryDirectory() as temporary_directory:
    sys.exit(not main(Path(temporary_directory).resolve()))
