// The profile, and the choices that the graph and the table share. Their scripts follow this one.
"use strict";

const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId("data").textContent);
const text = (number) => profile.texts[number];

const calls = profile.calls.map((call) => {
  const [name, fullName, place, fullPlace, module] = call.map(text);
  return { name, fullName, place, fullPlace, module };
});
const pools = profile.pools.map((pool) => ({
  ...pool,
  kind: text(pool.kind),
  name: text(pool.name[0]),
  fullName: text(pool.name[1]),
  sizes: text(pool.sizes),
  calls: pool.calls.map((number) => calls[number]),
}));

const view = {
  words: [],
  // The pools that a zoom or a weak spot has chosen: { title, pools }.
  choice: null,
};
const redraw = () => document.dispatchEvent(new Event("redraw"));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function formatBytes(count) {
  for (const [power, unit] of [[4, "TiB"], [3, "GiB"], [2, "MiB"], [1, "KiB"]]) {
    if (count >= 1024 ** power) return `${(count / 1024 ** power).toFixed(1)} ${unit}`;
  }
  return `${count} B`;
}

const formatCount = (count) => count.toLocaleString("en");

// Each text is searched once, however many pools have it.
const lowerCase = profile.texts.map((value) => value.toLowerCase());

function search() {
  view.words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = view.words.map((word) => lowerCase.map((value) => value.includes(word)));
  profile.pools.forEach((pool, index) => {
    const texts = [pool.kind, pool.name[1], ...pool.calls.flatMap((call) => profile.calls[call])];
    pools[index].isMatch = hits.every((hit) => texts.some((number) => hit[number]));
  });
  redraw();
}

byId("search").addEventListener("input", search);
document.addEventListener("DOMContentLoaded", search);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
