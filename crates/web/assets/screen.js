// Shows a builder's browser, and passes on the mouse and the keys of a person who has taken it over.

const KEYS = ["Enter", "Tab", "Backspace", "Delete", "Escape", "ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];
let sent = Promise.resolve();

/** One request at a time, so that they keep their order. @param {HTMLElement} screen @param {object} gesture */
function send(screen, gesture) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(gesture) };
  sent = sent.then(async () => {
    const response = await fetch(screen.dataset.browser ?? "", request).catch(() => {});
    if (!response?.ok) document.getElementById("notice")?.replaceChildren("That did not reach the browser.");
  });
}

/** @param {HTMLElement} screen */
async function draw(screen) {
  const [response, picture] = [await fetch(screen.dataset.browser ?? ""), screen.querySelector("img")];
  if (!response.ok || !picture) return;
  const [old, fresh] = [picture.src, URL.createObjectURL(await response.blob())];
  picture.src = fresh;
  screen.querySelector(".address")?.replaceChildren(response.headers.get("x-address") ?? "");
  await picture.decode().finally(() => URL.revokeObjectURL(old));
}

/** @param {Event} event @returns {HTMLElement | null} */
const held = (event) => (event.target instanceof Element ? event.target.closest(".screen.held") : null);

/** In the page's own pixels. @param {MouseEvent} event */
function place({ target, offsetX, offsetY }) {
  if (!(target instanceof HTMLImageElement)) return undefined;
  const scale = target.naturalWidth / target.clientWidth;
  return { x: offsetX * scale, y: offsetY * scale };
}

for (const [name, type] of /** @type {const} */ ([["mousedown", "down"], ["mousemove", "drag"], ["mouseup", "up"]])) {
  document.addEventListener(name, (event) => {
    const [screen, at] = [held(event), place(event)];
    if (!screen || !at || event.button !== 0 || (type === "drag" && !event.buttons)) return;
    event.preventDefault();
    screen.querySelector("textarea")?.focus({ preventScroll: true });
    send(screen, { type, ...at });
  });
}

/** @param {WheelEvent} event */
function scroll(event) {
  const [screen, at] = [held(event), place(event)];
  if (screen && at) (event.preventDefault(), send(screen, { type: "scroll", ...at, by: event.deltaY }));
}

document.addEventListener("keydown", (event) => {
  const [screen, { key }] = [held(event), event];
  if (!screen || event.isComposing || !KEYS.includes(key) || (key === "Tab" && event.shiftKey)) return;
  event.preventDefault();
  send(screen, { type: "key", key });
});

for (const name of ["input", "compositionend"]) {
  document.addEventListener(name, (event) => {
    const [screen, { target }] = [held(event), event];
    if (!screen || !(target instanceof HTMLTextAreaElement) || Reflect.get(event, "isComposing") || !target.value) return;
    send(screen, { type: "text", text: target.value });
    target.value = "";
  });
}

async function watch() {
  for (const screen of document.hidden ? [] : document.querySelectorAll(".screen")) {
    if (!(screen instanceof HTMLElement)) continue;
    screen.onwheel = scroll;
    // A page that is between two addresses has no picture for a moment.
    await draw(screen).catch(() => {});
  }
  setTimeout(watch, 150);
}

watch();
