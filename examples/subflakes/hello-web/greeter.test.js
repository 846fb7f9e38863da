const assert = require("node:assert");
const { Buffer } = require("node:buffer");
const test = require("node:test");

const { greeter } = require("./greeter.js");

/** Exports that shout the name, so that no compiler for WebAssembly is needed. Their memory moves at every call. */
function shouting() {
  const memory = { buffer: new ArrayBuffer(64) };
  let used = 0;
  const buffer = (length) => {
    memory.buffer = memory.buffer.slice(0);
    used = length;
    return 8;
  };
  const greet = () => {
    const bytes = Buffer.from(memory.buffer, 8);
    return bytes.write(`${bytes.toString("utf8", 0, used).toUpperCase()}!`);
  };
  return { memory, buffer, greet };
}

test("text goes to the module and back", () => {
  const greet = greeter(shouting());
  assert.equal(greet("Zoë"), "ZOË!");
  assert.equal(greet(""), "!");
});
