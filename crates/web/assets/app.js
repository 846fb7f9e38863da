// Keeps the page as the server renders it, and sends what the person does. It knows nothing of runs.

/** @type {{morph(old: Element, fresh: Element, options: object): void}} */
const morpher = Reflect.get(window, "Idiomorph");
/** @type {File[]} */
let files = [];

/** @param {string} id */
const part = (id) => document.getElementById(id);
/** @param {string} id @param {string} text */
const show = (id, text) => part(id)?.replaceChildren(text);
/** @param {unknown} node @returns {node is HTMLInputElement | HTMLTextAreaElement} */
const isField = (node) => node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;
/** @param {Event} event @param {string} selector @returns {HTMLElement | null} */
const within = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

// What is typed and not yet sent outlasts a reload.

/** @param {Element} field */
const draftKey = (field) => `${location.pathname}#${field.id}`;

function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-send] [name][id]")) {
    const draft = sessionStorage.getItem(draftKey(field));
    if (isField(field) && draft !== null && field.value !== draft) field.value = draft;
  }
}

document.addEventListener("input", ({ target }) => {
  if (isField(target) && target.id && target.name) sessionStorage.setItem(draftKey(target), target.value);
});

// Live updates.

const callbacks = {
  /** The server gives a key to what must be left as it is. @param {Node} old @param {Node} fresh */
  beforeNodeMorphed: (old, fresh) =>
    !(old instanceof HTMLElement && fresh instanceof HTMLElement) ||
    !old.dataset.key ||
    old.dataset.key !== fresh.dataset.key,
  /** @param {string} name @param {Element} node */
  beforeAttributeUpdated: (name, node) =>
    name !== "open" && !(name === "value" && sessionStorage.getItem(draftKey(node)) !== null),
};

async function render() {
  const [here, address] = [location.href, new URL(location.href)];
  const has = part("diff")?.dataset.key;
  if (has) address.searchParams.set("has", has);
  const response = await fetch(address);
  if (response.status === 401) return show("offline", "The server was restarted. Open the address that it printed.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [old, fresh] = [part("app"), page.getElementById("app")];
  if (!old || !fresh || here !== location.href) return;
  morpher.morph(old, fresh, { callbacks });
  document.title = page.title;
  show("offline", "");
  restoreDrafts();
  notify();
}

let [isRendering, isStale] = [false, false];

/** One at a time, and with a rest as long as the work, so that a flood of events cannot keep the page busy. */
async function refresh() {
  isStale = true;
  if (isRendering) return;
  isRendering = true;
  while (isStale) {
    isStale = false;
    const began = performance.now();
    await render().catch(() => show("offline", "The server cannot be reached. Runs go on without it."));
    if (isStale) await new Promise((done) => setTimeout(done, Math.min(performance.now() - began, 500)));
  }
  isRendering = false;
}

/** A browser opens only six connections to a host, so one tab listens for all. */
function listen() {
  const tabs = new BroadcastChannel("changes");
  const hear = () => void ("still" in document.body.dataset || refresh());
  const pass = () => (tabs.postMessage(null), hear());
  const connect = () => {
    const source = new EventSource("/api/changes");
    source.onmessage = pass;
    source.onerror = () => (source.close(), pass(), setTimeout(connect, 1000));
  };
  tabs.onmessage = hear;
  navigator.locks.request("changes", () => new Promise(connect));
  hear();
}

/** Each question is announced once, and only to somebody who is looking elsewhere. */
function notify() {
  if (!("Notification" in window)) return;
  document.body.classList.toggle("may-ask", Notification.permission === "default");
  for (const item of document.querySelectorAll("#waiting li")) {
    if (!(item instanceof HTMLElement)) continue;
    const { run = "", seq = "" } = item.dataset;
    if (localStorage.getItem(run) === seq) continue;
    localStorage.setItem(run, seq);
    if (Notification.permission !== "granted" || document.hasFocus()) continue;
    const notice = new Notification(item.title, { body: item.textContent ?? "", tag: run });
    notice.onclick = () => (window.focus(), location.assign(`/runs/${run}`));
  }
}

/** @param {string} address */
async function go(address) {
  history.pushState(null, "", address);
  await render().catch(() => location.reload());
  part("editor")?.querySelector("textarea")?.focus();
}

// Commands.

/** @param {File} file @returns {Promise<{name: string, base64: string}>} */
const encode = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: String(reader.result).replace(/^[^,]*,?/, "") });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** @param {HTMLElement} source A form or a button, whose `data-` attributes say what to send. */
async function send(source) {
  const { send: route = "", method = "POST", body = "{}", confirm: question, next, follow } = source.dataset;
  if (document.body.ariaBusy || (question && !confirm(question))) return;
  const form = source instanceof HTMLFormElement ? source : undefined;
  const request = { ...JSON.parse(body), ...Object.fromEntries(new FormData(form)) };
  for (const field of form?.querySelectorAll("input") ?? []) {
    if (field.type === "number") request[field.name] = field.valueAsNumber;
  }
  document.body.ariaBusy = "true";
  show("notice", "");
  try {
    if (form?.id === "composer") request.files = await Promise.all(files.map(encode));
    const headers = { "content-type": "application/json" };
    const response = await fetch(route, { method, headers, body: JSON.stringify(request) });
    const answer = await response.json();
    if (!response.ok) return show("notice", `${answer.message}. ${answer.remedy ?? ""}`);
    // What was typed meanwhile belongs to the next message.
    for (const field of form?.elements ?? []) {
      if (!isField(field) || field.value !== String(request[field.name])) continue;
      sessionStorage.removeItem(draftKey(field));
      if (method === "POST") field.value = "";
    }
    if (form?.id === "composer") attach([], []);
    form?.closest("dialog")?.close();
    form?.closest("details")?.removeAttribute("open");
    part("scroll")?.scrollTo(0, 0);
    const page = follow !== undefined && answer.run ? `/runs/${answer.run}` : location.pathname;
    if (page !== location.pathname || next) await go(next ?? page);
    else await render();
    if (document.activeElement === document.body) part("scroll")?.focus();
  } catch {
    show("notice", "The server did not answer, so that may not have been sent.");
  } finally {
    document.body.ariaBusy = null;
  }
}

/** @param {Iterable<File>} more @param {File[]} kept */
function attach(more, kept = files) {
  const all = [...kept, ...more];
  const { mostFiles, maxBytes } = part("composer")?.dataset ?? {};
  if (all.length > Number(mostFiles) || all.reduce((sum, file) => sum + file.size, 0) > Number(maxBytes)) {
    return show("notice", `A message can have ${mostFiles} files, of ${Number(maxBytes) >> 20} MiB together.`);
  }
  files = all;
  const chip = (/** @type {File} */ file) => {
    const [item, button] = [document.createElement("li"), document.createElement("button")];
    Object.assign(button, { type: "button", textContent: `${file.name} ✕`, ariaLabel: `Remove ${file.name}` });
    button.onclick = () => attach([], files.filter((it) => it !== file));
    item.append(button);
    return item;
  };
  part("files")?.replaceChildren(...files.map(chip));
}

/** @param {HTMLElement} target A line's number, or a file's button. */
function remark(target) {
  const [dialog, line] = [part("remark"), target.closest("p")];
  const about = dialog?.querySelector("input");
  if (!(dialog instanceof HTMLDialogElement) || !about) return;
  const side = line?.classList.contains("del") ? " (a removed line)" : "";
  about.value = target.closest("[data-path]")?.getAttribute("data-path") + (line ? `:${target.textContent}${side}` : "");
  dialog.showModal();
}

document.addEventListener("submit", (event) => {
  const form = within(event, "form[data-send]");
  if (form) (event.preventDefault(), send(form));
});

document.addEventListener("click", (event) => {
  const [button, line] = [within(event, "button[data-send]"), within(event, "[data-remark]")];
  const link = within(event, "a[data-swap]")?.getAttribute("href");
  if (button) send(button);
  else if (line) remark(line);
  else if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) (event.preventDefault(), go(link));
  else if (within(event, "[data-close]")) within(event, "button")?.closest("dialog")?.close();
  else if (within(event, "#attach")) part("picker")?.click();
  else if (within(event, "#notify")) Notification.requestPermission().then(notify);
  else if (within(event, "#notice")) show("notice", "");
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") show("notice", "");
  if (key === "/" && !isField(target) && part("message")) (event.preventDefault(), part("message")?.focus());
  if (key !== "Enter" || event.isComposing || !(target instanceof HTMLTextAreaElement)) return;
  const sends = event.ctrlKey || event.metaKey || (target.id === "message" && !event.shiftKey && !event.altKey);
  if (sends) (event.preventDefault(), target.form?.requestSubmit());
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.files) (attach(target.files), (target.value = ""));
});

/** @param {Event} event @param {DataTransfer | null} data */
function receive(event, data) {
  if (!part("composer") || !data?.types.includes("Files")) return;
  event.preventDefault();
  attach(data.files);
}

document.addEventListener("paste", (event) => receive(event, event.clipboardData));
document.addEventListener("drop", (event) => receive(event, event.dataTransfer));
document.addEventListener("dragover", (event) => part("composer") && event.preventDefault());
window.addEventListener("popstate", refresh);

// The cookie has the token now, and the history should not.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(null, "", address);
restoreDrafts();
notify();
listen();
