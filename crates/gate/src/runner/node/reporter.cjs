// A reporter for node:test that writes what Jest would.
// @ts-check
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect } = require("node:util");
const { freshPath, openProgress, orders } = require("./report.cjs");

/**
 * @typedef {{file: string, name: string, isSuite: boolean, status: string, message: string, duration: number,
 *   children: Test[]}} Test
 * @typedef {{ancestorTitles: string[], title: string, status: string, failureMessages: string[], duration: number}} Result
 */

/**
 * A subtest is a case of its test, in brackets.
 * @param {Test} test
 * @param {string[]} suites
 * @param {string[]} parents
 * @returns {Result[]}
 */
function flatten(test, suites, parents) {
  if (test.isSuite) return test.children.flatMap((child) => flatten(child, [...suites, test.name], parents));
  const [name, ...cases] = [...parents, test.name];
  const title = cases.length ? `${name}[${cases.join("/")}]` : name;
  const { status, duration } = test;
  const own = { ancestorTitles: suites, title, status, failureMessages: [test.message], duration };
  return [own, ...test.children.flatMap((child) => flatten(child, suites, [...parents, test.name]))];
}

/** @param {Test} test */
function asFile(test) {
  // A file that registers no test, or fails outside one, is reported as a test under its own path.
  const isFile = path.resolve(test.name) === test.file;
  const results = isFile && test.status === "failed" ? [] : flatten(isFile ? { ...test, name: "" } : test, [], []);
  return { name: test.file, status: test.status, message: test.message, assertionResults: results };
}

/** @param {AsyncIterable<{type: string, data: any}>} events */
module.exports = async function* report(events) {
  const own = `${freshPath()}.json`;
  /** @type {Test[][]} The tests that have ended and whose parent has not, by depth. */
  const ended = [[]];
  /** @type {Map<string, string>} */
  const printed = new Map();
  let finished = false;
  // A file of Jest's or Vitest's may import node:test, and that starts this reporter too.
  const isNested = Boolean(process.env.DEVAGENT_IN_RUNNER);
  if (!isNested) fs.writeFileSync(own, "{}");
  const progress = isNested ? undefined : openProgress();
  const { files } = orders();
  for await (const { type, data } of events) {
    const place = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : data?.file;
    if (type === "test:stdout" || type === "test:stderr") {
      printed.set(path.resolve(place), ((printed.get(path.resolve(place)) ?? "") + data.message).slice(-4000));
    }
    finished ||= type === "test:plan" && data.nesting === 0;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind, duration_ms: duration } = data.details;
    const file = path.resolve(place ?? data.name);
    const isLeftOut = files.length > 0 && path.resolve(data.name) === file && !files.includes(file);
    if (isLeftOut && type === "test:pass") continue;
    if (kind !== "suite") progress?.("");
    const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const message = status === "failed" ? `${inspect(error.cause ?? error)}\n${printed.get(file) ?? ""}` : "";
    const children = ended.splice(data.nesting + 1).flat();
    (ended[data.nesting] ??= []).push({ file, name: data.name, isSuite: kind === "suite", status, message, duration, children });
    yield `${status}: ${data.name}\n`;
  }
  if (finished && !isNested) fs.writeFileSync(own, JSON.stringify({ testResults: ended[0].map(asFile) }));
};
