// One of the maps that share a camera: its view selector, legend, scale bar and tooltip.

import { Regions, colour, gradient } from "./cells.js";
import { Chooser } from "./chooser.js";
import { element, whenChanged } from "./dom.js";
import { part } from "./parcel.js";

const number = (value) =>
  Number.isNaN(value) ? "–" : value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

/** Whether a ray from the place crosses the rings an odd number of times. */
function holds(rings, [x, y]) {
  const crosses = ([x0, y0], [x1, y1]) => y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  return rings.flatMap((ring) => ring.filter((corner, index) => crosses(corner, ring.at(index - 1)))).length % 2 === 1;
}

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

  update({ columns, ...view }, { grid, choices }, theme, settled) {
    this.view = view;
    this.regions = new Regions(columns, grid.side);
    const fill = (row) => colour(columns.shade[row], view.signed, theme).map((level, channel) => (channel < 3 ? level : level / 300));
    this.fills = new Map(view.shapes?.map((id, row) => [id, `rgba(${fill(row)})`]));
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

  /** A shape's outline in pixels. Districts have many corners, so it is kept until the camera moves. */
  outline(rings) {
    const pixels = (ring) => ring.map((point) => this.viewport.project(point).slice(0, 2)).join("L");
    if (!this.outlines.has(rings)) this.outlines.set(rings, rings.map((ring) => `M${pixels(ring)}z`).join(""));
    return this.outlines.get(rings);
  }

  follow(viewport) {
    this.outlines = new WeakMap();
    this.viewport = viewport;
    if (!viewport) return;
    const most = 90 * viewport.metersPerPixel;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((step) => step * power <= most);
    this.scale.style.width = `${metres / viewport.metersPerPixel}px`;
    this.scale.textContent = metres < 1000 ? `${number(metres)} m` : `${number(metres / 1000)} km`;
  }

  /** The row of the view that lies at a place, with its name or its area. */
  find(place, grid) {
    if (this.view.shapes) {
      const shape = this.map.sketch.shapes.findLast(({ id, rings }) => this.fills.has(id) && holds(rings, place));
      return { row: shape ? this.view.shapes.indexOf(shape.id) : -1, name: shape?.name };
    }
    const x = Math.floor(((place[0] - grid.west) / (grid.east - grid.west)) * grid.side);
    const y = grid.latitudes.findLastIndex((lat) => lat <= place[1]);
    const row = Math.min(x, y) >= 0 && Math.max(x, y) < grid.side ? this.regions.find(x, y) : -1;
    const [x0, y0, x1, y1] = this.regions.box(row);
    return { row, km2: (x1 - x0) * (y1 - y0) * grid.cellKm2 };
  }

  /** Shows the numbers of the region at a place. Both panes do so at once, for comparison. */
  async describe(place, scene) {
    const { view } = this;
    const { row = -1, name, km2 } = place && this.viewport ? this.find(place, scene.grid) : {};
    const at = row % view.blockRows;
    const asked = (this.asked = {});
    this.tooltip.hidden = true; // numbers that are at hand are back before the next frame
    const numbers = row >= 0 && (await part(scene, `${view.key}-${view.digest}-${row - at}`));
    if (!numbers || asked !== this.asked) return;
    const lines = Object.entries(numbers).map(([label, values]) => [label, values[at]]);
    const line = (label, text) => element("div", {}, label, element("b", {}, text));
    this.tooltip.replaceChildren(
      name ? element("strong", {}, name) : "",
      ...lines.map(([label, value]) => line(label, number(value))),
      view.perArea ? line("Per km²", number(lines[0][1] / km2)) : "",
      km2 ? line("Area", `${number(km2)} km²`) : "",
      view.when ? element("small", {}, view.when) : "",
      element("small", {}, `${place[1].toFixed(4)}, ${place[0].toFixed(4)}`),
    );
    this.tooltip.hidden = false;
    const [left, top] = this.viewport.project(place);
    const shift = (at, size) => (at > size / 2 ? `calc(${at - 12}px - 100%)` : `${at + 12}px`);
    this.tooltip.style.translate = `${shift(left, this.viewport.width)} ${shift(top, this.viewport.height)}`;
  }
}
