"""Seeded property tests of the shell analysis. Only `ScriptGenerator` output is executed."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.shell import analyze_command
from aidokit_watchdog.shell.programs.registry import HANDLER_REGISTRY

CORPUS_COMMANDS = [
    json.loads(line)["command"]
    for case_file in sorted((Path(__file__).parents[1] / "cases").glob("*.jsonl"))
    for line in case_file.read_text().splitlines()
    if '"tool"' not in line
] + (Path(__file__).parents[1] / "cases/no_task.txt").read_text("utf-8").splitlines()
MUTATION_FRAGMENTS = [
    *"'\"`\\(){}[]<>|&;$*?~#=!-/,.\n\t\0 \u00b2\u00e9\ud800\U00100000",
    *["$(", "${", "<<", "$((", "))", " -- ", " '' ", " {} ", " $X ", "done", "esac", " in ", "@("],
]
CORPUS_TOKENS = sorted(
    {
        token
        for command in CORPUS_COMMANDS
        for token in command.split()
        if not set(token) & set("'\"`()")
    }
)
BASH_PATH = shutil.which("bash", path=os.defpath)


def generate_fuzzed_command(rng):
    """Return a registered program with random arguments, or a randomly mutated corpus command."""
    if rng.random() < 0.3:
        program = rng.choice(sorted(HANDLER_REGISTRY)).replace("/", " ")
        arguments = rng.choices([*CORPUS_TOKENS, *["''", "$X", "-"] * 40], k=rng.randrange(5))
        return " ".join([program, *arguments])
    text = rng.choice(CORPUS_COMMANDS)
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(len(text) + 1)
        fragment = rng.choice(
            [
                "",
                rng.choice(MUTATION_FRAGMENTS),
                rng.choice(MUTATION_FRAGMENTS),
                rng.choice(CORPUS_COMMANDS),
            ]
        )
        text = text[:offset] + fragment + text[offset + rng.choice([0, 0, 1, 5, 500]) :]
    return text


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_powershell", [False, True])
def test_analysis_invariants_hold_for_fuzzed_commands(shell_project, seed, is_powershell):
    rng = random.Random(seed)
    for _ in range(1500):
        command = generate_fuzzed_command(rng)
        try:
            analysis = shell_project.analyze(command, powershell=is_powershell)
        except AidokitError as error:
            assert error.code == "INPUT_TOO_LARGE", command
            continue
        assert all(analysis.commands), command
        has_effects = bool(analysis.changes or analysis.destructive_effects)
        assert not (analysis.is_read_only and has_effects), command
        for change in analysis.changes:
            assert os.path.isabs(change.path), command
            assert change.path == os.path.normpath(change.path).replace(os.sep, "/"), command
            if change.selects:
                assert change.selects(f"{shell_project.root}/src/app/main.py") in (True, False)
            if change.preview:
                assert isinstance(change.preview('version = "1"\n'), str | None)


class ScriptGenerator:
    """Generate random bash scripts that only create files under their working directory."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.path_count = 0

    def generate_path(self):
        """Return a shell word that expands to a unique file path."""
        self.path_count += 1
        index = self.path_count
        return self.rng.choice(
            [
                f"f{index}",
                f"'f {index}'",
                f'"f>{index}"',
                f"f\\;{index}",
                f"f'$'\"{index}\"",
                f"./d/../f{index}",
                f"d/f{index}",
                f"$V{{}}{index}",
                f'"${{W}}{index}"',
                f"${{NONE:-g}}{index}",
                f"$'f\\t{index}'",
                f'"$PWD"/f{index}',
                f"$(echo f{index})",
                f"`echo f{index}`",
                f"${{P%.*}}{index}",
                f"f#{index}",
                f"${{P##*/}}{index}",
                f'"$(dirname $P)/f{index}"',
                f"${{P/x/y}}{index}",
                f"~/f{index}",
            ]
        )

    def generate_simple_command(self):
        first, second = self.generate_path(), self.generate_path()
        return self.rng.choice(
            [
                f"echo x > {first}",
                f"echo x >>{first} 2>{second}",
                f">{first} printf x",
                f": &> {first}",
                f"touch {first} {second}",
                f"touch -- {first}{{1,2}}",
                f"echo x | tee {first} {second} >/dev/null",
                f"cp seed {first}",
                f"sort -o {first} seed",
                f"env A=1 touch {first}",
                f"ln -s seed {first}",
                f"echo {first} '> no' \\> no",
                f"echo x >&2 # > {first}\n:",
                f"[[ a > {first} ]] || :",
                f"cat <<'E' > {first}\n$(touch no) > no\nE\n:",
                f"cat <<E\n$(touch {first})\nE\n:",
                f'X={first}; touch "$X"',
                f'A=({first} {second}); touch "${{A[@]}}"',
                "echo $((2 > 1))",
                f'for i in {first} {second}; do touch "$i"; done',
                f'w() {{ touch "$2"; }}; w {first} {second}',
                f"sh -c 'touch \"$1\"' _ {first}",
                f"printf '%s\\0' {first} {second} | xargs -0 touch",
                *(f'for s in se*; do cp "$s" {first}.$s; done', f"touch {first} \\\n {second}"),
                f'echo {first} | while read -r l; do touch "$l"; done',
            ]
        )

    def generate_command(self, depth):
        """Return a compound command with `depth` levels of nesting."""
        if not depth:
            return self.generate_simple_command()
        first, second = self.generate_command(depth - 1), self.generate_command(depth - 1)
        quoted_first = "'" + first.replace("'", "'\\''") + "'"
        return self.rng.choice(
            [
                f"{first}; {second}",
                f"{first}\n{second}",
                f"{first} && {second}",
                f"( {first} ); {second}",
                f"{{ {first}; }} 2>&1",
                f"if true; then {first}; fi",
                f"case x in y) :;; x) {first};; esac",
                f"eval {quoted_first}",
                f"bash -c {quoted_first}",
                f': "$( {first} )"',
                f"( cd d; {first} ); {second}",
                f"( V=u; {first} )",
                f"cd d; {first}; cd ..; {second}",
                f"{{ {first}; }} | cat",
                f"false || {{ {first}; }}",
            ]
        )


@pytest.mark.skipif(not BASH_PATH or os.name == "nt", reason="requires bash")
@pytest.mark.parametrize("seed", range(120))
def test_predicted_writes_match_bash_execution(tmp_path, seed):
    working_directory = tmp_path.resolve() / "start"
    (working_directory / "d/d/d/d/d").mkdir(parents=True)
    for depth in range(5):
        (working_directory / ("d/" * depth) / "seed").write_text("x\n")
    env = {
        "PATH": os.defpath,
        "HOME": str(working_directory),
        "V": "v",
        "W": "w w",
        "P": "d/x.tar.gz",
    }
    script = ScriptGenerator(seed).generate_command(3)
    original_paths = set(tmp_path.resolve().rglob("*"))
    predicted_paths = {
        change.path for change in analyze_command(script, str(working_directory), env).changes
    }
    subprocess.run(
        [BASH_PATH, "-c", script], cwd=working_directory, env=env, capture_output=True, timeout=30
    )
    written_paths = set(tmp_path.resolve().rglob("*")) - original_paths
    assert predicted_paths == set(map(str, written_paths)), script
