// The lesson's row of steps, with its keys, and the magnified blocks beside its maps.

import { button, element, icon, whenChanged } from "./dom.js";

const UNIT = 40; // a magnified cell's side, since browsers misplace text of under a unit
const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };
const CLICKER = { PageUp: -1, PageDown: 1 }; // what a presenter's remote sends

/** It moves at once and sends where it is, not how far it went, so that quick presses are never lost. */
class Steps {
  constructor() {
    this.back = button("Previous step", () => this.move(-1), icon("back"));
    this.next = button("Next step", () => this.move(1), "Next", icon("forward"));
    this.list = element("div");
    this.node = element("nav", { class: "vg-steps", "aria-label": "Steps" }, this.back, this.next, this.list);
    addEventListener("keydown", (event) => this.key(event), { capture: true });
  }

  key(event) {
    const by = CLICKER[event.key] ?? (event.target.matches("input, textarea, select, [role=slider], [role=grid]") ? 0 : ARROWS[event.key]);
    if (!by || !this.node.isConnected || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation(); // or the map would pan too
    this.move(by);
  }

  get places() {
    return this.steps.flatMap(([, parts], step) => Array.from({ length: parts }, (_, part) => [step, part]));
  }

  get index() {
    return this.places.findLastIndex(([step, part]) => step === this.at[0] && part <= this.at[1]);
  }

  move(by) {
    const place = this.places[this.index + by];
    if (place) this.go(place);
  }

  go(at) {
    [this.at, this.serial] = [at, Math.max((this.serial ?? 0) + 1, Date.now())];
    this.setStateValue("asked", { at, serial: this.serial });
    this.mark(false);
  }

  update({ data, parentElement, setStateValue }) {
    if (this.node.parentNode !== parentElement) {
      this.serial = 0;
      parentElement.append(this.node);
    }
    const settled = data.seen >= this.serial;
    Object.assign(this, { steps: data.steps, setStateValue }, settled && { at: data.at });
    whenChanged(this.list, this.steps, () => {
      const item = ([title, parts], step) => {
        const dots = Array.from({ length: parts > 1 ? parts : 0 }, () => element("i"));
        return button(title, () => this.go([step, 0]), element("span", {}, element("b", {}, step + 1), title), element("span", {}, ...dots));
      };
      this.list.replaceChildren(...this.steps.map(item));
    });
    this.mark(settled);
  }

  mark(settled) {
    [...this.list.children].forEach((item, step) => {
      item.ariaCurrent = step === this.at[0] ? "step" : null;
      item.querySelectorAll("i").forEach((dot, part) => dot.classList.toggle("vg-on", step === this.at[0] && part <= this.at[1]));
    });
    this.back.disabled = this.index === 0;
    this.next.disabled = this.index === this.places.length - 1;
    this.node.dataset.settled = settled;
  }
}

const row = new Steps();
export const steps = (component) => row.update(component);

let latest; // a call that had to wait must not draw over a later one

export async function blocks(component) {
  latest = component;
  while (!globalThis.deck) await new Promise(requestAnimationFrame); // cells.js needs it, and the map loads it
  const { colour } = await import("./cells.js");
  const { data: { side, blocks }, parentElement } = latest;
  const node = parentElement.querySelector(".vg-blocks") ?? parentElement.appendChild(element("div", { class: "vg-blocks" }));
  const background = getComputedStyle(node).getPropertyValue("--st-background-color").trim();
  const ground = [1, 3, 5].map((start) => parseInt(background.slice(start, start + 2), 16));
  const theme = ground[0] < 128 ? "dark" : "light";

  const span = side * UNIT;
  const tile = (signed) => ([box, text, shade, cut]) => {
    const [x0, y0, x1, y1] = box.map((edge) => edge * UNIT);
    const [width, height] = [x1 - x0, y1 - y0];
    const rgba = colour(shade, signed, theme);
    const [r, g, b] = ground.map((under, channel) => under + ((rgba[channel] - under) * rgba[3]) / 255);
    const fill = 0.3 * r + 0.59 * g + 0.11 * b > 135 ? "#000" : "#fff";
    const middle = { x: x0 + width / 2, y: span - y0 - height / 2, fill };
    const size = Math.min(0.62 * Math.sqrt(width * UNIT), (1.6 * width) / text.length);
    return element(
      "g", {},
      element("rect", { x: x0, y: span - y1, width, height, fill: `rgb(${r} ${g} ${b})` }),
      element("text", { ...middle, "font-size": size, opacity: text === "0" ? 0.45 : 1 }, text),
      cut ? element("text", { ...middle, dy: 1.6 * UNIT, "font-size": UNIT / 2 }, "in a larger region") : "",
    );
  };
  const figure = ({ title, signed, tiles, dots }) =>
    element(
      "figure", {},
      element("figcaption", {}, title),
      element(
        "svg", { viewBox: `-1 -1 ${span + 2} ${span + 2}`, preserveAspectRatio: "xMinYMin" },
        ...tiles.map(tile(signed)),
        ...dots.map(([x, y]) => element("circle", { cx: x * UNIT, cy: span - y * UNIT, r: 3 })),
      ),
    );
  whenChanged(node, [blocks, theme], () => node.replaceChildren(...blocks.map(figure)));
}
