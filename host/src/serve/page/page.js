// Keeps a page current, and sends its forms without leaving it. The page is whole without this.
// Only what differs is changed, so the reader keeps the scroll, the focus and whatever is open.

const REFRESH_MS = 15_000;
const TYPING_MS = 250;

const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
let latestRequest = 0;
let isActing = false;
let typing = 0;

/**
 * What a node is known by among its siblings.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  return node instanceof Element ? `${node.tagName}#${node.id}` : node.nodeName;
}

/**
 * Makes `shown` look like `fresh`.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  // What was typed or picked is the reader's, and so is what was opened.
  if (shown.matches("#search, select, noscript")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }

  const unclaimed = Map.groupBy(shown.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const before = unclaimed.get(keyOf(child))?.shift();
    if (before) patch(before, child);
    return before ?? child;
  });
  for (const gone of [...unclaimed.values()].flat()) gone.remove();
  children.forEach((child, position) => {
    if (shown.childNodes[position] !== child) shown.insertBefore(child, shown.childNodes[position] ?? null);
  });
}

/**
 * @param {string} text
 * @returns {void}
 */
function say(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

/**
 * Fetches a page and shows it, unless a later one has been asked for.
 * @param {string} address Relative to this page.
 * @param {string} otherwise What to say if that fails.
 * @param {RequestInit} [options]
 * @returns {Promise<void>}
 */
async function show(address, otherwise, options) {
  const request = ++latestRequest;
  try {
    // An address with a password in it cannot be fetched.
    const response = await fetch(new URL(address, location.origin + location.pathname), options);
    const text = await response.text();
    if (!response.ok) return say(`${otherwise} The server said: ${text}`);
    if (request !== latestRequest) return;
    const fresh = new DOMParser().parseFromString(text, "text/html");
    document.title = fresh.title;
    patch(document.getElementsByTagName("main")[0], fresh.getElementsByTagName("main")[0]);
    say("");
  } catch {
    say(`${otherwise} The server cannot be reached.`);
  }
}

/** @returns {void} */
function refresh() {
  if (!document.hidden && !isActing) void show(location.search, "This page is out of date.");
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [button]
 * @returns {URLSearchParams}
 */
function fieldsOf(form, button) {
  return new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
}

/**
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function search(form) {
  history.replaceState(null, "", `?${fieldsOf(form)}`);
  refresh();
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  event.preventDefault();
  if (form.id === "search") return search(form);
  if (isActing) return;
  isActing = true;
  event.submitter?.setAttribute("aria-busy", "true");
  const options = { method: "POST", body: fieldsOf(form, event.submitter) };
  await show(form.getAttribute("action") ?? "", "That was not done.", options);
  event.submitter?.removeAttribute("aria-busy");
  isActing = false;
});

document.addEventListener("input", (event) => {
  const form = /** @type {HTMLInputElement} */ (event.target).form;
  if (form?.id !== "search") return;
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS, form);
});

document.addEventListener("visibilitychange", refresh);
setInterval(refresh, REFRESH_MS);
