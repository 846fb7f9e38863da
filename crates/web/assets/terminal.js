// Joins xterm.js to the shell in a run's machine.

const { Terminal, FitAddon } = /** @type {any} */ (window);
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const route = `/api/runs/${encodeURIComponent(main.dataset.run ?? "")}/machine/terminal`;
const terminal = new Terminal({
  fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 13,
  minimumContrastRatio: 4.5,
  theme: { background: "#0b0d11", foreground: "#e6e9ef" },
});
const fit = new FitAddon.FitAddon();

/** @type {{keys: string, size?: number[]} | undefined} */
let unsent;
let [isSending, hasHistory] = [false, false];

/** One request at a time, so that keys keep their order. @param {string} keys @param {number[]} [size] */
async function send(keys, size) {
  unsent = { keys: (unsent?.keys ?? "") + keys, size: size ?? unsent?.size };
  if (isSending) return;
  isSending = true;
  while (unsent) {
    const body = JSON.stringify(unsent);
    unsent = undefined;
    const response = await fetch(route, { method: "POST", headers: { "content-type": "application/json" }, body }).catch(() => {});
    if (!response?.ok) terminal.write("\r\n[That did not reach the machine.]\r\n");
  }
  isSending = false;
}

terminal.loadAddon(fit);
terminal.open(main);
terminal.attachCustomKeyEventHandler((/** @type {KeyboardEvent} */ event) => !(event.key === "Tab" && event.shiftKey));
// The first event is old output, whose questions to the terminal have had their answers.
terminal.onData((/** @type {string} */ keys) => hasHistory && send(keys));
new ResizeObserver(() => (fit.fit(), send("", [terminal.cols, terminal.rows]))).observe(main);
new EventSource(route).onmessage = ({ data }) => {
  terminal.write(Uint8Array.from(atob(data), (it) => it.charCodeAt(0)), () => (hasHistory = true));
};
