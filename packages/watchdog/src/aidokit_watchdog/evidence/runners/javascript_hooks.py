"""Hold the source of the modules that record results inside the project's Node.js processes.

They print nothing, and do nothing in a process that runs no tests.
"""

PRELOAD = r"""
"use strict";
const fs = require("fs"), path = require("path"), EventEmitter = require("events");
const requestDirectory = path.join(__dirname, "..", "..");
const script = process.argv[1] || "";

function loadHook(runner) {
  const directory = path.join(requestDirectory, runner);
  return (...args) => {
    try {
      const request = require("./recorder.cjs");
      require(path.join(directory, "node_modules", "hook.cjs"))(request, directory, ...args);
    } catch {} // an unsupported version of the runner writes no report
  };
}

function isProgram(names) {
  return new RegExp(`/(node_modules|\\.?bin)/(${names})\\b`).test(script.replace(/\\/g, "/"));
}

function watchEmitters(className, listener) {
  const initialize = EventEmitter.init;
  EventEmitter.init = function (...args) {
    initialize.apply(this, args);
    if (this.constructor?.name === className) listener(this);
  };
}

function installHooks() {
  // The shim restores NODE_OPTIONS for a package script that sets it.
  const shimDirectory = path.join(__dirname, "..", "bin"), searchPath = process.env.PATH;
  if (searchPath && fs.existsSync(shimDirectory) && !searchPath.includes(shimDirectory)) {
    process.env.PATH = shimDirectory + path.delimiter + searchPath;
  }
  if (isProgram("vitest")) loadHook("vitest")();
  else if (isProgram("jest|react-scripts|@?craco")) loadHook("jest")();
  else if (isProgram("_?mocha")) loadHook("mocha")(watchEmitters);
  else {
    if (process.env.NODE_TEST_CONTEXT) loadHook("node")();
    watchEmitters("TestsStream", loadHook("node"));
  }
}

// Deno also reads NODE_OPTIONS, and a permission model may deny any access.
if (typeof Deno === "undefined" && !process.permission && require("worker_threads").isMainThread) {
  if (process.env.AIDOKIT_IN_TEST !== requestDirectory) installHooks();
}
"""

RECORDER = r"""
"use strict";
const { readFileSync, realpathSync, writeFileSync } = require("fs"), path = require("path");
const requestDirectory = path.join(__dirname, "..", "..");
const request = JSON.parse(readFileSync(path.join(requestDirectory, "request.json"), "utf8"));
const selectedPaths = request.selectedPaths && new Set(request.selectedPaths.map(resolvePath));

function resolvePath(file) {
  try {
    return realpathSync(file);
  } catch {
    return path.resolve(file);
  }
}

/** Keep the runners that tests start from reporting. */
function hideRequest() {
  const env = process.env, isOwn = (entry) => path.normalize(entry).startsWith(requestDirectory);
  env.AIDOKIT_IN_TEST = requestDirectory;
  for (const name of ["PATH", "PYTHONPATH"].filter((name) => env[name])) {
    env[name] = env[name].split(path.delimiter).filter((e) => !isOwn(e)).join(path.delimiter);
  }
  env.NODE_OPTIONS = (env.NODE_OPTIONS || "").replace(/--require "([^"]*)" ?/g, (option, file) =>
    isOwn(file) ? "" : option);
  for (const name of ["NODE_OPTIONS", "PYTHONPATH"]) if (!env[name]) delete env[name];
}

/** The report of one run. `finish` runs at exit, and returns whether the run was complete. */
class Recorder {
  constructor(directory, finish) {
    this.records = [];
    this.file = path.join(directory, "reports", `${process.pid}-${Date.now()}`);
    this.writeReport(false);
    hideRequest();
    const emit = process.emit;
    process.emit = (name, ...args) => {
      const result = emit.call(process, name, ...args);
      if (name === "exit") this.close(finish);
      return result;
    };
  }

  get hasFailures() {
    return this.records.some((record) => record.status === "failed" || "loadError" in record);
  }

  addCase(file, names, status, error) {
    const name = names.filter(Boolean).join(" > ");
    const message = status === "failed" ? getMessage(error) : "";
    this.records.push({ path: file || "", name, status, message });
  }

  addLoadError(file, error) {
    this.records.push({ path: file, loadError: getMessage(error) });
  }

  close(finish) {
    try {
      const isComplete = Boolean(finish());
      this.writeReport(isComplete);
      // Exit status 0 lets the command's next runner start. The report holds the failures.
      const mayContinue = this.hasFailures ? request.keepGoing : selectedPaths;
      if (isComplete && mayContinue && !process.env.NODE_TEST_CONTEXT) process.exitCode = 0;
    } catch {} // the report stays incomplete
  }

  writeReport(complete) {
    const lines = [...this.records, { complete }].map((record) => JSON.stringify(record) + "\n");
    writeFileSync(this.file, lines.join(""));
  }
}

function getMessage(error) {
  const message = error?.message ?? error;
  return typeof message === "string" ? message.slice(0, 2000) : "";
}

module.exports = {
  Recorder,
  keepGoing: request.keepGoing,
  hasSelection: Boolean(selectedPaths),
  isSelected: (file) => !selectedPaths || selectedPaths.has(resolvePath(file)),
};
"""

NODE_HOOK = r"""
"use strict";
const path = require("path");
let recorder, uncaughtError, hasStream = false, isComplete = false;

function createRecorder(request, directory) {
  process.on("uncaughtExceptionMonitor", (error) => (uncaughtError ??= error));
  return new request.Recorder(directory, () => {
    const file = process.argv[1], hasFailed = Boolean(process.exitCode);
    // A file that uses only assertions is one test.
    if (!hasStream && (!hasFailed || uncaughtError?.name === "AssertionError")) {
      recorder.addCase(file, ["(module)"], hasFailed ? "failed" : "passed", uncaughtError);
    } else if (hasFailed && !recorder.hasFailures) {
      recorder.addLoadError(file, uncaughtError ?? `exited with ${process.exitCode}`);
    }
    return isComplete || !hasStream;
  });
}

function watchStream(stream) {
  const names = [];
  const addResult = (data) => {
    const error = data.details?.error;
    const hasFailed = error && error.failureType !== "subtestsFailed";
    if (data.details?.type === "suite" && !hasFailed && !data.skip) return;
    const isSkipped = data.skip || data.todo || (data.expectFailure && !hasFailed);
    const status = isSkipped ? "skipped" : hasFailed ? "failed" : "passed";
    const testNames = [...names.slice(0, data.nesting), data.name];
    recorder.addCase(process.argv[1], testNames, status, error?.cause ?? error);
  };
  hasStream = true;
  stream.on("test:start", (data) => (names[data.nesting] = data.name));
  stream.on("test:pass", addResult).on("test:fail", addResult);
  stream.on("test:plan", (data) => (isComplete ||= data.nesting === 0));
}

module.exports = (request, directory, stream) => {
  if (!stream) {
    if (!request.isSelected(process.argv[1])) process.exit(0);
    recorder = createRecorder(request, directory);
    return;
  }
  // The stream's constructor has not finished, so only the methods of EventEmitter work.
  require("events").prototype.prependOnceListener.call(stream, "test:enqueue", (data) => {
    const startsChildren = data.file && path.resolve(data.name) === data.file;
    if (hasStream || startsChildren) return;
    recorder ??= createRecorder(request, directory);
    watchStream(stream);
  });
};
"""

VITEST_HOOK = r"""
"use strict";
const REPORT_METHOD = "async report(name, ...args) {";

function hasRun(task) {
  return task.tasks ? task.tasks.some(hasRun) : ["pass", "fail"].includes(task.result?.state);
}

/** Add the tests in `task`. Those that `setupError` kept from running have failed. */
function addTask(recorder, file, task, names, setupError) {
  const state = task.result?.state, error = task.result?.errors?.[0];
  if (task.tasks) {
    const childError = hasRun(task) ? undefined : (error ?? setupError);
    for (const child of task.tasks) {
      addTask(recorder, file, child, [...names, child.name], childError);
    }
    if (error && task.filepath && !task.tasks.length) recorder.addLoadError(file, error);
    else if (error && hasRun(task)) recorder.addCase(file, [...names, "(hook)"], "failed", error);
  } else if (state === "fail" || setupError) {
    recorder.addCase(file, names, "failed", error ?? setupError);
  } else {
    recorder.addCase(file, names, state === "pass" && !task.fails ? "passed" : "skipped");
  }
}

function watchRun(request, directory, vitest) {
  const recorder = new request.Recorder(directory, () => {
    for (const file of vitest.state.getFiles()) {
      addTask(recorder, file.filepath, file, [file.projectName]);
    }
    const hasBailed = vitest.config.bail && recorder.hasFailures;
    return !hasBailed && !vitest.state.getUnhandledErrors().length;
  });
  if (request.keepGoing) for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
  const owner = vitest.specifications ?? vitest, filterTests = owner.filterTestsBySource;
  if (request.hasSelection && filterTests) {
    const isSelected = (spec) => request.isSelected(spec.moduleId ?? spec[1]);
    owner.filterTestsBySource = (specs) => filterTests.call(owner, specs.filter(isSelected));
  }
}

// A reporter option would replace the configured reporters, so this intercepts their dispatch.
module.exports = (request, directory) => {
  let hasStarted = false;
  globalThis[Symbol.for("aidokit.report")] = (vitest) => {
    if (hasStarted) return;
    hasStarted = true;
    try {
      watchRun(request, directory, vitest);
    } catch {} // an unsupported version writes no report
  };
  const hooks = require("module").registerHooks({
    load(url, context, loadNext) {
      const result = loadNext(url, context);
      const source = url.includes("/vitest/dist/") ? Buffer.from(result.source).toString() : "";
      if (!source.includes(REPORT_METHOD)) return result;
      setImmediate(() => hooks.deregister());
      const call = ' globalThis[Symbol.for("aidokit.report")](this);';
      return { ...result, source: source.replace(REPORT_METHOD, REPORT_METHOD + call) };
    },
  });
};
"""

JEST_HOOK = r"""
"use strict";
const Module = require("module");

module.exports = (request, directory) => {
  let recorder, totalCount = 0, finishedCount = 0;

  function addFileResult(result) {
    const file = result.testFilePath, error = result.testExecError;
    for (const test of result.testResults) {
      const hasRun = test.status === "failed" || (test.status === "passed" && !test.failing);
      const names = [result.displayName?.name, ...test.ancestorTitles, test.title];
      const message = test.failureMessages?.[0]?.split("\n    at ")[0];
      recorder.addCase(file, names, hasRun ? test.status : "skipped", message);
    }
    if (!error) return;
    const message = error.message || result.failureMessage;
    if (result.testResults.length) recorder.addCase(file, ["(hook)"], "failed", message);
    else recorder.addLoadError(file, message);
  }

  const patches = {
    "@jest/test-result": (exports) => ({
      ...exports,
      addResult(totals, result) {
        totalCount = totals.numTotalTestSuites;
        finishedCount += 1;
        try {
          addFileResult(result);
        } catch {
          finishedCount -= 1; // the report stays incomplete
        }
        return exports.addResult(totals, result);
      },
    }),
    "jest-config": (exports) => ({
      ...exports,
      async readConfigs(...args) {
        const configs = await exports.readConfigs(...args);
        recorder ??= new request.Recorder(directory, () => finishedCount >= totalCount);
        if (request.keepGoing) configs.globalConfig = { ...configs.globalConfig, bail: 0 };
        return configs;
      },
    }),
    "@jest/core": (exports) => {
      const prototype = exports.SearchSource?.prototype, getTestPaths = prototype?.getTestPaths;
      if (request.hasSelection && getTestPaths) {
        prototype.getTestPaths = async function (...args) {
          const result = await getTestPaths.apply(this, args);
          return { ...result, tests: result.tests.filter((test) => request.isSelected(test.path)) };
        };
      }
      return exports;
    },
  };
  const loadModule = Module._load;
  Module._load = function (name, ...args) {
    const exports = loadModule.call(this, name, ...args);
    return Object.hasOwn(patches, name) ? patches[name](exports) : exports;
  };
};
"""

MOCHA_HOOK = r"""
"use strict";

function watchRunner(request, recorder, runner) {
  const addResult = (status) => (test, error) =>
    recorder.addCase(test.file ?? test.parent?.file, test.titlePath(), status, error);
  const configureSuite = (suite) => {
    if (request.keepGoing) suite.bail(false);
    suite.tests = suite.tests.filter((test) => !test.file || request.isSelected(test.file));
    suite.suites.forEach(configureSuite);
  };
  runner.on("start", () => configureSuite(runner.suite));
  runner.on("pass", addResult("passed")).on("fail", addResult("failed"));
  runner.on("pending", addResult("skipped"));
}

module.exports = (request, directory, watchEmitters) => {
  let recorder, loadingFile, isComplete = false, hasStarted = false;
  const finish = () => {
    if (!hasStarted) recorder.addLoadError(loadingFile, "the file failed to load");
    return isComplete;
  };
  watchEmitters("Suite", (suite) =>
    suite.on("pre-require", (context, file) => {
      loadingFile = file;
      recorder ??= new request.Recorder(directory, finish);
    }));
  watchEmitters("Runner", (runner) => {
    if (hasStarted || !recorder) return;
    hasStarted = true;
    watchRunner(request, recorder, runner);
    runner.on("end", () => (isComplete = !(runner.suite.bail() && recorder.hasFailures)));
  });
};
"""
