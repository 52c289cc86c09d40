"""Measure the CPU time and peak memory of aidokit and its peers, interleaved. POSIX only.

Usage: bench.py PEERS_PATH [ROUNDS]. Exits with 1 if a target is missed.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

from benchmark_support import (
    AIDOKIT_PATH,
    BenchmarkCase,
    build_hook_case,
    build_payload,
    check_targets,
    compute_cpu_ratio,
    create_initialized_project,
    create_repository,
    isolate_environment,
    run_interleaved,
    run_shell,
)

ROUND_COUNT = int(sys.argv[2]) if sys.argv[2:] else 15
LARGE_FILE_COUNT, LARGE_EVENT_COUNT = 100_000, 10_000
BASELINE_CASE_NAME = "python3 -I -S -c 'import json'"
_UNIQUE_COUNTER = itertools.count()


def build_hook_cases(
    root: Path, file_count: int, event_count: int, *, should_start_task: bool = True
) -> dict[str, BenchmarkCase]:
    create_initialized_project(root, file_count, should_start_task=should_start_task)
    event_record = {
        "at": "2026-01-01T00:00:00Z",
        "kind": "before",
        "task": "T",
        "command": "pytest -q",
    }
    (root / "agent-artifacts/monitoring").mkdir(parents=True, exist_ok=True)
    (root / "agent-artifacts/monitoring/events.jsonl").write_text(
        f"{json.dumps(event_record)}\n" * event_count
    )
    edit_input = {"file_path": "src/app/main.py", "content": ""}

    def build_call_cases(
        tool_input: dict[str, str], *, is_write: bool
    ) -> tuple[BenchmarkCase, BenchmarkCase]:
        """Build the pre-call and post-call cases of one tool call, in execution order."""
        post_call_case = build_hook_case(root, "PostToolUse", tool_input)
        if is_write:
            post_call_case.setup = lambda: (root / edit_input["file_path"]).write_text(
                f"x = {next(_UNIQUE_COUNTER)}\n"
            )
        return build_hook_case(root, "PreToolUse", tool_input), post_call_case

    cases = {}
    for name, tool_input, is_write in (
        ("a read-only command", {"command": "git log --oneline | head -20"}, False),
        ("an edit", edit_input, True),
        ("a script", {"command": "./generate 2>&1 | tail -20"}, True),
    ):
        cases[f"before {name}"], cases[f"after {name}"] = build_call_cases(
            tool_input, is_write=is_write
        )
    first_edit_case = build_hook_case(root, "PreToolUse", edit_input)

    def select_new_file() -> None:
        tool_input = {"file_path": f"src/app/{next(_UNIQUE_COUNTER)}.py", "content": ""}
        first_edit_case.stdin = build_payload(root, "PreToolUse", tool_input)

    first_edit_case.setup = select_new_file
    out_of_scope_input = {"file_path": "x.py", "content": ""}
    return {
        **cases,
        "before a file's first edit": first_edit_case,
        "before an out-of-scope edit": build_hook_case(
            root, "PreToolUse", out_of_scope_input, "deny"
        ),
        "git status": BenchmarkCase(
            ["git", "--no-optional-locks", "status", "--porcelain", "-uall"], root
        ),
    }


def is_ordinary_case(name: str) -> bool:
    """Return whether the case `name` is a hook that takes no checkpoint of the work tree."""
    return name.endswith(("an edit", "a read-only command"))


def run_benchmarks(directory: Path) -> dict[str, BenchmarkCase]:
    small_cases = build_hook_cases(directory / "small", 100, 0)
    large_cases = build_hook_cases(directory / "large", LARGE_FILE_COUNT, LARGE_EVENT_COUNT)
    no_checkpoint_cases = build_hook_cases(directory / "off", 100, 0, should_start_task=False)
    (directory / "off/.aido/policy.json").write_text('{"checkpoints": false}')
    fresh_repository = create_repository(directory / "fresh", 10)

    def build_installer_case(*argv: str) -> BenchmarkCase:
        return BenchmarkCase(
            list(argv),
            fresh_repository,
            setup=lambda: run_shell("git clean -fdxq", fresh_repository),
        )

    read_only_payload = small_cases["before a read-only command"].stdin
    cases = {
        BASELINE_CASE_NAME: BenchmarkCase(["python3", "-I", "-S", "-c", "import json"], directory),
        "cc-safety-net hook": BenchmarkCase(
            ["cc-safety-net", "hook", "-cc"], directory / "small", read_only_payload
        ),
        **small_cases,
        **{f"large: {name}": case for name, case in large_cases.items()},
        **{
            f"off: {name}": case
            for name, case in no_checkpoint_cases.items()
            if name.endswith("a script")
        },
        "aidokit --version": BenchmarkCase(
            [AIDOKIT_PATH, "--version"], directory, expected_output="aidokit"
        ),
        "aidokit init": build_installer_case(
            AIDOKIT_PATH, "init", "--adapter", "claude-code,codex,copilot", "-y"
        ),
        "openspec init": build_installer_case(
            "openspec", "init", "--tools", "claude,codex,github-copilot"
        ),
    }
    # A slow case evicts the CPU's caches, which would distort the hook that follows it.
    ordinary_cases = {name: case for name, case in cases.items() if is_ordinary_case(name)}
    baseline_cases = {BASELINE_CASE_NAME: cases[BASELINE_CASE_NAME]}
    run_interleaved(ROUND_COUNT * 4, ordinary_cases, baseline_cases)
    other_names = cases.keys() - ordinary_cases.keys() - baseline_cases.keys()
    run_interleaved(ROUND_COUNT, {name: cases[name] for name in cases if name in other_names})
    return cases


def report_results(cases: dict[str, BenchmarkCase]) -> bool:
    cpu_ms = {name: case.cpu_ms for name, case in cases.items()}
    large_size = f"{LARGE_FILE_COUNT:,} files, {LARGE_EVENT_COUNT:,} events"
    rounds = f"{ROUND_COUNT} rounds, or {ROUND_COUNT * 4} for a read-only command or an edit"
    print(f"Lower quartile of {rounds}. Large: {large_size}.\n")
    print(f"{'':38}{'CPU ms':>8}{'x base':>9}{'peak MB':>9}")
    for name, case in cases.items():
        baseline_ratio = cpu_ms[name] / cpu_ms[BASELINE_CASE_NAME]
        print(f"{name:38}{cpu_ms[name]:8.1f}{baseline_ratio:9.2f}{case.peak_megabytes:9.1f}")
    common_case_names = list(filter(is_ordinary_case, cases))
    max_cpu_ms = max(cpu_ms[name] for name in common_case_names)

    def compute_ratio(name: str, baseline_name: str) -> float:
        return compute_cpu_ratio([cases[name]], [cases[baseline_name]])

    def compute_checkpoint_ms(prefix: str) -> float:
        """Return the CPU time that checkpoints add to a script's hook.

        The baseline is the same hook with `"checkpoints": false`. `prefix` selects the project.
        """
        names = ("before a script", "after a script")
        return max(cpu_ms[prefix + name] - cpu_ms[f"off: {name}"] for name in names)

    # In a small repository, `git status` costs little more than starting a process. The rest of a
    # checkpoint (imports, reading and writing state) is a fixed cost in Python, so its limit is
    # relative to the interpreter's start-up.
    fixed_checkpoint_ms = compute_checkpoint_ms("") - cpu_ms["git status"]
    large_checkpoint_ratio = compute_checkpoint_ms("large: ") / cpu_ms["large: git status"]
    small_case_names = [name for name in common_case_names if not name.startswith("large")]
    return check_targets(
        [
            (
                "read-only command or edit / import json",
                max(compute_ratio(name, BASELINE_CASE_NAME) for name in common_case_names),
                1.3,  # unlike the baseline, a hook starts a shell, and an edit writes the journal
            ),
            ("command or edit / cc-safety-net", max_cpu_ms / cpu_ms["cc-safety-net hook"], 0.5),
            (
                "command or edit, MB",
                max(cases[name].peak_megabytes for name in common_case_names),
                25,
            ),
            (
                "command or edit, large / small",
                max(compute_ratio(f"large: {name}", name) for name in small_case_names),
                1.15,
            ),
            (
                "checkpoint less git status / import json",
                fixed_checkpoint_ms / cpu_ms[BASELINE_CASE_NAME],
                0.5,
            ),
            ("large: checkpoint / git status", large_checkpoint_ratio, 1.3),
            ("aidokit init / openspec init", compute_ratio("aidokit init", "openspec init"), 0.7),
            ("aidokit --version, ms", cpu_ms["aidokit --version"], 100),
        ]
    )


with tempfile.TemporaryDirectory() as temporary_directory:
    isolate_environment(Path(temporary_directory).resolve(), sys.argv[1])
    sys.exit(not report_results(run_benchmarks(Path(temporary_directory).resolve())))
