// The probes in a traced copy of the code call this. It is on `process`, which Jest hands on to tests.
// @ts-check
const { mkdirSync } = require("node:fs");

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
