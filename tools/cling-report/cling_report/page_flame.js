
// The flame graph. Only boxes that are wide enough to see are made.

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 6;
const NARROWEST_BOX = 4;
const MEASURES = [
  { key: "live", title: "Live bytes", format: formatBytes },
  { key: "objects", title: "Live objects", format: formatCount },
  { key: "peak", title: "Each pool's peak bytes", format: formatBytes, isCounted: true },
  { key: "allocations", title: "Allocations", format: formatCount, isCounted: true },
].filter((measure) => profile.isCounted || !measure.isCounted);

const flame = byId("flame");
const measure = () => MEASURES[byId("measure").selectedIndex];
const nodeOf = new WeakMap();
let root;
let zoomed;

function makeNode(parent, name, fullName, module) {
  return { parent, name, fullName, module, value: 0, pools: [], places: new Set(), children: [] };
}

function pathOf(pool) {
  const module = pool.calls[0]?.module;
  return [
    ...(module ? [{ name: module, fullName: module, module }] : []),
    ...pool.calls.map((call) => (call.name ? call : { ...call, name: call.place, fullName: call.place })),
    ...(pool.name ? [{ name: pool.name, fullName: pool.fullName, module: "" }] : []),
  ];
}

function buildTree() {
  root = zoomed = makeNode(null, "all", "all", "");
  const { key } = measure();
  for (const pool of pools.filter((pool) => pool[key])) {
    let node = root;
    for (const step of [null, ...pathOf(pool)]) {
      if (step) {
        node.byName ??= new Map();
        if (!node.byName.has(step.fullName)) {
          node.children.push(makeNode(node, step.name, step.fullName, step.module));
          node.byName.set(step.fullName, node.children.at(-1));
        }
        node = node.byName.get(step.fullName);
        if (step.place && step.place !== step.name) node.places.add(step.fullPlace);
      }
      node.value += pool[key];
      node.pools.push(pool);
    }
  }
}

// One box stands for the children that are too narrow, and zooms to them.
function visibleChildren(node, pixelsPerUnit) {
  node.children.sort((a, b) => b.value - a.value);
  const isWide = (child, index) => index === 0 || child.value * pixelsPerUnit >= NARROWEST_BOX;
  const wide = node.children.filter(isWide);
  const narrow = node.children.slice(wide.length);
  if (narrow.length === 0) return wide;
  const name = `${formatCount(narrow.length)} more`;
  const rest = { ...makeNode(node, name, name, ""), children: narrow, isRest: true };
  rest.pools = narrow.flatMap((child) => child.pools);
  rest.value = narrow.reduce((sum, child) => sum + child.value, 0);
  return [...wide, rest];
}

// In a narrow box, namespaces and the module would leave no room for what tells it apart.
function labelOf({ name }, width) {
  if (name.length * LETTER_WIDTH < width) return name;
  let bare = name.replace(/^\(.*(\+0x\w+)\)$/, "$1");
  // The innermost brackets first.
  for (let last; last !== bare; ) [last, bare] = [bare, bare.replace(/<[^<>]*>|\([^()]*\)/g, "")];
  return bare.split("::").at(-1) || name;
}

function hueOf(module) {
  return [...module].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 56, 7);
}

function describe(node) {
  const share = root.value ? ` (${((100 * node.value) / root.value).toFixed(1)}%)` : "";
  const places = [...node.places];
  const where = places.slice(0, 3).join(", ") + (places.length > 3 ? ", ..." : "");
  const figures = `${measure().format(node.value)}${share} in ${formatCount(node.pools.length)}`;
  byId("detail").replaceChildren(
    element("b", {}, `${figures} ${node.pools.length === 1 ? "pool" : "pools"}`),
    ` ${where}`,
    element("code", {}, node.fullName),
  );
}

function drawFlame() {
  const pixelsPerUnit = flame.clientWidth / (zoomed.value || 1);
  const boxes = [];
  let rows = 0;

  function add(node, row, left, width) {
    const box = element("button", { tabIndex: node === zoomed ? 0 : -1 }, labelOf(node, width));
    box.ariaLabel = `${node.name}, ${measure().format(node.value)}`;
    Object.assign(box.style, { top: `${row * ROW_HEIGHT}px`, left: `${left}px`, width: `${width}px` });
    box.style.setProperty("--hue", hueOf(node.module));
    box.classList.toggle("plain", !node.module);
    box.classList.toggle("narrow", width < 24);
    if (view.words.length) {
      box.classList.add(node.pools.some((pool) => pool.isMatch) ? "match" : "no-match");
    }
    nodeOf.set(box, { node, row, left, width });
    boxes.push(box);
    rows = Math.max(rows, row + 1);
  }

  function addTree(node, row, left) {
    const width = node === zoomed ? flame.clientWidth : node.value * pixelsPerUnit;
    if (width < 1) return;
    add(node, row, left, width);
    if (node.isRest && node !== zoomed) return;
    for (const child of visibleChildren(node, pixelsPerUnit)) {
      addTree(child, row + 1, left);
      left += child.value * pixelsPerUnit;
    }
  }

  const above = [];
  for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
  above.forEach((node, row) => add(node, row, 0, flame.clientWidth));
  addTree(zoomed, above.length, 0);
  const hadFocus = flame.contains(document.activeElement);
  flame.replaceChildren(...boxes);
  flame.style.height = `${rows * ROW_HEIGHT}px`;
  if (hadFocus) boxes[above.length].focus({ preventScroll: true });
  describe(zoomed);

  const { key, format } = measure();
  const matched = root.pools.reduce((sum, pool) => sum + (pool.isMatch ? pool[key] : 0), 0);
  byId("matched").value = view.words.length ? `${format(matched)} of ${format(root.value)} match` : "";
}

function zoom(node) {
  zoomed = node;
  view.choice = node === root ? null : { title: `under ${node.name}`, pools: node.pools };
  redraw();
}

function showAll() {
  zoomed = root;
  view.choice = null;
  byId("search").value = "";
  search();
}

function neighbour(box, key) {
  const from = nodeOf.get(box);
  const inRow = (row) => [...flame.children].filter((other) => nodeOf.get(other).row === row);
  const covers = (other) => {
    const { left, width } = nodeOf.get(other);
    return left <= from.left + 0.5 && from.left + 0.5 < left + width;
  };
  if (key === "ArrowUp") return inRow(from.row - 1).find(covers);
  if (key === "ArrowDown") return inRow(from.row + 1).find(covers);
  const row = inRow(from.row);
  return row[row.indexOf(box) + (key === "ArrowRight" ? 1 : -1)];
}

function onBox(type, act) {
  flame.addEventListener(type, (event) => {
    if (nodeOf.has(event.target)) act(nodeOf.get(event.target).node, event);
  });
}

onBox("click", zoom);
onBox("mouseover", describe);
onBox("focusin", describe);
onBox("keydown", (_, event) => {
  if (!event.key.startsWith("Arrow") || event.altKey) return;
  event.preventDefault();
  neighbour(event.target, event.key)?.focus();
});
flame.addEventListener("mouseleave", () => describe(zoomed));
document.addEventListener("keydown", (event) => event.key === "Escape" && showAll());
byId("reset").addEventListener("click", showAll);
byId("measure").append(...MEASURES.map(({ title }) => new Option(title)));
byId("measure").addEventListener("change", () => {
  buildTree();
  zoom(root);
});
// A program that has freed everything by its exit still has its peaks to show.
if (profile.isCounted && !pools.some((pool) => pool.live)) byId("measure").selectedIndex = 2;
document.addEventListener("redraw", drawFlame);
// The width also changes when a scroll bar comes or goes.
let drawnWidth = 0;
new ResizeObserver(() => {
  if (drawnWidth !== flame.clientWidth) requestAnimationFrame(drawFlame);
  drawnWidth = flame.clientWidth;
}).observe(flame);
buildTree();
