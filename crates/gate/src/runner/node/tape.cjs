// Makes tape report each test with its file, which its TAP does not name, and whatever that is piped into.
// @ts-check
const { fileURLToPath } = require("node:url");
const { Report, claim, describe } = require("./report.cjs");

/** The file whose code is declaring a test. */
function caller() {
  const frames = (new Error().stack ?? "").matchAll(/^\s+at (?:.*? \(|async )?((?:file:\/\/)?\/.*?):\d+:\d+\)?$/gm);
  const files = [...frames].map(([, file]) => (file.startsWith("file:") ? fileURLToPath(file) : file));
  return files.find((file) => file !== __filename && !file.includes("/node_modules/")) ?? process.argv[1];
}

/** @type {Report | undefined} */
let report;
/** @type {object | undefined} Any later harness is one that a test made. */
let harness;
let isHarnessBusy = false;
/** @type {Set<object>} The tests that have begun and not ended. */
const running = new Set();
/** @type {{file: string, titles: string[], test: any, errors: string[]}[]} */
const begun = [];

/** @type {(test: any, file: string, scope: string[]) => void} */
function watch(test, file, scope) {
  const titles = [...scope, test.name];
  /** @type {string[]} */
  const errors = [];
  test.once("prerun", () => {
    running.add(test);
    begun.push({ file, titles, test, errors });
  });
  test.once("end", () => running.delete(test));
  test.on("test", (/** @type {any} */ inner) => watch(inner, file, titles));
  test.on("result", (/** @type {any} */ result) => {
    if (typeof result === "string" || result.ok || result.todo) return;
    const values = "expected" in result ? `\nexpected: ${describe(result.expected)}\nactual: ${describe(result.actual)}` : "";
    errors.push(describe(result.error ?? result.name) + values);
  });
}

/** @param {Report} report */
function finish(report) {
  for (const { file, titles, test, errors } of begun.filter(({ test }) => !running.has(test))) {
    const status = errors.length > 0 ? "failed" : test._skip || test._todo ? "skipped" : "passed";
    report.add(file, titles, status, { error: errors.join("\n") });
  }
  const unfinished = begun.filter(({ test }) => running.has(test)).pop();
  const place = unfinished ? ` in "${unfinished.titles.join(" ")}"` : "";
  report.finish(isHarnessBusy ? `tape stopped${place}` : undefined);
}

/** The report, if this process is the one to write it. */
function ownReport() {
  if (!report && claim()) {
    const started = new Report({ sharesState: true });
    // An assertion can still fail after its test has ended. tape's own listener ends the process, so this goes first.
    process.prependListener("exit", () => finish(started));
    report = started;
  }
  return report;
}

/** @param {any} Results */
function patch(Results) {
  const { push } = Results.prototype;
  Results.prototype.push = function (/** @type {any} */ test) {
    if (!harness && ownReport()) {
      harness = this;
      isHarnessBusy = true;
      this.once("done", () => (isHarnessBusy = false));
    }
    if (harness === this) watch(test, caller(), []);
    return push.call(this, test);
  };
}

/**
 * tape's command would give up at the first file that does not load.
 * @param {string} file
 * @param {() => void} load
 */
function loadTests(file, load) {
  try {
    load();
  } catch (error) {
    // tape answers this error by importing the file instead.
    if (/** @type {any} */ (error)?.code === "ERR_REQUIRE_ESM" || !ownReport()) throw error;
    console.error(error);
    report?.broken(file, error);
    process.exitCode = 1;
  }
}

module.exports = { loadTests, patch };
