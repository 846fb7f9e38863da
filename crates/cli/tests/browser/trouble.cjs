// Markup from a model, a streamed answer, a provider that fails, a rejected change and a permission.

const assert = require("node:assert/strict");
const { look, press, say, sees, terminal, test } = require("./person.cjs");

test({}, async ({ page }) => {
  await press(page, "New chat", "link");
  await page.locator("#message").waitFor();
  await page.evaluate(`new Promise((done) => document.createElement("canvas").toBlob((blob) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([blob], "../<b>shot.png"));
    done(document.dispatchEvent(new ClipboardEvent("paste", { clipboardData })));
  }))`);
  await say(page, "/ask what is <marquee>here</marquee>?");
  await sees(page, "<script>document.title = 'taken'</script>");
  assert.equal(await page.locator(".reply strong").innerText(), "bold");
  assert.equal(await page.locator("main :is(script, marquee, .reply img, [href^=javascript])").count(), 0);
  assert.equal(await page.locator(".attachment").innerText(), "<b>shot.png");
  assert.equal(await page.locator(".attachment img").evaluate((it) => it.decode().then(() => it.naturalWidth)), 300);

  await say(page, "/ask tell me slowly");
  await page.locator(".streaming", { hasText: "First, the notes." }).waitFor();
  await look(page, "streaming");
  await say(page, "/cancel");
  await sees(page, "A person cancelled it");

  await say(page, "/fix the note on moths");
  await sees(page, "the key has expired");
  await look(page, "faulted");
  await press(page, "Resume");
  await sees(page, "Permission is needed");
  await page.locator(".masthead").getByText("Waiting").waitFor();
  assert.equal(await page.locator(".verdict h2").innerText(), "Rejected");
  assert.equal(await page.locator(".add code").textContent(), "<b>BROKEN</b>");
  assert.equal(await page.locator(".file").getAttribute("data-path"), "<i>.txt");
  await look(page, "rejected");
  await press(page, "Refuse");
  await page.locator(".masthead").getByText(/Failed|Waiting/).waitFor();
  const events = terminal("status", "--watch");
  assert.deepEqual(events.filter((it) => it.type === "answered").map((it) => it.grant), ["no"]);
});
