// Draws a view's regions. Flat, they are one texture on one strip, so the cost does not grow with their number.

const MOST_COLUMNS = 5000;
const SHADES = 127; // a region's shade runs from -SHADES to SHADES, and 0 is clear

// Magma, and a blue and an orange ramp for signed values: all safe for colour-blind readers.
const RAMPS = {
  light: {
    density: ["#fcf4b8", "#fec287", "#fb8761", "#e55064", "#b5367a", "#812581", "#4f127b", "#1c1044"],
    above: ["#fee6ce", "#fdae6b", "#e6550d", "#7f2704"],
    below: ["#deebf7", "#9ecae1", "#3182bd", "#08306b"],
  },
  dark: {
    density: ["#1c1044", "#4f127b", "#812581", "#b5367a", "#e55064", "#fb8761", "#fec287", "#fcfdbf"],
    above: ["#4a2208", "#a8480d", "#f58a2e", "#ffe0b8"],
    below: ["#0d2547", "#1d5c9e", "#56a5e0", "#d6ecff"],
  },
};

/** The [red, green, blue, alpha] of a shade. Faint shades fade, to let the streets through. */
export function colour(shade, signed, theme) {
  const stops = RAMPS[theme][signed ? (shade < 0 ? "below" : "above") : "density"];
  const strength = Math.abs(shade) / SHADES;
  const at = Math.min(Math.floor(strength * (stops.length - 1)), stops.length - 2);
  const part = strength * (stops.length - 1) - at;
  const channel = (stop, start) => parseInt(stop.slice(start, start + 2), 16);
  const mixed = [1, 3, 5].map((c) => channel(stops[at], c) * (1 - part) + channel(stops[at + 1], c) * part);
  return [...mixed.map(Math.round), shade ? Math.round(Math.min(240, 70 + 480 * strength)) : 0];
}

export function gradient(signed, theme) {
  const shades = Array.from({ length: 17 }, (_, i) => (signed ? i / 8 - 1 : i / 16) * SHADES);
  const stops = shades.map((shade) => colour(shade, signed, theme)).map(([r, g, b, a]) => `rgb(${r} ${g} ${b} / ${a / 255})`);
  return `linear-gradient(to right, ${stops})`;
}

const palettes = new Map();

function palette(signed, theme) {
  const key = `${signed} ${theme}`;
  if (!palettes.has(key)) {
    const colours = Array.from({ length: 2 * SHADES + 1 }, (_, i) => colour(i - SHADES, signed, theme));
    palettes.set(key, new Uint32Array(Uint8Array.from(colours.flat()).buffer));
  }
  return palettes.get(key);
}

/** A view's columns. Without box columns it has a row for every cell. */
export class Regions {
  constructor({ shade, across, up, width, height }, side) {
    Object.assign(this, { columns: { shade }, side, length: shade.length });
    if (!across) return;
    const [x0, y0] = [across, up].map((steps) => {
      let at = 0;
      return steps.map((step) => (at += step));
    });
    Object.assign(this.columns, { x0, y0, x1: x0.map((x, row) => x + width[row]), y1: y0.map((y, row) => y + height[row]) });
  }

  box(row) {
    const { x0, y0, x1, y1 } = this.columns;
    if (x0) return [x0[row], y0[row], x1[row], y1[row]];
    const [x, y] = [row % this.side, Math.floor(row / this.side)];
    return [x, y, x + 1, y + 1];
  }

  /** The row that holds a cell, or -1. */
  find(x, y) {
    const { x0, y0, x1, y1 } = this.columns;
    if (!x0) return y * this.side + x;
    return x0.findIndex((west, row) => west <= x && x < x1[row] && y0[row] <= y && y < y1[row]);
  }

  /** Colours in the lower half. In the upper half, the size of the region whose west or south edge a cell is on. */
  texture({ signed, borders }, theme) {
    const { side } = this;
    const { shade } = this.columns;
    const pixels = new Uint32Array(2 * side * side);
    const data = new Uint8ClampedArray(pixels.buffer);
    const colours = palette(signed, theme);
    if (!this.columns.x0) {
      for (let cell = 0; cell < this.length; cell++) pixels[cell] = colours[shade[cell] + SHADES];
    } else {
      for (let row = 0; row < this.length; row++) {
        const [x0, y0, x1, y1] = this.box(row);
        const size = borders ? Math.min(x1 - x0, y1 - y0, 255) : 0;
        for (let y = y0; y < y1; y++) {
          pixels.fill(colours[shade[row] + SHADES], y * side + x0, y * side + x1);
          data[4 * ((side + y) * side + x0)] = size;
        }
        for (let x = x0; x < x1; x++) data[4 * ((side + y0) * side + x) + 1] = size;
      }
    }
    return new ImageData(data, side);
  }
}

const VERTEX = `#version 300 es
in vec3 corner;
in vec2 place;
out vec2 vPlace;
void main() {
  vPlace = place;
  gl_Position = project_position_to_clipspace(corner, vec3(0.), vec3(0.));
}`;

const fragment = (ink) => `#version 300 es
precision highp float;
uniform sampler2D cells;
in vec2 vPlace;
out vec4 fragColor;
void main() {
  int side = textureSize(cells, 0).x;
  vec2 at = vPlace * float(side);
  ivec2 cell = min(ivec2(at), side - 1);
  vec4 fill = texelFetch(cells, cell, 0);
  vec2 pixel = fwidth(at);
  vec2 regionPixels = texelFetch(cells, cell + ivec2(0, side), 0).rg * 255. / pixel;
  // Borders fade as regions shrink, or they would hide the colours.
  vec2 border = step(fract(at), pixel) * smoothstep(1.5, 9., regionPixels);
  float line = .3 * max(border.x, border.y);
  float alpha = line + fill.a * (1. - line);
  fragColor = vec4((vec3(${ink}) * line + fill.rgb * fill.a * (1. - line)) / max(alpha, .001), alpha);
}`;

class CellLayer extends deck.Layer {
  static layerName = "CellLayer";
  static defaultProps = { image: { type: "image", value: null, async: true } };

  initializeState() {
    const { west, east, latitudes } = this.props.grid;
    const rows = latitudes.length - 1;
    const attributes = {
      corner: { size: 3, value: Float32Array.from(latitudes.flatMap((lat) => [west, lat, 0, east, lat, 0])) },
      place: { size: 2, value: Float32Array.from(latitudes.flatMap((_, row) => [0, row / rows, 1, row / rows])) },
    };
    const fs = fragment(this.props.theme === "dark" ? ".85" : ".15");
    const model = new luma.Model(this.context.device, {
      ...this.getShaders({ vs: VERTEX, fs, modules: [deck.project32] }),
      id: this.id,
      geometry: new luma.Geometry({ topology: "triangle-strip", attributes, vertexCount: 2 * latitudes.length }),
    });
    this.setState({ model });
  }

  draw() {
    this.state.model.setBindings({ cells: this.props.image });
    this.state.model.draw(this.context.renderPass);
  }
}

export function flatLayer(id, image, grid, theme) {
  return new CellLayer({ id: `${id} ${grid.id} ${theme}`, image, grid, theme, parameters: { depthCompare: "always" } });
}

/** The strongest regions as columns, whose height follows their colour. */
export function raisedLayer(id, regions, { signed }, grid, theme) {
  const { shade } = regions.columns;
  const rows = Array.from(shade.keys()).filter((row) => Math.abs(shade[row]) > SHADES / 3);
  rows.sort((a, b) => Math.abs(shade[b]) - Math.abs(shade[a]));
  const lon = (x) => grid.west + (x / grid.side) * (grid.east - grid.west);
  const tallest = 0.12 * grid.side * Math.sqrt(grid.cellKm2) * 1000;
  return new deck.SolidPolygonLayer({
    id: `${id} raised`,
    data: rows.slice(0, MOST_COLUMNS),
    extruded: true,
    getPolygon(row) {
      const [x0, y0, x1, y1] = regions.box(row);
      return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]].map(([x, y]) => [lon(x), grid.latitudes[y]]);
    },
    getElevation: (row) => tallest * (Math.abs(shade[row]) / SHADES) ** 4,
    getFillColor: (row) => colour(shade[row], signed, theme).slice(0, 3),
    material: { ambient: 0.65, diffuse: 0.5, specularColor: [0, 0, 0] },
  });
}

/** A grey trace of everywhere that has points, which stands in for streets when there are none. */
export function footprintTexture(strengths, side, theme) {
  const data = new Uint8ClampedArray(8 * side * side);
  const grey = theme === "dark" ? 190 : 70;
  strengths.forEach((strength, cell) => strength && data.set([grey, grey, grey + 20, 14 + strength / 5], 4 * cell));
  return new ImageData(data, side);
}
