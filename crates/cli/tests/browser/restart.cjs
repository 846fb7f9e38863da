// The page is reloaded, and then the server is killed, while a builder works.

const assert = require("node:assert/strict");
const { builder, look, press, say, sees, serve, terminal, test, until } = require("./person.cjs");

test({ flags: ["--no-review", "--yes"] }, async ({ page, server, context }) => {
  builder.hold();
  await press(page, "New chat", "link");
  await say(page, "we should have notes on insects");
  await until(builder.isHeld);
  // Words from a page that has not shown the plan yet would be refused.
  await sees(page, "Step 1 of 2");
  await say(page, "Mind the spelling");
  const entries = () => page.locator("#log .entry").allInnerTexts();
  const before = await entries();

  await page.locator("#message").fill("Half a thou");
  await page.reload();
  await sees(page, "Queued");
  assert.deepEqual(await entries(), before);
  await until(async () => (await page.locator("#message").inputValue()) === "Half a thou");

  await server.kill();
  await sees(page, "The server cannot be reached");
  builder.release();
  assert.equal(terminal("status", "--watch").pop().status, "done");
  const second = await serve({ port: server.port });
  await sees(page, "The server was restarted");
  await (await context.newPage()).goto(second.address);
  await page.bringToFront();
  await sees(page, "Done: see the evidence");
  const after = await entries();
  assert.deepEqual(after.slice(0, before.length), before);
  for (const text of ["Mind the spelling", "Step 1 of 2", "Step 2 of 2"]) {
    assert.equal(after.filter((it) => it.includes(text)).length, 1, text);
  }
  assert.equal(await page.locator("#message").inputValue(), "Half a thou");
  assert.equal(await page.locator("#offline").innerText(), "");

  await press(page, /^Plan\s*2/, "link");
  await page.locator("#step-1 a.row").press("Enter");
  await press(page, "Rewind to here");
  await sees(page, "1 of 2 steps done");

  await press(page, "History", "link");
  await sees(page, "we should have notes");
  await look(page, "history");
  await page.getByLabel("Status").selectOption("failed");
  await press(page, "Filter");
  await sees(page, "No runs here");
});
