// Sorts and filters a board within its groups. The address holds the state, so a link or the back button restores it.
"use strict";

const fields = ["q", "kind", "group"].map((id) => document.getElementById(id)).filter(Boolean);
const headers = [...document.querySelectorAll("th[data-key]")];
const nothing = document.getElementById("nothing");
const collator = new Intl.Collator(undefined, { numeric: true });
const groups = [...document.querySelectorAll(".group")].map((section) => ({
  section,
  body: section.querySelector("tbody"),
  rows: [...section.querySelectorAll("tbody tr")].map((element) => ({
    element,
    name: element.querySelector(".name a").textContent,
    text: `${element.querySelector(".name").textContent} ${element.querySelector(".origin").textContent}`.toLowerCase(),
  })),
}));
const state = new URLSearchParams(location.search);
const MOST_ROWS = 200; // Of a group, until all are asked for: laying out a thousand takes most of a second.

function sort() {
  const header = headers.find((each) => each.dataset.key === state.get("sort")) ?? headers[0];
  const order = ["ascending", "descending"].includes(state.get("order")) ? state.get("order") : header.dataset.first;
  const sign = order === "ascending" ? 1 : -1;
  for (const each of headers) each.ariaSort = each.dataset.key === header.dataset.key ? order : null;
  for (const group of groups) {
    const { body, rows } = group;
    const keyed = rows.map((row) => ({ ...row, value: parseFloat(row.element.cells[header.cellIndex].dataset.value) }));
    keyed.sort((a, b) =>
      header.dataset.key === "name"
        ? sign * collator.compare(a.name, b.name)
        : isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0,
    );
    group.sorted = keyed;
    if (keyed.some((row, index) => row.element !== body.rows[index])) {
      body.replaceChildren(...keyed.map((row) => row.element));
    }
  }
}

function filter() {
  const { q = "", kind, group } = Object.fromEntries(fields.map((field) => [field.id, field.value]));
  const words = q.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { section, sorted } of groups) {
    const before = shown;
    const most = state.has("all") ? Infinity : MOST_ROWS;
    for (const { element, text } of sorted) {
      const wanted = (!group || group === section.dataset.group) && (!kind || kind === element.dataset.kind);
      const matches = wanted && words.every((word) => text.includes(word));
      shown += matches;
      element.hidden = !matches || shown - before > most;
    }
    const more = section.querySelector(".more");
    more.hidden = shown - before <= most;
    more.textContent = `Show the other ${shown - before - most} rows`;
    section.hidden = shown === before;
  }
  const total = groups.reduce((sum, { rows }) => sum + rows.length, 0);
  document.getElementById("count").value = `${shown < total ? `${shown} of ` : ""}${total} row${total > 1 ? "s" : ""}`;
  nothing.hidden = shown > 0;
}

function remember(changes) {
  for (const [key, value] of Object.entries(changes)) value ? state.set(key, value) : state.delete(key);
  const address = new URL(location);
  address.search = state;
  history.replaceState(null, "", address);
}

for (const header of headers) {
  header.querySelector("button").addEventListener("click", () => {
    const turned = { ascending: "descending", descending: "ascending" }[header.ariaSort];
    remember({ sort: header.dataset.key, order: turned ?? header.dataset.first });
    sort();
    filter();
  });
}
for (const field of fields) {
  field.value = state.get(field.id) ?? "";
  if (field.selectedIndex < 0) field.value = "";
  field.addEventListener("input", () => {
    filter();
    remember({ [field.id]: field.value });
  });
}
for (const more of document.querySelectorAll(".more")) {
  more.addEventListener("click", () => {
    remember({ all: "1" });
    filter();
    more.previousElementSibling.querySelectorAll("tbody tr:not([hidden])")[MOST_ROWS].querySelector("a").focus();
  });
}
nothing.querySelector("button").addEventListener("click", () => {
  for (const field of fields) field.value = "";
  filter();
  remember({ q: "", kind: "", group: "" });
  fields[0].focus();
});
sort();
filter();
