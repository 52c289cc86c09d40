"""The handler registry: maps each program to its handler and the handler's settings.

A handler takes the `Invocation` and the registered settings, records the program's effects, and
returns True if the program has no other effects. Handlers are registered by name so that their
modules are imported on first use; a test validates each name and its settings. An unregistered
program is allowed, and its changes are checked after the call.
"""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import Invocation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import ShellProtocol, Stream

# fmt: off
_READ_ONLY_PROGRAM_NAMES = """
    : [ ack ag alias b2sum basename bat bc break cal cat cd cksum clear cloc cmp column comm
    continue cut date declare df diff dig dirname dirs du echo egrep exit expand export expr false
    fgrep file fmt fold free getconf grep groups hash head help hexdump host hostname id jobs join
    jq kill less local locale ls lsof man md5 md5sum mktemp more netstat nl nproc nslookup od paste
    pgrep ping printenv ps pwd readlink readonly realpath return rev rg seq sha1sum sha256sum
    sha512sum shasum shellcheck shopt sleep ss stat strings tac tail test tokei tr true tty type
    typeset ulimit umask uname uptime wait wc whereis which whoami yes zcat zgrep
    mdfind pbpaste setopt sw_vers unsetopt whence
"""
READ_ONLY_PROGRAMS = frozenset(_READ_ONLY_PROGRAM_NAMES.split())
HANDLER_REGISTRY: dict[str, tuple[str, dict[str, object]]] = {}


def register_handler(names: str, handler: str, /, **settings: object) -> None:
    """Register `handler` ("module.function") with `settings` for the space-separated `names`.

    A name is a program, optionally with a subcommand, as in `ruff/format`.
    """
    for name in names.split():
        HANDLER_REGISTRY[name] = (handler, settings)


# Shell builtins
register_handler("cd pushd popd", "builtin.handle_cd")
register_handler("set shift", "builtin.handle_set_or_shift")
register_handler("read mapfile readarray unset getopts let", "builtin.handle_variable_builtin")
register_handler("eval trap", "builtin.handle_eval")
register_handler("command builtin exec time noglob nocorrect", "builtin.handle_command_prefix")
register_handler("printf", "echo.handle_printf")

# Wrappers, which run another program. See `wrappers.handle_wrapper` for the settings.
register_handler("env", "wrappers.handle_env")
register_handler("sudo doas", "wrappers.handle_wrapper", value_options="-u -g -h -p -C -D -R -T -U --user --group --chdir", directory_options="-D --chdir")
register_handler("timeout gtimeout", "wrappers.handle_wrapper", value_options="-k -s --kill-after --signal", skip_count=1)
register_handler("nice ionice", "wrappers.handle_wrapper", value_options="-n -c --adjustment")
register_handler("stdbuf", "wrappers.handle_wrapper", value_options="-i -o -e")
register_handler("nohup setsid unbuffer chronic caffeinate busybox corepack cross-env shx winpty", "wrappers.handle_wrapper")
register_handler("rtk rtk/proxy rtk/test rtk/err", "wrappers.handle_wrapper")
register_handler("xvfb-run", "wrappers.handle_wrapper", value_options="-n -s -e -f --server-args")
register_handler("strace ltrace", "wrappers.handle_wrapper", value_options="-e -o -p -s")
register_handler("tmux/new tmux/new-session tmux/new-window tmux/split-window", "wrappers.handle_wrapper", value_options="-s -n -t -c -e -x -y -l -F", directory_options="-c", join_operands=True)
register_handler("screen", "wrappers.handle_wrapper", value_options="-S -c -t -p -X")
register_handler("arch xcrun", "wrappers.handle_wrapper", value_options="-arch -e -d -sdk --sdk --toolchain -f --find", is_long_only=True)
register_handler("taskset repeat direnv/exec", "wrappers.handle_wrapper", skip_count=1)
register_handler("flock", "wrappers.handle_wrapper", value_options="-w -E --timeout", skip_count=1, script_options="-c --command")
register_handler("watch", "wrappers.handle_wrapper", value_options="-n --interval", join_operands=True)
register_handler("poetry/run pdm/run pipenv/run rye/run hatch/run pixi/run bundle/exec pyenv/exec dotenv/run", "wrappers.handle_wrapper")
register_handler("conda/run mamba/run micromamba/run", "wrappers.handle_wrapper", value_options="-n -p --name --prefix --cwd", directory_options="--cwd")
register_handler("dotenv env-cmd railway/run", "wrappers.handle_wrapper", value_options="-e -f -v -s --file --environment --service")
register_handler("script su", "wrappers.handle_script_option", script_options="-c --command")
register_handler("nix-shell", "wrappers.handle_script_option", script_options="--run --command")
register_handler("mise/exec mise/x doppler/run op/run dotenvx/run infisical/run aws-vault/exec", "wrappers.handle_command_after_separator")
register_handler("uv/run uvx pipx/run", "wrappers.handle_python_runner")
register_handler("npx pnpx bunx", "wrappers.handle_node_runner")
register_handler("sh bash zsh dash ksh ash", "wrappers.handle_shell")
register_handler("source .", "wrappers.handle_source")
register_handler("xargs gxargs parallel", "wrappers.handle_xargs")
register_handler("find gfind", "find.handle_find")
register_handler("git", "git.handle_git")
register_handler("aidokit/exec aidokit.main/exec watchdog/exec", "aidokit.handle_exec")
register_handler("aidokit/check aidokit.main/check watchdog/check", "aidokit.handle_check")
register_handler("aidokit/init", "generic_handlers.handle_aidokit_init")
register_handler("gh/pr/checkout", "wrappers.handle_command_alias", command="git switch")

# Programs that run a command in a container or on a remote host
register_handler("docker podman nerdctl docker-compose podman-compose", "remote.handle_container")
register_handler("kubectl oc", "remote.handle_kubectl")
register_handler("ssh", "remote.handle_ssh")
register_handler("heroku/run ddev/exec", "remote.handle_remote_command", value_options="-a -r -e -s -d --app --remote --env --size --service --dir")
register_handler("fly/ssh/console flyctl/ssh/console vagrant/ssh gcloud/compute/ssh", "remote.handle_remote_command", script_options="-C -c --command")

# Interpreters that accept inline code
register_handler("python py pypy", "wrappers.handle_python")
register_handler("node nodejs tsx ts-node deno/eval", "javascript.handle_node")
register_handler("ruby perl", "editors.handle_ruby_or_perl")
register_handler("php fish", "wrappers.handle_unsupported_interpreter")
register_handler("pwsh powershell", "powershell.handle_powershell")
register_handler("cmd", "powershell.handle_cmd")

# File operations
register_handler("rm grm unlink", "files.handle_rm")
register_handler("rimraf trash trash-put del-cli gio/trash", "files.handle_rm", recursive=True)
register_handler("rmdir", "files.handle_rmdir")
register_handler("mkdir mkdirp", "files.handle_mkdir")
register_handler("cp gcp", "files.handle_copy_or_move")
register_handler("mv gmv", "files.handle_copy_or_move", kind="move")
register_handler("install", "files.handle_copy_or_move", value_options="-m -o -g --mode --owner --group")
register_handler("ln link", "files.handle_ln")
register_handler("rsync scp", "files.handle_rsync_or_scp")
register_handler("tee sponge", "files.handle_tee")
register_handler("dd", "files.handle_dd")
register_handler("shred", "files.handle_shred")
register_handler("tar gtar bsdtar", "archives.handle_tar")
register_handler("zip", "archives.handle_zip")
register_handler("curl", "archives.handle_curl")
register_handler("wget", "archives.handle_wget")
register_handler("git/clone", "archives.handle_git_clone")
register_handler("patch", "diffs.handle_patch")
register_handler("git/apply", "diffs.handle_git_apply")
register_handler("apply_patch applypatch", "diffs.handle_apply_patch")
register_handler("sed gsed", "editors.handle_sed")
register_handler("awk gawk mawk nawk", "editors.handle_awk")
register_handler("yq", "generic_handlers.handle_file_writer", output_slice=(-1, None), enabled_by="-i --inplace --in-place", is_exhaustive=True)

# Programs that write to their arguments. See `generic_handlers.handle_file_writer` for the settings.
register_handler("touch", "generic_handlers.handle_file_writer", output_slice=(0, None), value_options="-d -r -t --date --reference", is_exhaustive=True)
register_handler("truncate fallocate", "generic_handlers.handle_file_writer", output_slice=(0, None), value_options="-s -r -l -o --size --reference", is_exhaustive=True)
register_handler("chmod chown chgrp", "generic_handlers.handle_chmod_or_chown")
register_handler("sort", "generic_handlers.handle_file_writer", output_options="-o --output", value_options="-k -t -S -T", is_exhaustive=True)
register_handler("shuf iconv tree base64", "generic_handlers.handle_file_writer", output_options="-o --output", value_options="-f -t -n -I -L -P", is_exhaustive=True)
register_handler("uniq xxd", "generic_handlers.handle_file_writer", output_slice=(1, 2), value_options="-f -s -w -l -c -g", is_exhaustive=True)
register_handler("json.tool", "generic_handlers.handle_file_writer", output_slice=(1, 2), value_options="--indent", is_exhaustive=True)
register_handler("uv/export uv/pip/compile poetry/export pdm/export docker/save dot", "generic_handlers.handle_file_writer", output_options="-o --output --output-file", value_options="-T -f")
register_handler("pandoc pip-compile", "generic_handlers.handle_file_writer", output_options="-o --output --output-file", value_options="-f -t -M -V -P")
register_handler("git/archive", "generic_handlers.handle_file_writer", output_options="-o --output", is_exhaustive=True)
register_handler("git/config", "generic_handlers.handle_git_config")
register_handler("vercel/env/pull", "generic_handlers.handle_file_writer", output_slice=(0, 1), value_options="--environment")
register_handler("ssh-keygen", "generic_handlers.handle_file_writer", output_options="-f", value_options="-t -b -C -N -P -m -E", disabled_by="-l -y -e -i -F -B -L -Y")
register_handler("openssl", "generic_handlers.handle_file_writer", output_options="-out -keyout", is_long_only=True)

# Destructive operations that have no file path
register_handler("mkfs wipefs mkswap blkdiscard", "generic_handlers.handle_destructive_program", reason="erases a disk", required_prefix="/dev/")
register_handler("gh/repo/delete", "generic_handlers.handle_destructive_program", reason="deletes a repository")
register_handler("gh/repo/sync", "generic_handlers.handle_destructive_program", reason="force-resets a branch", required_prefix="--force")

# Formatters and fixers, which rewrite their operands or, by default, the working directory
register_handler("black blue ruff/format", "generic_handlers.handle_formatter", disabled_by="--check --diff -c --code", value_options="-l -t -W")
register_handler("isort", "generic_handlers.handle_formatter", disabled_by="--check --check-only -c --diff -d --stdout --show-config", value_options="-l -p -m -s -o -w")
register_handler("ruff ruff/check", "generic_handlers.handle_formatter", enabled_by="--fix --fix-only --add-noqa", disabled_by="--diff --no-fix")
register_handler("autopep8 yapf autoflake docformatter clang-format", "generic_handlers.handle_formatter", enabled_by="-i --in-place", value_options="--max-line-length")
register_handler("pyupgrade mdformat rustfmt cargo/fmt dprint/fmt deno/fmt taplo/fmt stylua go/fmt hatch/fmt uv/format sqlfluff/fix", "generic_handlers.handle_formatter", disabled_by="--check --diff --emit -n")
register_handler("terraform/fmt", "generic_handlers.handle_formatter", disabled_by="-check --check", is_long_only=True)
register_handler("prettier", "generic_handlers.handle_formatter", enabled_by="--write -w")
register_handler("eslint stylelint oxlint standard markdownlint markdownlint-cli2 golangci-lint/run cargo/clippy", "generic_handlers.handle_formatter", enabled_by="--fix", value_options="-c -f -o")
register_handler("biome/format biome/check biome/lint", "generic_handlers.handle_formatter", enabled_by="--write --fix --apply --apply-unsafe")
register_handler("gofmt goimports gofumpt shfmt", "generic_handlers.handle_formatter", enabled_by="-w --write", value_options="-i -r")
register_handler("rubocop", "generic_handlers.handle_formatter", enabled_by="-a -A -x --autocorrect --auto-correct --autocorrect-all", value_options="-c")

# Version bumps. See `package_managers.handle_version_bump` for the settings.
register_handler("npm pnpm yarn bun", "package_managers.handle_node_package_manager")
register_handler("uv poetry pdm hatch rye cargo", "package_managers.handle_package_manager")
register_handler("poetry/version hatch/version rye/version", "package_managers.handle_version_bump", trigger_operands="*", enabled_by="-b --bump")
register_handler("uv/version", "package_managers.handle_version_bump", trigger_operands="*", enabled_by="--bump")
register_handler("pdm/bump pdm/version cargo/bump cargo/set-version tbump", "package_managers.handle_version_bump", trigger_operands="*", enabled_by="--bump", disabled_by="current-version")
register_handler("bumpversion bump2version", "package_managers.handle_version_bump", trigger_operands="*", enabled_by="--new-version", disabled_by="-n")
register_handler("bump-my-version", "package_managers.handle_version_bump", trigger_operands="bump major minor patch", disabled_by="-n show show-bump")
register_handler("bumpver", "package_managers.handle_version_bump", trigger_operands="update", disabled_by="-d --dry")
register_handler("changelogen", "package_managers.handle_version_bump", enabled_by="--bump --release")
register_handler("nx/release", "package_managers.handle_version_bump", disabled_by="-d changelog publish plan plan:check")
register_handler("cargo/release", "package_managers.handle_version_bump", enabled_by="-x --execute")
register_handler("changeset lerna", "package_managers.handle_version_bump", trigger_operands="version")
register_handler("cz commitizen", "package_managers.handle_version_bump", trigger_operands="bump", disabled_by="--get-next")
register_handler("semantic-release", "package_managers.handle_version_bump", disabled_by="-d --noop --print --print-tag --print-last-released changelog generate-config")
register_handler("standard-version commit-and-tag-version release-it bumpp np", "package_managers.handle_version_bump", disabled_by="-d --preview --release-version --changelog --no-increment")
register_handler("mvn mvnw", "package_managers.handle_version_bump", trigger_operands="versions:set release:prepare release:update-versions release:branch tycho-versions:set-version org.codehaus.mojo:versions-maven-plugin:set")
register_handler("gradle gradlew", "package_managers.handle_version_bump", trigger_operands="release incrementPatch incrementMinor incrementMajor markNextVersion")
register_handler("rake", "package_managers.handle_version_bump", trigger_operands="bump:major bump:minor bump:patch bump:pre bump:set version:bump:major version:bump:minor version:bump:patch")
register_handler("bump nbgv", "package_managers.handle_version_bump", trigger_operands="major minor patch pre set set-version prepare-release")
register_handler("gem/bump setversion dotnet/setversion versionize", "package_managers.handle_version_bump", disabled_by="--pretend inspect changelog")
# fmt: on


def get_program_name(word: str) -> str:
    """Return the base name of the executable `word`, without a `.exe` or `.cmd` suffix."""
    name = word.rpartition("/")[2].rpartition("\\")[2]
    return name[:-4] if name[-4:].lower() in (".exe", ".cmd") else name


def dispatch_program(shell: ShellProtocol, argv: list[str], stdin: Stream) -> Stream:
    """Record the invocation of `argv`, run its handler, and return its output."""
    state = shell.state
    name = (
        get_program_name(argv[0])
        if argv[0].isascii()
        else get_program_name(state.restore_source_text(argv[0]))
    )
    commands = state.analysis.commands
    command_index = len(commands)
    call = state.current_invocation = Invocation(shell, name, argv[1:], stdin).register_invocation()
    call.executable = state.restore_source_text(argv[0])
    commands.append(call.argv)
    if argv[0] in state.substitutions and call.parent:  # as in `sh -c "$(...)"`
        call.parent.record_script_source(argv[0])
    if "/" in argv[0] and call.resolve_path(argv[0]) in state.change_indexes_by_path:
        from aidokit_watchdog.shell.programs.wrappers import run_generated_script

        run_generated_script(call, argv[0])
    elif not run_handler(call):
        state.analysis.is_read_only = False
    state.current_invocation = call.parent
    if call.is_wrapper:
        del commands[command_index]
    return call.output


def count_subcommand_words(name: str, words: list[str]) -> int:
    """Return how many leading `words` form a registered subcommand of the program `name`."""
    for word_count in (2, 1):
        if len(words) >= word_count and "/".join([name, *words[:word_count]]) in HANDLER_REGISTRY:
            return word_count
    return 0


def run_handler(call: Invocation) -> bool:
    """Run the handler registered for `call`. Return whether all its effects are recorded."""
    name, original_words = call.name, call.words
    if call.words[:1] in (["--version"], ["--help"]) and name in HANDLER_REGISTRY:
        return True
    subcommand_length = count_subcommand_words(name, call.words)
    if subcommand_length:
        name = "/".join([name, *call.words[:subcommand_length]])
        call.words = call.words[subcommand_length:]
    elif name.startswith(("python", "pypy", "mkfs.")):
        name = "mkfs" if name[0] == "m" else name.rstrip("0123456789.")
    if name not in HANDLER_REGISTRY:
        return name in READ_ONLY_PROGRAMS
    handler, settings = HANDLER_REGISTRY[name]
    module_name, _, function_name = handler.partition(".")
    module = __import__(f"aidokit_watchdog.shell.programs.{module_name}", fromlist=[function_name])
    is_complete = bool(getattr(module, function_name)(call, **settings))
    if subcommand_length:
        call.words = original_words  # the subcommand is stripped only for the handler
    return is_complete
