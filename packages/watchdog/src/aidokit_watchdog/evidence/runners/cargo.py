"""Describe `cargo test`. Stable Rust has no machine-readable report, so a shim reads its output."""

from __future__ import annotations

from typing import Any

from aidokit_watchdog.evidence.runners.wrappers import RUN_WRAPPER_SCRIPT, WRAPPER_PRELUDE

_WRAPPER = r'''
VALUE_OPTIONS = ("--color", "--config", "-C", "-Z")
UNREPORTED_MODES = {"--no-run", "--list", "--help", "-h", "--format"}
QUIET_OPTIONS = ("-q", "--quiet")
TARGET_OPTION_PATTERN = re.compile(
    r"-p|--(package|exclude|manifest-path|lib|doc|bin|test|example|all-targets)"
)
COLOR_PATTERN = re.compile(r"\x1b(\[[\d;]*m|\(B|\]8;[^\x1b]*\x1b\\)")
STATUS_PATTERN = re.compile(r"(?=[ \w-]{11}\w ) *[A-Z][a-z-]+ ")
PROGRAM_PATTERN = re.compile(
    r"     Running .*?[/\\]([\w-]+-[0-9a-f]{16}(?:\.\w+)?)(?:\)$|[ `])|   Doc-tests (\S+)$"
)
RESULT_PATTERN = re.compile(
    r"test (\S+|\S.* - .*\(line \d+\))(?: - [a-z ]+)? +\.\.\. (ok$|FAILED$|ignored(?=$|, ))?"
)
DOC_TEST_PATTERN = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
STATUSES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class Suite:
    """The output of one run of libtest, for the crate whose root file is `source_path`."""

    def __init__(self, source_path):
        self.source_path, self.statuses, self.messages = source_path, {}, {}
        self.section, self.message_lines = "results", []

    def handle_line(self, text):
        """Record the output line `text`, and return its match if it reports a test."""
        header = re.fullmatch(r"---- (.+) stdout ----", text)
        if text in ("failures:", "successes:"):
            self.section, self.message_lines = text, []
        elif self.section == "results":
            match = RESULT_PATTERN.search(text)
            if match:
                self.statuses[match[1]] = STATUSES.get(match[2])
            return match
        elif header:
            self.message_lines = self.messages.setdefault(header[1], [])
        elif self.section == "failures:" and text.startswith("    ") and text[4:] in self.statuses:
            self.statuses[text[4:]] = "failed"  # a test's own output can displace its verdict
        elif text.startswith(("stack backtrace:", "note: run with")):
            self.message_lines = []
        elif not re.match(r"thread '.*:$", text):
            self.message_lines.append(text)

    def write_records(self, default_status):
        """Record each test. One without a verdict gets `default_status`."""
        for (path, name, _), test in sorted((self.locate_test(t), t) for t in self.statuses):
            status, lines = self.statuses[test] or default_status, self.messages.get(test, [])
            write_record(path=path, name=name, status=status, message="\n".join(lines[:20]))

    def locate_test(self, test):
        """Return the file of `test`, a name without a line number, and that number or 0."""
        directory, doc_test = os.path.dirname(self.source_path), DOC_TEST_PATTERN.fullmatch(test)
        if doc_test:  # its path is relative to the workspace
            while not os.path.isfile(os.path.join(directory, doc_test[1])):
                if directory == os.path.dirname(directory):
                    break
                directory = os.path.dirname(directory)
            name = "doctest " + doc_test[2] if doc_test[2] else "doctest"
            return os.path.join(directory, doc_test[1]), name, int(doc_test[3])
        path = self.source_path
        for module in test.split("::")[:-1]:
            directory = os.path.join(directory, module.removeprefix("r#"))
            path = next(filter(os.path.isfile, (directory + ".rs", directory + "/mod.rs")), path)
        return path, test, 0


class Run:
    """The output of cargo, which is printed as with `--quiet` if `is_quiet`."""

    def __init__(self, is_quiet, prints_json):
        self.is_quiet, self.prints_json = is_quiet, prints_json
        self.source_paths, self.source_path, self.suite = {}, "", None
        self.build_lines, self.has_build_failed, self.has_crashed = [], False, False

    def handle_line(self, line):
        message = {} if self.source_path else parse_json(line)
        if "reason" in message:
            self.handle_message(message)
            return write_output(line if self.prints_json else "")
        text = COLOR_PATTERN.sub("", line).rstrip("\r\n")
        if self.select_target(text) or (not self.source_path and STATUS_PATTERN.match(text)):
            return write_output("" if self.is_quiet else line, sys.stderr)
        if self.suite:
            return write_output(self.handle_suite_line(text) or line)
        if self.source_path and re.fullmatch(r"running \d+ tests?", text):
            self.suite = Suite(self.source_path)
        elif not self.source_path and (self.build_lines or text.startswith("error")):
            self.build_lines.append(text)
        is_cargo_line = not self.source_path or text.startswith(("error", "warning", "    `"))
        write_output(line, sys.stderr if is_cargo_line else sys.stdout)

    def handle_message(self, message):
        if message["reason"] == "build-finished":
            self.has_build_failed = not message["success"]
        elif message["reason"] == "compiler-artifact":
            target = message["target"]
            if message.get("executable"):
                self.source_paths[os.path.basename(message["executable"])] = target["src_path"]
            elif target.get("doctest") and not target["name"].startswith("build-script"):
                self.source_paths[target["name"].replace("-", "_")] = target["src_path"]

    def select_target(self, text):
        """Return whether `text` announces a test program, and if so make it the current one."""
        match = PROGRAM_PATTERN.match(text)
        name = match and (match[1] or match[2].replace("-", "_"))
        if not match or (match[1] and name not in self.source_paths):
            return False
        self.abort_suite()
        self.source_path = self.source_paths.get(name) or os.path.abspath("src/lib.rs")
        return True

    def handle_suite_line(self, text):
        """Record `text`, and return the short form of a result if the output is quiet."""
        if text.startswith("test result: "):
            self.suite.write_records("passed")
            self.suite = None
            return None
        match = self.suite.handle_line(text)
        if self.is_quiet and match and match[2] and not match.start():
            return {"ok": ".", "ignored": "i"}.get(match[2], "\n%s --- FAILED\n" % match[1])

    def abort_suite(self):
        if self.suite:
            self.suite.write_records("failed")
            self.suite, self.has_crashed = None, True


def select_targets(options):
    """Return the options that run only the selected integration tests, or none to run all."""
    if any(map(TARGET_OPTION_PATTERN.match, options)):
        return []
    metadata = parse_json(query_program("cargo", "metadata", "--no-deps", "--format-version=1"))
    is_whole = "--workspace" in options or "--all" in options
    members = metadata.get("workspace_members" if is_whole else "workspace_default_members", ())
    targets = [
        target
        for package in metadata.get("packages", ())
        for target in package["targets"]
        if package["id"] in members and target["kind"] == ["test"]
    ]
    names = {os.path.realpath(target["src_path"]): target["name"] for target in targets}
    # `--test` would also run, or reject, a target that the command leaves out.
    optional_names = {t["name"] for t in targets if t.get("required-features") or not t["test"]}
    selected_names = {names.get(path) for path in SELECTED_PATHS}
    if selected_names & {None, *optional_names}:
        return []
    return ["--test=" + name for name in sorted(selected_names)]


def main():
    words = (
        word
        for previous, word in zip(["", *ARGUMENTS], ARGUMENTS)
        if previous not in VALUE_OPTIONS and not word.startswith(("-", "+"))
    )
    modes = {argument.partition("=")[0] for argument in ARGUMENTS}
    if next(words, "") not in ("test", "t") or UNREPORTED_MODES & modes:
        run_unchanged("cargo")
    arguments = [argument for argument in ARGUMENTS if argument not in QUIET_OPTIONS]
    is_quiet = arguments != ARGUMENTS or os.environ.get("CARGO_TERM_QUIET") == "true"
    os.environ["CARGO_TERM_QUIET"] = "false"
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments[:]
    test_arguments = arguments[len(options) :]
    prints_json = "--message-format" in modes
    if prints_json and not any("json" in option for option in options):
        run_unchanged("cargo")
    options += select_targets(options) if SELECTED_PATHS else []
    options += [] if prints_json else ["--message-format=json-render-diagnostics"]
    if REQUEST["keepGoing"] and "--no-fail-fast" not in options:
        options.append("--no-fail-fast")
    run = Run(is_quiet, prints_json)
    exit_code = stream_program(["cargo", *options, *test_arguments], run.handle_line)
    run.abort_suite()
    if exit_code and run.has_build_failed:
        write_record(loadError="\n".join(run.build_lines[:20]))
    has_stopped = run.has_crashed or (exit_code and "--no-fail-fast" not in options)
    write_record(complete=not has_stopped)
    return 0 if REQUEST["keepGoing"] and run.source_path else exit_code


sys.exit(main())
'''

RUNNERS: list[dict[str, Any]] = [
    {
        "name": "cargo",
        "format": "json-lines",
        "files": {"wrapper.py": WRAPPER_PRELUDE + _WRAPPER},
        "shims": {"cargo": f'case " $* " in *" test "* | *" t "*) {RUN_WRAPPER_SCRIPT} ;; esac'},
    }
]
