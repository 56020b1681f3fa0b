"use strict";
// Sorting, filtering and choosing among charts. Users' text only ever reaches the page as text nodes.
document.documentElement.classList.add("scripts");

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function sortKey(cell, isText) {
  const text = (cell.querySelector(":scope > span:not(.tag), :scope > b") ?? cell.firstChild)?.textContent.trim() ?? "";
  if (isText) return text || null;
  const value = parseFloat(text.replace("\u2212", "-").replace("=", ""));
  return Number.isNaN(value) ? null : value;
}

// A heading sorts from the best down, then the other way, then back to the paper's order. Empty cells stay last.
function makeSortable(table) {
  const body = table.tBodies[0], original = [...body.rows];
  const headings = all("thead th[rowspan], thead tr:last-child th", table);
  headings.forEach((heading, column) => {
    if (heading.dataset.sort === "never") return;
    const isText = heading.matches(".corner, .about");
    const ways = isText || heading.dataset.sort ? ["ascending", "descending"] : ["descending", "ascending"];
    const button = make("button", { type: "button", className: "sort" }, heading.firstChild);
    heading.prepend(button);
    button.addEventListener("click", () => {
      const way = ways[ways.indexOf(heading.getAttribute("aria-sort")) + 1];
      for (const each of headings) each.removeAttribute("aria-sort");
      const keyed = original.map((row) => [sortKey(row.cells[column], isText), row]);
      if (way) {
        heading.setAttribute("aria-sort", way);
        const compare = (a, b) => (isText ? a.localeCompare(b, "en", { numeric: true }) : a - b);
        const sign = way === "ascending" ? 1 : -1;
        keyed.sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
      }
      body.append(...keyed.map(([, row]) => row));
    });
  });
}

all("table.rows").forEach(makeSortable);

for (const filter of all(".filter")) {
  const rows = all("[data-row]", filter.closest("section"));
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.dataset.row.toLowerCase().includes(wanted);
  });
}

for (const select of all(".variants select")) {
  const variants = all(".charts", select.closest(".variants"));
  const show = () => variants.forEach((each, index) => (each.hidden = index !== select.selectedIndex));
  select.addEventListener("change", show);
  show();
}

for (const choice of all(".switch")) {
  const show = () => {
    const wanted = choice.querySelector(":checked").value;
    for (const each of all("[data-column]", choice.parentElement)) each.classList.toggle("elsewhere", each.dataset.column !== wanted);
  };
  choice.addEventListener("change", show);
  show();
}

// What scrolls sideways must be reachable by keyboard.
const scrollers = new ResizeObserver((entries) => {
  for (const { target } of entries) target.tabIndex = target.scrollWidth > target.clientWidth ? 0 : -1;
});
for (const canvas of all(".canvas")) scrollers.observe(canvas);

for (const part of all("section, .claims, .part")) {
  const title = part.matches("section") ? "Table" : part.matches(".claims") ? "Claims" : part.querySelector("h3").textContent;
  const open = () => void (part.open = true);
  document.querySelector(".jump .sheet")?.append(make("a", { href: `#${part.id}`, onclick: open }, title));
}
