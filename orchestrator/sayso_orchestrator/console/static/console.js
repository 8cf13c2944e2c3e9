// Keeps a page up to date. Every page and form also works without it.

const PATIENCE_MS = 15000;
const TYPING_PAUSE_MS = 250;
const page = document.getElementById("page");
const liveSwitch = document.getElementById("live");
let paused = sessionStorage.getItem("paused") === "yes";

function isSame(shown, fresh) {
  const agree = (name) => shown.getAttribute?.(name) === fresh.getAttribute?.(name);
  return shown.nodeName === fresh.nodeName && ["id", "action", "name"].every(agree);
}

// Changes only what differs, so that focus, typing and opened folds survive.
function mend(shown, fresh) {
  // A refresh knows nothing of what has been typed since the page was loaded.
  if (shown.isEqualNode(fresh) || shown.id === "edit") return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const unused = [...shown.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const place = unused.findIndex((each) => isSame(each, child));
    return [place < 0 ? null : unused.splice(place, 1)[0], child];
  });
  unused.forEach((each) => each.remove());
  let next = shown.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) mend(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else shown.insertBefore(kept ?? child, next);
  }
}

// Moving a node would drop the focus inside it, and the gaps between elements would force moves.
function withoutGaps(root) {
  for (const parent of root.querySelectorAll(".page, .card, tbody, ul, ol, .sides")) {
    for (const child of [...parent.childNodes]) {
      if (child.nodeType === Node.TEXT_NODE && !child.nodeValue.trim()) child.remove();
    }
  }
  return root;
}

async function refresh() {
  const response = await fetch(location.href, {
    headers: { "X-Refresh": "1" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status >= 400 && response.status < 500) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = withoutGaps(new DOMParser().parseFromString(await response.text(), "text/html"));
  // Another tab has changed the tenant or the person. What was typed for one must not be sent as the other.
  if (fresh.getElementById("page").dataset.visitor !== page.dataset.visitor) return location.reload();
  if (fresh.getElementById("page").dataset.version !== page.dataset.version) {
    // What someone is about to approve must never change under their hand.
    document.getElementById("outdated").hidden = false;
    delete page.dataset.live;
    return;
  }
  for (const region of withoutGaps(document).querySelectorAll("[data-refreshed]")) {
    mend(region, fresh.getElementById(region.id));
  }
}

function show(state) {
  liveSwitch.dataset.state = paused ? "Paused" : state;
  liveSwitch.textContent = liveSwitch.dataset[liveSwitch.dataset.state.toLowerCase()];
}

async function keepFresh() {
  liveSwitch.hidden = false;
  liveSwitch.addEventListener("click", () => {
    paused = !paused;
    sessionStorage.setItem("paused", paused ? "yes" : "no");
    show("Live");
  });
  show("Live");
  while ("live" in page.dataset) {
    await new Promise((resolve) => setTimeout(resolve, page.dataset.live * 1000));
    if (paused || document.hidden) continue;
    await refresh().then(() => show("Live"), () => show("Offline"));
  }
  liveSwitch.hidden = true;
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-example]")) return;
  const box = target.form.elements.text;
  box.value = target.textContent;
  box.focus();
});

// Shows an edit's before and after while it is typed. The server does the sums, as for the button.
function previewEdits(button) {
  let timer, request;
  button.hidden = true;
  async function preview() {
    const body = new URLSearchParams(new FormData(button.form));
    const headers = { "X-Refresh": "1" };
    const response = await fetch(button.formAction, { method: "POST", body, headers, signal: request.signal });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    document.getElementById("edit-changes").replaceChildren(...fresh.getElementById("edit-changes").childNodes);
  }
  button.form.addEventListener("input", () => {
    clearTimeout(timer);
    request?.abort();
    request = new AbortController();
    timer = setTimeout(() => preview().catch((error) => {
      // An old total would be worse than none.
      if (error.name !== "AbortError") document.getElementById("edit-changes").replaceChildren();
    }), TYPING_PAUSE_MS);
  });
}

// Back and Reload must lead to this same page, and never send a form again.
if (page?.dataset.address) history.replaceState(null, "", page.dataset.address);
document.querySelectorAll("#edit-preview").forEach(previewEdits);
document.querySelector("[data-send-at-once]")?.submit();
if (liveSwitch) keepFresh();
