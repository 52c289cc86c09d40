"""Handlers for archive and download programs."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments

_TAR_VALUE_OPTIONS = """-f -C -T -X -I --file --directory --exclude --exclude-from --files-from
    --transform --strip-components --owner --group --mode --mtime"""
_CURL_OUTPUT_OPTIONS = "-o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr"
_CURL_VALUE_OPTIONS = f"""{_CURL_OUTPUT_OPTIONS} -A -b -C -d -e -E -F -H -K -m -r -T -u -w -x -X
    --output-dir --data --data-raw --data-binary --data-urlencode --json --form --header --request
    --user --user-agent --max-time --connect-timeout --retry --write-out --proto"""
_WGET_OUTPUT_OPTIONS = "-O --output-document -o --output-file -a --append-output"


def _parse_tar_options(words: list[str]) -> ParsedArguments:
    """Parse the `tar` arguments `words`, including old-style options without a dash."""
    if words and words[0].isalpha():  # `tar czf a.tgz`: option values follow in letter order
        letters, words = words[0], words[1:]
        leading_options = []
        for letter in letters:
            leading_options.append("-" + letter)
            if letter in "fCTXI":
                leading_options, words = leading_options + words[:1], words[1:]
        words = leading_options + words
    return ParsedArguments(words, _TAR_VALUE_OPTIONS)


def parse_archive_arguments(call: Invocation) -> tuple[str, list[str], list[str]]:
    """Return the archive path, members and exclude patterns of the `tar` or `zip` `call`."""
    if call.name == "zip":
        exclude_index = call.args.index("-x") if "-x" in call.args else len(call.args)
        archive, *members = ParsedArguments(call.args[:exclude_index], "-i -P -b -n").operands or [
            ""
        ]
        return archive, members, call.args[exclude_index + 1 :]
    options = _parse_tar_options(call.args)
    if not options.has_option("-c -r --create") or options.has_option(
        "-X --exclude-from --exclude-vcs-ignores"
    ):
        return "", [], []
    return options.get_value("-f --file") or "", options.operands, options.get_values("--exclude")


def handle_tar(call: Invocation) -> bool:
    """Record the archive that `tar` writes and the files that `--remove-files` deletes."""
    options = _parse_tar_options(call.args)
    archive = options.get_value("-f --file") or "-"
    if options.has_option("-c -r -u --create --append --update --delete") and archive != "-":
        call.record_write(archive)
    call.change_directory(options.get_value("-C --directory"))
    if options.has_option("--remove-files"):
        for word in options.operands:
            call.record_change("delete", word, recursive=True)
    return not options.has_option("-x --extract --get")


def handle_zip(call: Invocation) -> bool:
    """Record the archive that `zip` writes and the files that `--move` deletes."""
    options = call.parse_options("-x -i -P -b -n")
    if options.operands and options.operands[0] != "-" and "-sf" not in call.args:
        archive = options.operands[0]
        call.record_write(archive if "." in os.path.basename(archive) else archive + ".zip")
    if options.has_option("-m --move"):
        for word in options.operands[1:]:
            call.record_change("delete", word, recursive=True)
    return False


def handle_curl(call: Invocation) -> bool:
    """Record the files that the output options of `curl` write."""
    options = call.parse_options(_CURL_VALUE_OPTIONS)
    call.change_directory(options.get_value("--output-dir"))
    for output_path in options.get_values(_CURL_OUTPUT_OPTIONS):
        if output_path != "-":
            call.record_write(output_path)
    return not options.has_option("-O --remote-name --remote-name-all")


def handle_wget(call: Invocation) -> bool:
    """Record the files that the output options of `wget` write."""
    options = call.parse_options(
        f"{_WGET_OUTPUT_OPTIONS} -P -t -T -U -i -e --directory-prefix --header"
    )
    for output_path in options.get_values(_WGET_OUTPUT_OPTIONS):
        if output_path != "-":
            call.record_write(output_path)
    return options.has_option("-O --output-document --spider")


def handle_git_clone(call: Invocation) -> bool:
    """Record the directory that `git clone` creates."""
    value_options = "-b -o -c -j --branch --origin --depth --config --filter --reference --jobs"
    operands = call.parse_options(value_options).operands
    if operands:
        repository_name = operands[0].rstrip("/").rpartition("/")[2].removesuffix(".git")
        directory = operands[1] if operands[1:] else repository_name
        path = call.resolve_path(directory)
        if path and not os.path.lexists(path):
            call.state.cloned_repositories.add(path)
        call.record_write(directory)
        call.state.created_directories.add(path or "")
    return False
