"""Describe `go test`. It needs a shim: `-json` in GOFLAGS also changes `go list` and `go vet`."""

from __future__ import annotations

from typing import Any

from aidokit_watchdog.evidence.runners.wrappers import RUN_WRAPPER_SCRIPT, WRAPPER_PRELUDE

_WRAPPER = r'''
import itertools

BOOLEAN_FLAGS = """a artifacts asan benchmem buildvcs c cover failfast fullpath json linkshared
    modcacherw msan n race short trimpath v work x""".split()
UNREPORTED_MODES = {"bench", "c", "fuzz", "h", "help", "list", "n"}


class Command:
    """The arguments of `go test`. `flags` maps a name to its value, with those of GOFLAGS."""

    def __init__(self):
        self.prefix, self.options, self.packages, self.test_arguments = ["go"], [], [], []
        default_flags = (flag.partition("=") for flag in os.environ.get("GOFLAGS", "").split())
        self.flags = {name.lstrip("-"): value for name, _, value in default_flags}
        arguments = iter(ARGUMENTS)
        for argument in arguments:
            name, separator, value = argument.lstrip("-").removeprefix("test.").partition("=")
            if not argument.startswith("-"):
                self.packages.append(argument)
            elif name in ("args", ""):
                self.test_arguments = [argument, *arguments]
            else:
                words = [argument]
                if not separator and name not in BOOLEAN_FLAGS:
                    words += itertools.islice(arguments, 1)
                self.flags[name] = words[1] if words[1:] else value
                (self.prefix if name == "C" else self.options).extend(words)
        self.subcommand = self.packages.pop(0) if self.packages else ""

    def is_enabled(self, name):
        return self.flags.get(name, "false") != "false"

    def list_directories(self, *arguments):
        """Return the directory of each package (with `-m`, each main module) by import path."""
        path_field = "Path" if "-m" in arguments else "ImportPath"
        tags = ["-tags", self.flags["tags"]] if "tags" in self.flags else []
        template = "{{.%s}}\t{{.Dir}}" % path_field
        output = query_program(*self.prefix, "list", "-e", *tags, "-f", template, *arguments)
        return dict(line.split("\t", 1) for line in output.splitlines())

    def select_packages(self):
        """Return those of the command's packages that hold the selected paths, or None for all."""
        if not all(path.endswith("_test.go") or os.path.isdir(path) for path in SELECTED_PATHS):
            return None
        directories = self.list_directories("-find", *self.packages)
        if len(directories) < 2 or not all(directories.values()):
            return None
        selected = {p if os.path.isdir(p) else os.path.dirname(p) for p in SELECTED_PATHS}
        return [name for name, path in directories.items() if os.path.realpath(path) in selected]


class Package:
    """The events of one package. `outputs` holds the lines of each test, and of "" for the rest."""

    def __init__(self):
        self.outputs, self.actions = {"": []}, {}

    def list_failures(self):
        """Return the tests that failed, or else those that were running when the process died."""
        failures = [name for name, action in self.actions.items() if action == "fail"]
        running = [name for name, action in self.actions.items() if action in ("run", "cont")]
        return failures if any(map(self.has_panicked, failures)) else failures + running

    def has_panicked(self, name):
        return any(line.startswith("panic: ") for line in self.outputs[name])

    def has_crashed(self):
        names = self.list_failures()
        return any(self.has_panicked(name) or self.actions[name] != "fail" for name in names)

    def format_failures(self):
        """Return what `go test` prints about a failed package without `-v`."""
        failures, lines = self.list_failures(), []
        for name, output in self.outputs.items():
            if name in failures:
                indent = "    " * sum(name.startswith(other + "/") for other in failures)
                output = [line for line in output if not line.startswith("=== ")]
                output.sort(key=lambda line: not line.startswith("--- FAIL: "))
                lines += [indent + t if t.startswith(("    ", "--- ")) else t for t in output]
            elif name:
                lines += [line for line in output if not line.startswith(("    ", "--- ", "=== "))]
        return "".join(lines + self.outputs[""])


class Run:
    """The runs of `command`. `results` holds the record of each test, by package and name."""

    def __init__(self, command):
        self.command, self.packages, self.build_errors, self.results = command, {}, {}, {}
        self.crashed_packages, self.plain_lines, self.has_failed = [], [], False
        self.is_verbose = command.is_enabled("v")
        self.is_json = command.is_enabled("json")

    def run_packages(self, packages, *options):
        command = self.command
        options = [*command.options, *options]
        if REQUEST["keepGoing"]:
            options.append("-failfast=false")
        # Packages come first, since an unknown flag ends the list.
        argv = [*command.prefix, "test", "-json", *packages, *options, *command.test_arguments]
        return stream_program(argv, self.handle_line)

    def handle_line(self, line):
        event = parse_json(line)
        if "Action" not in event:
            return self.handle_plain_line(line)
        if self.is_json:
            write_output(line)
        if event["Action"] == "build-output":
            self.build_errors.setdefault(event["ImportPath"], []).append(event["Output"])
            self.print_text(event["Output"], sys.stderr)
        elif "Package" in event:
            self.handle_event(event, self.packages.setdefault(event["Package"], Package()))

    def handle_plain_line(self, line):
        """Print `line`. Before Go 1.24, a failed build is not reported as JSON."""
        failure = re.match(r"FAIL\t(\S+) \[(build|setup) failed\]", line)
        write_output(line, sys.stdout if failure else sys.stderr)
        self.plain_lines.append(line)
        if failure:
            self.has_failed = True
            self.results[failure[1]] = {"": {"loadError": "".join(self.plain_lines[:20])}}

    def print_text(self, text, stream=sys.stdout):
        if not self.is_json:
            write_output(text, stream)

    def handle_event(self, event, package):
        name, action = event.get("Test", ""), event["Action"]
        output = package.outputs.setdefault(name, [])
        if action == "output":
            is_continuation = output and not output[-1].endswith("\n")
            output.append((output.pop() if is_continuation else "") + event["Output"])
            self.print_text(event["Output"] if self.is_verbose else "")
        elif name and action in ("run", "pause", "cont", "pass", "fail", "skip"):
            if package.actions.get(name) != "fail":  # `-count` repeats a test
                package.actions[name] = action
        elif action in ("pass", "fail", "skip"):
            self.finish_package(event, self.packages.pop(event["Package"]))

    def finish_package(self, event, package):
        has_failed, failures = event["Action"] == "fail", package.list_failures()
        if not self.is_verbose:
            self.print_text(package.format_failures() if has_failed else package.outputs[""][-1])
        results = self.results.setdefault(event["Package"], {})
        for name, action in package.actions.items():
            if has_failed and name in failures:
                lines = [t for t in package.outputs[name] if not t.startswith(("=== ", "--- "))]
                results[name] = {"name": name, "status": "failed", "message": "".join(lines[:20])}
            elif action in ("pass", "skip"):
                status = "passed" if action == "pass" else "skipped"
                results[name] = {"name": name, "status": status}
        self.has_failed |= has_failed
        if has_failed and package.has_crashed():
            self.crashed_packages.append(event["Package"])
        elif has_failed and not failures:
            lines = self.build_errors.get(event.get("FailedBuild"), [])[1:] or package.outputs[""]
            message = "".join(lines[:20])
            failure = {"name": "TestMain", "status": "failed", "message": message}
            results[""] = failure if results else {"loadError": message}

    def resume_crashed_packages(self):
        """Run the tests that a panic kept from running. `-skip` needs Go 1.20."""
        attempts = set()
        for package in self.crashed_packages:
            names = tuple(name for name in self.results[package] if name and "/" not in name)
            if (package, names) not in attempts:
                attempts.add((package, names))
                patterns = ["^(%s)$" % "|".join(names), self.command.flags.get("skip")]
                self.run_packages([package], "-skip=" + "|".join(filter(None, patterns)))

    def write_report(self, exit_code):
        modules = self.command.list_directories("-m") if self.results else {}
        for package, results in self.results.items():
            directory = self.find_directory(package, modules)
            for record in results.values():
                write_record(path=directory, **record)
        if exit_code and not self.has_failed:
            write_record(loadError="".join(self.plain_lines[:20]))
        has_stopped = self.crashed_packages or (exit_code and self.command.is_enabled("failfast"))
        write_record(complete=REQUEST["keepGoing"] or not has_stopped)

    def find_directory(self, package, modules):
        for module in sorted(modules, key=len, reverse=True):
            if modules[module] and (package + "/").startswith(module + "/"):
                return modules[module] + package[len(module) :]
        is_listed = package == "command-line-arguments"
        directories = self.command.list_directories(
            "-find", *(self.command.packages if is_listed else [package])
        )
        return directories.get(package) or os.path.abspath(package)


def main():
    command = Command()
    if command.subcommand != "test" or UNREPORTED_MODES & command.flags.keys():
        run_unchanged("go")
    packages = command.select_packages() if SELECTED_PATHS else None
    if packages == []:
        return 0
    run = Run(command)
    exit_code = run.run_packages(packages or command.packages)
    run.print_text("FAIL\n" if run.has_failed and command.packages else "")
    if REQUEST["keepGoing"] and not any(name.endswith(".go") for name in command.packages):
        run.resume_crashed_packages()
    run.write_report(exit_code)
    return 0 if REQUEST["keepGoing"] and run.has_failed else exit_code


sys.exit(main())
'''

RUNNERS: list[dict[str, Any]] = [
    {
        "name": "go",
        "format": "json-lines",
        "files": {"wrapper.py": WRAPPER_PRELUDE + _WRAPPER},
        "shims": {"go": f"case $1 in test | -C*) {RUN_WRAPPER_SCRIPT} ;; esac"},
    }
]
