// From an empty home page to an applied change.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { builder, look, press, say, sees, test, until } = require("./person.cjs");

test({ cwd: process.env.HOME, flags: [] }, async ({ page }) => {
  await sees(page, "Add your first repository");
  await sees(page, "compat/scripted");
  assert(!page.url().includes("token"));
  await look(page, "home-empty");
  await page.getByLabel("Path or address").fill(process.cwd());
  await page.keyboard.press("Enter");
  await sees(page, "Explored");
  await press(page, "New chat", "link");
  await sees(page, "What shall we do");
  await look(page, "chat-empty");

  const brief = { name: "brief.md", mimeType: "text/markdown", buffer: Buffer.from("Marketing wants it by May.") };
  await page.locator("#picker").setInputFiles(brief);
  await say(page, "We should support discount codes in `cart`");
  await sees(page, "Does the case of a code matter?");
  await press(page, "No, any case works");
  await sees(page, "To the nearest cent");
  assert.deepEqual(await page.locator("#spec article ins").allInnerTexts(), ["R2. Codes are read in any case"]);
  await look(page, "question");
  await say(page, "Down to 5 cents");
  await sees(page, "The spec waits for you");

  await press(page, "Edit the spec", "link");
  const editor = page.getByLabel("The spec, in Markdown");
  const spec = await editor.inputValue();
  await editor.fill("No requirements at all");
  await press(page, "Save");
  await sees(page, "the edited spec cannot be used");
  assert.equal(await editor.inputValue(), "No requirements at all");
  await editor.fill(spec.replace("takes 10% off", "takes a tenth off"));
  await press(page, "Save");
  await sees(page, "You edited the spec");
  await page.locator("#spec article ins", { hasText: "takes a tenth off" }).waitFor();
  await look(page, "spec");
  await press(page, "Accept the spec");
  await sees(page, "The plan waits for you");
  await press(page, "Plan", "link");
  await page.locator("#plan svg").waitFor();
  assert.deepEqual(await page.locator("#plan g.lit text").allTextContents(), ["cart"]);
  await look(page, "plan-proposed");

  builder.hold();
  await press(page, "Approve the plan");
  await until(builder.isHeld);
  await say(page, "Keep amounts in whole cents");
  await sees(page, "Queued");
  await look(page, "plan-busy");
  builder.release();

  await sees(page, "Step rounding needs your decision");
  await page.locator(".masthead").getByText("Waiting").waitFor();
  await press(page, "Home", "link");
  await page.locator("#needs").getByText("Needs review").waitFor();
  await look(page, "home-waiting");
  await page.locator("#needs a").press("Enter");
  await page.locator(".sides").waitFor();
  const [before, after] = await page.locator(".sides pre").allInnerTexts();
  assert(before.includes("449") && after.includes("445"));
  assert.equal(await page.getByRole("button", { name: "Apply", exact: true }).count(), 0);
  await look(page, "needs-review");
  await press(page, "Accept");

  await sees(page, "Done: see the evidence");
  assert.equal(await page.locator(".verdict h2").innerText(), "Proven");
  assert.match(await page.locator(".witnesses").innerText(), /test_total\s+✕ Fails\s+✓ Passes/);
  assert.match(await page.locator(".missed").innerText(), /raise ValueError/);
  await sees(page, "Accepted by");
  await look(page, "proven");
  if (process.env.SCREENSHOTS) await page.locator(".missed").scrollIntoViewIfNeeded().then(() => look(page, "diff"));
  assert(!fs.existsSync("cart/discounts.py"));
  await press(page, "Apply");
  await press(page, "Undo");
  await sees(page, "Taken out of your files");
  assert(!fs.existsSync("cart/discounts.py"));
  await press(page, "Apply");
  await page.getByRole("button", { name: "Undo" }).waitFor();

  await press(page, /^Plan\s*2/, "link");
  await page.locator("#step-1 a.row").press("Enter");
  await page.locator("#step-1").getByText("Baton").waitFor();
  await look(page, "step");

  await press(page, "Memory", "link");
  await page.getByLabel("Search by meaning").fill("prices whole cents");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=prices/);
  await sees(page, "Prices are whole cents");
  await look(page, "memory");
});
