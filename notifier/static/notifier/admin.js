// Keeps every element that has an id and `data-live` up to date, by fetching the page again.
const LIVE_EVERY_MS = 3000;

async function refreshLiveParts() {
  const parts = document.querySelectorAll("[data-live][id]");
  if (!parts.length) return;
  if (!document.hidden) {
    try {
      const response = await fetch(location.href, { redirect: "error" });
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of parts) {
        const fresh = page.getElementById(part.id);
        part.classList.remove("n-stale");
        // Replacing a button between its press and its release would lose the click.
        if (fresh && !fresh.isEqualNode(part) && !part.matches(":active")) part.replaceWith(fresh);
      }
    } catch {
      for (const part of parts) part.classList.add("n-stale");
    }
  }
  setTimeout(refreshLiveParts, LIVE_EVERY_MS);
}

setTimeout(refreshLiveParts, LIVE_EVERY_MS);

// A second click would make the browser drop the first one's answer, which may hold a new key.
// The button comes back in case the request was stopped.
const ONCE_IN_MS = 10_000;

addEventListener("submit", ({ target, submitter }) => {
  if (!submitter || !target.matches("[data-once]")) return;
  submitter.disabled = true;
  setTimeout(() => (submitter.disabled = false), ONCE_IN_MS);
});

// Boxes are sent in the order shown, so the ticked ones line up first, in the order of ticking.
addEventListener("change", ({ target }) => {
  if (!target.matches("[data-ordered]")) return;
  const row = target.closest("div");
  const list = row.parentElement;
  const unticked = [...list.children].find((other) => other !== row && !other.querySelector(":checked"));
  list.insertBefore(row, unticked ?? null);
  target.focus();
});
