// The HTTP API, as a script uses it.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const readline = require("node:readline");
const { text } = require("node:stream/consumers");
const { terminal, test, until } = require("./person.cjs");

test({ browser: false }, async ({ server: { address, origin, port, token } }) => {
  assert.match(address, /^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{48}$/);
  const bearer = { authorization: `Bearer ${token}` };
  async function open(method, path, headers, body) {
    const request = http.request(origin + path, { method, agent: false, headers: { "content-type": "application/json", ...headers } });
    request.on("error", () => {}).end(body && JSON.stringify(body));
    return (await once(request, "response"))[0];
  }
  const status = async (...args) => (await open(...args)).destroy().statusCode;
  async function call(expected, method, path, body) {
    const response = await open(method, path, bearer, body);
    const answer = await text(response);
    assert.equal(response.statusCode, expected, `${path}: ${answer}`);
    return JSON.parse(answer);
  }

  const { paths, openapi } = await call(200, "GET", "/api/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, it]) => Object.keys(it).map((method) => [method, path.replace(/[{}]/g, "")]));
  assert(openapi === "3.1.0" && routes.length > 15);
  const pages = ["/", "/history", "/memory", "/runs/x", "/assets/app.js", "/api/openapi.json", "/nowhere"];
  for (const [method, path] of [...routes, ...pages.map((path) => ["get", path])]) {
    assert.equal(await status(method, path, {}), 401, path);
    assert.equal(await status(method, `${path}?token=`, { cookie: `devagent-${port}=${"0".repeat(48)}` }), 401, path);
    assert.equal(await status(method, path, { ...bearer, host: `devagent.invalid:${port}` }), 403, path);
    for (const from of ["null", "http://127.0.0.1:1"]) assert.equal(await status(method, path, { ...bearer, origin: from }), 403, path);
  }
  const { headers } = (await open("GET", `/?token=${token}`, {})).destroy();
  assert.match(headers["content-security-policy"], /default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'/);
  assert.equal(headers["set-cookie"][0], `devagent-${port}=${token}; Path=/; HttpOnly; SameSite=Strict`);
  assert.equal(await status("GET", "/", { cookie: `a=b; devagent-${port}=${token}`, origin }), 200);
  assert.match(terminal("serve", "--port", port).pop().remedy, /--port/);
  if (process.platform === "linux") {
    const listening = fs.readFileSync("/proc/net/tcp", "utf8").match(new RegExp(`(\\w+):0*${Number(port).toString(16)} 0+:0+ 0A`, "i"));
    assert.equal(listening[1], "0100007F");
  }

  const [{ id }] = await call(200, "GET", "/api/repositories");
  const messages = `/api/repositories/${id}/messages`;
  const refused = async (expected, path, body, why) => assert.match((await call(expected, "POST", path, body)).message, why);
  await refused(400, "/api/repositories", { source: "relative/path" }, /no full path/);
  await refused(400, "/api/repositories", { source: `${process.env.SCRATCH}/none` }, /git checkout/);
  await refused(409, "/api/repositories", { source: `file://${process.env.SCRATCH}/none` }, /could not clone/);
  await refused(400, messages, { words: "hello" }, /missing field `text`/);
  await refused(400, messages, { text: " " }, /empty/);
  await refused(400, messages, { text: "/clean --all" }, /for the terminal/);
  await refused(400, messages, { text: "hi", files: [{ name: "a", base64: "!" }] }, /base64/);
  await refused(413, messages, { text: "hi", files: Array(9).fill({ name: "a", base64: "" }) }, /8 files/);
  await refused(413, messages, { text: "hi", files: [{ name: "a", base64: Buffer.alloc((16 << 20) + 1).toString("base64") }] }, /16 MiB/);
  await refused(404, "/api/runs/none/commands", { type: "cancel" }, /no run called none/);
  assert.deepEqual((await call(200, "GET", "/api/runs")).runs, []);

  const { run } = await call(200, "POST", messages, { text: "we should have notes on insects" });
  const rests = () => until(async () => (await call(200, "GET", `/api/runs/${run}`)).status !== "running");
  await rests();
  const { seq: seen } = await call(200, "GET", `/api/runs/${run}`);
  const approve = () => status("POST", `/api/runs/${run}/commands`, bearer, { type: "approve", seen });
  assert.deepEqual((await Promise.all([approve(), approve()])).sort(), [200, 409]);
  await rests();
  await refused(409, `/api/runs/${run}/commands`, { type: "apply" }, /no change/);

  const stream = await open("GET", `/api/runs/${run}/events`, { ...bearer, "last-event-id": "2" });
  await call(200, "POST", `/api/runs/${run}/commands`, { type: "approve" });
  const events = [];
  for await (const line of readline.createInterface(stream)) {
    if (line.startsWith("data: ") && events.push(JSON.parse(line.slice(6))) && events.at(-1).reason === "achieved") break;
  }
  stream.destroy();
  assert.deepEqual(events, terminal("status", "--watch").slice(2, -1));
  assert.match(await text(await open("GET", `/api/runs/${run}/diff`, bearer)), /\+\+\+ b\/bees.txt/);
  assert.equal((await call(200, "GET", "/api/runs?status=done&q=INSECTS")).runs[0].run, run);
  assert.deepEqual(await call(200, "GET", "/api/runs?page=2"), { runs: [], has_more: false });

  const isListedAsApplied = async () => (await call(200, "GET", "/api/runs")).runs[0].applied;
  await rests();
  await call(200, "POST", `/api/runs/${run}/commands`, { type: "apply" });
  assert.equal(await isListedAsApplied(), true);
  assert.match(await text(await open("GET", "/", bearer)), / · applied/);
  fs.rmSync("bees.txt");
  assert.equal(await isListedAsApplied(), false);
  assert.doesNotMatch(await text(await open("GET", "/", bearer)), / · applied/);

  const clone = await call(200, "POST", "/api/repositories", { source: `file://${process.cwd()}` });
  assert.equal(clone.path, `${process.env.HOME}/devagent-projects/project`);
  await until(async () => (await text(await open("GET", "/", bearer))).includes("Explored"));
  assert((await call(200, "GET", `/api/repositories/${clone.id}/memory`)).some((it) => it.kind === "documentation"));
});
