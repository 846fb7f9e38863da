// The server and the browser of one test. With SCREENSHOTS set to a folder, each view that is looked at is saved there.

const assert = require("node:assert/strict");
const { execFileSync, spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");

const { PROGRAM, MODEL_URL, SCRATCH, SCREENSHOTS } = process.env;
const MODEL = ["--model", "compat/scripted", "--base-url", MODEL_URL];
const PATIENCE = 30_000;
const endings = [];

async function serve({ port = 0, flags = ["--no-review"], cwd } = {}) {
  const args = ["serve", "--port", String(port), "--no-open", ...MODEL, ...flags];
  const child = spawn(PROGRAM, args, { cwd, stdio: ["ignore", "pipe", "inherit"] });
  endings.push(() => child.kill());
  const [address] = await once(readline.createInterface(child.stdout), "line");
  const url = new URL(address);
  const kill = () => (child.kill("SIGKILL"), once(child, "exit"));
  return { address, origin: url.origin, port: url.port, token: url.searchParams.get("token"), kill };
}

/** The JSON lines of a command in the terminal. */
function terminal(...args) {
  const { stdout } = spawnSync(PROGRAM, [...args, ...MODEL, "--json"], { encoding: "utf8" });
  return stdout.trim().split("\n").map(JSON.parse);
}

/** `faults` collects script errors, breaches of the page's policy, and requests to any other origin. */
async function browser(origin) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium || true"], { encoding: "utf8" }).trim();
  assert(executablePath, "Chromium is missing; scripts/test installs it");
  const chromium = await require("playwright-core").chromium.launch({ executablePath });
  endings.push(() => chromium.close());
  const context = await chromium.newContext({ viewport: { width: 1440, height: 900 }, reducedMotion: "reduce" });
  context.setDefaultTimeout(PATIENCE);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => request.url().replace(/^blob:/, "").startsWith(origin) || request.frame().parentFrame() || faults.push(request.url()));
  context.on("dialog", (dialog) => (dialog.type() === "confirm" || faults.push(dialog.message()), dialog.accept()));
  return { context, faults };
}

const sees = (page, text) => page.getByText(text).locator("visible=true").first().waitFor();

/** By keyboard alone. */
async function press(page, name, role = "button") {
  await page.locator("body:not([aria-busy])").waitFor();
  await page.getByRole(role, { name, exact: typeof name === "string" }).first().press("Enter");
}

async function say(page, text) {
  await page.locator("body:not([aria-busy])").waitFor();
  await page.getByLabel("Message", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
  await until(async () => (await page.locator("#message").inputValue()) === "" || assert.equal(await page.locator("#notice").innerText(), ""));
}

async function until(holds) {
  for (const began = Date.now(); !(await holds()); await sleep(25)) assert(Date.now() - began < PATIENCE, `in vain: ${holds}`);
}

/** axe-core finds nothing serious, and nothing is wider than the window. */
async function look(page, name) {
  const all = [["light", 1440], ["dark", 390], ["light", 390], ["dark", 1440]];
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(require("axe-core").source);
  const inspect = async (name, colorScheme, width) => {
    if (SCREENSHOTS) await page.screenshot({ path: path.join(SCREENSHOTS, `${name}-${colorScheme}-${width}.png`) });
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false, iframes: false })");
    const serious = violations.filter((it) => ["serious", "critical"].includes(it.impact));
    assert.deepEqual(serious.map((it) => `${name}, ${colorScheme}: ${it.id}: ${it.nodes[0].html} ${it.nodes[0].failureSummary}`), []);
    assert(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} is wider than ${width}`);
  };
  const showChat = (is) => page.locator(".run").evaluate((run, is) => run.classList.toggle("chatting", is), is);
  for (const [colorScheme, width] of all.slice(0, SCREENSHOTS ? 4 : 2)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: width > 1000 ? 900 : 844 });
    await inspect(name, colorScheme, width);
    // In a narrow window, the chat hides the work pane.
    if (width < 1000 && (await page.locator(".run.chatting").count())) {
      await showChat(false);
      await inspect(`${name}-pane`, colorScheme, width);
      await showChat(true);
    }
  }
  await page.setViewportSize({ width: 1440, height: 900 });
}

const builder = {
  hold: () => fs.writeFileSync(path.join(SCRATCH, "hold"), ""),
  isHeld: () => fs.existsSync(path.join(SCRATCH, "held")),
  release: () => fs.rmSync(path.join(SCRATCH, "hold"), { force: true }),
};

/** Runs `play` with a server and a page, and ends whatever that started. */
async function test(options, play) {
  let page;
  try {
    const server = await serve(options);
    const { context, faults = [] } = options.browser === false ? {} : await browser(server.origin);
    page = await context?.newPage();
    await page?.goto(server.address);
    await play({ server, context, page });
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, await page?.locator("body").innerText({ timeout: 5000 }).catch(String));
    process.exitCode = 1;
  }
  builder.release();
  // A run outlives its server.
  if (process.exitCode) spawnSync(PROGRAM, ["cancel", ...MODEL], { timeout: 10_000 });
  await Promise.all(endings.map((end) => end()));
}

module.exports = { builder, look, press, say, sees, serve, terminal, test, until };
