// Shapes over the maps: drawing, choosing, moving and resizing them. They are SVG, so a drag repaints no WebGL.

import { element } from "./dom.js";

const CLICK_PIXELS = 4;
const CLOSING_PIXELS = 9;

const corners = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class Sketch {
  /** `map` gives the panes, their viewports, `send`, and `showTool`. */
  constructor(map) {
    this.map = map;
    this.shapes = [];
  }

  update(shapes, selected) {
    if (this.dragging) return;
    [this.shapes, this.selected] = [shapes, selected];
    if (!this.tool) this.draft = null;
    this.render();
  }

  choose(tool) {
    [this.tool, this.draft] = [tool, null];
    this.map.showTool(tool);
    this.render();
  }

  press(event, pane) {
    if (event.button !== 0) return;
    const shape = this.shapes.find(({ id }) => id === event.target.closest("[data-shape]")?.dataset.shape);
    if (this.tool === "polygon") this.addCorner(event, pane);
    else if (this.tool) this.drawRectangle(event, pane);
    else if (shape?.movable) this.edit(event, pane, shape, event.target.dataset.corner);
    else if (shape) this.drag(event, pane, null, (moved) => moved || this.select(shape));
  }

  hover(event, pane) {
    if (this.tool !== "polygon" || !this.draft) return;
    this.draft.splice(-1, 1, pane.lonLat(event));
    this.render();
  }

  key(event) {
    if (event.key === "Escape") this.choose(null);
    if (event.key === "Enter" && this.tool === "polygon") this.closePolygon();
    if (["Delete", "Backspace"].includes(event.key) && this.selected) this.map.send({ kind: "delete", id: this.selected });
  }

  select(shape) {
    if (shape.id !== this.selected) this.map.send({ kind: "select", id: shape.id });
  }

  /** Follows the pointer until it lifts. With no `move`, the map pans as usual. */
  drag(start, pane, move, finish) {
    if (move) start.stopPropagation();
    const listening = new AbortController();
    const moved = (event) => distance(pane.pixel(start), pane.pixel(event)) > CLICK_PIXELS;
    const follow = (event) => {
      if (move && moved(event)) move(pane.lonLat(event));
      this.render();
    };
    const lift = (event) => {
      listening.abort();
      follow(event);
      this.dragging = false;
      finish(event.type === "pointerup" && moved(event));
    };
    this.dragging = true;
    addEventListener("pointermove", follow, { signal: listening.signal });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, lift, { signal: listening.signal });
  }

  drawRectangle(event, pane) {
    const anchor = pane.lonLat(event);
    this.drag(event, pane, (at) => (this.draft = corners(anchor, at)), (moved) => moved && this.finish("rectangle", this.draft));
  }

  addCorner(event, pane) {
    event.stopPropagation();
    const placed = this.draft?.slice(0, -1) ?? [];
    const near = (corner) => distance(pane.viewport.project(corner), pane.pixel(event)) < CLOSING_PIXELS;
    if (placed.length && (near(placed[0]) || near(placed.at(-1)))) return this.closePolygon();
    this.draft = [...placed, pane.lonLat(event), pane.lonLat(event)];
    this.render();
  }

  closePolygon() {
    if (this.draft?.length > 3) this.finish("polygon", this.draft.slice(0, -1));
  }

  /** The draft stays on show until the server's shape replaces it. */
  finish(kind, points) {
    this.tool = null;
    this.map.showTool(null);
    this.map.send({ kind, points });
  }

  edit(event, pane, shape, corner) {
    const [ring] = shape.rings;
    const from = pane.lonLat(event);
    const reshape = (at) => {
      if (corner === undefined) return ring.map(([x, y]) => [x + at[0] - from[0], y + at[1] - from[1]]);
      return shape.rectangle ? corners(ring[(Number(corner) + 2) % 4], at) : ring.with(Number(corner), at);
    };
    this.drag(event, pane, (at) => (shape.rings = [reshape(at)]), (moved) =>
      moved ? this.map.send({ kind: "move", id: shape.id, points: shape.rings[0] }) : this.select(shape),
    );
  }

  render() {
    for (const pane of this.map.panes.filter(({ viewport }) => viewport)) {
      const project = (ring) => ring.map((point) => pane.viewport.project(point).slice(0, 2));
      const outline = (rings) => rings.map((ring) => `M${project(ring).join("L")}z`).join("");
      const group = (shape) => {
        const chosen = shape.id === this.selected;
        const d = outline(shape.rings);
        const points = project(shape.rings[0]);
        const [x, y] = points.reduce((top, point) => (point[1] + point[0] / 100 < top[1] + top[0] / 100 ? point : top));
        const handles = points.map(([cx, cy], corner) => element("circle", { cx, cy, r: 4, "data-corner": corner }));
        return element(
          "g", { "data-shape": shape.id, class: `${chosen ? "vg-chosen" : ""} ${shape.movable ? "vg-movable" : ""}` },
          chosen || shape.movable ? element("path", { d, class: "vg-halo" }) : "",
          element("path", { d }),
          chosen || shape.movable ? element("text", { x, y: y - 8 }, shape.name) : "",
          ...(chosen && shape.movable ? handles : []),
        );
      };
      const onTop = (shape) => Number(shape.movable) + Number(shape.id === this.selected);
      pane.overlay.replaceChildren(
        this.map.scene.framed ? element("path", { class: "vg-frame", d: outline([this.map.frame]) }) : "",
        ...this.shapes.toSorted((a, b) => onTop(a) - onTop(b)).map(group),
        this.draft ? element("path", { class: "vg-draft", d: outline([this.draft]) }) : "",
      );
    }
  }
}
