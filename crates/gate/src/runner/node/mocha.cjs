// Makes Mocha report each test, beside the project's own reporter.
// @ts-check
const path = require("node:path");
const { Report, claim, orders } = require("./report.cjs");

/**
 * @param {any} suite
 * @returns {any[]}
 */
function testsOf(suite) {
  return [...(suite?.tests ?? []), ...(suite?.suites ?? []).flatMap(testsOf)];
}

/**
 * Mocha has `titlePath` only from version 4.
 * @param {any} test
 * @returns {string[]}
 */
function titlesOf(test) {
  return test ? (test.titlePath?.() ?? [...titlesOf(test.parent), test.title]) : [];
}

/**
 * Every file is loaded, as any may set up what the others need. Only then are the unwanted tests left out.
 * @param {any} suite
 * @param {string[]} files
 */
function select(suite, files) {
  suite.tests = suite.tests.filter((/** @type {any} */ test) => !test.file || files.includes(test.file));
  for (const inner of suite.suites) select(inner, files);
}

/**
 * @param {any} runner
 * @param {Report} report
 */
function listen(runner, report) {
  const seen = new Set();
  const fileOf = (/** @type {any} */ test) => test.file ?? test.parent?.file ?? process.cwd();
  /** @type {(test: any, status: "passed" | "failed" | "skipped", error?: unknown) => void} */
  const add = (test, status, error) => {
    seen.add(test);
    report.add(fileOf(test), titlesOf(test), status, { error, duration: test.duration });
  };
  const isDue = (/** @type {any} */ test) =>
    !seen.has(test) && !test.isPending() && runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
  runner.on("pass", (/** @type {any} */ test) => add(test, "passed"));
  runner.on("pending", (/** @type {any} */ test) => add(test, "skipped"));
  runner.on("fail", (/** @type {any} */ failed, /** @type {unknown} */ error) => {
    if (failed.type === "test") return add(failed, "failed", error);
    // Mocha says nothing of the tests that a failed hook keeps from running.
    const blocked = failed.type === "hook" ? testsOf(failed.parent).filter(isDue) : [];
    for (const test of blocked) add(test, "failed", error);
    if (blocked.length === 0) report.broken(fileOf(failed), error);
  });
}

/** @param {any} Mocha */
module.exports = function patch(Mocha) {
  const { run, loadFilesAsync } = Mocha.prototype;
  /** @type {boolean | undefined} */
  let isOurs;
  /** @type {WeakMap<object, Report>} */
  const reports = new WeakMap();
  let isRunning = false;

  /** @param {object} mocha */
  function reportOf(mocha) {
    isOurs ??= claim();
    if (!isOurs || isRunning) return undefined;
    if (!reports.has(mocha)) reports.set(mocha, new Report({ sharesState: true }));
    return reports.get(mocha);
  }

  // Mocha would give up at the first file that does not load.
  Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...args) {
    const report = reportOf(this);
    if (!report) return loadFilesAsync.apply(this, args);
    const { files } = this;
    this.lazyLoadFiles?.(true);
    for (const file of files) {
      this.files = [file];
      try {
        await loadFilesAsync.apply(this, args);
      } catch (error) {
        console.error(error);
        report.broken(path.resolve(file), error);
      }
    }
    this.files = files;
  };

  Mocha.prototype.run = function (/** @type {((failures: number) => void) | undefined} */ done) {
    const report = reportOf(this);
    if (!report) return run.call(this, done);
    const { files, bail, runOnly } = orders();
    const unloaded = report.files.size;
    if (files.length > 0) select(this.suite, files);
    // A command that picks tests by their titles, or a test marked `only`, makes a list of them all misleading.
    if (runOnly && !this.options.grep && !this.options.fgrep && this.suite.hasOnly?.() === false) {
      for (const test of testsOf(this.suite).filter((test) => test.file && !runOnly.includes(test.file))) {
        report.add(test.file, titlesOf(test), test.isPending() ? "skipped" : "listed");
      }
      select(this.suite, runOnly);
    }
    this.options.bail = bail;
    // A suite may ask to bail out by itself, and the runner reads that from this field.
    const setBail = (/** @type {any} */ suite) => {
      suite._bail = bail;
      suite.suites.forEach(setBail);
    };
    setBail(this.suite);
    report.progress(String(testsOf(this.suite).length));
    isRunning = true;
    const runner = run.call(this, (/** @type {number} */ failures) => done?.(failures + unloaded));
    listen(runner, report);
    runner.once("end", () => {
      isRunning = false;
      reports.delete(this);
      report.finish(runner._abort ? "an error outside any test stopped Mocha" : undefined);
    });
    return runner;
  };
};
