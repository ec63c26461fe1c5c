// @ts-check
// Node preloads this hook into every program, to get reports from runners that cannot be asked for one through an
// environment variable. The project's own reporters still run. Each report goes in its runner's folder,
// next to this file.
const { EventEmitter } = require("node:events");
// Tests may replace these with fakes later.
const { appendFileSync, realpathSync } = require("node:fs");
const path = require("node:path");

/** @param {string} runner */
const reportOf = (runner) => path.join(__dirname, runner, `${process.pid}`);
const folder = process.cwd();

/**
 * Adds a line to a report in the format that hook_report.rs reads.
 * @param {string} runner
 * @param {"started" | "passed" | "failed" | "skipped" | "stopped" | "finished"} what
 * @param {string} [name]
 */
function write(runner, what, name = "") {
  try {
    appendFileSync(reportOf(runner), `${what} ${name.replace(/[\r\n]/g, " ")}\n`);
  } catch {
    // If the report cannot be written, daveloop parses the runner's output instead.
  }
}

/** @param {string[]} flags */
function addFlags(...flags) {
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(end, 0, ...flags);
}

/** @typedef {{ file?: string, fullTitle(): string }} MochaTest */
/** @typedef {EventEmitter & { suite?: { bail(): boolean }, failures?: number }} MochaRunner */

/** @param {MochaRunner} runner */
function followMocha(runner) {
  // A test that has passed can still fail afterwards, so nothing is written before the end.
  /** @type {Map<MochaTest, "passed" | "failed" | "skipped">} */
  const results = new Map();
  write("mocha", "started");
  runner.on("pass", (test) => results.has(test) || results.set(test, "passed"));
  runner.on("pending", (test) => results.set(test, "skipped"));
  runner.on("fail", (test) => results.set(test, "failed"));
  runner.prependOnceListener("end", () => {
    for (const [test, status] of results) {
      const file = test.file ? `${path.relative(folder, test.file)}::` : "";
      write("mocha", status, file + test.fullTitle());
    }
    write("mocha", runner.failures && runner.suite?.bail() ? "stopped" : "finished");
  });
}

// Waits for the "start" event, which every version of mocha emits. Later runs in the same process were started by a
// test, and are ignored.
function awaitMocha() {
  const emit = EventEmitter.prototype.emit;
  let isFollowing = false;
  /**
   * @this {MochaRunner}
   * @param {string | symbol} event
   * @param {unknown[]} rest
   */
  function watchingEmit(event, ...rest) {
    if (event === "start" && !isFollowing && typeof this.suite?.bail === "function") {
      isFollowing = true;
      if (EventEmitter.prototype.emit === watchingEmit) EventEmitter.prototype.emit = emit;
      // A mocha process that a test starts is not part of the suite.
      process.env.INSIDE_REPORTED_MOCHA = "1";
      followMocha(this);
    }
    return emit.call(this, event, ...rest);
  }
  EventEmitter.prototype.emit = watchingEmit;
}

/** @typedef {{ titlePath(): string[], outcome(): string, expectedStatus: string }} PlaywrightTest */

class PlaywrightReporter {
  /** @type {PlaywrightTest[]} */
  tests = [];

  printsToStdio() {
    return false;
  }

  /**
   * @param {unknown} _config
   * @param {{ allTests(): PlaywrightTest[] }} suite
   */
  onBegin(_config, suite) {
    this.tests = suite.allTests();
    write("playwright", "started");
  }

  /** @param {{ message?: string }} error */
  onError(error) {
    if (error.message?.includes("stopped early")) write("playwright", "stopped");
  }

  onEnd() {
    for (const test of this.tests) {
      const name = test.titlePath().filter(Boolean).join(" > ");
      if (test.outcome() === "unexpected") write("playwright", "failed", name);
      else if (test.outcome() === "skipped" || test.expectedStatus !== "passed") write("playwright", "skipped", name);
      else write("playwright", "passed", name);
    }
    write("playwright", "finished");
  }
}
module.exports = PlaywrightReporter;

// The script that node was started with, if any, with forward slashes on Windows too.
const script = process.argv.length > 1 ? process.argv[1] : "";
const program = script.split("\\").join("/");
/** @param {RegExp} pattern */
const hasArgument = (pattern) => process.argv.slice(2).some((argument) => pattern.test(argument));

/**
 * Passes on what daveloop asks of a run: which tests to pick, and to shuffle them or keep a shuffled order the same.
 * @param {string} pickFlag
 * @param {{ seedFlag: string, shuffleFlag: string }} [order] The runner's flags for the order of tests, if it has any.
 */
function addRunOptions(pickFlag, order) {
  const { PICKED_TESTS_PATTERN: pattern, TESTS_IN_FIXED_ORDER: fixedOrder, TESTS_SHUFFLE_SEED: seed } = process.env;
  // Runners that a test starts must run as that test means them to.
  delete process.env.PICKED_TESTS_PATTERN;
  delete process.env.TESTS_IN_FIXED_ORDER;
  delete process.env.TESTS_SHUFFLE_SEED;
  if (pattern && !hasArgument(/^(-[tgf]$|--testNamePattern|--f?grep)/)) addFlags(`${pickFlag}=${pattern}`);
  if (!order) return;
  if (seed && !hasArgument(/^--(randomize|sequence\.shuffle)/)) addFlags(order.shuffleFlag);
  // A seed in the project's own command is kept.
  if (hasArgument(/seed/)) return;
  if (seed) addFlags(`${order.seedFlag}=${seed}`);
  else if (fixedOrder) addFlags(`${order.seedFlag}=1`);
}

// jest takes a seed from 29.2 on, and older versions reject the flag.
function jestTakesSeed() {
  try {
    const { version } = require(require.resolve("jest/package.json", { paths: [realpathSync(script)] }));
    const [major, minor] = version.split(".").map(Number);
    return major > 29 || (major === 29 && minor >= 2);
  } catch {
    return false;
  }
}

if (/\/jest(\.c?js)?$/.test(program) && !hasArgument(/^--outputFile/)) {
  addFlags("--json", `--outputFile=${reportOf("jest")}.json`);
  addRunOptions("--testNamePattern", jestTakesSeed() ? { seedFlag: "--seed", shuffleFlag: "--randomize" } : undefined);
} else if (/\/vitest(\.m?js)?$/.test(program) && !hasArgument(/^--outputFile/)) {
  addFlags("--reporter=default", "--reporter=junit", `--outputFile.junit=${reportOf("vitest")}.xml`);
  addRunOptions("--testNamePattern", { seedFlag: "--sequence.seed", shuffleFlag: "--sequence.shuffle" });
} else if (/\/ava(\/entrypoints\/cli\.m?js|\/cli\.js)?$/.test(program) && !hasArgument(/^(--tap|-t|--watch|-w)$/)) {
  addFlags("--tap");
} else if (/\/_?mocha(\.c?js|\/lib\/cli\/cli\.c?js)?$/.test(program) && !process.env.INSIDE_REPORTED_MOCHA) {
  // daveloop parses TAP from the output, so a report would count each test twice.
  if (!hasArgument(/^(--reporter=)?tap$/)) awaitMocha();
  addRunOptions("--grep");
}
