// The period selector: a slider over the volume in each period, with step and play buttons.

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
    this.volume = element("path");
    this.gaps = element("path", { class: "vg-gaps" });
    this.slider = element("input", {
      type: "range", min: 0, "aria-label": "Period",
      oninput: () => this.go(this.index, { quietly: this.waiting }),
      onchange: () => this.go(this.index),
    });
    this.playButton = button("Play", () => this.play(!this.playing), icon("play"));
    this.chart = element("svg", { preserveAspectRatio: "none" }, this.volume, this.gaps);
    this.node = element(
      "div", { class: "vg-timeline" },
      this.playButton,
      button("Previous period", () => this.go(this.index - 1), icon("back")),
      button("Next period", () => this.go(this.index + 1), icon("forward")),
      this.label,
      element("div", { class: "vg-track" }, this.chart, this.slider),
    );
  }

  get index() {
    return Number(this.slider.value);
  }

  /** While the server is busy a drag only moves the label, so that requests never pile up. */
  go(index, { quietly = false } = {}) {
    this.slider.value = index;
    this.name();
    if (quietly || this.index === this.asked) return;
    [this.asked, this.askedAt, this.waiting] = [this.index, performance.now(), true];
    this.send({ kind: "period", index: this.index });
  }

  name() {
    this.label.textContent = CLOCK.format(this.clock[this.index]).replaceAll(",", "");
    this.slider.setAttribute("aria-valuetext", this.label.textContent);
  }

  play(playing) {
    this.playing = playing;
    this.playButton.replaceChildren(icon(playing ? "pause" : "play"));
    this.playButton.title = this.playButton.ariaLabel = playing ? "Pause" : "Play";
    clearTimeout(this.timer);
    this.timer = null;
    if (playing) this.go((this.index + 1) % this.clock.length);
  }

  update(timeline, table, settled) {
    this.node.hidden = !timeline || table.clock.length < 2;
    if (this.node.hidden) return this.play(false);
    const draggedOn = this.waiting && this.index !== this.asked;
    this.clock = table.clock;
    this.slider.max = this.clock.length - 1;
    whenChanged(this.chart, [timeline.id, timeline.gaps], () => this.drawVolume(table.volume, timeline.gaps));
    if (!settled) return;
    [this.asked, this.waiting] = [timeline.index, false];
    this.go(draggedOn ? this.index : timeline.index);
    if (this.playing && !this.timer) {
      const wait = FRAME_MS - (performance.now() - this.askedAt);
      this.timer = setTimeout(() => this.play(this.index < this.clock.length - 1), wait);
    }
  }

  drawVolume(volume, gaps) {
    const width = Math.ceil(volume.length / BARS);
    const bars = Array.from({ length: Math.ceil(volume.length / width) }, (_, bar) =>
      Math.max(0, ...volume.subarray(bar * width, (bar + 1) * width)),
    );
    const top = Math.max(1, ...bars);
    this.chart.setAttribute("viewBox", `0.5 0 ${bars.length - 1} 1`);
    this.volume.setAttribute("d", `M0 1${bars.map((bar) => `V${1 - bar / top}h1`).join("")}V1z`);
    this.gaps.setAttribute("d", gaps.map((index) => `M${index / width} 0V1`).join(""));
  }
}
