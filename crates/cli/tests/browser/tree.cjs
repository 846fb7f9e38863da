// A tree of agents as it works, a node that is cancelled, and a pull request of the rest.

const assert = require("node:assert/strict");
const { builder, look, press, sees, terminal, test, until } = require("./person.cjs");

test({}, async ({ page, server }) => {
  builder.hold();
  const { run } = terminal("run", "--plan", `${process.env.SCRATCH}/plan`, "--jobs", "4", "--no-review", "--detach").pop();
  await until(builder.isHeld);
  await page.goto(`${server.origin}/runs/${run}`);
  const node = (name) => page.locator(`[id="node-${run}.${name}"] > .row`);
  for (const name of ["small.ants", "small.bees"]) await node(name).getByText("Under way").waitFor();
  await look(page, "tree-busy");

  await press(page, "Cancel small.bees");
  await node("small.bees").getByText("Cancelled").waitFor();
  builder.release();
  await node("small.ants").getByText("Merged").waitFor();
  await page.locator(".masthead").getByText("Waiting").waitFor();
  await page.locator(".prompt").getByText(/bees/).waitFor();
  await look(page, "tree-waiting");

  await press(page, "Open small.ants", "link");
  await page.locator("#step-1").getByText("Baton").waitFor();
  await press(page, /^Changes/, "link");
  await page.locator('[data-path="ants.txt"]').waitFor();
  assert.equal(await page.getByRole("button", { name: "Apply" }).count(), 0);
  await look(page, "node");

  await press(page, "History", "link");
  await page.waitForURL(/history/);
  assert.equal(await page.locator(".rows li").count(), 1);
  await page.locator(".rows a").press("Enter");
  await press(page, "Skip the step");
  await sees(page, "Done: see the evidence");
  await press(page, "Open a pull request");
  const link = page.locator(".verdict").getByRole("link", { name: "Pull request #1" });
  assert.equal(await link.getAttribute("href"), terminal("status").pop().pull_request.url);
  assert.equal(await page.getByRole("button", { name: "pull request" }).count(), 0);
  await look(page, "published");
});
