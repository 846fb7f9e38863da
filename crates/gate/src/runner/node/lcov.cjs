// Prints as LCOV what V8 left in a NODE_V8_COVERAGE folder. A line counts as its first character does.
// @ts-check
const fs = require("node:fs");
const { fileURLToPath } = require("node:url");

/** @typedef {{startOffset: number, endOffset: number, count: number}} Range */

const folder = process.argv[2];
for (const name of fs.readdirSync(folder).filter((name) => name.endsWith(".json"))) {
  /** @type {{url: string, functions: {ranges: Range[]}[]}[]} */
  const scripts = JSON.parse(fs.readFileSync(`${folder}/${name}`, "utf8")).result;
  for (const { url, functions } of scripts) {
    if (!url.startsWith("file:") || url.includes("/node_modules/") || !fs.existsSync(fileURLToPath(url))) continue;
    const text = fs.readFileSync(fileURLToPath(url), "utf8");
    const hit = new Uint8Array(text.length);
    // Inner ranges come after outer ones.
    for (const range of functions.flatMap((it) => it.ranges)) {
      hit.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
    }
    let offset = 0;
    const lines = text.split("\n").flatMap((line, index) => {
      const first = offset + line.search(/\S/);
      offset += line.length + 1;
      return /^\s*(\/[/*]|\*|[})\];,\s]*$)/.test(line) ? [] : [`DA:${index + 1},${hit[first]}`];
    });
    console.log([`SF:${fileURLToPath(url)}`, ...lines, "end_of_record"].join("\n"));
  }
}
