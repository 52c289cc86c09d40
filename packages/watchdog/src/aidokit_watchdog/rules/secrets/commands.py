"""The `secret` rule for shell commands: trace a secrets file's content to its destination."""

from __future__ import annotations

import os

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.command_matching import PatternViolation
from aidokit_watchdog.rules.secrets.files import (
    filter_secret_files,
    has_secret_keyword,
    is_secret_candidate,
)
from aidokit_watchdog.shell.evaluate.invocation import (
    DOWNLOAD_PROGRAMS,
    GREP_VALUE_OPTIONS,
    Invocation,
    ParsedArguments,
    get_aidokit_arguments,
    is_remote_path,
)
from aidokit_watchdog.shell.evaluate.state import is_resolved
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import paths
from aidokit_watchdog.system.secret_files import has_secret_name, may_contain_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from aidokit_watchdog.shell import CommandAnalysis


NETWORK_PROGRAMS = (
    *DOWNLOAD_PROGRAMS,
    "http",
    "https",
    "xh",
    "nc",
    "ncat",
    "socat",
    "ssh",
    "mail",
    "sendmail",
)
_SEARCH_PROGRAMS = ("grep", "egrep", "fgrep", "rg", "ag", "ack")
_SCRIPTED_FILTER_PROGRAMS = (*_SEARCH_PROGRAMS, "sed", "gsed", "awk", "gawk", "jq", "yq")
_FILE_PRINTING_PROGRAMS = """cat bat batcat head tail less more nl tac rev strings xxd od hexdump
    base64 sort uniq cut paste column fold diff comm sdiff get-content gc type"""
_INPUT_PRINTING_PROGRAMS = ("tr", "tee", "echo", "printf", "envsubst")
_QUIET_OPTIONS = (
    "-q -c -l -L --quiet --silent --count --files-with-matches --files-without-match --files"
)
_UPLOAD_OPTIONS = "-T --upload-file --post-file --body-file"
_PUBLIC_VARIABLE_PATTERN = r"\b(NEXT_PUBLIC|VITE)_\w*"  # these are shipped to the browser
_SUPPORTED_GREP_OPTIONS = (
    "-e -E -F -h -H -i -m -n -r -R -s -w -x --color --include --exclude --exclude-dir"
)
# A comment, or an assignment whose name or value is not secret. Public names are removed first.
_NON_SECRET_LINE_PATTERN = (
    r"(#[A-Za-z ,.:()-]*)?"
    r"|(export )?(\w*(PORT|HOST|_ENV|DEBUG|LEVEL|REGION|MODEL|BASE_URL)|)=[^@?]*"
    r"""|(export )?\w+=["']?(\d{0,5}|true|false|https?://localhost[\w:/]*)["']?"""
)
_SECRET_KEYWORD_PATTERN = r"(?i)KEY|TOKEN|SECRET|PASS|DATABASE_URL"
_SECRET_VARIABLE_PATTERN = r"\$\{?\w*(KEY|TOKEN|SECRET|PASS\w*|DATABASE_URL)\b(?!:?\+|:0:\d\})"
# Inline Python and JavaScript.
_PRINT_CALL_PATTERN = r"(?:print|console\.log)\("
_PRINT_DOTENV_PATTERN = (
    _PRINT_CALL_PATTERN + r"((dict\()?(process\.env|os\.environ)|[^\n;]*\.parsed|dotenv_values\(\)"
    r"""|(process\.env|os\.environ|os\.getenv)(\.get)?[.\[('"]+"""
    r"""\w*(KEY|TOKEN|SECRET|PASSWORD|DATABASE_URL)['"\]]*)\)"""
)
_PRINT_FILE_PATTERN = (
    _PRINT_CALL_PATTERN
    + r"""(?!len|bool)[\w.()'"]*?(?:open|Path|readFileSync|dotenv_values)\(['"]([^'"]+)"""
    r"""['"](?![^()]*\)\.(?:exists|is_file|stat|resolve|keys|length|includes))"""
)
_PRINT_OPEN_FILE_PATTERN = r"""open\(['"]([^'"]+)['"][^()]*\) as (\w+):\s*print\(\2\.read\(\)"""


def check_secret_exposure(
    snapshot: Snapshot, analysis: CommandAnalysis, searched_files: dict[Invocation, list[str]]
) -> Iterator[PatternViolation]:
    """Yield a violation for each secrets file that the command in `analysis` exposes.

    `searched_files` maps each recursive search to the files in which it has a match.
    """
    sourced_files: list[str] = []
    for invocation in analysis.invocations:
        exposures = [
            (kinds.SENDS_SECRET, path)
            for path in _find_secret_operands(
                snapshot, invocation, _find_uploaded_files(invocation)
            )
        ]
        exposures += [
            (kinds.STAGES_SECRET, path) for path in _find_staged_secrets(snapshot, invocation)
        ]
        printed_files = _find_secret_operands(
            snapshot,
            invocation,
            _find_printed_files(invocation) + searched_files.get(invocation, []),
        )
        printed_files += _find_shown_secrets(snapshot, invocation)
        if invocation.name in ("source", "."):
            sourced_files += _find_secret_operands(snapshot, invocation, invocation.args[:1])
        elif invocation.name == "dotenv":
            sourced_files += _find_secret_operands(
                snapshot,
                invocation,
                invocation.parse_options("-e -f").get_values("-e -f") or [".env"],
            )
        elif printed_files and invocation.get_pipeline()[-1].name == "export":
            sourced_files += printed_files
        if invocation.name in ("tar", "zip"):
            exposures += [
                (kinds.ARCHIVES_SECRET, path)
                for path in _find_archived_secrets(snapshot, invocation)
            ]
        printed_files += (
            sourced_files if sourced_files and _is_printing_secret_variables(invocation) else []
        )
        if printed_files and (kind := _classify_exposure(snapshot, invocation, printed_files)):
            exposures += [(kind, path) for path in printed_files]
        if invocation.name in ("cp", "mv", "install", "rsync"):
            exposures += [
                (kinds.COPIES_SECRET, path) for path in _find_copied_secrets(snapshot, invocation)
            ]
        for kind, path in exposures:
            allow_entry = "git add" if kind == kinds.STAGES_SECRET else invocation.name
            yield PatternViolation(kind, invocation, path, allow_entry)


def _find_secret_operands(
    snapshot: Snapshot, invocation: Invocation, arguments: list[str]
) -> list[str]:
    """Return the display paths of the secrets files that `arguments` of `invocation` refer to."""
    secret_files: list[str] = []
    for argument in arguments:
        path, selection = (
            invocation.resolve_path(argument),
            invocation.state.selections.get(argument),
        )
        # A selection that matches any file name does not target secrets.
        if selection and not selection.matches_file(
            os.path.join(selection.directory, "an-ordinary-name")
        ):
            secret_files += filter_secret_files(
                snapshot, filter(selection.matches_file, _list_secret_files(selection.directory))
            )
        elif path:
            secret_files += filter_secret_files(snapshot, [path])
        elif has_secret_name("/" + argument):  # the path is unresolved, so check its name
            secret_files.append(invocation.state.restore_source_text(argument))
    return secret_files


def _find_shown_secrets(snapshot: Snapshot, invocation: Invocation) -> list[str]:
    """Return the secrets files of which `invocation`, as `aidokit show`, prints a version."""
    arguments = get_aidokit_arguments(invocation.argv) or []
    if ParsedArguments(arguments).operands[:1] != ["show"] or "show" not in invocation.args:
        return []
    show_arguments = invocation.args[invocation.args.index("show") + 1 :]
    operands = ParsedArguments(show_arguments, "--at").operands
    # The journal also has deleted files, which only their names can classify.
    return _find_secret_operands(snapshot, invocation, operands) or [
        operand
        for operand in operands
        if (path := invocation.resolve_path(operand))
        and (has_secret_name(path) or may_contain_key(path))
        and not os.path.isfile(path)
    ]


def _list_secret_files(directory: str) -> list[str]:
    """Return the paths of the entries of `directory` that are named like secrets files."""
    try:
        names = filter(has_secret_keyword, os.listdir(directory))
    except OSError:
        return []
    return [os.path.join(directory, name) for name in names if has_secret_name(name)]


def _find_printed_files(invocation: Invocation) -> list[str]:
    """Return the files whose content `invocation` prints."""
    program = invocation.name.lower()
    if program in _SCRIPTED_FILTER_PROGRAMS:
        options = invocation.parse_options(
            GREP_VALUE_OPTIONS if program in _SEARCH_PROGRAMS else "-e -f -F -v"
        )
        included_globs = [
            argument for argument in options.get_values("--include") if argument.startswith(".env")
        ]
        return options.split_patterns_and_files()[1] + [
            argument.rstrip("*") for argument in included_globs
        ]
    if invocation.accepts_inline_code:
        import re

        code = " ".join([*invocation.argv, invocation.inline_input])[:10_000]
        if program == "node" and invocation.argv[1:2] in (["-p"], ["--print"]):
            code = f"print({invocation.argv[-1][:10_000]})"
        files = re.findall(_PRINT_FILE_PATTERN, code)
        files += [file for file, _ in re.findall(_PRINT_OPEN_FILE_PATTERN, code)]
        return (
            [*files, ".env"]
            if "dotenv" in code and re.search(_PRINT_DOTENV_PATTERN, code)
            else files
        )
    if program in ("perl", "ruby"):
        options = ParsedArguments(invocation.args, "-e -E", attached_options="-i -F -M")
        return (
            options.operands if options.has_option("-n -p") and not options.has_option("-i") else []
        )
    is_diff = program == "git" and "--no-index" in invocation.argv
    return (
        invocation.parse_options().operands
        if is_diff or program in _FILE_PRINTING_PROGRAMS.split()
        else []
    )


def _is_printing_secret_variables(invocation: Invocation) -> bool:
    """Return whether `invocation` prints the environment or a variable named like a secret."""
    import re

    if invocation.name in ("echo", "printf"):
        placeholders = (
            char for argument in invocation.words for char in argument if not is_resolved(char)
        )
        return any(
            re.match(_SECRET_VARIABLE_PATTERN, invocation.state.restore_source_text(placeholder))
            for placeholder in placeholders
        )
    if invocation.name == "printenv" and invocation.argv[1:]:
        return any(
            re.search(_SECRET_VARIABLE_PATTERN, "$" + argument) for argument in invocation.argv
        )
    return invocation.argv in (["env"], ["printenv"])


def _classify_exposure(
    snapshot: Snapshot, invocation: Invocation, files: list[str]
) -> kinds.ViolationKind | None:
    """Return the kind of violation caused by `invocation` printing `files`.

    The output is traced through pipes and redirections. Return None if it is only consumed.
    """
    from aidokit_watchdog.shell.evaluate.streams import read_file_text

    is_unfiltered, changes = True, invocation.state.analysis.changes
    texts = [
        read_file_text(invocation, paths.resolve_path(file, snapshot.workspace.root))
        if invocation.cwd and ".env" in file
        else None
        for file in files
    ]
    while not (
        _is_output_redacted(invocation)
        or (is_unfiltered and _matches_only_non_secrets(invocation, texts))
    ):
        is_unfiltered = is_unfiltered and invocation.name in ("cat", "base64", "env", "printenv")
        target = invocation.output_target
        if invocation.name == "tee" and any(
            _is_trackable(snapshot, invocation.resolve_path(w)) for w in invocation.args
        ):
            return kinds.COPIES_SECRET
        if not isinstance(target, Invocation):
            if target is None or target in ("/dev/stdout", "/dev/stderr", "/dev/tty"):
                return kinds.SHOWS_SECRET
            if target.startswith(("/dev/tcp/", "/dev/udp/")):
                return kinds.SENDS_SECRET
            is_moved = any(c.kind == "move" and c.source == target for c in changes)
            return kinds.COPIES_SECRET if _is_trackable(snapshot, target) and not is_moved else None
        consumers = [
            program
            for program in target.get_call_chain()
            if program not in invocation.get_call_chain()
        ]
        if any(p.name in NETWORK_PROGRAMS for p in consumers) or target.argv[:2] == ["gh", "gist"]:
            # Sending one value in an Authorization header is the intended use of a key.
            is_header = any("authorization:" in argument.lower() for argument in target.argv)
            return (
                kinds.SENDS_SECRET
                if is_unfiltered and not (is_header and target.stdin is None)
                else None
            )
        if target.name not in (
            *_SCRIPTED_FILTER_PROGRAMS,
            *_FILE_PRINTING_PROGRAMS.split(),
            *_INPUT_PRINTING_PROGRAMS,
        ):
            return None
        invocation = target
    return None


def _matches_only_non_secrets(invocation: Invocation, texts: list[str | None]) -> bool:
    """Return whether `invocation` is a search that matches only lines like `PORT=80` in `texts`.

    Return False if its pattern contains a secret keyword.
    """
    import re

    from aidokit_watchdog.shell.programs.posix_regex import build_line_matcher

    options = invocation.parse_options(GREP_VALUE_OPTIONS)
    is_supported = all(
        name in _SUPPORTED_GREP_OPTIONS.split() for name, _ in options.parsed_options
    )
    matches_line = (
        build_line_matcher(invocation.name, options)
        if invocation.name in ("grep", "egrep", "rg")
        else None
    )
    if not (matches_line and is_supported) or None in texts:
        return False
    lines = [line for text in texts for line in (text or "").splitlines() if matches_line(line)]
    patterns, _ = options.split_patterns_and_files()
    matched_text = re.sub(_PUBLIC_VARIABLE_PATTERN, "", "\n".join(lines))
    pattern_text = re.sub(_PUBLIC_VARIABLE_PATTERN, "", " ".join(patterns))
    is_non_secret = all(
        re.fullmatch(_NON_SECRET_LINE_PATTERN, line.strip()) for line in matched_text.splitlines()
    )
    return is_non_secret and not re.search(
        _SECRET_KEYWORD_PATTERN, f"{pattern_text} {matched_text}"
    )


def _is_output_redacted(invocation: Invocation) -> bool:
    """Return whether `invocation` prints only names or counts, and no values."""
    import re

    argument_text = " ".join(invocation.argv[1:])
    if invocation.name in _SEARCH_PROGRAMS:
        options = invocation.parse_options(GREP_VALUE_OPTIONS)
        pattern = "|".join(options.split_patterns_and_files()[0])
        if options.has_option("-o --only-matching"):
            return not re.search(r"=[^\]]|\.[*+]|\\S", pattern.replace("(?==)", ""))
        return options.has_option(_QUIET_OPTIONS)
    if invocation.name in ("echo", "printf"):  # in `while IFS== read name value`
        read_invocations = [
            other for other in invocation.state.analysis.invocations if other.name == "read"
        ]
        values = [
            invocation.get_variable(other.argv[-1])
            for other in read_invocations
            if other.get_variable("IFS") == "="
        ]
        return any(value and value not in argument_text for value in values)
    if invocation.name in ("diff", "sort"):
        return invocation.parse_options().has_option("-q --brief -o --output")
    if invocation.name == "cut":
        options = invocation.parse_options("-d -f -c --delimiter --fields")
        return (options.get_value("-d --delimiter"), options.get_value("-f --fields")) == ("=", "1")
    if invocation.name in ("sed", "gsed"):
        masking_match = re.search(
            r"s(\W)[^/|#]*[=:][^/|#]*(\.[*+]|\.\\?\+)\$?\1(?!.*(\\[2-9]|&))", argument_text
        )
        return bool(masking_match or re.search(r"(^| )(-\w*[iI]|--in-place)", argument_text))
    if invocation.name in ("awk", "gawk"):
        print_expression = re.sub(r"length\([^)]*\)", "", argument_text.partition("print")[2])
        return (
            "$1" in print_expression
            and not re.search(r"\$[02-9N]", print_expression)
            and "-F" in argument_text
        )
    return invocation.name in ("jq", "yq") and bool(
        re.search(r"\b(keys|length|has)\b", argument_text)
    )


def _is_trackable(snapshot: Snapshot, path: str | None) -> bool:
    """Return whether `path` is in the project and git does not ignore it."""
    relative_path = (
        paths.get_relative_path(paths.resolve_path(path), snapshot.workspace.root) if path else None
    )
    return bool(relative_path) and not snapshot.workspace.git.find_ignored_paths(
        [relative_path or ""]
    )


def _find_copied_secrets(snapshot: Snapshot, invocation: Invocation) -> Iterator[str]:
    """Yield the secrets files that `invocation` copies to a path that git does not ignore."""
    *sources, target = invocation.parse_options("-m -e --exclude").operands or [""]
    for source in sources:
        is_directory = invocation.is_directory(target)
        target_path = invocation.resolve_path(
            os.path.join(target, os.path.basename(source)) if is_directory else target
        )
        secret_files = (
            [] if is_remote_path(target) else _find_secret_operands(snapshot, invocation, [source])
        )
        # Copying a file that git does not ignore adds no exposure.
        if (
            secret_files
            and _is_trackable(snapshot, target_path)
            and not _is_trackable(snapshot, invocation.resolve_path(source))
        ):
            yield from secret_files


def _find_archived_secrets(snapshot: Snapshot, invocation: Invocation) -> Iterator[str]:
    """Yield the secrets files that `invocation` adds to an archive.

    Member directories are not scanned if the archive stays in the temp directory.
    """
    from aidokit_watchdog.rules.secrets.search_matches import walk_directory
    from aidokit_watchdog.shell.programs.archives import parse_archive_arguments

    archive, members, excluded_globs = parse_archive_arguments(invocation)
    yield from _find_secret_operands(snapshot, invocation, members)
    has_network_program = any(
        other.name in (*NETWORK_PROGRAMS, "scp") for other in invocation.state.analysis.invocations
    )
    archive_path = paths.resolve_path(invocation.resolve_path(archive) or snapshot.workspace.root)
    if (
        has_network_program
        or paths.get_relative_path(archive_path, snapshot.workspace.root) is not None
        or not paths.is_temporary(archive_path)
    ):
        patterns = [
            f"**/{glob.removeprefix('./').rstrip('/*') or '*'}*/**" for glob in excluded_globs
        ]
        for directory in filter(None, map(invocation.resolve_path, members)):
            files = (
                f"{directory}/{name}" for name in walk_directory(directory, "node_modules".__eq__)
            )
            candidates = (file for file in files if is_secret_candidate(snapshot, file))
            yield from filter_secret_files(
                snapshot,
                (
                    file
                    for file in candidates
                    if not snapshot.workspace.git.matcher.matches_patterns(patterns, file)
                ),
            )


def _find_uploaded_files(invocation: Invocation) -> list[str]:
    """Return the files that `invocation` sends to another machine."""
    if invocation.name in NETWORK_PROGRAMS:
        attached_files = [
            argument.rpartition("@")[2].partition(";")[0]
            for argument in invocation.args
            if "@" in argument
        ]
        files = ParsedArguments(invocation.args, _UPLOAD_OPTIONS).get_values(_UPLOAD_OPTIONS)
        return [] if invocation.name == "ssh" else files + attached_files
    if invocation.argv[:3] in (["gh", "gist", "create"], ["gh", "release", "upload"]):
        return invocation.args[2:]
    if invocation.name in ("scp", "rsync", "aws", "gsutil", "gcloud", "rclone"):
        options_with_values = (
            "-i -e -o -F -P --exclude --exclude-from --key-file --profile --region --acl"
        )
        *sources, target = invocation.parse_options(options_with_values).operands or [""]
        return sources if is_remote_path(target) else []
    return []


def _find_staged_secrets(snapshot: Snapshot, invocation: Invocation) -> list[str]:
    """Return the secrets files that `invocation` would stage, if it is `git add`."""
    if invocation.name != "git" or invocation.words[:1] != ["add"]:
        return []
    from aidokit_watchdog.shell.programs.git import has_exclusion

    options = ParsedArguments(invocation.args[1:])
    if options.has_option("-n --dry-run -u --update") or has_exclusion(options.operands):
        return []
    candidates = []
    for argument in options.operands or (
        [invocation.state.checkout_root] if options.has_option("-A --all") else []
    ):
        path = invocation.resolve_path(argument)
        if (
            path
            and paths.get_relative_path(paths.resolve_path(path), snapshot.workspace.root)
            is not None
        ):
            candidates += _list_secret_files(path) if os.path.isdir(path) else [path]
    if not options.has_option("-f --force"):
        possible_secrets = (
            p
            for p in candidates
            if snapshot.settings.policy.secret_patterns or has_secret_keyword(p)
        )
        candidates = [path for path in possible_secrets if _is_trackable(snapshot, path)]
    return list(filter_secret_files(snapshot, candidates))
