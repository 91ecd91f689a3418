// One or two maps on one deck.gl canvas, with one camera. Python owns the state: this shows it and sends actions.

import * as address from "./address.js";
import { flatLayer, footprintTexture, raisedLayer } from "./cells.js";
import { button, element, icon, whenChanged } from "./dom.js";
import { Pane } from "./pane.js";
import { part, unpack } from "./parcel.js";
import { Sketch } from "./sketch.js";
import { Timeline } from "./timeline.js";

const HINTS = {
  rectangle: "Drag on the map. Esc cancels.",
  polygon: "Click each corner, then the first again. Backspace takes one back.",
};
const PARTS = ["outlines", "backdrop", "footprint", "periods"];
const COPIED_MS = 2500;
const RAISED_PITCH = 50;
const ZOOMS = { minZoom: -2, maxZoom: 20 };
const GESTURES = { doubleClickZoom: false, doubleClickDragZoom: false, touchRotate: true };

const MERCATOR = new deck.WebMercatorViewport();

const within = (value, low, high) => Math.min(Math.max(value, low), high);

class NightTile extends deck.BitmapLayer {
  static layerName = "NightTile";

  getShaders() {
    return { ...super.getShaders(), inject: { "fs:DECKGL_FILTER_COLOR": "color.rgb = 1. - color.rgb;" } };
  }
}

class Maps {
  constructor() {
    this.pending = [];
    this.cameras = new Map();
    this.panes = [new Pane(this, 0), new Pane(this, 1)];
    this.sketch = new Sketch(this);
    this.timeline = new Timeline((action) => this.send(action));
    const tool = (name, text) =>
      button(`Draw a ${name}`, () => this.sketch.choose(this.sketch.tool === name ? null : name), icon(name), text);
    this.tools = { rectangle: tool("rectangle", "Draw a rectangle"), polygon: tool("polygon", "Polygon") };
    this.tools.rectangle.className = "vg-main-tool";
    this.undoButton = button("Undo", () => this.sketch.undo(), icon("undo"));
    this.hint = element("span", { class: "vg-hint" });
    this.raisedButton = button("3-D", () => this.raise(!this.raised), "3-D");
    this.streetsButton = button("Streets", () => this.send({ kind: "streets", on: !this.scene.tiles.on }), "Streets");
    this.streetsButton.title = "Street tiles come from a tile server, which learns the area that you view.";
    this.credit = element("a", { class: "vg-credit", target: "_blank", rel: "noopener" });
    this.linkButton = button("Copy a link to this view", () => this.share(), icon("link"));
    const zoom = (steps) => () => this.look({ ...this.camera, zoom: this.camera.zoom + steps });
    const bar = element(
      "div", { class: "vg-bar" },
      ...Object.values(this.tools), this.undoButton, this.hint, this.streetsButton, this.raisedButton,
      button("Zoom in", zoom(0.5), icon("plus")),
      button("Zoom out", zoom(-0.5), icon("minus")),
      button("Show the whole area", () => this.look(null), icon("fit")),
      this.linkButton,
    );
    this.canvas = element("canvas");
    this.cue = button("See the answer", () => document.querySelector(".vg-figure")?.scrollIntoView({ block: "center" }), "Answer ↓");
    this.cue.className = "vg-cue";
    // The panes cover the canvas, so deck.gl listens on the stage that holds both.
    this.stage = element(
      "div",
      { class: "vg-stage deck-events-root", tabindex: 0, oncontextmenu: (event) => event.preventDefault() },
      this.canvas, ...this.panes.map(({ node }) => node), this.credit, this.cue,
    );
    this.node = element("div", { class: "vg-map" }, bar, this.stage, this.timeline.node);
    addEventListener("keydown", (event) => {
      const typing = event.target.matches("textarea, input:not([type=range])");
      if (this.node.isConnected && !typing) this.sketch.key(event, this.node.contains(event.target));
    });
  }

  /** An action is sent again with each later one until Python has seen it, so that none is lost. */
  send(action) {
    this.serial = Math.max((this.serial ?? 0) + 1, Date.now());
    this.pending.push({ ...action, serial: this.serial, arrival: this.scene.link?.arrival });
    this.node.dataset.settled = false;
    this.setStateValue("actions", this.pending);
  }

  /** Shows a packed scene, unless a later one arrives while it is being opened. */
  async receive({ data, ...component }) {
    const turn = (this.turn = {});
    this.node.dataset.settled = false;
    const scene = { parts: this.parts, ...(await unpack(data)) }; // a file's scenes may share their parts
    const parts = await Promise.all(PARTS.map((name) => part(scene, scene[name])));
    if (turn !== this.turn || parts.includes(undefined) || !component.parentElement.isConnected) return;
    this.shownTurn = turn;
    this.update(scene, Object.fromEntries(PARTS.map((name, index) => [name, parts[index]])), component);
  }

  update(scene, { outlines, backdrop, footprint, periods }, { parentElement, setStateValue }) {
    const arriving = this.node.parentNode !== parentElement;
    if (arriving) {
      this.pending = [];
      this.place = null;
      this.sketch.choose(null);
      this.timeline.play(false);
      parentElement.append(this.node);
    }
    const { grid, views } = scene;
    const background = getComputedStyle(this.node).getPropertyValue("--st-background-color");
    const theme = parseInt(background.trim().slice(1, 3), 16) < 128 ? "dark" : "light";
    this.pending = this.pending.filter(({ serial }) => serial > (scene.seen ?? Infinity));
    const settled = !this.pending.length;
    Object.assign(this, { scene, theme, setStateValue });
    this.frame = [[grid.west, grid.south], [grid.east, grid.south], [grid.east, grid.north], [grid.west, grid.north]];
    this.node.style.height = scene.height;
    this.node.dataset.theme = theme;
    this.panes.forEach((pane, index) => {
      pane.node.hidden = index >= views.length;
      if (views[index]) pane.update(views[index], scene, theme, settled);
    });
    this.timeline.update(scene.timeline, periods, settled);
    for (const [name, tool] of Object.entries(this.tools)) tool.hidden = !scene.tools.includes(name);
    this.undoButton.hidden = !scene.answered;
    this.cue.hidden = !(scene.answered && scene.selected);
    this.linkButton.hidden = !scene.link;
    this.streetsButton.hidden = !scene.tiles;
    this.streetsButton.ariaPressed = Boolean(scene.tiles?.on);
    whenChanged(this.canvas, [grid.id, theme, scene.backdrop, scene.tiles, scene.footprint], () => {
      this.ground = this.groundLayers(backdrop, footprint);
    });
    this.deck ??= this.createDeck();
    whenChanged(this.stage, [this.frame, views.length], () => {
      this.cameraKey = `${this.frame} ${views.length}`;
      const width = 100 / views.length;
      const view = ({ id }, index) =>
        new deck.MapView({ id, x: `${index * width}%`, width: `${width}%`, controller: GESTURES });
      this.deck.setProps({ views: this.panes.slice(0, views.length).map(view) });
      this.aim();
    });
    const returning = Boolean(scene.link) && scene.link.arrival !== this.arrival;
    if (returning) this.restore(scene.link);
    else if (arriving) this.tellAddress();
    const selected = this.sketch.selected;
    if (settled) this.sketch.update(scene.shapes.map((shape) => ({ ...outlines?.[shape.id], ...shape })), scene.selected);
    else if (views.some(({ shapes }) => shapes)) this.sketch.render();
    if (!arriving && !returning && this.sketch.selected !== selected && this.sketch.outOfSight) this.look(null);
    this.showTool(this.sketch.tool);
    this.describe(this.place);
    const drawn = views.map(({ key, digest, raw, borders, signed }) => [key, digest, raw, borders, signed]);
    if (!whenChanged(this.node, [drawn, this.raised, this.canvas.shown], () => this.paint()) && !this.painting) this.announce();
  }

  createDeck() {
    return new deck.Deck({
      canvas: this.canvas,
      parent: this.stage,
      deviceProps: { webgl: { antialias: false } },
      _pickable: false,
      layerFilter: ({ layer, viewport }) => !layer.id.startsWith("pane") || layer.id.startsWith(viewport.id),
      onViewStateChange: ({ viewState }) => void (this.sketch.holding || this.look(viewState)),
      onResize: () => this.aim(),
      onAfterRender: () => this.afterRender(),
      onError: (error) => {
        this.hint.textContent = "The map could not be drawn. It needs a browser with WebGL 2.";
        console.error(error);
      },
    });
  }

  afterRender() {
    const viewports = this.deck.getViewports();
    whenChanged(this.credit, [this.camera, viewports.map(({ width, height }) => [width, height])], () => {
      this.panes.forEach((pane, index) => pane.follow(viewports[index]));
      this.sketch.render();
      this.describe(this.place);
      this.node.dataset.camera = JSON.stringify(this.camera);
    });
    if (this.painting) this.announce();
  }

  /** Marks the element with what is now on screen. */
  announce() {
    this.painting = false;
    this.node.dataset.shows = this.scene.views.map(({ key, digest }) => `${key} ${digest}`).join(", ");
    this.node.dataset.settled = !this.pending.length && this.turn === this.shownTurn;
  }

  paint() {
    const { grid, views } = this.scene;
    const layers = this.panes.slice(0, views.length).flatMap(({ id, regions, view }) => [
      view.raw && this.footprint && flatLayer(`${id} footprint`, this.footprint, grid, this.theme),
      !view.shapes && flatLayer(id, regions.texture(view, this.theme), grid, this.theme),
      !view.shapes && this.raised && raisedLayer(id, regions, view, grid, this.theme),
    ]);
    this.painting = true;
    this.deck.setProps({ layers: [...this.ground.map((layer) => layer.clone()), ...layers] });
  }

  groundLayers(backdrop, footprint) {
    const { grid, tiles } = this.scene;
    const converter = new deck.JSONConverter({ configuration: { classes: { PathLayer: deck.PathLayer, SolidPolygonLayer: deck.SolidPolygonLayer } } });
    const layers = backdrop ? converter.convert(backdrop).layers : [];
    this.credit.hidden = !tiles?.on;
    this.footprint = footprint && footprintTexture(footprint, grid.side, this.theme);
    return tiles?.on ? [this.streetLayer(tiles), ...layers] : layers;
  }

  streetLayer({ url, credit, link }) {
    const Tile = this.theme === "dark" ? NightTile : deck.BitmapLayer;
    Object.assign(this.credit, { textContent: credit, href: link });
    return new deck.TileLayer({
      id: `streets ${this.theme}`,
      data: url,
      maxZoom: 19,
      tileSize: 256,
      onTileError: () => {}, // offline, the map does without streets
      renderSubLayers: ({ id, data, tile }) =>
        data && new Tile({ id, image: data, bounds: tile.boundingBox.flat(), desaturate: 1, opacity: 0.3 }),
    });
  }

  wholeArea() {
    const { west, south, east, north } = this.scene.grid;
    return this.fitting([west, south, east, north], 6);
  }

  lookAt(bounds) {
    this.look(this.fitting(bounds, Math.min(this.stage.clientWidth / this.scene.views.length, this.stage.clientHeight) / 4));
  }

  fitting([west, south, east, north], padding) {
    const { views } = this.scene;
    const size = { width: Math.max(this.stage.clientWidth / views.length, 99), height: Math.max(this.stage.clientHeight, 99) };
    const bounds = [[west, Math.max(south, -85)], [east, Math.min(north, 85)]];
    const { longitude, latitude, zoom } = new deck.WebMercatorViewport(size).fitBounds(bounds, { padding });
    return { longitude, latitude, zoom, pitch: this.raised ? RAISED_PITCH : 0, bearing: 0 };
  }

  /** Keeps the user's camera for this area. With none, the map fits the area, whatever size it comes to have. */
  look(camera) {
    this.cameras.set(this.cameraKey, camera);
    this.aim();
    this.tellAddress();
  }

  /** A link's camera is relative to the whole area, so it tells nothing of one that the rows suggested. */
  tellAddress() {
    if (!this.scene.link) return;
    const [low, high] = this.flatCorners();
    const { longitude, latitude, zoom, pitch, bearing } = this.camera;
    const place = MERCATOR.projectFlat([longitude, within(latitude, -85, 85)]).map((at, axis) => (at - low[axis]) / (high[axis] - low[axis]));
    const pose = [zoom - this.wholeArea().zoom, pitch, bearing % 360];
    const numbers = [...place.map((share) => within(share, -9999, 9999).toFixed(6)), ...pose.map((value) => value.toFixed(3))];
    const moved = this.cameras.get(this.cameraKey) || this.raised;
    address.look(moved ? numbers.map(Number).join("_") + (this.raised ? "_3d" : "") : null);
  }

  restore({ arrival, camera }) {
    this.arrival = arrival;
    this.timeline.play(false);
    this.raisedButton.ariaPressed = this.raised = Boolean(camera?.endsWith("_3d"));
    this.cameras.set(this.cameraKey, camera && { linked: camera.split("_").map(Number) });
    this.aim();
  }

  fromLink([across, up, closer, pitch, bearing]) {
    const [low, high] = this.flatCorners();
    const [longitude, latitude] = MERCATOR.unprojectFlat([across, up].map((share, axis) => low[axis] + share * (high[axis] - low[axis])));
    return {
      longitude: within(longitude, -540, 540),
      latitude: within(latitude, -85, 85),
      zoom: this.wholeArea().zoom + closer,
      pitch: within(pitch, 0, 60),
      bearing,
    };
  }

  flatCorners() {
    return [this.frame[0], this.frame[2]].map(([lon, lat]) => MERCATOR.projectFlat([lon, within(lat, -85, 85)]));
  }

  async share() {
    const link = address.linkToShare();
    try {
      await navigator.clipboard.writeText(link);
      this.linkButton.replaceChildren("Link copied");
      setTimeout(() => this.linkButton.replaceChildren(icon("link")), COPIED_MS);
    } catch {
      prompt("Copy this link", link); // a page that is not on HTTPS has no clipboard
    }
  }

  aim() {
    const kept = this.cameras.get(this.cameraKey);
    const { longitude, latitude, zoom, pitch, bearing } = kept?.linked ? this.fromLink(kept.linked) : (kept ?? this.wholeArea());
    this.camera = { longitude, latitude, zoom: within(zoom, ZOOMS.minZoom, ZOOMS.maxZoom), pitch, bearing };
    this.deck.setProps({ viewState: { ...this.camera, ...ZOOMS, normalize: false } });
  }

  raise(raised) {
    this.raisedButton.ariaPressed = this.raised = raised;
    this.look({ ...this.camera, pitch: raised ? RAISED_PITCH : 0, bearing: 0 });
    this.paint();
  }

  showTool(tool) {
    for (const [name, node] of Object.entries(this.tools)) node.ariaPressed = name === tool;
    this.stage.classList.toggle("vg-drawing", Boolean(tool));
    this.undoButton.disabled = !(this.scene?.undoable || tool);
    this.hint.textContent = HINTS[tool] ?? this.scene?.hint ?? "";
  }

  describe(place) {
    this.place = place;
    for (const pane of this.panes.slice(0, this.scene.views.length)) pane.describe(place, this.scene);
  }
}

// One instance moves from page to page, which keeps its WebGL context, shaders and cameras.
export const maps = new Maps();

export default async function show(component) {
  await maps.receive(component);
  return () => maps.node.isConnected || maps.timeline.play(false);
}
