// Each tab shows what the others and the terminal do, and a stale one approves nothing unread.

const assert = require("node:assert/strict");
const { look, press, say, sees, terminal, test, until } = require("./person.cjs");

test({}, async ({ page, context }) => {
  await context.addInitScript(`
    document.hasFocus = () => false;
    window.Notification = class { static permission = "granted"; constructor(title, { body }) { localStorage.notified = body; } };`);
  assert.equal(terminal("run", "we should have notes on insects").pop().status, "waiting");
  await page.locator("#needs a").press("Enter");
  await sees(page, "Which insects?");
  const other = await context.newPage();
  await other.goto(page.url());
  await other.locator("#message").pressSequentially("A draft");
  await press(page, "Ants and bees");
  for (const tab of [page, other]) await sees(tab, "The spec waits for you");
  assert.equal(await other.locator("#message").inputValue(), "A draft");
  assert.equal(await other.evaluate("document.activeElement.id"), "message");
  await until(() => page.evaluate("localStorage.notified?.includes('Is this spec right?')"));

  await other.route("**/runs/run-*", (route) => route.abort());
  await press(page, "Accept the spec");
  await sees(page, "The plan waits for you");
  await press(other, "Accept the spec");
  await sees(other, "the run has moved on since you saw it");
  assert.equal(terminal("status").pop().questions[0].cause, "plan");

  // The first tab held the stream for both.
  await other.unrouteAll();
  await page.close();
  assert.equal(terminal("approve", "--no-review").pop().status, "done");
  await sees(other, "Done: see the evidence");
  await other.keyboard.press("Escape");
  await other.locator('[data-path="ants.txt"] .add i').click();
  await other.keyboard.type("Name the queen");
  await other.setViewportSize({ width: 390, height: 844 });
  assert(await other.getByRole("button", { name: "Send the comment" }).isVisible());
  await look(other, "comment");
  await press(other, "Send the comment");
  await sees(other, "About ants.txt:1: Name the queen");
  await until(() => terminal("status").pop().status !== "running");

  await press(other, "Home", "link");
  await other.getByText("Organisation", { exact: true }).press("Enter");
  await other.getByLabel("Organisation of").fill("Acme");
  await other.keyboard.press("Enter");
  await sees(other, "share their conventions");
  await press(other, "Memory", "link");
  await other.getByLabel("Something to remember").fill("Notes are in Latin");
  await other.locator("[name=scope]").selectOption("organisation");
  await press(other, "Remember");
  const entry = (text) => other.locator(".memories li", { hasText: text });
  await entry("Notes are in Latin").getByText("Correct").press("Enter");
  await entry("Notes are in Latin").getByLabel("Corrected text").fill("Notes are in Greek");
  await press(other, "Save");
  await entry("Notes are in Latin").waitFor({ state: "detached" });
  const remembered = () => terminal("memory", "list").filter((it) => it.text.startsWith("Notes are in"));
  assert.deepEqual(remembered().map((it) => [it.text, it.scope]), [["Notes are in Greek", "organisation"]]);
  await press(other, "Forget");
  await entry("Notes are in Greek").waitFor({ state: "detached" });
  assert.deepEqual(remembered(), []);

  await press(other, "Home", "link");
  await press(other, "New chat", "link");
  await say(other, "/ask where are the notes?");
  await sees(other, "It is all in README.md");
});
