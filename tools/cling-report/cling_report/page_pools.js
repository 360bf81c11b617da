
// The table of pools. It makes rows as they are asked for, since a compiler has thousands.

const ROWS_AT_ONCE = 100;
const WRAPPERS_IN_VIEW = 2;
const siteOf = (pool) => pool.name || pool.calls[0].name || pool.calls[0].place;
const COLUMNS = [
  { title: "Pool", key: "id", format: String },
  { title: "Site", order: (a, b) => siteOf(a).localeCompare(siteOf(b)), cell: siteCell },
  { title: profile.isCounted ? "Sizes" : "Slots", key: "largest", cell: (pool) => [pool.sizes] },
  { title: "Allocations", key: "allocations", format: formatCount, isCounted: true },
  { title: "Live objects", key: "objects", format: formatCount },
  { title: "Live", key: "live", format: formatBytes },
  { title: "Peak", key: "peak", format: formatBytes, isCounted: true },
].filter((column) => profile.isCounted || !column.isCounted);

const tableBody = document.querySelector("tbody");
let sorting = { column: COLUMNS.at(-1), isAscending: false };
let listed = [];

function siteCell(pool, isFull = byId("full").checked) {
  const line = (className, name, place) =>
    element("code", { className }, name, " ", element("span", {}, place));
  const shown = isFull ? pool.calls : pool.calls.slice(0, 1 + WRAPPERS_IN_VIEW);
  const lines = shown.map((call, index) =>
    line(
      index ? "via" : "",
      (index ? "via " : pool.kind === "named" ? "first from " : "") + (isFull ? call.fullName : call.name),
      isFull ? call.fullPlace : call.place,
    ),
  );
  if (pool.name) lines.unshift(element("code", { className: "type" }, isFull ? pool.fullName : pool.name));

  const hidden = pool.calls.length - shown.length;
  const isCut = (call) => call.name !== call.fullName || call.place !== call.fullPlace;
  if (hidden || pool.name !== pool.fullName || pool.calls.some(isCut)) {
    const label = isFull ? "less" : hidden ? `${hidden} more, in full` : "in full";
    const toggle = element("button", { className: "toggle", ariaExpanded: isFull }, label);
    toggle.addEventListener("click", () => {
      const cell = toggle.closest("td");
      cell.replaceChildren(...siteCell(pool, !isFull));
      cell.querySelector(".toggle")?.focus();
    });
    lines.at(-1).append(" ", toggle);
  }
  if (pool.spot !== null) {
    const [title, className] = profile.spots[pool.spot];
    lines.push(element("mark", { className }, title));
  }
  return lines;
}

function addRows() {
  const start = tableBody.rows.length;
  for (const pool of listed.slice(start, start + Math.max(ROWS_AT_ONCE, start))) {
    const cells = COLUMNS.map(({ key, format, cell }) =>
      element("td", {}, ...(cell ? cell(pool) : [pool[key] === null ? "-" : format(pool[key])])),
    );
    tableBody.append(element("tr", {}, ...cells));
  }
  const left = listed.length - tableBody.rows.length;
  Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${formatCount(left)} left)` });
}

function drawPools() {
  const { column, isAscending } = sorting;
  const order = column.order ?? ((a, b) => a[column.key] - b[column.key]);
  listed = (view.choice?.pools ?? pools).filter((pool) => pool.isMatch);
  listed.sort((a, b) => (isAscending ? order(a, b) : order(b, a)));
  for (const { heading } of COLUMNS) heading.ariaSort = null;
  column.heading.ariaSort = isAscending ? "ascending" : "descending";
  const count = `${formatCount(listed.length)} of ${formatCount(pools.length)} pools`;
  byId("shown").value = view.choice ? `${count}, ${view.choice.title}` : count;
  tableBody.replaceChildren();
  addRows();
}

for (const column of COLUMNS) {
  column.heading = element("th", { scope: "col" }, element("button", {}, column.title));
  column.heading.addEventListener("click", () => {
    const isAscending = sorting.column === column ? !sorting.isAscending : Boolean(column.order);
    sorting = { column, isAscending };
    drawPools();
  });
  document.querySelector("thead tr").append(column.heading);
}
for (const button of document.querySelectorAll("[data-spot]")) {
  button.addEventListener("click", () => {
    const spot = Number(button.dataset.spot);
    showAll();
    view.choice = { title: profile.spots[spot][0], pools: pools.filter((pool) => pool.spot === spot) };
    redraw();
    byId("pools").scrollIntoView();
  });
}
byId("more").addEventListener("click", addRows);
byId("full").addEventListener("change", drawPools);
document.addEventListener("redraw", drawPools);
