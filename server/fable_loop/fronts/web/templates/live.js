// Keeps a page current by changing only what differs, so that scroll, focus, selection and typing stay.
const EVERY = 2000;
const main = document.querySelector("main");
const stale = document.getElementById("stale");

function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.nodeName === "FORM") return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);

  // A child is known by its id, or else by its place among those of its kind.
  const kindOf = (node) => node.id || node.nodeName;
  const unused = new Map();
  for (const child of shown.childNodes) {
    if (!unused.has(kindOf(child))) unused.set(kindOf(child), []);
    unused.get(kindOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = unused.get(kindOf(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  wanted.forEach((child, place) => {
    // Moving an element would drop its focus, so what stands before the one that has it gives way.
    while (child.contains(document.activeElement) && shown.childNodes[place] !== child) shown.childNodes[place].remove();
    if (shown.childNodes[place] !== child) shown.insertBefore(child, shown.childNodes[place] ?? null);
  });
}

async function refresh() {
  try {
    if (document.hidden) return;
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(5 * EVERY) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok) throw new Error(reply.statusText);
    const focused = document.activeElement;
    update(main, page.querySelector("main"));
    if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
    document.title = page.title;
    stale.hidden = true;
  } catch {
    if (stale.hidden) {
      stale.textContent = `This page has not been updated since ${main.dataset.asOf}. Is "fable-loop dashboard" still running?`;
    }
    stale.hidden = false;
  } finally {
    setTimeout(refresh, EVERY);
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent);
  target.textContent = "Copied";
});
if ("live" in main.dataset) setTimeout(refresh, EVERY);
