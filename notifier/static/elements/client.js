// Calls Notifier's /me routes with a user's token, and gets another when that has run out.

// The site writes to a stream every 20 seconds, so a longer silence means a dead connection.
const SILENCE_MS = 50_000;
const REQUEST_MS = 20_000;
const LONGEST_WAIT_MS = 30_000;
// This file is served from /static/elements/.
const SITE = new URL("../..", import.meta.url).href;

export class Client {
  #getToken;
  #site;
  #token;

  // `getToken` asks your backend, and resolves to a token or to Notifier's `{token}`.
  constructor(getToken, site = SITE) {
    this.#getToken = getToken;
    this.#site = site.replace(/\/$/, "");
  }

  // Resolves to a successful Response, or rejects with Notifier's `detail`.
  async fetch(route, { body, headers, ...options } = {}) {
    const attempt = (token) => fetch(`${this.#site}/me/${route}`, {
      signal: AbortSignal.timeout(REQUEST_MS),
      ...options,
      credentials: "omit",
      headers: { ...headers, Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
    });
    const used = this.#currentToken();
    let response = await attempt(await used);
    if (response.status === 401) {
      // Requests that fail together share one new token.
      if (this.#token === used) this.#token = null;
      response = await attempt(await this.#currentToken());
    }
    if (!response.ok) throw new Error((await response.json().catch(() => ({}))).detail ?? `Notifier answered ${response.status}.`);
    return response;
  }

  // Calls `onCount` at once and on each change, and connects again until `signal` aborts.
  async watchUnread(onCount, signal) {
    let failures = 0;
    while (!signal.aborted) {
      try {
        for await (const count of this.#counts(signal)) {
          failures = 0;
          onCount(count);
        }
      } catch (error) {
        if (!signal.aborted) console.warn("Notifier's stream will be opened again:", error);
      }
      // Random, so that all open pages do not come back at one moment after a restart.
      const longest = Math.min(LONGEST_WAIT_MS, 2000 * 2 ** failures++);
      await new Promise((resolve) => setTimeout(resolve, longest * Math.random()));
    }
  }

  // EventSource cannot send a header, and a token in an address would end up in logs.
  async *#counts(signal) {
    const silence = new AbortController();
    let timer;
    const stayAlive = () => {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    };
    try {
      stayAlive();
      const response = await this.fetch("stream", { signal: AbortSignal.any([signal, silence.signal]) });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", piece; !(piece = await reader.read()).done; stayAlive()) {
        const lines = (rest + piece.value).split("\n");
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5)).count;
      }
    } finally {
      clearTimeout(timer);
    }
  }

  #currentToken() {
    return (this.#token ??= Promise.resolve().then(this.#getToken).then(
      (given) => given.token ?? given,
      (error) => {
        this.#token = null;
        throw error;
      },
    ));
  }
}
