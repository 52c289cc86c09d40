"""Seeded random sequences of edits and commands never lose a line that the user wrote."""

import random

import pytest

ADAPTERS = ("claude-code", "codex", "copilot")
EDITED_PATHS = (
    "CLAUDE.md",
    "AGENTS.md",
    ".github/copilot-instructions.md",
    ".gitignore",
    ".mcp.json",
    ".aido/project.md",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/agents/builder.md",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".github/agents/builder.agent.md",
    ".github/mcp.json",
    ".agents/skills/scoping/SKILL.md",
)
CONFIG_PATHS = (".aido/adapter.md", ".aido/state.json")


class LifecycleSimulation:
    """Applies random user edits and aidokit commands to `repo`, reproducibly from `seed`."""

    def __init__(self, repo, seed):
        self.repo, self.random = repo, random.Random(seed)
        self.paths_by_user_line, self.release_number, self.log = {}, 0, []

    def transform_file(self, file):
        """Return `file` with one line or its hooks changed for this release, or None to drop it."""
        file_random = random.Random(f"{self.release_number}{file.path}")
        if file.kind == "entries":
            entries = [
                entry.model_copy(update={"value": {**entry.value, "r": self.release_number}})
                if entry.append and isinstance(entry.value, dict)
                else entry
                for entry in file.entries
            ]
            return file.model_copy(update={"entries": tuple(entries)})
        if file.path not in EDITED_PATHS or file.kind == "starter":
            return file
        lines = file.content.splitlines(keepends=True)
        lines[file_random.randrange(len(lines))] = f"# release {self.release_number}\n"
        is_dropped = file.kind == "file" and file_random.random() < 0.2
        return None if is_dropped else file.model_copy(update={"content": "".join(lines)})

    def insert_user_line(self):
        path = self.random.choice(EDITED_PATHS)
        content = (self.repo.root / path).read_bytes() if self.repo.has_path(path) else b""
        lines = content.splitlines(keepends=True)
        comment_prefix = "//" if path.endswith(".json") else "#"
        user_line = f"{comment_prefix} mine {len(self.paths_by_user_line)}.".encode()
        min_index = 1 if content.startswith(b"\xef\xbb\xbf") else 0
        index = self.random.randint(min_index, len(lines))
        separator = b"\n" if index and not lines[index - 1].endswith(b"\n") else b""
        self.repo.write_file(
            path, b"".join([*lines[:index], separator, user_line, b"\n", *lines[index:]])
        )
        self.paths_by_user_line[user_line] = path
        self.log.append(f"edit {path}:{index}")

    def run_command(self, command):
        result = self.repo.run_aidokit(*command.split(), "--yes")
        self.log.append(f"{command}: {result.exit_code} {result.stderr}")
        for line, path in self.paths_by_user_line.items():
            assert line in (self.repo.root / path).read_bytes(), (line, path, self.log)
        return result

    def run_step(self):
        for _ in range(4):
            self.insert_user_line()
        adapter = self.random.choice(ADAPTERS)
        if not self.repo.has_path(".aido/adapter.md"):
            self.run_command(f"init --adapter {adapter} --stack none").check_exit_code()
            return
        self.release_number += self.random.random() < 0.5
        config_text = "".join(map(self.repo.read_file, filter(self.repo.has_path, CONFIG_PATHS)))
        commands = [
            f"{'remove' if adapter in config_text else 'add'} adapter {adapter}",
            f"mcp {'remove' if 'context7' in config_text else 'add'} context7",
            "sync --apply",
        ]
        result = self.run_command(self.random.choice([*commands * 3, "uninstall"]))
        assert (
            result.exit_code in (0, 70)
            or "last adapter" in result.stderr
            or "stop" in result.stderr
        )


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_preserve_user_lines(customized_repo, simulate_upgrade, seed):
    simulation = LifecycleSimulation(customized_repo, seed)
    simulate_upgrade(simulation.transform_file)
    for _ in range(10):
        simulation.run_step()
    if customized_repo.has_path(".aido/adapter.md"):
        simulation.run_command("uninstall").check_exit_code()
    assert not customized_repo.has_path(".aido/watchdog")
