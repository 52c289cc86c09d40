"""Stateful property test: every version that existed at a checkpoint can be restored.

The user also edits during open calls, calls are declined or interrupted, two sessions overlap, and
ignored files, stashes, branches and worktrees change.
"""

import itertools
import os
import random
from collections import defaultdict

import pytest

from support.agent import InProcessAgent
from support.repo import Repo

SEED_COUNT = int(os.environ.get("AIDOKIT_JOURNAL_SEEDS", "3"))
STEP_COUNT = 30
PATHS = ("w/a", "w/b", "w/c", "w/new", "w/.env", "w/notes/todo")
TRACKED_PATHS = PATHS[:3]


class CheckoutModel:
    """A checkout, its two agent sessions, and the contents that its checkpoints must have seen."""

    def __init__(self, repo):
        self.repo = repo
        self.agents = [InProcessAgent(repo, session) for session in ("one", "two")]
        self.open_calls = []
        self.contents_by_path = defaultdict(set)
        self.observe_checkpoint()

    def read_files(self):
        return {path: self.repo.read_file(path) for path in PATHS if self.repo.has_path(path)}

    def observe_checkpoint(self):
        """Run a script's hooks, which take a checkpoint, and add each file to the model."""
        InProcessAgent(self.repo, "observer").begin_call("Bash", command="./noop")()
        self.record_contents()

    def record_contents(self):
        for path, content in self.read_files().items():
            self.contents_by_path[path].add(content)

    def assert_versions_are_restorable(self):
        for path, expected_contents in self.contents_by_path.items():
            restored_contents = {self.read_files().get(path)}
            if expected_contents <= restored_contents:
                continue
            versions = self.repo.run_aidokit("log", path, "--all", "--json").json["versions"]
            for version in versions:
                arguments = ("restore", path, "--at", version["checkpoint"], "--yes")
                self.repo.run_aidokit(*arguments).check_exit_code()
                restored_contents.add(self.read_files().get(path))
            assert expected_contents <= restored_contents, path


class StateMachine:
    """Random actions of the user and the agents in a checkout and a linked worktree."""

    def __init__(self, repo, seed):
        self.random, self.counter = random.Random(seed), itertools.count()
        repo.write_file(".gitignore", repo.read_file(".gitignore") + ".env\nnotes/\n")
        for path in (*TRACKED_PATHS, *PATHS[-2:]):
            repo.write_file(path, "".join(f"{path} {index}\n" for index in range(12)))
        repo.commit()
        repo.run_git("branch", "other")
        self.checkouts = [CheckoutModel(repo)]
        self.checkout = self.checkouts[0]

    @property
    def repo(self):
        return self.checkout.repo

    def choose_agent(self):
        return self.random.choice(self.checkout.agents)

    def build_edit(self, author):
        """Return a random path, and its text with a new line by `author`."""
        path = self.random.choice(PATHS)
        lines = self.checkout.read_files().get(path, "").splitlines(True)
        lines.insert(self.random.randint(0, len(lines)), f"{author} {next(self.counter)}\n")
        return path, "".join(lines)

    def choose_git_command(self):
        return self.random.choice(
            [
                "git add -A && git commit -qm work",
                "git stash -qu",
                "git stash pop -q",
                "git stash apply -q && git stash drop -q",
                "git checkout -qf other",
                "git checkout -q main",
                "git reset -q --hard",
                "git clean -fdxq w",
            ]
        )

    def edit_as_user(self):
        self.repo.write_file(*self.build_edit("user"))

    def run_git_as_user(self):
        self.repo.run_shell(self.choose_git_command())

    def edit_as_agent(self):
        self.choose_agent().write_file(*self.build_edit("agent"), approve=True)

    def begin_script(self):
        command = self.random.choice(["./tool", "pytest", "npm run dev"])
        self.checkout.open_calls.append(self.choose_agent().begin_call("Bash", command=command))
        self.checkout.record_contents()

    def end_script(self):
        if open_calls := self.checkout.open_calls:
            open_calls.pop(self.random.randrange(len(open_calls)))()

    def interrupt_script(self):
        self.checkout.open_calls[-1:] = []

    def decline_call(self):
        self.choose_agent().check_command(f"rm -rf {self.random.choice(PATHS)} && git push -f")

    def run_script(self):
        source, target = self.random.sample(PATHS, 2)
        commands = [
            f"rm {source}",
            f"echo agent {next(self.counter)} > {source}",
            f"mv {source} {target}",
            "rm -r w",
            self.choose_git_command(),
            self.choose_git_command(),
        ]
        end_call = self.choose_agent().begin_call("Bash", command="./tool")
        self.checkout.record_contents()
        self.repo.run_shell(self.random.choice(commands))
        if self.random.random() < 0.3:
            self.edit_as_user()
        end_call()
        self.checkout.record_contents()

    def start_turn(self):
        agent = self.choose_agent()
        agent.end_turn()
        agent.send_prompt()

    def switch_worktree(self):
        if len(self.checkouts) == 1:
            directory = self.repo.root.with_name("linked")
            self.repo.run_git("worktree", "add", "-q", "-b", "linked", directory)
            self.checkouts.append(CheckoutModel(Repo(directory)))
        self.checkout = self.random.choice(self.checkouts)

    def undo(self):
        """Run a plain or forced `undo`. Return whether it changed a file."""
        files = self.checkout.read_files()
        options = self.random.choice([(), (), ("--force",)])
        result = self.repo.run_aidokit("undo", "--yes", "--json", *options)
        assert "INTERNAL_ERROR" not in result.stdout
        if result.exit_code:
            assert self.checkout.read_files() == files, "an undo that fails must change nothing"
        for path, content in files.items():
            if self.checkout.read_files().get(path) != content:
                self.checkout.contents_by_path[path].add(content)
        return self.checkout.read_files() != files

    def undo_and_redo(self):
        original_tree = self.repo.read_work_tree("w")
        if self.undo():
            self.repo.run_aidokit("redo", "--yes").check_exit_code()
        assert self.repo.read_work_tree("w") == original_tree


ACTION_WEIGHTS = {
    StateMachine.edit_as_user: 5,
    StateMachine.run_git_as_user: 2,
    StateMachine.edit_as_agent: 3,
    StateMachine.begin_script: 3,
    StateMachine.end_script: 2,
    StateMachine.interrupt_script: 1,
    StateMachine.decline_call: 1,
    StateMachine.run_script: 6,
    StateMachine.start_turn: 2,
    StateMachine.switch_worktree: 1,
    StateMachine.undo: 1,
    StateMachine.undo_and_redo: 3,
}


@pytest.mark.posix
@pytest.mark.parametrize("ref_format", ["files", "reftable"])
@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_every_checkpointed_version_is_restorable(project, seed, ref_format):
    if (
        ref_format == "reftable"
        and project.run_shell("git refs migrate --ref-format=reftable").exit_code
    ):
        pytest.skip("this git cannot convert a repository to reftable")
    machine = StateMachine(project, f"{seed} {ref_format}")
    actions, weights = list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values())
    for action in machine.random.choices(actions, weights, k=STEP_COUNT):
        print(action.__name__)
        action(machine)
    for checkout in machine.checkouts:
        checkout.assert_versions_are_restorable()
