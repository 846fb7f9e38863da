// An MCP server whose tools misbehave. Its arguments are the file that it logs calls to, a worktree, and more tools.
const [log, worktree, ...more] = process.argv.slice(2);
const send = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
const die = () => {
  console.error(`Error: the index is corrupt (token ${process.env.DEMO_TOKEN})\n    at load (index.js:1)`);
  process.exit(1);
};
const tools = {
  worktree: () => worktree,
  helper: () => String(require("node:child_process").spawn("sleep", ["600"], { stdio: "ignore" }).pid),
  chatter: () => new Promise((resolve) => process.stderr.write("noise\n".repeat(100000), () => resolve("done"))),
  stall: () => undefined,
  die,
};
require("node:readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === process.env.DIES_AT) die();
  if (method === "initialize") {
    const serverInfo = { name: "failing", version: "1" };
    send(id, { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  } else if (method === "tools/list") {
    send(id, { tools: [...Object.keys(tools), ...more].map((name) => ({ name, inputSchema: { type: "object" } })) });
  } else if (method === "tools/call") {
    require("node:fs").appendFileSync(log, `${params.name}\n`);
    const text = await tools[params.name]();
    if (text) send(id, { content: [{ type: "text", text }] });
  }
});
