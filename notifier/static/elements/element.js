// What both elements share: their token, their words and their theme.

import { Client } from "./client.js";

const THEME = `
  :host {
    --accent: var(--notifier-accent, light-dark(#1d4ed8, #93b4ff));
    --line: color-mix(in srgb, currentColor 18%, transparent);
    --radius: var(--notifier-radius, .625rem);
    overflow-wrap: anywhere;
  }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
  button { background: none; border: 0; border-radius: .25rem; color: var(--accent); cursor: pointer; font: inherit; padding: 0; }
  .action { font-size: .85em; min-height: 1.75rem; }
  .action:hover { text-decoration: underline; }
  .unseen { clip-path: inset(50%); height: 1px; overflow: hidden; position: absolute; white-space: nowrap; width: 1px; }
`;

// Messages hold people's words. They go into the page as text nodes, and never as HTML.
export function h(tag, attributes = {}, ...children) {
  const made = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value || value === "") made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

// A subclass has `static words` and `static style`, and draws itself in `start(signal)`.
export class NotifierElement extends HTMLElement {
  static observedAttributes = ["token-url", "site", "words"];
  #getToken;
  #running;

  constructor() {
    super();
    // Unlike a <style>, this needs nothing of the page's Content-Security-Policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(THEME + this.constructor.style);
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    // A page may have set the property before this class was defined.
    this.#getToken = Object.getOwnPropertyDescriptor(this, "getToken")?.value;
    delete this.getToken;
  }

  get getToken() {
    return this.#getToken;
  }

  set getToken(getToken) {
    this.#getToken = getToken;
    this.attributeChangedCallback();
  }

  connectedCallback() {
    this.#running?.abort();
    this.#running = new AbortController();
    // Nothing of the last person may stay on show.
    this.shadowRoot.replaceChildren();
    const tokenUrl = this.getAttribute("token-url");
    // `null` says that nobody is logged in, whatever the attribute would fetch.
    const getToken = this.#getToken === undefined ? tokenUrl && (() => fetchToken(tokenUrl)) : this.#getToken;
    if (!getToken) return;
    this.client = new Client(getToken, this.getAttribute("site") ?? undefined);
    this.words = { ...this.constructor.words };
    try {
      Object.assign(this.words, JSON.parse(this.getAttribute("words")));
    } catch (error) {
      console.error(`The words of <${this.localName}> are not JSON:`, error);
    }
    this.start(this.#running.signal);
  }

  disconnectedCallback() {
    this.#running.abort();
    this.#running = null;
  }

  attributeChangedCallback() {
    if (this.#running) this.connectedCallback();
  }

  get language() {
    try {
      return new Intl.Locale(this.closest("[lang]").lang.replaceAll("_", "-")).baseName;
    } catch {
      return navigator.language;
    }
  }

  // Returns false if a listener has called preventDefault().
  announce(name, detail) {
    return this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true, cancelable: true }));
  }
}

async function fetchToken(url) {
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}, and gave no token.`);
  return response.json();
}
