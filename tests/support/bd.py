"""A stub of `bd`, with the output formats and side effects of bd 0.62.0."""

import json
import os
import sys

STORE_PATH = ".beads/stub.json"
DOLT_MISSING_MESSAGE = (
    "Error: failed to open Dolt store: Dolt server unreachable at 127.0.0.1:0 and auto-start "
    "failed: dolt is not installed (not found in PATH)\n\nTo start manually: bd dolt start"
)
operands = [argument for argument in sys.argv[1:] if not argument.startswith("--")]
flags = dict(
    argument[2:].partition("=")[::2] for argument in sys.argv[1:] if argument.startswith("--")
)


def init_store():
    assert {"stealth", "skip-agents", "skip-hooks"} <= flags.keys(), "bd would commit"
    os.makedirs(".beads", exist_ok=True)
    os.makedirs(".git/info", exist_ok=True)
    for path, lines in ((".gitignore", "\n.dolt/\n*.db\n"), (".git/info/exclude", "\n.beads/\n")):
        with open(path, "a") as file:
            file.write(lines)
    if os.environ.get("BD_STUB_MODE") == "no-dolt":
        sys.exit(DOLT_MISSING_MESSAGE)
    save_issues({})


def save_issues(issues):
    with open(STORE_PATH, "w") as file:
        json.dump(issues, file)


def get_dependency_ids(issue):
    return [edge["depends_on_id"] for edge in issue.get("dependencies", [])]


def change_dependency(issues, subcommand, issue_id, dependency_id):
    edges = issues[issue_id].setdefault("dependencies", [])
    if subcommand == "remove":
        del edges[get_dependency_ids(issues[issue_id]).index(dependency_id)]
    elif issue_id in get_dependency_ids(issues[dependency_id]):
        sys.exit("Error: adding dependency would create a cycle")
    else:
        edges.append({"issue_id": issue_id, "depends_on_id": dependency_id, "type": "blocks"})


def handle_command(issues):
    parsers = {"title": str, "status": str, "priority": int, "metadata": json.loads}
    fields = {key: parse(flags[key]) for key, parse in parsers.items() if key in flags}
    if operands[0] == "create":
        issue_id = f"app-{len(issues)}"
        issues[issue_id] = {"id": issue_id, "status": "open", "priority": 2, **fields}
        return issues[issue_id]
    if operands[0] in ("update", "close"):
        issues[operands[1]].update(fields if operands[0] == "update" else {"status": "closed"})
        return [issues[operands[1]]]
    if operands[0] == "dep":
        return change_dependency(issues, *operands[1:])
    sorted_issues = sorted(issues.values(), key=lambda issue: issue["priority"])
    if operands[0] == "list":
        return sorted_issues
    unblocked_issues = [
        issue
        for issue in sorted_issues
        if all(
            issues[dependency_id]["status"] == "closed"
            for dependency_id in get_dependency_ids(issue)
        )
    ]
    return [issue for issue in unblocked_issues if issue["status"] == "open"]


def main():
    if operands[0] == "init":
        return init_store()
    if not os.path.exists(STORE_PATH):
        sys.exit("Error: no beads database found")
    with open(STORE_PATH) as file:
        issues = json.load(file)
    result = handle_command(issues)
    save_issues(issues)
    has_envelope = os.environ.get("BD_JSON_ENVELOPE")
    return print(json.dumps({"schema_version": 1, "data": result} if has_envelope else result))


if __name__ == "__main__":
    main()
