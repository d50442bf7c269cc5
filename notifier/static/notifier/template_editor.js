// Adds and removes languages, shows the chosen channels, and previews what is typed.
const PREVIEW_AFTER_MS = 250;

for (const editor of document.querySelectorAll(".n-editor")) {
  const form = editor.closest("form");
  const sources = editor.dataset.channelsFrom.split(" ").filter(Boolean);
  const blocks = () => [...editor.querySelectorAll("[data-block]")];
  const latest = new WeakMap();
  let added = blocks().length;

  function showChosenChannels() {
    const data = new FormData(form);
    const chosen = sources.flatMap((name) => data.getAll(name));
    for (const part of editor.querySelectorAll("[data-channel]")) {
      const { channel, number } = part.dataset;
      part.hidden = sources.length > 0 && !chosen.includes(channel) && !chosen.includes(number);
    }
  }

  async function preview(block) {
    const body = new FormData();
    body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
    body.set("block", block.dataset.block);
    body.set("examples", editor.querySelector("[data-examples]").value);
    for (const input of [...block.querySelectorAll("[name]"), ...form.querySelectorAll("[data-previewed]")]) {
      const isUnticked = ["checkbox", "radio"].includes(input.type) && !input.checked;
      if (!isUnticked) body.set(input.dataset.previewed ?? input.name, input.value);
    }
    const turn = latest.get(block);
    const previews = await fetch(editor.dataset.previewUrl, { method: "POST", body })
      .then((response) => response.json())
      .catch(() => null);
    if (latest.get(block) !== turn) return;
    const otherwise = previews ? "Type to see a preview." : "The preview cannot be loaded.";
    for (const part of block.querySelectorAll("[data-channel]")) {
      const shown = part.querySelector("[data-preview]");
      const pressed = [...shown.querySelectorAll("[aria-pressed=true]")];
      shown.innerHTML = previews?.[part.dataset.channel] ?? `<p class="n-muted">${otherwise}</p>`;
      for (const { dataset } of pressed) {
        shown.querySelector(`[data-toggle=${dataset.toggle}]`)?.click();
      }
    }
  }

  function previewSoon(block) {
    clearTimeout(latest.get(block));
    latest.set(block, setTimeout(preview, PREVIEW_AFTER_MS, block));
  }

  editor.addEventListener("click", ({ target }) => {
    if (target.matches("[data-remove]")) target.closest("[data-block]").remove();
    if (target.matches("[data-add]")) {
      const blank = editor.querySelector("template");
      blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll("-NEW", `-${added++}`));
      showChosenChannels();
      blocks().at(-1).querySelector("input").focus();
    }
  });
  editor.addEventListener("input", ({ target }) => {
    const block = target.closest("[data-block]");
    (block ? [block] : blocks()).forEach(previewSoon);
  });
  form.addEventListener("change", ({ target }) => {
    showChosenChannels();
    if (target.matches("[data-previewed]")) blocks().forEach(previewSoon);
  });
  showChosenChannels();
  blocks().forEach(preview);
}
