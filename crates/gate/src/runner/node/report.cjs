// The report that a runner's process leaves behind, in Jest's format.
// @ts-check
const fs = require("node:fs");
const path = require("node:path");
const { inspect } = require("node:util");

/**
 * @typedef {"passed" | "failed" | "skipped" | "listed"} Status
 * @typedef {{title: string, status: Status, failureMessages: string[], duration: number}} Result
 * @typedef {{name: string, status: string, message: string, assertionResults: Result[]}} File
 * @typedef {{files: string[], bail: boolean, coverage: boolean, progress: string, runOnly: string[] | null}} Orders
 */

const hooks = path.dirname(__filename);

/** A path, less its extension, that no other report has. It names the step of the script that is running. */
function freshPath() {
  return `${hooks}/reports/${process.env.DEVAGENT_STEP ?? "check"}-${process.pid}-${process.hrtime.bigint()}`;
}

/** @returns {Orders} What is asked of this run. Its files are those below the current folder. */
function orders() {
  /** @type {Orders} */
  const given = JSON.parse(fs.readFileSync(`${hooks}/orders.json`, "utf8"));
  return { ...given, files: given.files.filter((file) => file.startsWith(process.cwd() + path.sep)) };
}

/** Whether this process is the one to report. A runner that a test starts is part of that test. */
function claim() {
  if (process.env.DEVAGENT_IN_RUNNER) return false;
  process.env.DEVAGENT_IN_RUNNER = "1";
  return true;
}

/** @param {any} error */
function describe(error) {
  if (typeof error === "string") return error;
  const stack = String(error?.stack ?? "");
  const message = String(error?.message ?? "");
  if (!stack) return message || inspect(error);
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

// Tests replace these with mocks.
const { openSync, writeFileSync, writeSync } = fs;
const { stringify } = JSON;

/** @returns {(line: string) => void} Adds to the report of progress: "" for a test that ended, or the number found. */
function openProgress() {
  const file = openSync(orders().progress, "a");
  return (line) => {
    try {
      writeSync(file, `${line}\n`);
    } catch {
      // A test has closed the file.
    }
  };
}

class Report {
  /** @param {{sharesState: boolean}} facts Whether the tests of all files run in one process. */
  constructor({ sharesState }) {
    this.path = `${freshPath()}.json`;
    this.sharesState = sharesState;
    this.progress = openProgress();
    /** @type {Map<string, File>} */
    this.files = new Map();
    // If the runner ends early, this is what is left.
    writeFileSync(this.path, "{}");
  }

  /** @param {string} name */
  file(name) {
    const file = this.files.get(name) ?? { name, status: "", message: "", assertionResults: [] };
    this.files.set(name, file);
    return file;
  }

  /**
   * @param {string} file
   * @param {string[]} titles
   * @param {Status} status
   * @param {{error?: unknown, duration?: number}} details
   */
  add(file, titles, status, { error, duration = 0 } = {}) {
    const title = titles.filter(Boolean).join("::");
    const failureMessages = error === undefined ? [] : [describe(error)];
    this.file(file).assertionResults.push({ title, status, failureMessages, duration });
    this.progress("");
  }

  /**
   * Records that a file did not load, or failed outside its tests.
   * @param {string} name
   * @param {unknown} error
   */
  broken(name, error) {
    const file = this.file(name);
    file.status = "failed";
    file.message ||= describe(error);
  }

  /** @param {string} [cutShort] Why tests may be missing. */
  finish(cutShort) {
    writeFileSync(this.path, stringify({ testResults: [...this.files.values()], sharesState: this.sharesState, cutShort }));
  }
}

module.exports = { Report, claim, describe, freshPath, openProgress, orders };
