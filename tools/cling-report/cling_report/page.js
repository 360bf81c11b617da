"use strict";

const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
const rows = [...body.rows];
const search = document.getElementById("search");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const site = row.cells[1].textContent.toLowerCase();
    row.hidden = !words.every((word) => site.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${rows.length} pools`;
}

function compare(left, right) {
  if (!("value" in left.dataset)) return left.textContent.localeCompare(right.textContent);
  return Number(left.dataset.value) - Number(right.dataset.value);
}

function sortBy(heading) {
  const column = heading.cellIndex;
  const isText = column === 1;
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  rows.sort((a, b) => compare(a.cells[column], b.cells[column]) * (ascending ? 1 : -1));
  body.replaceChildren();
  for (const row of rows) body.append(row);
}

for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
search.addEventListener("input", filter);
// A link to a pool must not end at a row that the search has hidden.
for (const link of document.links) {
  link.addEventListener("click", () => {
    search.value = "";
    filter();
  });
}
filter();
