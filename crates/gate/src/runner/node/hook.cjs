// Loaded into every Node process of a check. In Jest or Vitest, it adds the options for a report.
// @ts-check
const fs = require("node:fs");

// The probes in a traced copy of the code call this. It is on `process`, which Jest hands on to tests.
const { mkdirSync } = fs;
const marks = new Set();
Object.assign(process, {
  devagentRan(/** @type {string} */ mark) {
    if (marks.has(mark)) return;
    marks.add(mark);
    try {
      mkdirSync(mark);
    } catch {
      // Another process has left that mark.
    }
  },
});

const runner = /(?:^|\/)(jest|vitest)(?:\.[cm]?js)?$/.exec(process.argv[1] ?? "")?.[1];

// A runner that a test starts is part of that test.
if (runner && !process.env.DEVAGENT_IN_RUNNER) {
  process.env.DEVAGENT_IN_RUNNER = runner;
  const run = __filename.replace(/\.cjs$/, "");
  const own = `${run}.node/${process.pid}`;
  /** @type {{files: string[], bail: boolean, coverage: boolean}} */
  const orders = JSON.parse(fs.readFileSync(`${run}.orders.json`, "utf8"));
  const files = orders.files.filter((file) => file.startsWith(process.cwd()));
  const options = {
    jest: {
      report: ["--json", `--outputFile=${own}.json`, "--no-watchman"],
      files: files.map((file) => file.replace(/[^\w/]/g, "\\$&")),
      coverage: ["--coverage", "--coverageReporters=lcovonly", `--coverageDirectory=${own}`],
    },
    vitest: {
      report: ["--reporter=default", "--reporter=json", `--outputFile.json=${own}.json`],
      files,
      coverage: ["--coverage.enabled", "--coverage.reporter=lcovonly", `--coverage.reportsDirectory=${own}`],
    },
  }[/** @type {"jest" | "vitest"} */ (runner)];
  // If the runner ends early, this is what is left.
  fs.writeFileSync(`${own}.json`, "{}");
  const isBail = (/** @type {string | undefined} */ word) => /^(--bail(=.*)?|-b)$/.test(word ?? "");
  process.argv = process.argv.filter((word, at, all) => !isBail(word) && !(isBail(all[at - 1]) && /^\d+$/.test(word)));
  // When Jest bails out, it writes no report.
  process.argv.push(...options.report, `--bail=${Number(orders.bail && runner !== "jest")}`);
  if (orders.coverage) process.argv.push(...options.coverage);
  process.argv.push(...options.files);
}
