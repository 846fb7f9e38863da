// Loaded into every Node process of a check. It makes a test runner run once, go on after a failure, and report.
// @ts-check
const fs = require("node:fs");
const Module = /** @type {any} */ (require("node:module"));
const path = require("node:path");
const { setImmediate } = require("node:timers");
const { claim, freshPath, orders } = require("./report.cjs");
require("./probe.cjs");

/**
 * Takes the options that match off the command line, each with the number that follows it.
 * @param {RegExp} option
 */
function drop(option) {
  const isNumberOfOne = (/** @type {string} */ word, /** @type {number} */ at) =>
    /^\d+$/.test(word) && option.test(process.argv[at - 1]);
  process.argv = process.argv.filter((word, at) => !option.test(word) && !isNumberOfOne(word, at));
}

/** @param {string[]} words They go before a `--`, after which they would not be options. */
function add(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

/** @param {string} file */
function asPattern(file) {
  return file.replace(/[^\w/]/g, "\\$&");
}

function jest() {
  // Jest reads its arguments at once. Tests that run in its own process must not find the added ones.
  const ownArguments = [...process.argv];
  setImmediate(() => (process.argv = ownArguments));
  const own = freshPath();
  const { files, coverage } = orders();
  fs.writeFileSync(`${own}.json`, "{}");
  drop(/^(--(bail|watch|watchAll|watch-all)(=.*)?|-b)$/);
  // When Jest bails out, it writes no report.
  add("--json", `--outputFile=${own}.json`, "--no-watchman", "--watch=false", "--watchAll=false", "--bail=0");
  if (coverage) add("--coverage", "--coverageReporters=lcovonly", `--coverageDirectory=${own}.coverage`);
  add(...files.map(asPattern));
}

function vitest() {
  const own = freshPath();
  const { files, bail, coverage } = orders();
  fs.writeFileSync(`${own}.json`, "{}");
  drop(/^(--(bail|watch|run|ui)(=.*)?|-w)$/);
  if (["watch", "dev"].includes(process.argv[2])) process.argv[2] = "run";
  add("--run", "--reporter=default", "--reporter=json", `--outputFile.json=${own}.json`, `--bail=${Number(bail)}`);
  if (coverage) add("--coverage.enabled", "--coverage.reporter=lcovonly", `--coverage.reportsDirectory=${own}.coverage`);
  add(...files);
}

function ava() {
  drop(/^(--watch(=.*)?|-w)$/);
  add(...orders().files);
  const { runMain } = Module;
  // AVA is made of ES modules, which can only be loaded asynchronously, so its start has to wait.
  Module.runMain = (/** @type {unknown[]} */ ...args) => require("./ava.cjs")(script).then(() => runMain(...args));
}

function playwright() {
  drop(/^(--(max-failures|ui)(=.*)?|-x)$/);
  add("--max-failures=0");
  const { files } = orders();
  if (files.length > 0) add("--pass-with-no-tests", ...files.map(asPattern));
  process.env.PW_TEST_REPORTER = require.resolve("./playwright.cjs");
}

/** node-tap prints the TAP of all its files, and a copy of that is the report. */
function tap() {
  const copy = fs.openSync(`${freshPath()}.tap`, "w");
  fs.writeSync(copy, `${process.cwd()}\n`);
  drop(/^(--(bail|watch)|-b|-w)$/);
  // A command that names files of its own would run these twice.
  if (process.argv.slice(2).every((word) => word.startsWith("-"))) add(...orders().files);
  add("--reporter=tap", "--no-bail");
  const stdout = /** @type {any} */ (process.stdout);
  const { write } = stdout;
  stdout.write = (/** @type {any} */ chunk, /** @type {unknown[]} */ ...rest) => {
    fs.writeSync(copy, chunk);
    return write.call(stdout, chunk, ...rest);
  };
}

function runMochaOnce() {
  drop(/^(--watch(=.*)?|-w)$/);
  // This option overrides a configuration file. Mocha has both from version 6, which is when lib/cli came.
  if (fs.existsSync(script) && fs.existsSync(path.join(fs.realpathSync(script), "../../lib/cli"))) add("--no-watch");
}

/** Mocha and tape are libraries too, which any program may start. So they are met when they are loaded. */
function awaitLibraries() {
  const { load } = Module.prototype;
  Module.prototype.load = function (/** @type {string} */ file) {
    const isTapesTest = this.parent?.filename?.endsWith("/tape/bin/import-or-require.js") && !file.includes("/node_modules/");
    if (isTapesTest) return require("./tape.cjs").loadTests(file, () => load.call(this, file));
    const loaded = load.call(this, file);
    if (/\/mocha\/lib\/mocha\.c?js$/.test(file)) require("./mocha.cjs")(this.exports);
    if (file.endsWith("/tape/lib/results.js")) require("./tape.cjs").patch(this.exports);
    return loaded;
  };
}

/** @returns {(() => void) | undefined} What prepares the runner that this process is. */
function runner() {
  const command = process.argv[2];
  if (/\/jest(\.[cm]?js)?$|\/(react-scripts|react-app-rewired|craco(\/dist)?)\/scripts\/test(\.js)?$/.test(script)) return jest;
  if (/\/vitest(\.[cm]?js)?$/.test(script)) return vitest;
  if (/\/(\.bin\/ava|ava\/(entrypoints\/)?cli\.m?js)$/.test(script)) return ava;
  if (/\/(\.bin\/playwright|(playwright|@playwright\/test)\/cli\.js)$/.test(script) && command === "test") return playwright;
  const isOtherCommand = /^(build|report|plugin|config|list|version|versions|replay|--version|--help)$/.test(command);
  if (/\/(\.bin\/tap|tap\/(bin|dist\/esm)\/run\.m?js)$/.test(script) && !isOtherCommand) return tap;
  return undefined;
}

/** node:test takes no list of files beside its own, so the process of a file that is not wanted ends at once. */
function leaveOutUnwantedFile() {
  process.env.DEVAGENT_IN_TEST_FILE = "1";
  const { files } = orders();
  if (files.length > 0 && !files.includes(script)) process.exit(0);
}

const script = process.argv[1] ?? "";
if (process.env.NODE_TEST_CONTEXT && !process.env.DEVAGENT_IN_RUNNER && !process.env.DEVAGENT_IN_TEST_FILE) {
  leaveOutUnwantedFile();
}
if (!process.env.DEVAGENT_IN_RUNNER && !process.env.NODE_TEST_CONTEXT) {
  const prepare = runner();
  if (prepare && claim()) {
    prepare();
  } else {
    awaitLibraries();
  }
  if (/\/_?mocha(\.js)?$/.test(script)) runMochaOnce();
}
