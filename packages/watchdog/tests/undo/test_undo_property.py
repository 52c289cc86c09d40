"""Property test: in any interleaving of user and agent actions, undo loses no user line."""

import itertools
import os
import random

import pytest

from support.agent import InProcessAgent

SEED_COUNT = int(os.environ.get("AIDOKIT_JOURNAL_SEEDS", "8"))
STEP_COUNT = 24


class RandomSession:
    def __init__(self, repo, seed):
        self.repo, self.agent, self.random = repo, InProcessAgent(repo), random.Random(seed)
        self.counter = itertools.count()
        for file_name in "abc":
            repo.write_file(
                f"w/{file_name}", "".join(f"{file_name} {index}\n" for index in range(30))
            )
        repo.commit()
        repo.run_git("branch", "other")

    def choose_existing_path(self):
        file_names = sorted(path.name for path in (self.repo.root / "w").glob("*"))
        return f"w/{self.random.choice(file_names)}" if file_names else self.create_unique_path()

    def create_unique_path(self):
        (self.repo.root / "w").mkdir(exist_ok=True)
        return f"w/{next(self.counter)}"

    def build_text_with_new_line(self, path, author):
        lines = self.repo.read_file(path).splitlines(True) if self.repo.has_path(path) else []
        lines.insert(self.random.randint(0, len(lines)), f"{author} {next(self.counter)}\n")
        return "".join(lines)

    def read_user_lines(self):
        texts = (path.read_text() for path in (self.repo.root / "w").glob("*"))
        return {line for text in texts for line in text.splitlines() if line.startswith("person")}

    def edit_as_user(self):
        path = self.random.choice(
            [self.choose_existing_path, self.choose_existing_path, self.create_unique_path]
        )()
        self.repo.write_file(path, self.build_text_with_new_line(path, "person"))

    def commit_as_user(self):
        self.repo.commit()

    def switch_branch_as_user(self):
        self.repo.commit()
        self.repo.run_git("switch", "-q", self.random.choice(["main", "other"]))

    def stash_as_user_and_pop_as_agent(self):
        user_lines = self.read_user_lines()
        if "No local changes" not in self.repo.run_git("stash", "-u"):
            self.start_new_turn()
            self.agent.run_script("git stash pop -q; mkdir -p w; echo x >> w/popped")
            self.run_undo()
        assert self.read_user_lines() >= user_lines

    def start_new_turn(self):
        self.agent.end_turn()
        self.agent.send_prompt()

    def edit_as_agent(self):
        path = self.random.choice([self.choose_existing_path, self.create_unique_path])()
        self.agent.write_file(path, self.build_text_with_new_line(path, "agent"))

    def choose_nondestructive_script(self):
        path = self.choose_existing_path()
        return self.random.choice(
            [
                f"echo agent >> {path}",
                f"mv {path} {self.create_unique_path()}",
                f"git mv {path} {self.create_unique_path()}",
                "git add -A",
                "git add -A && git commit -q --amend --allow-empty -m agent",
                "git add -A && git commit -qm agent",
                f"git stash -q && echo agent > {self.create_unique_path()} && git stash pop -q",
            ]
        )

    def run_script_as_agent(self):
        self.agent.run_script(self.choose_nondestructive_script())

    def run_destructive_script_and_undo(self):
        self.start_new_turn()
        original_tree, path = self.repo.read_work_tree("w"), self.choose_existing_path()
        destructive_commands = [
            f"rm {path}",
            f"echo agent > {path}",
            "git checkout -q -- w",
            "rm -r w",
        ]
        destructive_commands += ["mv w v; ln -s v w", "rm -r w; echo agent > w"]
        destructive_commands += [
            "git reset -q --hard",
            "git clean -fdq w",
            "git stash -qu; git stash drop",
        ]
        self.agent.run_script(
            f"{self.random.choice(destructive_commands)}; mkdir -p w; echo x > w/mark"
        )
        self.repo.run_aidokit("undo", "--yes").check_exit_code()
        assert self.repo.read_work_tree("w") == original_tree

    def run_atomic_command(self, command):
        original_tree = self.repo.read_work_tree("w")
        process = self.repo.run_aidokit(command, "--yes", "--json")
        process.check_exit_code(1 if process.json["conflicts"] else 0)
        if process.json["conflicts"]:
            assert self.repo.read_work_tree("w") == original_tree
        return process.json

    def run_undo(self):
        user_lines = self.read_user_lines()
        result = self.run_atomic_command("undo")
        assert self.read_user_lines() >= user_lines
        if result["conflicts"]:
            return False
        return result["restore"] or result["remove"] or result["leave"]

    def run_undo_and_redo(self):
        original_tree = self.repo.read_work_tree("w")
        if self.run_undo():
            self.repo.run_aidokit("redo", "--yes").check_exit_code()
        assert self.repo.read_work_tree("w") == original_tree

    def edit_between_undo_and_redo(self):
        if self.run_undo():
            self.edit_as_user()
            user_lines = self.read_user_lines()
            self.run_atomic_command("redo")
            assert self.read_user_lines() >= user_lines


ACTION_WEIGHTS = {
    RandomSession.edit_as_user: 5,
    RandomSession.commit_as_user: 1,
    RandomSession.switch_branch_as_user: 1,
    RandomSession.stash_as_user_and_pop_as_agent: 1,
    RandomSession.start_new_turn: 2,
    RandomSession.edit_as_agent: 4,
    RandomSession.run_script_as_agent: 4,
    RandomSession.run_destructive_script_and_undo: 1,
    RandomSession.run_undo: 2,
    RandomSession.run_undo_and_redo: 2,
    RandomSession.edit_between_undo_and_redo: 1,
}


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_undo_loses_no_user_line_and_redo_restores_exact_bytes(project, seed):
    session = RandomSession(project, seed)
    for action in session.random.choices(
        list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()), k=STEP_COUNT
    ):
        print(action.__name__)
        action(session)
    while session.run_undo():
        pass
