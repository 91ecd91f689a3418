// A range of periods to sum: its band on the timeline, and a row for typing it and narrowing it to days and hours.
// A range is [first, stop], in periods' numbers, with the stop left out.

import { button, element, whenChanged } from "./dom.js";

const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const DAY_MINUTES = 1440;
const DAY_MS = 86_400_000;
const CLICK_PIXELS = 4;
// For each unit: its rough length in minutes, and the start of the one that is so many on from a date's.
const UNITS = {
  Day: [DAY_MINUTES, (date, on) => (Math.floor(date / DAY_MS) + on) * DAY_MS],
  Week: [7 * DAY_MINUTES, (date, on) => (Math.floor(date / DAY_MS) - ((date.getUTCDay() + 6) % 7) + 7 * on) * DAY_MS],
  Month: [28 * DAY_MINUTES, (date, on) => Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + on)],
};

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const typed = (clock) => new Date(clock).toISOString().slice(0, 16);
const timeOfDay = (minute) => (minute === DAY_MINUTES ? "24:00" : typed(minute * 60_000).slice(11));

/** One range: the one summed, or the one that it is compared with. */
class Band {
  constructor(brush, key, name) {
    Object.assign(this, { brush, key });
    const part = (edges, label) =>
      element("div", {
        role: "slider", tabindex: 0, "aria-label": label, "aria-valuemin": 0,
        onpointerdown: (event) => brush.drag(event, key, edges),
        onkeydown: (event) => brush.key(event, key, edges),
      });
    this.parts = [part([0], `Start of the ${name}`), part([0, 1], `The ${name}`), part([1], `End of the ${name}`)];
    this.node = element("div", { class: `vg-band vg-${key}` }, ...this.parts);
    this.inputs = ["from", "to"].map((word, edge) =>
      element("input", {
        type: "datetime-local", "aria-label": `${name[0].toUpperCase()}${name.slice(1)} ${word}`,
        onchange: ({ target }) => target.value && target.validity.valid && this.type(edge, target.valueAsNumber),
        onblur: () => brush.render(),
      }),
    );
    this.fields = element("span", { class: `vg-${key}` }, this.inputs[0], "to", this.inputs[1]);
  }

  /** An edge that is typed past the other takes it along. */
  type(edge, clock) {
    const { brush } = this;
    const range = brush.state[this.key].with(edge, brush.periodFrom(clock));
    const length = brush.state[this.key][1] - brush.state[this.key][0];
    if (range[0] >= range[1]) range[1 - edge] = range[edge] + (edge ? -length : length);
    brush.set({ [this.key]: brush.within(range) });
  }

  render(range) {
    const { count } = this.brush;
    this.node.hidden = this.fields.hidden = !range;
    if (!range) return;
    Object.assign(this.node.style, { left: `${(100 * range[0]) / count}%`, width: `${(100 * (range[1] - range[0])) / count}%` });
    const times = [this.brush.clock[range[0]], this.brush.endOf(range[1])].map(typed);
    this.inputs.forEach((input, edge) => {
      [input.min, input.max] = [this.brush.clock[0], this.brush.endOf(count)].map(typed);
      if (input !== document.activeElement) input.value = times[edge];
    });
    [times[0], times.join(" to "), times[1]].forEach((text, part) =>
      Object.assign(this.parts[part], { ariaValueNow: range[part >> 1], ariaValueMax: count, ariaValueText: text }),
    );
  }
}

export class Brush {
  /** `changed` is called with whether the user is still dragging. */
  constructor(track, changed) {
    Object.assign(this, { track, changed, state: null });
    this.bands = [new Band(this, "range", "range"), new Band(this, "before", "earlier range")];
    this.units = Object.keys(UNITS).map((unit) => button(`This ${unit.toLowerCase()}`, () => this.takeUnit(unit), unit));
    this.days = DAYS.map((day) => button(day, () => this.toggleDay(day.toLowerCase()), day));
    this.hours = ["From the hour", "To the hour"].map((label) =>
      element("select", { "aria-label": label, onchange: () => this.takeHours() }),
    );
    this.compareButton = button("Compare with an earlier range", () => this.compare(), "Compare");
    const group = (label, ...nodes) => element("span", { role: "group", "aria-label": label }, ...nodes);
    const all = button("The whole span", () => this.set({ range: [0, this.count], before: null }), "All");
    this.dayGroup = group("Only on these days", ...this.days);
    this.hourGroup = group("Only in these hours", this.hours[0], "to", this.hours[1]);
    this.row = element(
      "div", { class: "vg-window", hidden: "" },
      this.bands[0].fields, group("Take", ...this.units, all), this.dayGroup, this.hourGroup,
      this.compareButton, this.bands[1].fields,
    );
    track.append(...this.bands.map(({ node }) => node));
    track.addEventListener("pointerdown", (event) => (this.state || (event.shiftKey && this.minutes)) && this.drag(event, "range"));
  }

  get count() {
    return this.clock.length;
  }

  get isWhole() {
    return this.state?.range[1] - this.state?.range[0] === this.count;
  }

  /** What Python is sent: instants, since filling a gap renumbers the periods. */
  get action() {
    if (!this.state) return { kind: "brush" };
    const second = (index) => (index === 0 ? "first" : index === this.count ? "last" : this.clock[index] / 1000 - this.offset[index]);
    const { range, before, days, hours } = this.state;
    const [[start, end], [from, to]] = [range.map(second), before?.map(second) ?? []];
    return { kind: "brush", start, end, days, hours, before: from, before_end: to };
  }

  endOf(stop) {
    return this.ends[stop] ?? this.clock[stop];
  }

  /** The first period that starts at a clock time or after it. */
  periodFrom(time) {
    const index = this.clock.findIndex((start) => start >= time);
    return index < 0 ? this.count : index;
  }

  within([first, stop]) {
    first = clamp(first, 0, this.count - 1);
    return [first, clamp(stop, first + 1, this.count)];
  }

  set(change, dragging = false) {
    this.state = change && { days: "", hours: "", before: null, ...this.state, ...change };
    this.changed(dragging);
    this.render();
  }

  toggle(index) {
    this.lookedAt = index;
    this.set(this.state ? null : { range: [0, this.count] });
  }

  /** Moves some edges of a range. Both move together, and one alone stops short of the other. */
  shifted(range, edges, by) {
    const [first, stop] = range;
    if (edges.length === 2) return range.map((edge) => edge + clamp(by, -first, this.count - stop));
    return edges[0] ? [first, clamp(stop + by, first + 1, this.count)] : [clamp(first + by, 0, stop - 1), stop];
  }

  /** By its own length. */
  step(direction) {
    const { range } = this.state;
    this.set({ range: this.shifted(range, [0, 1], direction * (range[1] - range[0])) });
  }

  key(event, key, edges) {
    const page = Math.max(Math.round(DAY_MINUTES / this.minutes), 7);
    const by = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -page, PageUp: page, Home: -Infinity, End: Infinity }[event.key];
    if (by) this.set({ [key]: this.shifted(this.state[key], edges, by) });
    else if (["Escape", "Delete", "Backspace"].includes(event.key)) this.set(key === "before" ? { before: null } : null);
    else return;
    event.preventDefault();
    event.stopPropagation(); // or Delete would delete the selected shape too
  }

  /** With no `edges` it draws a new range, as it does on a range that has no room to move. */
  drag(start, key, edges) {
    if (start.button || this.dragging) return;
    start.stopPropagation();
    if (edges?.length === 2 && key === "range" && this.isWhole) edges = null;
    const { left, width } = this.track.getBoundingClientRect();
    const at = (event) => ((event.clientX - left) / width) * this.count;
    const snap = (place) => this.nearestEdge(place, this.count > width);
    const [was, range] = [this.state, this.state?.[key]];
    const listening = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: listening.signal, capture: true });
    let moved = false;
    const end = (state) => {
      listening.abort();
      this.dragging = false;
      this.set(state);
    };
    this.dragging = true;
    on("pointermove", (event) => {
      if (!(moved ||= Math.abs(event.clientX - start.clientX) > CLICK_PIXELS)) return;
      if (!edges) return this.set({ [key]: this.within([start, event].map((one) => snap(at(one))).sort((a, b) => a - b)) }, true);
      const from = range[edges[0]];
      this.set({ [key]: this.shifted(range, edges, snap(from + at(event) - at(start)) - from) }, true);
    });
    on("pointerup", () => end(this.state));
    on("pointercancel", () => end(was));
    on("keydown", (event) => event.key === "Escape" && (event.stopPropagation(), end(was)));
  }

  /** Where periods are thinner than pixels, a drag takes whole days. */
  nearestEdge(place, byDays) {
    const edge = clamp(Math.round(place), 0, this.count);
    if (!byDays || edge === 0 || edge === this.count || this.minutes >= DAY_MINUTES) return edge;
    return this.periodFrom(Math.round(this.clock[edge] / DAY_MS) * DAY_MS);
  }

  /** The day, week or month that the range starts in, or that was on show before the whole span. */
  takeUnit(unit) {
    const date = new Date(this.clock[this.isWhole ? (this.lookedAt ?? this.count - 1) : this.state.range[0]]);
    const [earlier, first, stop] = [-1, 0, 1].map((on) => this.periodFrom(UNITS[unit][1](date, on)));
    this.set({ range: [first, stop], before: this.state.before && earlier < first ? [earlier, first] : null });
  }

  toggleDay(day) {
    const chosen = (name) => this.state.days.includes(name) !== (name === day);
    this.set({ days: DAYS.map((name) => name.toLowerCase()).filter(chosen).join() });
  }

  takeHours() {
    const [from, to] = this.hours.map(({ value }) => value);
    this.set({ hours: from === to.replace("24", "00") ? "" : `${from}-${to}` });
  }

  /** With as much time just before. A range that starts with the span is cut in two. */
  compare() {
    const [first, stop] = this.state.range;
    const middle = this.nearestEdge(stop / 2, stop * this.minutes > 4 * DAY_MINUTES);
    if (this.state.before) this.set({ before: null });
    else if (first) this.set({ before: [Math.max(2 * first - stop, 0), first] });
    else this.set({ range: this.within([middle, Math.max(stop, 2)]), before: this.within([0, middle]) });
  }

  offer({ minutes, ends }, { clock, offset }) {
    Object.assign(this, { minutes, ends, clock, offset });
    this.units.forEach((node, index) => {
      const [length] = Object.values(UNITS)[index];
      node.hidden = minutes >= length || this.count * minutes <= length;
    });
    this.dayGroup.hidden = minutes > DAY_MINUTES;
    this.hourGroup.hidden = minutes >= DAY_MINUTES || DAY_MINUTES % minutes > 0;
    whenChanged(this.hourGroup, [minutes, clock[0]], () => {
      if (!minutes || this.hourGroup.hidden) return;
      const [step, first] = [60 % minutes ? minutes : 60, (((clock[0] / 60_000) % minutes) + minutes) % minutes];
      const edges = Array.from({ length: DAY_MINUTES / step }, (_, index) => first + index * step);
      const options = (list) => list.map((minute) => element("option", {}, timeOfDay(minute)));
      this.hours[0].replaceChildren(...options(edges));
      this.hours[1].replaceChildren(...options([...edges.slice(1), first || DAY_MINUTES]));
    });
  }

  render() {
    const { state } = this;
    this.row.hidden = !state;
    this.track.classList.toggle("vg-brushed", Boolean(state));
    this.track.classList.toggle("vg-whole", this.isWhole);
    for (const band of this.bands) band.render(state?.[band.key]);
    if (!state) return;
    for (const day of this.days) day.ariaPressed = state.days.includes(day.textContent.toLowerCase());
    this.hours.forEach((select, edge) => (select.value = state.hours.split("-")[edge] || [...select.options].at(-edge)?.value));
    this.compareButton.ariaPressed = Boolean(state.before);
  }
}
