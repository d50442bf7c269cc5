// A notification centre to copy into your app: <notification-centre backend="/app/inbox">.
//
// `backend` is a route of your own that passes calls on to Notifier's /users/{id}/inbox.
// The browser revalidates with the ETag by itself, so a poll that finds nothing new gets a 304.

const PAGE_SIZE = 10;
const POLL_MS = 2000;

const LAYOUT = `
  <style>
    :host { border: 1px solid #8885; border-radius: .5rem; display: block; margin: .75rem 0; overflow-wrap: anywhere; }
    header, footer { align-items: center; display: flex; flex-wrap: wrap; gap: .25rem .75rem; }
    header, li, #note, #more { padding: .6rem 1rem; }
    #count { background: #1d5fd1; border-radius: 1rem; color: #fff; font-weight: 600; padding: 0 .6rem; }
    #read-all, footer button:first-of-type { margin-left: auto; }
    ul { list-style: none; margin: 0; max-height: 28rem; overflow-y: auto; padding: 0; }
    li { border-top: 1px solid #8885; }
    li.unread { background: #1d5fd114; box-shadow: inset 3px 0 #1d5fd1; }
    p { margin: .15rem 0; white-space: pre-wrap; }
    footer, button { font-size: .85rem; }
    time { opacity: .75; }
    button { background: none; border: 0; color: LinkText; cursor: pointer; font-family: inherit; padding: 0; }
    #note:empty, #count:empty { display: none; }
  </style>
  <header><span id="count" role="status"></span><button id="read-all">Mark all read</button></header>
  <ul></ul>
  <p id="note"></p>
  <button id="more" hidden>Show older</button>`;

// Items hold people's words. They go into the page as text nodes, and never as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Only a web address becomes a link. Allow your app's own scheme here, if it has one.
function link(text, address, onclick) {
  const isWeb = ["http:", "https:"].includes(URL.parse(address ?? "")?.protocol);
  return isWeb && element("a", { href: address, target: "_blank", rel: "noreferrer", onclick }, text);
}

class NotificationCentre extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  #pages = 1;
  #turn = 0;
  #shown;
  #timer;

  connectedCallback() {
    this.#root.innerHTML = LAYOUT;
    this.#find("#read-all").onclick = () => this.#refresh("/read", { all: true });
    this.#find("#more").onclick = () => {
      this.#pages += 1;
      this.#refresh();
    };
    this.#timer = setInterval(() => document.hidden || this.#refresh(), POLL_MS);
    this.#refresh();
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  // Makes a change, if one is given, and then shows the inbox as it is.
  async #refresh(route, change) {
    try {
      if (change) await this.#call(route, {}, change);
      const turn = ++this.#turn;
      const [{ count }, list] = await Promise.all([this.#unread(), this.#list()]);
      // A slow answer must not overwrite a newer one.
      if (turn === this.#turn) this.#show({ count, ...list });
    } catch (error) {
      this.#find("#note").textContent = error.message;
    }
  }

  async #unread() {
    return (await this.#call("/unread")).json();
  }

  async #list() {
    const items = [];
    let before;
    for (let page = 0; page === 0 || (before && page < this.#pages); page++) {
      const response = await this.#call("", { limit: PAGE_SIZE, ...(before && { before }) });
      items.push(...(await response.json()));
      before = response.headers.get("Link")?.match(/[?&]before=(\d+)/)[1];
    }
    return { items, hasOlder: Boolean(before) };
  }

  async #call(route, query = {}, body) {
    const url = new URL(this.getAttribute("backend"), location);
    url.pathname += route;
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(url, body ? post : {});
    if (!response.ok) throw new Error((await response.json()).detail);
    return response;
  }

  #show(inbox) {
    this.#find("#note").textContent = inbox.items.length ? "" : "Nothing yet.";
    // Drawing it again would take the focus and the selection away.
    if (this.#shown === (this.#shown = JSON.stringify(inbox))) return;
    this.#find("#count").textContent = inbox.count ? `${inbox.count} unread` : "";
    this.#find("#more").hidden = !inbox.hasOlder;
    this.#find("ul").replaceChildren(...inbox.items.map((item) => this.#item(item)));
  }

  #item({ itemId, title, body, url, image, createdAt, readAt }) {
    const read = () => this.#refresh("/read", { itemIds: [itemId] });
    const archive = () => this.#refresh("/archive", { itemIds: [itemId] });
    return element("li", { className: readAt ? "" : "unread" },
      element("strong", {}, link(title || url, url, read) || title),
      element("p", {}, body),
      element("footer", {},
        element("time", {}, new Date(createdAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })),
        // An app would draw it. The sandbox asks nothing of other hosts.
        link("Image", image),
        !readAt && element("button", { onclick: read }, "Mark read"),
        element("button", { onclick: archive }, "Archive")));
  }

  #find(selector) {
    return this.#root.querySelector(selector);
  }
}

customElements.define("notification-centre", NotificationCentre);
