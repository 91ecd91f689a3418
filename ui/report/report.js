// Brings a report to life: the app's map, its charts, and tables that sort and point at the map.

import show, { maps } from "./map.js";

const PAPER_PIXELS = 680; // across A4 or Letter, inside the margins
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parentElement = document.querySelector("#map .frame");

function showView(key) {
  const data = Uint8Array.from(atob(document.querySelector(`[data-scene="${key}"]`).textContent), (letter) => letter.charCodeAt(0));
  const setStateValue = (_, actions) => {
    const { kind, view } = actions.at(-1);
    if (kind === "view") showView(view);
  };
  return show({ data, parentElement, setStateValue });
}

async function pointAt({ view, shape, bounds }) {
  await showView(view);
  maps.sketch.select(shape);
  maps.lookAt(bounds.split(",").map(Number));
  parentElement.scrollIntoView({ block: "center" });
}

/** Text sorts upwards at first, and numbers downwards. Rows with no answer stay last. */
function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : "upwards" in heading.dataset;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const key = ({ cells: { [heading.cellIndex]: cell } }) => ("value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim());
  const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b) * (ascending ? 1 : -1);
  const keyed = [...body.rows].map((row) => [key(row), row]);
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || order(a, b) || 0);
  body.append(...keyed.map(([, row]) => row));
}

for (const button of all("th button")) button.onclick = () => sort(button.parentNode);
for (const button of all("td button")) button.onclick = () => pointAt(button.dataset);

// The map cannot draw again before the printer takes it, so it keeps its size and is scaled to the paper.
addEventListener("beforeprint", () => {
  const { offsetWidth: width, offsetHeight: height } = parentElement;
  parentElement.style.cssText = `--width: ${width}px; --height: ${height}px; --zoom: ${Math.min(PAPER_PIXELS / width, 560 / height)}`;
});

document.documentElement.classList.add("live");
const config = { font: "system-ui, sans-serif", view: { stroke: null }, axis: { gridColor: "#e9edf1", domainColor: "#c9d3dd", tickColor: "#c9d3dd", labelColor: "#55606e", labelFontSize: 11 }, axisX: { grid: false }, legend: { labelFontSize: 12 } };
await Promise.all([
  showView("cells"),
  ...all(".chart").map((node) => vegaEmbed(node, JSON.parse(node.textContent), { actions: false, renderer: "svg", ast: true, config })),
]);
document.documentElement.dataset.ready = true;
