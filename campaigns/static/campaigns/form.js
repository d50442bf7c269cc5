// Shows only the fields that the choices call for, and keeps the counts and the lists up to date.
const COUNT_AFTER_MS = 300;
const LISTS_EVERY_MS = 2000;
const AUDIENCE_FIELDS =
  /^(csrf|channel|type|source|conditions|segment|recipient_list|match|user_ids|excluded)/;

const campaignForm = document.querySelector(".c-form");
const reach = campaignForm.querySelector("[data-reach-url]");
let latestCount, listWatch;
let isUnsaved = "unsaved" in campaignForm.dataset;

function showChosenFields() {
  for (const part of campaignForm.querySelectorAll("[data-if]")) {
    const [name, values] = part.dataset.if.split("=");
    part.hidden = !values.split("|").includes(campaignForm.elements[name].value);
  }
}

async function count() {
  const turn = latestCount;
  const fields = [...new FormData(campaignForm)].filter(([name]) => AUDIENCE_FIELDS.test(name));
  const html = await fetch(reach.dataset.reachUrl, {
    method: "POST",
    body: new URLSearchParams(fields),
    redirect: "error",
  })
    .then((response) => (response.ok ? response.text() : null))
    .catch(() => null);
  if (turn !== latestCount) return;
  reach.innerHTML = html ?? '<p class="n-muted">The count cannot be loaded.</p>';
  reach.style.opacity = "";
}

function countSoon() {
  if (!reach) return;
  reach.style.opacity = 0.5;
  clearTimeout(latestCount);
  latestCount = setTimeout(count, COUNT_AFTER_MS);
}

async function refreshLists(url) {
  const response = await fetch(url, { redirect: "error" }).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const words = (part) => part.textContent.replace(/\s+/g, "");
  for (const fresh of page.querySelectorAll("#list-choices, #excluded-choices")) {
    const shown = document.getElementById(fresh.id);
    if (words(fresh) === words(shown)) continue;
    const chosen = [...shown.querySelectorAll(":checked")].map((choice) => choice.value);
    for (const choice of fresh.querySelectorAll("option, input")) {
      choice.toggleAttribute(choice.matches("option") ? "selected" : "checked", chosen.includes(choice.value));
    }
    shown.replaceWith(fresh);
    countSoon();
  }
}

// A browser's Back button would not bring back added languages or conditions.
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
campaignForm.addEventListener("submit", () => (isUnsaved = false));
campaignForm.addEventListener("input", ({ target }) => {
  isUnsaved = true;
  showChosenFields();
  if (AUDIENCE_FIELDS.test(target.name)) countSoon();
});
campaignForm.addEventListener("click", ({ target }) => {
  const rows = campaignForm.querySelectorAll(".c-condition");
  const clear = (row) => row.querySelectorAll("input").forEach((input) => (input.value = ""));
  if (target.matches("[data-add-condition]")) {
    const row = rows[0].cloneNode(true);
    clear(row);
    row.querySelectorAll("select").forEach((select) => (select.selectedIndex = 0));
    rows[rows.length - 1].after(row);
    row.querySelector("input").focus();
  } else if (target.matches("[data-remove-condition]")) {
    const row = target.closest(".c-condition");
    // The line that follows must not become an alternative of the group above.
    const [own, next] = [row, row.nextElementSibling].map((line) => line.querySelector("select"));
    if (next && own.value === "and") next.value = "and";
    rows.length > 1 ? row.remove() : clear(row);
    countSoon();
  } else if (target.dataset.listsUrl) {
    listWatch ??= setInterval(refreshLists, LISTS_EVERY_MS, target.dataset.listsUrl);
  }
});
showChosenFields();
countSoon();
