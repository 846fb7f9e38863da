// Makes AVA report each test, beside the project's own reporter.
// @ts-check
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Report, describe, orders } = require("./report.cjs");

/** The events that say that a file failed outside its tests. */
const FAULTS = ["hook-failed", "uncaught-exception", "unhandled-rejection", "worker-failed", "missing-ava-import"];
/** The events after which tests may never have run. */
const STOPS = ["timeout", "interrupt", "process-exit", "internal-error"];

/** @param {any} event */
function errorOf({ type, err }) {
  if (!err) return type;
  const details = err.formattedDetails ?? err.values ?? [];
  const values = details.map((/** @type {any} */ detail) => `${detail.label}\n${detail.formatted}`);
  return [describe(err.originalError ?? err), ...values].join("\n");
}

/** From Emittery 2 on, an event's data comes wrapped. */
const unwrapped = (/** @type {any} */ event) => event.data ?? event;

/** @param {string} script The program that was started. */
module.exports = async function patch(script) {
  const top = path.dirname(fs.realpathSync(script)).replace(/\/entrypoints$/, "");
  const { default: Api } = await import(pathToFileURL(`${top}/lib/api.js`).href);
  const { run } = Api.prototype;
  Api.prototype.run = async function (/** @type {unknown[]} */ ...args) {
    const report = new Report({ sharesState: false });
    /** @type {string | undefined} */
    let cutShort;
    const record = (/** @type {any} */ event) => {
      const { type, testFile, title, duration } = event;
      if (type === "test-passed") report.add(testFile, [title], event.knownFailing ? "skipped" : "passed", { duration });
      if (type === "test-failed") report.add(testFile, [title], "failed", { error: errorOf(event), duration });
      if (type === "selected-test" && (event.skip || event.todo)) report.add(testFile, [title], "skipped");
      if (FAULTS.includes(type) && testFile) report.broken(testFile, errorOf(event));
      if (STOPS.includes(type)) cutShort = `AVA did not run every test (${type})`;
    };
    this.options.failFast = orders().bail;
    this.on("run", (/** @type {any} */ plan) => {
      unwrapped(plan).status.on("stateChange", (/** @type {any} */ event) => record(unwrapped(event)));
    });
    const status = await run.apply(this, args);
    // Events are delivered asynchronously, so the last may still be on their way.
    process.on("exit", () => report.finish(cutShort));
    return status;
  };
};
