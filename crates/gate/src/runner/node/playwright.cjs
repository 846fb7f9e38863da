// A reporter for Playwright's test runner, which runs beside the project's own.
// @ts-check
const { Report, describe } = require("./report.cjs");

module.exports = class Reporter {
  report = new Report({ sharesState: false });
  /** @type {any} */
  suite;
  /** @type {string | undefined} */
  cutShort;

  printsToStdio() {
    return false;
  }

  /** @type {(config: unknown, suite: unknown) => void} */
  onBegin(_config, suite) {
    this.suite = suite;
  }

  /** @param {any} error */
  onError(error) {
    if (error.location) {
      this.report.broken(error.location.file, error);
    } else {
      this.cutShort ??= error.message?.split("\n")[0] ?? "Playwright failed outside any test";
    }
  }

  /** @param {{status: string}} result */
  onEnd({ status }) {
    for (const test of this.suite?.allTests() ?? []) {
      const [, project, , ...titles] = test.titlePath();
      let file = test.parent;
      while (file.parent?.location) file = file.parent;
      const last = test.results.at(-1);
      const outcome = test.outcome();
      const name = titles.filter(Boolean).join("::") + (project ? `[${project}]` : "");
      // A test that is expected to fail shows nothing when it does.
      const isSkipped = outcome === "skipped" || last?.status === "failed";
      const result = outcome === "unexpected" ? "failed" : isSkipped ? "skipped" : "passed";
      const error = last?.errors.map(describe).join("\n");
      this.report.add(file.location.file, [name], result, { error, duration: last?.duration });
    }
    if (status === "timedout" || status === "interrupted") this.cutShort = `Playwright's run ended as ${status}`;
    // With a file that does not load, Playwright also complains that it found no tests.
    const isExplained = status === "failed" && this.report.files.size > 0 && !this.suite?.allTests().length;
    this.report.finish(isExplained ? undefined : this.cutShort);
  }
};
