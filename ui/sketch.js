// Shapes over the maps: drawing, choosing, moving and resizing them. They are SVG, so a drag repaints no WebGL.

import { element } from "./dom.js";

const CLICK_PIXELS = { mouse: 4, pen: 6, touch: 10 };
const CLOSING_PIXELS = { mouse: 9, pen: 12, touch: 20 };
const LARGE = 0.6; // a drag inside a shape that spans more of the pane than this pans the map
const MOST_NAMED = 20;

const corners = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const extent = (points, axis) => Math.max(...points.map((point) => point[axis])) - Math.min(...points.map((point) => point[axis]));

export class Sketch {
  /** `map` gives the panes, their viewports, `pending`, `send`, `describe` and `showTool`. */
  constructor(map) {
    this.map = map;
    this.shapes = [];
    this.placed = [];
  }

  /** Whether the pointer is drawing or moving a shape, so that the camera must keep still. */
  get holding() {
    return Boolean(this.gesture?.holds);
  }

  /** Whether a shape is selected, and lies wholly off the maps. */
  get outOfSight() {
    const { viewport } = this.map.panes[0];
    const shape = this.shapes.find(({ id }) => id === this.selected);
    if (!shape || !viewport) return false;
    const pixels = shape.rings.flat().map((point) => viewport.project(point));
    const beyond = (size, axis) => pixels.every((at) => at[axis] < 0) || pixels.every((at) => at[axis] > size);
    return [viewport.width, viewport.height].some(beyond);
  }

  /** The largest come first, so that one inside another lies on top. They wait for the end of a drag. */
  update(shapes, selected) {
    this.deferred = this.holding ? [shapes, selected] : null;
    if (this.deferred) return;
    [this.shapes, this.selected] = [shapes, selected];
    if (!this.tool) this.draft = null;
    this.render();
  }

  choose(tool) {
    this.gesture?.cancel();
    [this.tool, this.draft, this.placed] = [tool, null, []];
    this.map.showTool(tool);
    this.render();
  }

  press(event, pane) {
    if (!event.isPrimary) return this.gesture?.end(); // a second finger makes it a pinch
    if (event.button !== 0) return;
    const under = document.elementsFromPoint(event.clientX, event.clientY);
    const grip = under.find((node) => node.matches(".vg-grip"));
    const id = under.find((node) => node.dataset.shape)?.dataset.shape;
    const click = () => {
      if (this.map.scene.tools.includes("point")) this.map.send({ kind: "point", at: pane.lonLat(event) });
      else if (id && id !== this.selected) this.select(id);
      else this.map.describe(pane.lonLat(event));
    };
    if (this.tool === "polygon") this.follow(event, pane, { click: () => this.addCorner(event, pane) });
    else if (this.tool) this.drawRectangle(event, pane);
    else this.follow(event, pane, { click, ...(grip && this.editing(event, pane, grip.dataset.corner)) });
  }

  hover(event, pane) {
    if (this.placed.length) this.outline(this.placed, pane.lonLat(event));
  }

  /** Only with the focus on the map does a key delete anything. */
  key(event, focused) {
    if (event.key === "Escape") this.choose(null);
    else if (event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey) this.undo();
    else if (!focused) return;
    else if (event.key === "Enter" && this.placed.length) {
      event.preventDefault();
      this.closePolygon();
    } else if (["Delete", "Backspace"].includes(event.key)) {
      if (this.tool) this.outline(this.placed.slice(0, -1));
      else if (this.selected && !this.gesture && !event.repeat) this.map.send({ kind: "delete", id: this.selected });
    }
  }

  undo() {
    if (this.placed.length) this.outline(this.placed.slice(0, -1));
    else if (this.tool || this.gesture) this.choose(null);
    else this.map.send({ kind: "undo" });
  }

  select(id) {
    this.selected = id;
    this.map.send({ kind: "select", id });
  }

  /** Follows a pointer until it lifts, which is a `click` or a `drop`. With no `move`, the map pans as usual. */
  follow(start, pane, { click, move, drop, revert }) {
    this.gesture?.end();
    const listening = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: listening.signal });
    let [moved, cancelled] = [false, false];
    const cancel = () => {
      if (!cancelled) revert?.();
      cancelled = true;
      this.render();
    };
    const end = (outcome = cancel) => {
      listening.abort();
      this.gesture = null;
      if (!cancelled) outcome();
      if (this.deferred && !this.map.pending.length) this.update(...this.deferred);
      this.render();
    };
    this.gesture = { holds: Boolean(move), cancel, end };
    on("pointermove", (event) => {
      moved ||= distance(pane.pixel(start), pane.pixel(event)) > (CLICK_PIXELS[start.pointerType] ?? CLICK_PIXELS.mouse);
      if (!move || !moved || cancelled) return;
      move(pane.lonLat(event));
      this.render();
    });
    on("pointerup", () => end(moved ? drop : click));
    on("pointercancel", () => end());
  }

  drawRectangle(event, pane) {
    const anchor = pane.lonLat(event);
    this.follow(event, pane, {
      move: (at) => (this.draft = corners(anchor, at)),
      drop: () => this.finish("rectangle", this.draft),
      revert: () => (this.draft = null),
    });
  }

  addCorner(event, pane) {
    const { placed } = this;
    const reach = CLOSING_PIXELS[event.pointerType] ?? CLOSING_PIXELS.mouse;
    const near = (corner) => distance(pane.viewport.project(corner), pane.pixel(event)) < reach;
    if (placed.length && (near(placed[0]) || near(placed.at(-1)))) this.closePolygon();
    else this.outline([...placed, pane.lonLat(event)]);
  }

  /** Shows a polygon's corners so far, with the pointer as the next. */
  outline(placed, ...pointer) {
    this.placed = placed;
    this.draft = placed.length ? [...placed, ...pointer] : null;
    this.render();
  }

  closePolygon() {
    if (this.placed.length >= 3) this.finish("polygon", this.placed);
  }

  /** The draft stays on show until the server's shape replaces it. */
  finish(kind, points) {
    [this.tool, this.draft, this.placed] = [null, points, []];
    this.map.showTool(null);
    this.map.send({ kind, points });
  }

  /** How a drag moves the selected shape, or one corner of it. */
  editing(event, pane, corner) {
    const shape = this.shapes.find(({ id }) => id === this.selected);
    const [ring] = shape.rings;
    const from = pane.lonLat(event);
    const reshape = (at) => {
      if (corner === undefined) return ring.map(([x, y]) => [x + at[0] - from[0], y + at[1] - from[1]]);
      return shape.rectangle && ring.length === 4 ? corners(ring[(Number(corner) + 2) % 4], at) : ring.with(Number(corner), at);
    };
    return {
      move: (at) => (shape.rings = [reshape(at)]),
      drop: () => this.map.send({ kind: "move", id: shape.id, points: shape.rings[0] }),
      revert: () => (shape.rings = [ring]),
    };
  }

  render() {
    const districts = this.shapes.filter(({ district }) => district).length;
    for (const pane of this.map.panes.filter(({ viewport }) => viewport)) {
      const project = (ring) => ring.map((point) => pane.viewport.project(point).slice(0, 2));
      const path = (rings, properties) => element("path", { d: pane.outline(rings), ...properties });
      const dots = (ring, properties) => project(ring).map(([cx, cy], corner) => element("circle", { cx, cy, r: 4, ...properties(corner) }));
      // Above a district lies another, so its name goes inside it.
      const namePlace = (rings, middle) => {
        const [x, y] = project(middle ? [middle] : rings[0]).reduce((top, point) => (point[1] + point[0] / 100 < top[1] + top[0] / 100 ? point : top));
        return middle ? { x, y: y + 4, "text-anchor": "middle" } : { x, y: y - 8 };
      };
      const group = ({ id, name, rings, district, middle }) => {
        const named = id === this.selected || (district ? districts : this.shapes.length - districts) <= MOST_NAMED;
        return element(
          "g", { class: id === this.selected ? "vg-chosen" : "" },
          named ? path(rings, { class: "vg-halo" }) : "",
          path(rings, { "data-shape": id, class: district || pane.fills.has(id) ? "vg-district" : "" }),
          named ? element("text", { ...namePlace(rings, middle), "data-rank": id === this.selected ? -1 : district ? Infinity : id }, name) : "",
        );
      };
      const fill = ({ id, rings }) => path(rings, { class: "vg-fill", style: `fill: ${pane.fills.get(id)}` });
      const grips = ({ rings: [ring] }) => {
        const large = [pane.viewport.width, pane.viewport.height].some((size, axis) => extent(project(ring), axis) > LARGE * size);
        return [
          path([ring], { class: `vg-grip ${large ? "vg-large" : ""}` }),
          ...dots(ring, () => ({})),
          ...dots(ring, (corner) => ({ class: "vg-grip", "data-corner": corner })),
        ];
      };
      pane.overlay.replaceChildren(
        this.map.scene.framed ? path([this.map.frame], { class: "vg-frame" }) : "",
        ...this.shapes.filter(({ id }) => pane.fills.has(id)).map(fill), // under every outline and name
        ...this.shapes.map(group),
        ...this.shapes.filter(({ id, movable }) => movable && id === this.selected).flatMap(grips),
        this.draft ? path([this.draft], { class: "vg-draft" }) : "",
        ...dots(this.placed, () => ({})),
      );
      hideCovered(pane.overlay.querySelectorAll("text[data-rank]"));
    }
  }
}

/** Names that overlap read as other names, so each gives way to those of a lower rank. */
function hideCovered(names) {
  const shown = [];
  const meet = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < 0.8 * a.height;
  const boxed = [...names].map((name) => [name, name.getBBox()]);
  for (const [name, box] of boxed.sort(([a], [b]) => a.dataset.rank - b.dataset.rank || 0)) {
    if (shown.some((other) => meet(box, other))) name.style.visibility = "hidden";
    else shown.push(box);
  }
}
