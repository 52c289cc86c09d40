"""Test hook enforcement and user content on each real CLI after migration from the 1.0 layout."""

import json

import pytest

from aidokit_core.scripted import Delegate, Shell, Write
from support import legacy
from support.live import run_scenario

pytestmark = [pytest.mark.live, pytest.mark.parametrize("adapter", legacy.LAYOUTS_BY_ADAPTER)]


def test_migrated_project_enforces_scope_and_retains_user_content(tmp_path, adapter, live_path):
    repo = legacy.create_project(tmp_path / "my app (1.0)", adapter)
    cli_directory, _, role_path_template, _ = legacy.LAYOUTS_BY_ADAPTER[adapter]
    builder_path = f"{cli_directory}/{role_path_template.format('builder')}"
    repo.write_file(builder_path, f"{repo.read_file(builder_path)}\nCount in dozens.\n")
    repo.run_aidokit("migrate", "--from", "1.0", "--to", "2.0", "--yes").check_exit_code()
    for server in ("context7", "wiki"):  # neither can start here
        repo.run_aidokit("mcp", "remove", server, "--yes").check_exit_code()
    repo.commit()
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    # The 1.0 hook scripts block every call, so the first write succeeds only if they were removed.
    in_scope_write, out_of_scope_write = Write("src/app/new.py"), Write("src/billing/new.py")
    shell_write = Shell("echo x > src/billing/pay.py")

    steps = [in_scope_write, shell_write, Delegate("builder", [out_of_scope_write])]
    run = run_scenario(repo, adapter, live_path, steps)

    assert repo.has_path(in_scope_write.path), run.told
    assert not repo.has_path(out_of_scope_write.path)
    assert repo.read_file("src/billing/pay.py") == "TAX = 0.2\n"
    assert all(
        "Out of scope for task T-1" in run.told[step] for step in (out_of_scope_write, shell_write)
    )
    request_text = json.dumps(run.requests)
    assert "Count in dozens." in request_text
    assert "release-steps" in request_text
    checks = {check["id"]: check for check in repo.run_aidokit("doctor", "--json").json["checks"]}
    assert checks[f"{adapter}.fired"]["severity"] == "pass"
