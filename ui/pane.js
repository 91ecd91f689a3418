// One of the maps that share a camera: its view selector, legend, scale bar and tooltip.

import { Regions, gradient } from "./cells.js";
import { Chooser } from "./chooser.js";
import { element, whenChanged } from "./dom.js";

const GEOMETRY = new Set(["x0", "y0", "x1", "y1", "shade"]);
const number = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

export class Pane {
  constructor(map, index) {
    this.map = map;
    this.id = `pane${index}`;
    this.chooser = new Chooser(index ? "Right map" : "Left map", (view) => map.send({ kind: "view", pane: index, view }));
    this.badge = element("span");
    this.note = element("span");
    this.legend = element("div", { class: "vg-legend" });
    this.scale = element("div", { class: "vg-scale" });
    this.tooltip = element("div", { class: "vg-tooltip", role: "tooltip", hidden: "" });
    this.overlay = element("svg", {
      class: "vg-overlay",
      onpointerdown: (event) => this.viewport && map.sketch.press(event, this),
      onpointermove: (event) => {
        if (!this.viewport) return;
        map.sketch.hover(event, this);
        map.describe(event.buttons ? null : this.lonLat(event));
      },
      // A finger leaves as it lifts, so what it tapped stays on show.
      onpointerleave: (event) => event.pointerType === "touch" || map.describe(null),
    });
    const stop = (event) => event.stopPropagation();
    const note = element("div", { class: "vg-note" }, this.note);
    const heading = element("div", { class: "vg-heading", onpointerdown: stop }, this.chooser.node, this.badge, note);
    this.node = element("div", { class: "vg-pane" }, this.overlay, heading, this.legend, this.scale, this.tooltip);
  }

  pixel(event) {
    const { left, top } = this.node.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  lonLat(event) {
    return this.viewport.unproject(this.pixel(event)).slice(0, 2);
  }

  update(view, table, { grid, choices }, theme, settled) {
    this.view = view;
    this.regions = new Regions(table, grid.side);
    this.chooser.offer(choices);
    if (settled) this.chooser.mark(view.key);
    this.badge.textContent = view.badge;
    this.badge.className = `vg-badge ${view.raw ? "vg-raw" : ""}`;
    this.note.textContent = view.note;
    whenChanged(this.legend, [view.legend, view.signed, theme], () => {
      const ticks = view.legend.ticks.map(([at, text]) => element("span", { style: `left: ${100 * at}%` }, text));
      const ramp = element("div", { class: "vg-ramp", style: `background: ${gradient(view.signed, theme)}` }, ...ticks);
      this.legend.replaceChildren(view.legend.title, ramp);
    });
  }

  follow(viewport) {
    this.viewport = viewport;
    if (!viewport) return;
    const most = 90 * viewport.metersPerPixel;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((step) => step * power <= most);
    this.scale.style.width = `${metres / viewport.metersPerPixel}px`;
    this.scale.textContent = metres < 1000 ? `${number(metres)} m` : `${number(metres / 1000)} km`;
  }

  /** Shows the numbers of the region at a place. Both panes do so at once, for comparison. */
  describe(place, grid) {
    const x = place && Math.floor(((place[0] - grid.west) / (grid.east - grid.west)) * grid.side);
    const y = place && grid.latitudes.findLastIndex((lat) => lat <= place[1]);
    const row = place && Math.min(x, y) >= 0 && Math.max(x, y) < grid.side ? this.regions.find(x, y) : -1;
    this.tooltip.hidden = row < 0 || !this.viewport;
    if (this.tooltip.hidden) return;
    const [x0, y0, x1, y1] = this.regions.box(row);
    const km2 = (x1 - x0) * (y1 - y0) * grid.cellKm2;
    const lines = Object.entries(this.regions.columns).filter(([name]) => !GEOMETRY.has(name));
    const line = (name, text) => element("div", {}, name, element("b", {}, text));
    this.tooltip.replaceChildren(
      ...lines.map(([name, values]) => line(name, number(values[row]))),
      this.view.signed ? "" : line("Per km²", number(lines[0][1][row] / km2)),
      line("Area", `${number(km2)} km²`),
      element("small", {}, `${place[1].toFixed(4)}, ${place[0].toFixed(4)}`),
    );
    const [left, top] = this.viewport.project(place);
    const shift = (at, size) => (at > size / 2 ? `calc(${at - 12}px - 100%)` : `${at + 12}px`);
    this.tooltip.style.translate = `${shift(left, this.viewport.width)} ${shift(top, this.viewport.height)}`;
  }
}
