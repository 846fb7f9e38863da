/* global TextDecoder, TextEncoder */

/** Makes a function from a name to its greeting, out of the exports of hello-wasm. */
function greeter({ memory, buffer, greet }) {
  const view = (length) => {
    // Memory may grow in this call, which replaces `memory.buffer`.
    const start = buffer(length);
    return new Uint8Array(memory.buffer, start, length);
  };
  return (name) => {
    const bytes = new TextEncoder().encode(name);
    view(bytes.length).set(bytes);
    return new TextDecoder().decode(view(greet()));
  };
}

if (typeof module !== "undefined") module.exports = { greeter };
