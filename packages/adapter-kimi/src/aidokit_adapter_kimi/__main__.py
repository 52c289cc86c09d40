"""Enable or disable the watchdog for a project in the user's Kimi Code config."""

import argparse
import json
import sys
from pathlib import Path

from aidokit_adapter_kimi import hooks
from aidokit_adapter_kimi.registration import FileEdits, HookRegistration, apply_edits
from aidokit_adapter_kimi.user_hook import get_kimi_home
from aidokit_core.errors import AidokitError
from aidokit_watchdog.user_level import project_using


def main() -> int:
    """Run the `enable` or `disable` action from the command line, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m aidokit_adapter_kimi", description=__doc__)
    parser.add_argument("action", choices=("enable", "disable"))
    parser.add_argument("--all", action="store_true", help="disable every listed project")
    parser.add_argument("--dry-run", action="store_true", help="list the files without writing")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    if options.all and options.action == "enable":
        parser.error("--all is valid only with disable")
    try:
        edits, summary = _plan_edits(options.action, options.all)
        if not options.dry_run:
            apply_edits(edits)
    except (AidokitError, OSError) as error:
        return _report_error(error, options.json)
    if options.json:
        print(json.dumps({"files": list(map(str, edits)), "dryRun": options.dry_run}))
    elif options.dry_run:
        print("\n".join(f"Would change {path}" for path in edits) or "Nothing to change.")
    else:
        print(*(f"Changed {path}" for path in edits), summary, sep="\n")
    return 0


def _plan_edits(action: str, is_all_projects: bool) -> tuple[FileEdits, str]:
    """Return the file edits for `action`, and the summary to print after applying them."""
    registration = HookRegistration(Path(get_kimi_home()))
    if is_all_projects:
        return registration.plan_disable_all(), "Kimi Code is guarded in no project."
    if action == "disable":
        # aidokit may already have been removed from the project.
        cwd = Path.cwd().resolve()
        root = next((d for d in (cwd, *cwd.parents) if registration.has_project(d)), cwd)
        return registration.plan_disable(root), f"Kimi Code is not guarded in {root}."
    root = Path(project_using("kimi"))
    if any(path.resolve().is_relative_to(root) for path in hooks.get_import_directories()):
        message = "aidokit is installed inside the project, but the hook runs in every directory"
        hint = "Install aidokit outside it, as a uv tool; its `aidokit doctor` gives the command."
        raise AidokitError("PREREQ_MISSING", message, hint)
    return registration.plan_enable(root), f"New Kimi Code sessions in {root} are guarded."


def _report_error(error: AidokitError | OSError, as_json: bool) -> int:
    if isinstance(error, OSError):
        error = AidokitError("FS_WRITE_FAILED", str(error), "Check that path's permissions.")
    if as_json:
        print(json.dumps({"error": error.as_json()}))
    else:
        print(f"{error}\n{error.hint}", file=sys.stderr)
    return error.exit_status


if __name__ == "__main__":
    sys.exit(main())
