"""Shared benchmark code: process measurement, sample repositories and environment isolation."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

AIDOKIT_PATH = str(Path(sys.executable).with_name("aidokit"))
# A child inherits its parent's peak memory, so a minimal interpreter spawns and measures it.
MEASUREMENT_SCRIPT = """
import os, sys
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print(f"\\n{status} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
"""


@dataclass
class BenchmarkCase:
    argv: list[str]
    cwd: Path
    stdin: str = ""
    expected_output: str | None = None
    """A substring that stdout must contain. None accepts any output, and "" requires none."""
    setup: Callable[[], object] = lambda: None
    cpu_seconds: list[float] = field(default_factory=list)
    peak_megabytes: float = 0

    def run(self) -> None:
        self.setup()
        argv = ["python3", "-I", "-S", "-c", MEASUREMENT_SCRIPT, *self.argv]
        result = subprocess.run(
            argv, cwd=self.cwd, input=self.stdin, capture_output=True, text=True
        )
        output, _, measurements = result.stdout.rstrip().rpartition("\n")
        status, seconds, max_rss = map(float, measurements.split())
        if status or (
            self.expected_output is not None
            and (self.expected_output not in output or (output and not self.expected_output))
        ):
            sys.exit(f"{self.argv[-1][:60]} gave an unexpected result:\n{output}\n{result.stderr}")
        self.cpu_seconds.append(seconds)
        self.peak_megabytes = max(
            self.peak_megabytes, max_rss / (2**20 if sys.platform == "darwin" else 2**10)
        )

    @property
    def cpu_ms(self) -> float:
        """The lower quartile of the rounds, without the first, which only warms the caches.

        Other processes only ever add CPU time, through shared cores and caches.
        """
        samples = sorted(self.cpu_seconds[1:] or self.cpu_seconds)
        return samples[len(samples) // 4] * 1000


def run_interleaved(round_count: int, *case_groups: dict[str, BenchmarkCase]) -> None:
    """Run each case of `case_groups` once per round, after one round that warms the caches.

    The groups alternate, so that corresponding cases run under the same load.
    """
    for _ in range(round_count + 1):
        for cases in itertools.zip_longest(*(group.values() for group in case_groups)):
            for case in filter(None, cases):
                case.run()


def compute_cpu_ratio(cases: list[BenchmarkCase], baselines: list[BenchmarkCase]) -> float:
    """Return the median over the rounds of the CPU time of `cases`, relative to `baselines`.

    They must have run interleaved. A ratio within one round cancels the machine's varying speed.
    """
    totals, baseline_totals = (
        map(sum, zip(*(case.cpu_seconds[1:] for case in group), strict=True))
        for group in (cases, baselines)
    )
    return statistics.median(a / b for a, b in zip(totals, baseline_totals, strict=True))


def run_shell(command: str, cwd: Path) -> None:
    subprocess.run(command, shell=True, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def create_repository(root: Path, file_count: int) -> Path:
    shutil.rmtree(root, ignore_errors=True)
    for name in (
        "src/app/main.py",
        *(f"lib/{index // 100}/{index}.txt" for index in range(file_count)),
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{name}\nx = 1\n")
    (root / "pyproject.toml").write_text('[project]\nname = "sample"\nversion = "1"\n')
    run_shell("git init -q && git add . && git commit -qm first", root)
    return root


def create_initialized_project(
    root: Path, file_count: int, *, should_start_task: bool = True, program: str = AIDOKIT_PATH
) -> Path:
    """Create a repository of `file_count` files, and call `initialize_project` on it."""
    create_repository(root, file_count)
    return initialize_project(root, should_start_task=should_start_task, program=program)


def initialize_project(root: Path, *, should_start_task: bool, program: str = AIDOKIT_PATH) -> Path:
    """Install the aidokit `program` in the repository `root`, with task T, scoped to src/app.

    With `should_start_task`, start the task, which creates the first checkpoint.
    """
    run_shell(f'"{program}" init --adapter claude-code --yes', root)
    run_shell(f'"{program}" task new T --id T --scope src/app --acceptance A', root)
    # Sleep, because git rereads every file whose mtime is not older than that of the index.
    run_shell("git add . && git commit -qm aidokit && sleep 1 && git status", root)
    if should_start_task:
        run_shell(f'"{program}" task start T', root)
    return root


def build_payload(root: Path, event: str, tool_input: dict[str, str]) -> str:
    tool = "Bash" if "command" in tool_input else "Write"
    call = {
        "tool_name": tool,
        "tool_input": tool_input,
        "tool_response": {"stdout": "", "stderr": ""},
    }
    return json.dumps({"hook_event_name": event, "session_id": "s", "cwd": str(root), **call})


def build_hook_case(
    root: Path, event: str, tool_input: dict[str, str], expected_output: str | None = ""
) -> BenchmarkCase:
    """Build a case that runs the registered hook command for `event`, as Claude Code does."""
    settings = json.loads((root / ".claude/settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    return BenchmarkCase(
        ["sh", "-c", command], root, build_payload(root, event, tool_input), expected_output
    )


def isolate_environment(directory: Path, peers_path: str = "") -> None:
    """Set HOME to `directory`, and PATH to a minimal set of programs plus `peers_path`.

    `python3` links directly to the interpreter, because the original PATH may have a slower shim.
    """
    (directory / "bin").mkdir()
    programs = {name: shutil.which(name) for name in ("git", "sh", "env", "sleep")}
    for name, program in {**programs, "python3": os.path.realpath(sys.executable)}.items():
        (directory / "bin" / name).symlink_to(program)
    (directory / ".gitconfig").write_text(
        "[user]\nname = B\nemail = b@example.invalid\n[gc]\nauto = 0\n"
    )
    os.environ.clear()
    os.environ.update(HOME=str(directory), PATH=f"{directory}/bin:{peers_path}", DO_NOT_TRACK="1")


def check_targets(targets: list[tuple[str, float, float]]) -> bool:
    """Print each `(name, value, limit)` of `targets`, and return whether all are within limit."""
    print()
    for name, value, limit in targets:
        print(f"{name:56}{value:8.2f}   at most {limit:<5g}{'' if value <= limit else 'MISSED'}")
    return all(value <= limit for _, value, limit in targets)
