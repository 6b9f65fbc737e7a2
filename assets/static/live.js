// Keeps a page current: after each event it fetches the page again, and changes only what differs.

const PAUSE_MS = 500;
const BUSY_POLL_MS = 2000;
const RETRY_MS = 5000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const lamp = /** @type {HTMLElement} */ (document.getElementById("live"));
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} ms */
function remaining(ms) {
  if (ms <= 0) return "passed";
  const seconds = Math.ceil(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `in ${Math.floor(hours / 24)} days`;
  return hours > 0 ? `in ${hours} h ${minutes % 60} min` : `in ${minutes} min ${seconds % 60} s`;
}

/** @param {Element} root */
function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = Date.parse(time.dateTime);
    if (Number.isNaN(at)) continue;
    const text = time.closest(".countdown") ? remaining(at - Date.now()) : dates.format(at);
    if (time.textContent !== text) time.textContent = text;
  }
}

/**
 * Makes `old` like `fresh`, keeping the nodes that it can, and so the reader's place.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element) || !old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((child, at) => (before[at] ? patch(before[at], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

/** @param {string} html */
function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (!fresh) return;
  for (const details of fresh.querySelectorAll("details")) {
    const shown = document.getElementById(details.id);
    if (shown instanceof HTMLDetailsElement) details.open = shown.open;
  }
  showTimes(fresh);
  const focused = document.activeElement;
  const [id, href] = [focused?.id, focused?.getAttribute("href")];
  const selector = id ? `#${CSS.escape(id)}` : href && `[href="${CSS.escape(href)}"]`;
  const hadFocus = main.contains(focused);
  patch(main, fresh);
  const successor = hadFocus && selector && main.querySelector(selector);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

let stale = false;
let refreshing = false;

// One fetch at a time, with a pause that grows with the server's effort.
async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && !document.hidden) {
    stale = false;
    const started = performance.now();
    let pause = RETRY_MS;
    try {
      const response = await fetch(location.href, { headers: { Accept: "text/html" } });
      if (response.status === 401 || response.status === 404) return location.reload();
      if (response.ok) {
        show(await response.text());
        pause = PAUSE_MS + 2 * (performance.now() - started);
      } else {
        stale = true;
      }
    } catch {
      stale = true;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  refreshing = false;
}

/** @type {EventSource | undefined} */
let source;

/** @param {"Live" | "Reconnecting"} state */
function light(state) {
  lamp.textContent = state;
  lamp.className = state.toLowerCase();
}

// A browser has only six connections to a server, so a hidden tab gives its own back.
/** @param {string} url */
function listen(url) {
  source?.close();
  if (document.hidden) return;
  const stream = (source = new EventSource(url));
  stream.onopen = () => light("Live");
  // `connected` counts too: something may have changed before the stream began.
  stream.onmessage = ({ data }) => JSON.parse(data).type !== "ping" && refresh();
  stream.onerror = () => {
    light("Reconnecting");
    if (stream.readyState !== EventSource.CLOSED) return;
    refresh();
    setTimeout(listen, RETRY_MS, url);
  };
}

showTimes(main);
setInterval(showTimes, 1000, main);

const events = document.body.dataset.events;
if (events) {
  listen(events);
  document.addEventListener("visibilitychange", () => listen(events));
  // A job's stage is not in the log, so it may change without an event.
  setInterval(() => main.querySelector("[data-busy]") && refresh(), BUSY_POLL_MS);
}
