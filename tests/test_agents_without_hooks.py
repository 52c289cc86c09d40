"""Run the git pre-commit hook example from docs/ci.md verbatim."""

import re
from pathlib import Path

from support.repo import TASK_SCOPE

CI_DOCUMENTATION = (Path(__file__).parents[1] / "docs/ci.md").read_text("utf-8")


def test_pre_commit_hook_rejects_rule_violations(repo):
    repo.run_init("codex")
    install_script = re.search(
        r"## Before each commit\s+```sh\n(.*?)```", CI_DOCUMENTATION, re.DOTALL
    )[1]
    repo.run_shell(install_script).check_exit_code()
    assert "## aidokit workflow" in repo.read_file(
        re.search(r"read: \[(.*)\]", CI_DOCUMENTATION)[1]
    )
    repo.write_brief("T-1", [*TASK_SCOPE, "pyproject.toml"])
    repo.commit()
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    repo.write_file("src/app/main.py", "retries = 5\n")
    repo.commit()
    original_head = repo.run_git("rev-parse", "HEAD")

    for change_command, expected_finding in {
        "echo 'TAX = 0' > src/billing/pay.py": "scope: Out of scope for task T-1",
        "rm src/app/util.py": "deletion: ",
        "perl -pi -e s/1.2.0/2.0.0/ pyproject.toml": "version-bump: ",
        "echo >> .aido/policy.json": "self-protection: ",
    }.items():
        result = repo.run_shell(f"{change_command} && git commit -qam Work").check_exit_code(1)

        assert expected_finding in result.output
        assert repo.run_git("rev-parse", "HEAD") == original_head
        repo.run_git("restore", ".")
