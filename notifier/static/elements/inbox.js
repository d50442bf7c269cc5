// <notifier-inbox>: a bell with the unread count, which opens the list. With `inline`, only the list.

import { NotifierElement, h } from "./element.js";

const PAGE_SIZE = 20;
const MARGIN_PX = 8;
const BELL = "M12 3a6 6 0 0 0-6 6v4l-2 4h16l-2-4V9a6 6 0 0 0-6-6zM10 20a2 2 0 0 0 4 0";

export class Inbox extends NotifierElement {
  static observedAttributes = [...super.observedAttributes, "inline"];

  static words = {
    title: "Notifications",
    count: "{count} unread",
    isUnread: "Unread",
    markAllRead: "Mark all read",
    markRead: "Mark read",
    markUnread: "Mark unread",
    archive: "Archive",
    older: "Show older",
    loading: "Loading…",
    empty: "Nothing here yet.",
    failed: "That did not work.",
    retry: "Try again",
  };

  static style = `
    :host { display: inline-block; vertical-align: middle; }
    :host([inline]) { display: block; }
    [part=bell] { border-radius: 50%; color: inherit; display: grid; height: 2.75rem; place-items: center; position: relative; width: 2.75rem; }
    [part=bell]:hover { background: color-mix(in srgb, currentColor 10%, transparent); }
    svg { fill: none; height: 1.5rem; stroke: currentColor; stroke-linecap: round; stroke-linejoin: round; stroke-width: 1.75; width: 1.5rem; }
    [part=badge] {
      background: var(--notifier-badge, #c81e1e); border: 1px solid transparent; border-radius: 1rem; color: var(--notifier-badge-text, #fff);
      font-size: .7rem; font-weight: 700; inset-block-start: .1rem; inset-inline-start: 1.4rem; line-height: 1rem;
      min-width: 1.15rem; padding: 0 .25rem; position: absolute; white-space: nowrap;
    }
    [part=panel] {
      background: var(--notifier-background, Canvas); border: 1px solid var(--line); border-radius: var(--radius);
      color: var(--notifier-text, CanvasText); line-height: 1.4; overflow-y: auto; padding: 0; text-align: start;
    }
    [popover] { box-shadow: 0 .5rem 2rem #0003; inset: auto; margin: 0; overscroll-behavior: contain; width: min(24rem, 100vw - ${2 * MARGIN_PX}px); }
    header, footer { align-items: center; display: flex; flex-wrap: wrap; gap: 0 .9rem; }
    header { background: inherit; border-bottom: 1px solid var(--line); padding: .6rem 1rem; position: sticky; top: 0; z-index: 1; }
    h2 { font-size: 1em; line-height: 1.75rem; margin: 0; margin-inline-end: auto; }
    h2:focus { outline: 0; }
    ul { list-style: none; margin: 0; padding: 0; }
    li { padding: .75rem 1rem .35rem; }
    li + li { border-top: 1px solid var(--line); }
    li[part~=unread] { background: color-mix(in srgb, var(--accent) 7%, transparent); border-inline-start: 3px solid var(--accent); padding-inline-start: calc(1rem - 3px); }
    h3 { font-size: 1em; font-weight: 500; margin: 0; }
    [part~=unread] h3 { font-weight: 700; }
    a { color: inherit; }
    p { margin: .15rem 0; white-space: pre-wrap; }
    img { border-radius: .375rem; float: inline-end; height: 3rem; margin-inline-start: .75rem; object-fit: cover; width: 3rem; }
    footer { clear: both; }
    time { font-size: .85em; margin-inline-end: auto; opacity: .75; }
    .note { padding: 1rem; text-align: center; }
    .note:empty { padding: 0; }
    .note button { margin-inline: .5rem; }
  `;

  // What is drawn for the present person. A late answer for an earlier one changes only their own.
  #view;

  start(signal) {
    const { words } = this;
    const view = (this.#view = { items: [], pages: 1, turn: 0, count: 0 });
    view.badge = h("span", { part: "badge", "aria-hidden": "true", hidden: true });
    view.status = h("span", { class: "unseen", role: "status" });
    view.heading = h("h2", { id: "title", tabindex: "-1" }, words.title);
    view.markAll = action(words.markAllRead, () => this.#markAll(), { hidden: true });
    view.list = h("ul", { role: "list" });
    view.note = h("div", { class: "note" }, words.loading);
    view.problem = h("div", { class: "note", role: "alert" });
    view.panel = h("section", { part: "panel", "aria-labelledby": "title" },
      h("header", {}, view.heading, view.markAll), view.problem, view.list, view.note);
    this.shadowRoot.append(...(this.hasAttribute("inline") ? [] : [this.#bell(signal)]), view.panel, view.status);

    // A page that shows the count elsewhere must not keep that of someone who has logged out.
    signal.addEventListener("abort", () => view.count && this.announce("notifier-unread", { count: 0 }));

    // A hidden tab gives its connection back, since a browser allows only six to a host over HTTP/1.
    let watch;
    const followVisibility = () => {
      watch?.abort();
      if (document.hidden) return;
      watch = new AbortController();
      this.client.watchUnread((count) => this.#hear(count), AbortSignal.any([signal, watch.signal]));
    };
    document.addEventListener("visibilitychange", followVisibility, { signal });
    followVisibility();
    if (this.#isOpen) this.#load();
  }

  get #isOpen() {
    return this.hasAttribute("inline") || this.#view.panel.matches(":popover-open");
  }

  // A popover closes on Escape or a click outside, and no ancestor can clip it.
  #bell(signal) {
    const view = this.#view;
    view.bell = h("button", { part: "bell", popovertarget: "panel", "aria-label": this.words.title },
      h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: BELL })), view.badge);
    Object.assign(view.panel, { id: "panel", popover: "auto" });
    const place = () => placeBeside(view.panel, view.bell);
    view.panel.addEventListener("beforetoggle", ({ newState }) => {
      if (newState === "open") place();
      else if (view.panel.contains(this.shadowRoot.activeElement)) view.bell.focus();
    });
    view.panel.addEventListener("toggle", () => this.#isOpen && this.#load());
    for (const name of ["resize", "scroll"]) {
      addEventListener(name, () => this.#isOpen && place(), { signal, capture: true, passive: true });
    }
    return view.bell;
  }

  #hear(count) {
    const view = this.#view;
    const unread = count ? this.words.count.replace("{count}", count.toLocaleString(this.language)) : "";
    view.badge.textContent = count > 99 ? "99+" : count;
    view.badge.hidden = !count;
    view.bell?.setAttribute("aria-label", unread ? `${this.words.title}, ${unread}` : this.words.title);
    if (count !== view.count) view.status.textContent = unread;
    view.count = count;
    this.announce("notifier-unread", { count });
    // Only an open list is read again, so a campaign does not set every page asking.
    if (this.#isOpen) this.#load();
  }

  async #load() {
    const { client } = this;
    const view = this.#view;
    const turn = ++view.turn;
    const items = [];
    let before;
    try {
      for (let page = 0; page === 0 || (before && page < view.pages); page++) {
        const response = await client.fetch(`inbox?${new URLSearchParams({ limit: PAGE_SIZE, ...(before && { before }) })}`);
        items.push(...(await response.json()));
        before = response.headers.get("Link")?.match(/[?&]before=(\d+)/)[1];
      }
    } catch (error) {
      return this.#fail(view, error, () => this.#load());
    }
    // A slow answer must not overwrite a newer one.
    if (view === this.#view && turn === view.turn) this.#show(items, Boolean(before));
  }

  async #mark(route, body) {
    const view = this.#view;
    try {
      const { count } = await (await this.client.fetch(`inbox/${route}`, { method: "POST", body, keepalive: true })).json();
      if (view === this.#view) this.#hear(count);
    } catch (error) {
      this.#fail(view, error, () => this.#mark(route, body));
    }
  }

  // What has come since the list was drawn has not been seen, and stays unread.
  #markAll() {
    this.#mark("read", { all: true, before: this.#view.items[0].itemId });
  }

  #open(event, item) {
    this.#mark("read", { itemIds: [item.itemId] });
    const report = { method: "POST", body: { kind: "clicked" }, keepalive: true };
    this.client.fetch(`notifications/${item.notificationId}/events`, report).catch(console.warn);
    if (this.announce("notifier-open", item)) return;
    event.preventDefault();
    if (this.#view.bell) this.#view.panel.hidePopover();
  }

  #fail(view, error, retry) {
    console.warn("Notifier's inbox:", error);
    if (!view.items.length) view.note.replaceChildren();
    view.problem.replaceChildren(this.words.failed, action(this.words.retry, retry));
  }

  #show(items, hasOlder) {
    const view = this.#view;
    const focused = this.shadowRoot.activeElement;
    const row = [...view.list.children].indexOf(focused?.closest("li"));
    const earlier = new Map(view.items.map((item, place) => [JSON.stringify(item), view.list.children[place]]));
    const rows = items.map((item) => earlier.get(JSON.stringify(item)) ?? this.#row(item));
    const sameItem = items.findIndex((item) => item.itemId === view.items[row]?.itemId);
    const firstOlder = view.note.contains(focused) && rows[view.items.length];

    // Rows that have not changed stay in the page, and so keep a selection and a reader's place.
    for (const old of [...view.list.children]) if (!rows.includes(old)) old.remove();
    rows.forEach((each, place) => view.list.children[place] === each || view.list.insertBefore(each, view.list.children[place]));
    view.items = items;
    view.markAll.hidden = !(items.length && view.count);
    view.problem.replaceChildren();
    view.older ??= action(this.words.older, () => {
      view.pages += 1;
      this.#load();
    });
    if (!hasOlder) view.note.replaceChildren(...(items.length ? [] : [this.words.empty]));
    else if (!view.older.isConnected) view.note.replaceChildren(view.older);

    if (firstOlder) firstOlder.querySelector("a, button").focus();
    else if (focused && !(focused.isConnected && !focused.hidden)) {
      const nearest = row < 0 ? null : rows[sameItem] ?? rows[row] ?? rows.at(-1);
      (nearest?.querySelector(`[data-control=${focused.dataset.control}]`) ?? view.heading).focus();
    }
  }

  #row(item) {
    const { words } = this;
    const { itemId, title, body, url, image, createdAt, readAt } = item;
    const mark = (route) => () => this.#mark(route, { itemIds: [itemId] });
    // Buttons of the same name are told apart by their item's text.
    const about = (control) => ({ "data-control": control, "aria-describedby": itemId });
    const link = (text) => (isSafe(url) ? h("a", { href: url, "data-control": "link", onclick: (event) => this.#open(event, item) }, text) : text);
    const when = new Date(createdAt).toLocaleString(this.language, { dateStyle: "medium", timeStyle: "short" });
    return h("li", { part: readAt ? "item" : "item unread" },
      isSafe(image) && h("img", { part: "image", loading: "lazy", referrerpolicy: "no-referrer", alt: "", src: image }),
      !readAt && h("span", { class: "unseen" }, words.isUnread),
      title && h("h3", { id: itemId, dir: "auto" }, link(title)),
      body && h("p", { id: !title && itemId, dir: "auto" }, title ? body : link(body)),
      h("footer", {},
        h("time", { datetime: createdAt }, when),
        action(readAt ? words.markUnread : words.markRead, mark(readAt ? "unread" : "read"), about("read")),
        action(words.archive, mark("archive"), about("archive"))));
  }
}

function action(label, onclick, attributes) {
  return h("button", { class: "action", onclick, ...attributes }, label);
}

// Only a web address, or one within the page's own site, is ever followed or fetched.
function isSafe(address) {
  const protocol = address && URL.canParse(address, location) && new URL(address, location).protocol;
  return ["http:", "https:", location.protocol].includes(protocol);
}

// Opens toward the side that has more room, and stays within the window.
function placeBeside(panel, button) {
  const { top, bottom, left, right } = button.getBoundingClientRect();
  const { clientWidth: wide } = document.documentElement;
  const width = Math.min(24 * parseFloat(getComputedStyle(document.documentElement).fontSize), wide - 2 * MARGIN_PX);
  const wanted = left + right > wide ? right - width : left;
  const isBelow = innerHeight - bottom >= top;
  Object.assign(panel.style, {
    left: `${Math.max(MARGIN_PX, Math.min(wanted, wide - width - MARGIN_PX))}px`,
    top: isBelow ? `${bottom + MARGIN_PX / 2}px` : "auto",
    bottom: isBelow ? "auto" : `${innerHeight - top + MARGIN_PX / 2}px`,
    maxHeight: `min(36rem, ${(isBelow ? innerHeight - bottom : top) - 2 * MARGIN_PX}px)`,
  });
}
