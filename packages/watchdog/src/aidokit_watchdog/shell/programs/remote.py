"""Handlers for programs that run a command in a container or on a remote host."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.globs import to_glob_word
from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.evaluate.state import is_subpath

_GLOBAL_VALUE_OPTIONS = """-f -p -H -c -l --file --project-name --project-directory --profile
    --env-file --host --context --config --log-level --ansi --progress"""
_SUBCOMMAND_VALUE_OPTIONS = """-e -u -w -v -p -l -m -h --env --env-file --user --workdir --volume
    --publish --name --network --net --entrypoint --mount --platform --label --link --index
    --add-host --volumes-from --memory --cpus --pull --restart --hostname"""
_SSH_VALUE_OPTIONS = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"


def handle_container(call: Invocation) -> bool:
    """Analyze the command of `exec` or `run` in Docker, Podman or Compose."""
    words = ParsedArguments(call.words, _GLOBAL_VALUE_OPTIONS, stop_at_operand=True).operands
    if words[:1] in (["compose"], ["container"]):
        words = ParsedArguments(words[1:], _GLOBAL_VALUE_OPTIONS, stop_at_operand=True).operands
    if words[:1] in (["exec"], ["run"]):
        options = ParsedArguments(words[1:], _SUBCOMMAND_VALUE_OPTIONS, stop_at_operand=True)
        assignments = [
            assignment for assignment in options.get_values("-e --env") if "=" in assignment
        ]
        command = options.get_values("--entrypoint") + options.operands[1:]
        start_index = len(call.state.analysis.invocations)
        if command:
            call.run_detached(["env", *assignments, *command[command[0] == "--" :]])
        for invocation in call.state.analysis.invocations[start_index:]:
            if invocation.name == "rm" and (host_paths := _map_to_host_paths(invocation, options)):
                call.emulate_command("rm -r", host_paths)
    return False


def _map_to_host_paths(invocation: Invocation, options: ParsedArguments) -> list[str]:
    """Return the host paths of the operands of `invocation` that are in writable bind mounts."""
    host_paths, invocations = [], invocation.state.analysis.invocations
    # Relative paths resolve against `--workdir`, unless a `cd` in the container changed it.
    has_changed_directory = any(
        call.name == "cd" and call.state is invocation.state for call in invocations
    )
    directory = "" if has_changed_directory else options.get_value("-w --workdir") or ""
    for mount in options.get_values("-v --volume"):
        host_path, mount_path, mode = [*mount.split(":"), "", ""][:3]
        if host_path.startswith((".", "/")) and mount_path and "ro" not in mode:
            container_paths = (
                word if word[:1] == "/" else f"{directory}/{word}"
                for word in ParsedArguments(invocation.words).operands
            )
            host_paths += [
                to_glob_word(host_path + path[len(mount_path) :])
                for path in container_paths
                if is_subpath(path, mount_path)
            ]
    return host_paths


def handle_kubectl(call: Invocation) -> bool:
    """Analyze the command after `--` in `kubectl exec` or `kubectl run`."""
    words = call.words
    if "--" in words and {"exec", "run"} & set(words[: words.index("--")]):
        call.run_detached(words[words.index("--") + 1 :])
    return False


def handle_ssh(call: Invocation) -> bool:
    """Analyze the remote command of `ssh`."""
    remaining_words = ParsedArguments(
        call.words, _SSH_VALUE_OPTIONS, stop_at_operand=True
    ).operands[1:]
    command = ParsedArguments(remaining_words, _SSH_VALUE_OPTIONS, stop_at_operand=True).operands
    call.run_detached(" ".join(command) or "sh")  # with no command, the remote shell executes stdin
    return False


def handle_remote_command(
    call: Invocation, value_options: str = "", script_options: str = ""
) -> bool:
    """Analyze a remote command: the value of one of `script_options`, or else the operands."""
    options = ParsedArguments(
        call.words, f"{value_options} {script_options}", stop_at_operand=not script_options
    )
    call.run_detached(
        (options.get_value(script_options) or "") if script_options else " ".join(options.operands)
    )
    return False
