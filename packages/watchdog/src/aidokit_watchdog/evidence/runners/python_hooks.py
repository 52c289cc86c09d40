"""Hold the source of the modules that record results inside the project's Python processes.

They run on any Python 3, print nothing, and patch a runner only when it is imported.
"""

# Coverage tools ignore code whose file name is in angle brackets.
SITECUSTOMIZE = r"""
import os

directory = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(directory, "startup.py")) as file:
    code = compile(file.read(), "<aidokit>", "exec")
exec(code, {"__name__": "aidokit_startup", "DIRECTORY": directory})
"""

STARTUP = r"""
import os
import sys

HOOKS = {
    "_pytest.config": ("pytest", "patch_pytest"),
    "tox": ("pytest", "patch_tox"),
    "unittest.runner": ("unittest", "patch_runner"),
}


def apply_hook(module):
    runner, function_name = HOOKS[module.__name__]
    runner_directory = os.path.join(os.path.dirname(DIRECTORY), runner)
    namespace = {"__name__": "aidokit_hook", "DIRECTORY": runner_directory}
    try:
        for path in (DIRECTORY + "/recorder.py", runner_directory + "/hook.py"):
            with open(path, "rb") as file:
                exec(compile(file.read(), "<aidokit>", "exec"), namespace)
        namespace[function_name](module)
    except Exception:
        pass  # an unsupported version of the runner writes no report


class HookFinder:
    def find_spec(self, name, path=None, target=None):
        if name not in HOOKS:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        index = sys.meta_path.index(self) if self in sys.meta_path else len(sys.meta_path)
        finders = [finder for finder in sys.meta_path[index + 1 :] if hasattr(finder, "find_spec")]
        specs = (finder.find_spec(name, path, target) for finder in finders or [PathFinder])
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            exec_module = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (exec_module(module), apply_hook(module))
        return spec


def import_shadowed_module():
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != DIRECTORY]
    this_module = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


if sys.version_info[0] > 2 and os.environ.get("AIDOKIT_IN_TEST") != os.path.dirname(DIRECTORY):
    sys.meta_path.insert(0, HookFinder())
import_shadowed_module()
"""

RECORDER = r'''
import os
import sys
from json import dumps, load
from os.path import realpath

REQUEST_DIRECTORY = os.path.dirname(DIRECTORY)
with open(os.path.join(REQUEST_DIRECTORY, "request.json")) as request_file:
    REQUEST = load(request_file)
SELECTED_PATHS = set(map(realpath, REQUEST["selectedPaths"] or ()))


def is_inside_test():
    return REQUEST_DIRECTORY in (os.environ.get("AIDOKIT_IN_TEST"), vars(sys).get("_aidokit_run"))


def is_selected(path):
    return not SELECTED_PATHS or realpath(path) in SELECTED_PATHS


class Recorder:
    """The report of one run. The file stays open, because tests may mock the file system."""

    def __init__(self):
        name = "%d-%d" % (os.getpid(), len(os.listdir(DIRECTORY + "/reports")))
        self.file = open(os.path.join(DIRECTORY, "reports", name), "ab", buffering=0)
        self.saved_env, self.has_failures = {}, False

    def write_record(self, **record):
        self.has_failures |= record.get("status") == "failed" or "loadError" in record
        try:
            self.file.write(dumps(record).encode() + b"\n")
        except (OSError, ValueError):
            pass

    def start(self):
        """Start the report, and keep the runners that tests start from reporting."""
        self.write_record(complete=False)
        sys._aidokit_run = REQUEST_DIRECTORY
        names = ("PATH", "PYTHONPATH", "AIDOKIT_IN_TEST")
        self.saved_env = {name: os.environ.get(name) for name in names}
        for name in names[:2]:
            entries = os.environ.get(name, "").split(os.pathsep)
            entries = [e for e in entries if not os.path.normpath(e).startswith(REQUEST_DIRECTORY)]
            set_variable(name, os.pathsep.join(entries))
        set_variable("AIDOKIT_IN_TEST", REQUEST_DIRECTORY)

    def finish(self, is_complete):
        """End the report. Return whether to exit with 0, so that the next runner starts."""
        self.write_record(complete=is_complete)
        return is_complete and (REQUEST["keepGoing"] if self.has_failures else SELECTED_PATHS)

    def close(self):
        sys._aidokit_run = None
        for name, value in self.saved_env.items():
            set_variable(name, value)
        self.file.close()


def set_variable(name, value):
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
'''

PYTEST_HOOK = r'''
def patch_pytest(module):
    get_config = module.get_config

    def get_config_with_plugin(*args, **kwargs):
        config = get_config(*args, **kwargs)
        if not is_inside_test():
            try:
                config.pluginmanager.register(create_plugin(module.hookimpl), "aidokit")
            except Exception:
                pass  # an unsupported version of pytest writes no report
        return config

    module.get_config = get_config_with_plugin


def patch_tox(module):
    """Pass the hook to the commands of tox, which removes PYTHONPATH from their environment."""
    from subprocess import Popen

    initialize = Popen.__init__

    def initialize_with_hook(self, *args, **kwargs):
        env = kwargs.get("env")
        if env and "TOX_ENV_NAME" in env and not is_inside_test():
            entries = filter(None, (DIRECTORY, env.get("PYTHONPATH")))
            kwargs["env"] = dict(env, PYTHONPATH=os.pathsep.join(entries))
        initialize(self, *args, **kwargs)

    Popen.__init__ = initialize_with_hook


def get_message(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = str(report.longrepr).splitlines()
    error_lines = [line[1:].strip() for line in lines if line.startswith("E ")]
    return crash.message if crash else "\n".join(error_lines or lines[-1:])


def create_plugin(hookimpl):
    class Plugin:
        recorder = None

        def __init__(self):
            self.results, self.item_paths = {}, {}

        @hookimpl(tryfirst=True)
        def pytest_configure(self, config):
            self.root = str(getattr(config, "rootpath", None) or config.rootdir)
            self.recorder = Recorder()
            if hasattr(config, "workerinput"):  # the controller of xdist reports
                self.recorder.file.close()
            if REQUEST["keepGoing"]:
                config.option.maxfail = 0
                config.option.stepwise = False
                config.option.continue_on_collection_errors = True

        @hookimpl(tryfirst=True)
        def pytest_collection(self):
            self.recorder.start()  # xdist has started its workers by now

        if SELECTED_PATHS:

            @hookimpl(hookwrapper=True)
            def pytest_make_collect_report(self, collector):
                path = str(getattr(collector, "path", None) or collector.fspath)
                if os.path.isfile(path) and not is_selected(path) and "__init__" not in path:
                    collector.collect = list
                yield

        def pytest_itemcollected(self, item):
            self.item_paths[item.nodeid] = str(getattr(item, "path", None) or item.fspath)

        def get_path(self, node_id):
            path = os.path.join(self.root, node_id.partition("::")[0])
            return self.item_paths.get(node_id, path)

        def pytest_collectreport(self, report):
            path = self.get_path(report.nodeid)
            if report.failed:
                self.recorder.write_record(path=path, loadError=get_message(report))
            elif report.skipped:
                self.recorder.write_record(path=path, name="(module)", status="skipped")

        def pytest_runtest_logreport(self, report):
            result = self.results.setdefault(report.nodeid, {"status": "skipped"})
            is_subtest = hasattr(report, "context")
            if report.outcome not in ("passed", "failed", "skipped"):  # a plugin retries the test
                result.update(status="skipped", message="")
            elif result["status"] == "failed":
                return
            elif report.failed:
                result.update(status="failed", message=get_message(report))
            elif report.passed and report.when == "call" and not is_subtest:
                result.update(status="passed")

        @hookimpl(tryfirst=True)
        def pytest_sessionfinish(self, session, exitstatus):
            for node_id, result in self.results.items():
                name = node_id.partition("::")[2] or "(module)"
                self.recorder.write_record(path=self.get_path(node_id), name=name, **result)
            has_run_all = len(self.results) >= session.testscollected or exitstatus == 0
            if self.recorder.finish(exitstatus in (0, 1, 5) and has_run_all):
                session.exitstatus = 0

        def pytest_unconfigure(self):
            if self.recorder:
                self.recorder.close()

        @hookimpl(hookwrapper=True)
        def pytest_load_initial_conftests(self):
            error = (yield).excinfo
            if error and error[0].__name__ == "ConftestImportFailure":
                recorder = Recorder()
                directory = os.path.dirname(str(error[1].path))
                recorder.write_record(path=directory, loadError=str(error[1]))
                recorder.close()

    return Plugin()
'''

UNITTEST_HOOK = r"""
import re


def patch_runner(module):
    run = module.TextTestRunner.run

    def run_with_recorder(runner, suite):
        if is_inside_test() or not os.path.isdir(DIRECTORY):
            return run(runner, suite)
        recorder = Recorder()
        try:
            recorder.start()
            if REQUEST["keepGoing"]:
                runner.failfast = False
            # Running a suite empties it.
            tests = [(test.id(),) + describe_test(test) for test in select_tests(suite)]
        except Exception:
            tests = []  # a custom suite reports no test
        try:
            started_ids = watch_started_tests(runner)
            result = run(runner, suite)
            write_results(recorder, tests, started_ids, result)
            return result
        finally:
            recorder.close()

    module.TextTestRunner.run = run_with_recorder


def select_tests(suite):
    # Remove the tests of files that are not selected from `suite`, and return the others.
    if not hasattr(suite, "__iter__"):
        path = describe_test(suite)[0]
        return [suite] if not path or is_selected(path) else []
    children = [(child, select_tests(child)) for child in suite]
    if SELECTED_PATHS and getattr(suite, "_tests", None):
        suite._tests = [child for child, tests in children if tests]
    return [test for _, tests in children for test in tests]


def describe_test(test):
    # Return the path and the name of `test`. A module that failed to load has no name.
    module_name = type(test).__module__
    if type(test).__name__ == "_FailedTest":
        paths = re.findall(r'File "([^<].*)", line', str(test._exception))
        loader_path = sys.modules[module_name].__file__
        return next((path for path in paths if path != loader_path), ""), None
    if module_name.partition(".")[0] in ("doctest", "unittest"):
        return "", test.id()
    path = getattr(sys.modules.get(module_name), "__file__", None)
    name = test.id().replace(module_name + ".", "", 1)
    return (os.path.abspath(path), name) if path else ("", test.id())


def watch_started_tests(runner):
    started_ids, make_result = set(), runner._makeResult

    def make_watched_result():
        del runner._makeResult
        result = make_result()
        start_test = result.startTest
        result.startTest = lambda test: (started_ids.add(test.id()), start_test(test))[1]
        return result

    runner._makeResult = make_watched_result
    return started_ids


def get_message(traceback):
    lines = traceback.strip().splitlines()
    frame_end = max([i for i, line in enumerate(lines) if line.startswith('  File "')] or [-1])
    return next((line for line in lines[frame_end + 1 :] if line[:1].strip()), "")


def list_outcomes(result):
    # Return the status and message of each test or fixture that did not pass, by id.
    outcomes = {}
    for entry in result.skipped + result.expectedFailures:
        outcomes[entry[0].id()] = ("skipped", "")
    unexpected_successes = [(test, "unexpected success") for test in result.unexpectedSuccesses]
    for entry in reversed(result.errors + result.failures + unexpected_successes):
        test = getattr(entry[0], "test_case", entry[0])  # a subtest fails its test
        outcomes[test.id()] = ("failed", get_message(entry[1]))
    return outcomes


def write_results(recorder, tests, started_ids, result):
    try:
        outcomes = list_outcomes(result)
    except Exception:
        return recorder.write_record(complete=True)  # a custom result class reports no test
    # The id of a class or module fixture is "setUpClass (module.Class)".
    matches = [re.match(r"(setUp|tearDown)\w+ \((.+)\)$", test_id) for test_id in outcomes]
    fixtures = [(match.group(2) + ".", outcomes[match.group()]) for match in matches if match]
    for test_id, path, name in tests:
        default = ("passed" if test_id in started_ids else None, "")
        default = next((o for prefix, o in fixtures if test_id.startswith(prefix)), default)
        status, message = outcomes.get(test_id, default)
        if status and name:
            recorder.write_record(path=path, name=name, status=status, message=message)
        elif status:
            recorder.write_record(path=path, loadError=message)
    if recorder.finish(not result.shouldStop):
        result.wasSuccessful = lambda: True
        result.testsRun = result.testsRun or 1
"""
