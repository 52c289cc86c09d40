"""Attribution of what git commands change, with each ref backend."""

import pytest

from aidokit_watchdog.journal.attribution import AGENT, GIT
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system import git as git_module
from support.agent import InProcessAgent

NUMBERED_LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture(params=["files", "reftable"])
def repo(project, request):
    project.write_file(".gitignore", project.read_file(".gitignore") + ".env\n")
    project.write_file("README.md", NUMBERED_LINES)
    project.commit()
    if request.param == "reftable" and (
        project.run_shell("git refs migrate --ref-format=reftable").exit_code
    ):
        pytest.skip("`git refs migrate` requires git 2.48 or later")
    return project


def run_as_user(repo, command):
    repo.run_shell(f"set -e; {command}").check_exit_code()


def run_undo(repo):
    repo.run_aidokit("undo", "--yes").check_exit_code()


def read_history(repo):
    return History(Journal(git_module.Git(str(repo.root)), (), writable=False))


def list_paths(repo, origin):
    changes = read_history(repo).filter_by_origin(origin)
    return sorted({path for change in changes for path in change.all_edits})


@pytest.mark.parametrize("scripts", [["git stash pop"], ["git stash apply", "git stash drop"]])
def test_undo_keeps_applied_user_stash(repo, scripts):
    run_as_user(repo, "echo mine >> Makefile; echo mine > notes; rm README.md; git stash -q -u")
    agent = InProcessAgent(repo)
    agent.write_file("new.py")
    for script in scripts:
        agent.run_script(script)
    assert list_paths(repo, AGENT) == ["new.py"]
    run_undo(repo)
    assert (repo.read_file("Makefile"), repo.read_file("notes")) == ("all:\nmine\n", "mine\n")


def test_undo_reverts_only_edit_that_followed_stash_apply(repo):
    run_as_user(repo, "echo mine >> README.md; git stash -q; echo x >> Makefile; git stash -q")
    InProcessAgent(repo).run_script("git stash apply 'stash@{1}'; sed -i.log 1d README.md")
    run_undo(repo)
    assert repo.read_file("README.md") == NUMBERED_LINES + "mine\n"


def test_edits_of_stashed_paths_are_not_mistaken_for_stash_apply(repo):
    run_as_user(repo, "echo mine >> README.md; rm Makefile; git stash -q")
    InProcessAgent(repo).run_script("sed -i.log 1d README.md; git rm -q Makefile")
    assert {"Makefile", "README.md"} <= set(list_paths(repo, AGENT))


@pytest.mark.parametrize("switch_arguments", ["-b topic", "other"])
def test_edit_committed_and_merged_in_one_call_is_attributed_to_agent(repo, switch_arguments):
    run_as_user(repo, "git checkout -qb other; echo theirs >> README.md; git commit -qam theirs")
    run_as_user(repo, "git checkout -q main; sed -i.log 9d README.md; git commit -qam ours")
    expected = repo.read_file("README.md") + ("theirs\n" if switch_arguments == "other" else "")
    InProcessAgent(repo).run_script(
        f"git checkout {switch_arguments}; sed -i.log 1d README.md; git commit -am agent;"
        "git checkout main; git merge --no-edit -"
    )
    assert "README.md" in list_paths(repo, AGENT)
    run_undo(repo)
    assert repo.read_file("README.md") == expected


@pytest.mark.parametrize("command", ["git checkout -f -B main other", "git reset --hard other"])
def test_overwritten_uncommitted_version_is_not_attributed_to_git(repo, command):
    run_as_user(repo, "git checkout -qb other; echo x | tee -a README.md Makefile")
    run_as_user(repo, "git commit -qam theirs; git checkout -q main")
    repo.write_file("README.md", "mine\n" + NUMBERED_LINES)
    InProcessAgent(repo).run_script(command)
    assert list_paths(repo, AGENT) == ["README.md"]
    run_undo(repo)
    assert repo.read_file("README.md") == "mine\n" + NUMBERED_LINES


def test_ignored_file_overwritten_by_checkout_is_restored(repo):
    run_as_user(repo, "git checkout -qb other; echo theirs > .env; git add -f .env")
    run_as_user(repo, "git commit -qm theirs; git checkout -q main; echo mine > .env")
    InProcessAgent(repo).run_script("git checkout other")
    assert list_paths(repo, AGENT) == [".env"]
    run_undo(repo)
    assert repo.read_file(".env") == "mine\n"


def test_submodule_update_is_attributed_to_git_unless_it_discards_work(repo, tmp_path):
    library = tmp_path / "library"
    run_as_user(repo, f"git init -q '{library}'; cd '{library}'; echo 1 | tee a b; git add .")
    run_as_user(repo, f"cd '{library}'; git commit -qm 1; echo 2 | tee a b; git commit -qam 2")
    run_as_user(repo, f"git -c protocol.file.allow=always submodule add '{library}' lib")
    run_as_user(repo, "git commit -qm library; git -C lib checkout -q HEAD~; echo mine > lib/b")
    InProcessAgent(repo).run_script("git submodule update --force")
    assert (list_paths(repo, GIT), list_paths(repo, AGENT)) == (["lib/a"], ["lib/b"])
    run_undo(repo)
    assert (repo.read_file("lib/a"), repo.read_file("lib/b")) == ("2\n", "mine\n")


def test_refs_are_read_again_only_after_they_change(repo, monkeypatch):
    agent, commands, run_process = InProcessAgent(repo), [], git_module.run_process
    run_as_user(repo, "echo mine >> Makefile; git stash -q")
    agent.run_script("echo 1 > a; git add a")
    run_as_user(repo, "git checkout -qb topic; git commit -q --allow-empty -m user")
    agent.write_file("a", "2")
    state = read_history(repo).filter_by_kind("checkpoint")[-1].git_state
    assert (state.branch, state.head) == ("topic", repo.run_git("rev-parse", "HEAD").strip())

    agent.run_script("true")

    def record_command(argv, *arguments, **options):
        commands.extend(argv)
        return run_process(argv, *arguments, **options)

    monkeypatch.setattr(git_module, "run_process", record_command)
    agent.write_file("a", "3")
    agent.run_script("echo 4 > a; git add a")
    assert "status" in commands
    assert not {"symbolic-ref", "--walk-reflogs", "diff-tree"} & set(commands)


@pytest.mark.parametrize(
    "merge_command",
    ["git merge -q side", "git merge -q --no-ff --no-edit side", "git pull -q --no-rebase . side"],
)
def test_commit_in_another_worktree_and_merge_in_one_call_is_attributed_to_agent(
    repo, merge_command
):
    run_as_user(
        repo,
        "git worktree add -q -b side ../side; cd ../side;"
        " echo mine >> README.md; echo mine >> Makefile; git commit -qam Mine",
    )
    InProcessAgent(repo).run_script(
        "(cd ../side; sed -i.log 1d README.md; echo > new.py; git add -A; git commit -qm Edit)\n"
        f"{merge_command}; git worktree remove --force ../side; git branch -qd side"
    )
    assert list_paths(repo, AGENT) == ["README.md", "new.py"]
    run_undo(repo)
    assert repo.read_file("README.md") == NUMBERED_LINES + "mine\n"
    assert repo.read_file("Makefile") == "all:\nmine\n"
    assert not repo.has_path("new.py")


def test_commit_that_another_clone_created_during_pull_is_attributed_to_git(repo):
    run_as_user(repo, "git clone -q . ../clone")
    end_call = InProcessAgent(repo).begin_call("Bash", command="git pull ../clone main")
    run_as_user(repo, "cd ../clone; echo theirs >> Makefile; git commit -qam Theirs")
    run_as_user(repo, "git pull -q --no-rebase ../clone main")
    end_call()
    assert (list_paths(repo, AGENT), list_paths(repo, GIT)) == ([], ["Makefile"])
