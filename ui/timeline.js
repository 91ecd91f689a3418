// The period selector: a slider over the volume in each period, with step and play buttons, and a brush for sums.

import { Brush } from "./brush.js";
import { button, element, icon, whenChanged } from "./dom.js";

const FRAME_MS = 350;
const BARS = 700;
const CLOCK = new Intl.DateTimeFormat("en-GB", {
  weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZone: "UTC",
});

export class Timeline {
  constructor(send) {
    this.send = send;
    this.label = element("output", { class: "vg-when" });
    [this.volume, this.summed, this.gaps] = ["", "vg-summed", "vg-gaps"].map((name) => element("path", { class: name }));
    this.slider = element("input", {
      type: "range", min: 0, "aria-label": "Period",
      onmousedown: (event) => this.brush.dragging && event.preventDefault(),
      oninput: () => this.ask(true),
      onchange: () => this.ask(),
    });
    this.playButton = button("Play", () => this.play(!this.playing), icon("play"));
    this.steppers = [
      this.playButton,
      button("Previous period", () => this.step(-1), icon("back")),
      button("Next period", () => this.step(1), icon("forward")),
    ];
    this.chart = element("svg", { preserveAspectRatio: "none" }, this.volume, this.summed, this.gaps);
    this.track = element("div", { class: "vg-track" }, this.chart, this.slider);
    this.brush = new Brush(this.track, (dragging) => this.ask(dragging));
    this.sumButton = button("Sum a range", () => this.brush.toggle(this.index));
    this.sumButton.className = "vg-sum";
    this.node = element("div", { class: "vg-timeline" }, ...this.steppers, this.label, this.track, this.sumButton, this.brush.row);
  }

  get index() {
    return Number(this.slider.value);
  }

  get atEnd() {
    return (this.brush.state?.range[1] ?? this.index + 1) >= this.clock.length;
  }

  /** The actions that would tell Python all that is chosen here. */
  get wanted() {
    return [{ kind: "period", index: this.index }, this.brush.action].map((action) => JSON.stringify(action));
  }

  /** While the server is busy a drag only moves the label, so that requests never pile up. */
  ask(dragging = false) {
    this.name();
    if (dragging && this.waiting) return;
    for (const action of this.wanted.filter((one) => !this.asked?.includes(one))) {
      [this.askedAt, this.waiting] = [performance.now(), true];
      this.send(JSON.parse(action));
    }
    this.asked = this.wanted;
  }

  step(by) {
    if (this.brush.state) return this.brush.step(by);
    this.slider.value = this.index + by;
    this.ask();
  }

  name() {
    const { state, isWhole } = this.brush;
    const periods = state && (state.days || state.hours ? this.periodsSummed : state.range[1] - state.range[0]);
    const when = CLOCK.format(this.clock[this.index]).replaceAll(",", "");
    this.label.textContent = state ? `Sum of ${periods.toLocaleString("en")} period${periods === 1 ? "" : "s"}` : when;
    this.slider.setAttribute("aria-valuetext", when);
    // The focus must not be lost with the control that is about to be hidden.
    if (document.activeElement.closest(state ? ".vg-track > input" : ".vg-band")) this.sumButton.focus();
    this.slider.hidden = Boolean(state);
    this.summed.style.display = state ? "" : "none";
    this.sumButton.textContent = this.sumButton.title = this.sumButton.ariaLabel = state ? "Clear the range" : "Sum a range";
    for (const stepper of this.steppers) stepper.disabled = isWhole;
    if (isWhole && this.playing) this.play(false);
  }

  play(playing) {
    this.playing = playing;
    this.playButton.replaceChildren(icon(playing ? "pause" : "play"));
    this.playButton.title = this.playButton.ariaLabel = playing ? "Pause" : "Play";
    clearTimeout(this.timer);
    this.timer = null;
    if (playing) this.step(this.atEnd ? -this.clock.length : 1);
  }

  update(timeline, columns, settled) {
    this.node.hidden = !timeline || columns.clock.length < 2;
    if (this.node.hidden) return this.play(false);
    const draggedOn = this.brush.dragging || (this.waiting && `${this.wanted}` !== `${this.asked}`);
    this.clock = columns.clock;
    this.slider.max = this.clock.length - 1;
    this.track.style.setProperty("--periods", this.clock.length);
    this.sumButton.hidden = !timeline.minutes;
    this.brush.offer(timeline, columns);
    this.periodsSummed = timeline.summed?.reduce((sum, one) => sum + one, 0) ?? 0;
    whenChanged(this.chart, [timeline.id, timeline.gaps, timeline.brush], () => this.drawVolume(columns.volume, timeline));
    if (!settled) return;
    this.waiting = false;
    if (!draggedOn) {
      [this.slider.value, this.brush.state] = [timeline.index, timeline.brush ?? null];
      this.asked = this.wanted;
    }
    this.brush.render();
    this.ask();
    if (this.playing && !this.timer) {
      const wait = FRAME_MS - (performance.now() - this.askedAt);
      this.timer = setTimeout(() => this.play(!this.atEnd), wait);
    }
  }

  drawVolume(volume, { summed, gaps }) {
    const width = Math.ceil(volume.length / BARS);
    const top = volume.reduce((most, one) => Math.max(most, one), 1);
    const outline = (heights) => {
      const bars = Array.from({ length: Math.ceil(heights.length / width) }, (_, bar) =>
        Math.max(0, ...heights.subarray(bar * width, (bar + 1) * width)),
      );
      return `M0 1${bars.map((bar) => `V${1 - bar / top}h${width}`).join("")}V1z`;
    };
    this.chart.setAttribute("viewBox", `0 0 ${volume.length} 1`);
    this.volume.setAttribute("d", outline(volume));
    this.summed.setAttribute("d", summed ? outline(volume.map((rows, index) => rows * summed[index])) : "");
    this.gaps.setAttribute("d", gaps.map((index) => `M${index} 0V1`).join(""));
  }
}
