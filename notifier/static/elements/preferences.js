// <notifier-preferences>: a box for each thing that the person can switch. Each is saved at once.

import { NotifierElement, h } from "./element.js";

export class Preferences extends NotifierElement {
  static words = {
    all: "All of these",
    loading: "Loading…",
    saved: "Saved.",
    notSaved: "That was not saved. Please try again.",
    failed: "Your choices cannot be shown just now.",
    retry: "Try again",
  };

  static style = `
    :host { display: block; }
    fieldset { background: var(--notifier-background, transparent); border: 1px solid var(--line); border-radius: var(--radius); color: var(--notifier-text, inherit); margin: 0 0 1rem; min-width: 0; padding: .25rem 1rem; }
    legend { float: inline-start; font-weight: 700; padding: .5rem 0 0; width: 100%; }
    [part=row] { align-items: center; clear: both; display: flex; flex-wrap: wrap; gap: 0 1.25rem; }
    [part=row] + [part=row] { border-top: 1px solid var(--line); }
    [part=row] > span { flex: 1 0 11rem; padding-block: .5rem; }
    label { align-items: center; cursor: pointer; display: flex; gap: .5rem; min-height: 2.75rem; }
    input { accent-color: var(--accent); flex: none; height: 1.15rem; margin: 0; width: 1.15rem; }
    p { margin: 0; }
    [role=status] { min-height: 1.5em; opacity: .75; }
    [role=alert]:not(:empty) {
      background: var(--notifier-background, Canvas); border: 1px solid; border-radius: var(--radius); bottom: .5rem;
      color: light-dark(#b91c1c, #fca5a5); padding: .5rem 1rem; position: sticky;
    }
    [role=alert] button { margin-inline: .5rem; }
  `;

  start() {
    const view = {
      client: this.client,
      // By `keyOf`, each box with its value as the site last gave it.
      boxes: new Map(),
      saves: Promise.resolve(),
      unsaved: 0,
      groups: h("div"),
      status: h("p", { role: "status" }, this.words.loading),
      problem: h("p", { role: "alert" }),
    };
    this.shadowRoot.append(view.groups, view.status, view.problem);
    this.#load(view);
  }

  async #call(view, options) {
    const response = await view.client.fetch("preferences", { headers: { "Accept-Language": this.language }, ...options });
    return response.json();
  }

  async #load(view) {
    view.problem.replaceChildren();
    try {
      const groups = await this.#call(view);
      view.groups.replaceChildren(...groups.map((group) => this.#group(view, group)));
    } catch (error) {
      console.warn("Notifier's preferences:", error);
      view.problem.append(this.words.failed, h("button", { class: "action", onclick: () => this.#load(view) }, this.words.retry));
    }
    view.status.textContent = "";
  }

  // Choices are saved in the order in which they were made, since a later one may undo an earlier.
  #choose(view, choice) {
    view.unsaved += 1;
    view.status.textContent = view.problem.textContent = "";
    view.saves = view.saves.then(async () => {
      try {
        remember(view.boxes, await this.#call(view, { method: "PUT", body: choice, keepalive: true }));
        if (!view.problem.textContent) view.status.textContent = this.words.saved;
      } catch (error) {
        console.warn("Notifier's preferences:", error);
        view.problem.textContent = this.words.notSaved;
        view.status.textContent = "";
      }
      // A category's box changes those of its types, and a failure puts its own box back.
      if (--view.unsaved === 0) for (const { input, enabled } of view.boxes.values()) input.checked = enabled;
    });
  }

  #group(view, { category, label, channels, types }) {
    return h("fieldset", { part: "group" },
      h("legend", {}, label),
      category && this.#row(view, { type: category, label, channels }, types.length ? this.words.all : ""),
      types.map((each) => this.#row(view, each, each.label)));
  }

  #row(view, { type, label, channels }, shownAs) {
    const boxes = channels.map(({ channel, label: name, enabled }) => {
      const onchange = () => this.#choose(view, { type, channel, enabled: input.checked });
      const input = h("input", { type: "checkbox", checked: enabled, onchange });
      view.boxes.set(keyOf(type, channel), { input, enabled });
      return h("label", {}, input, name);
    });
    return h("div", { part: "row", role: "group", "aria-label": label }, shownAs && h("span", {}, shownAs), boxes);
  }
}

function keyOf(type, channel) {
  return `${channel}:${type}`;
}

function remember(boxes, groups) {
  const rows = groups.flatMap((group) => [{ ...group, type: group.category }, ...group.types]);
  for (const { type, channels } of rows) {
    for (const { channel, enabled } of channels) Object.assign(boxes.get(keyOf(type, channel)) ?? {}, { enabled });
  }
}
