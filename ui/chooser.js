// A pane's choice of view: a button for each of the first group, and the other groups under "More".

import { element, whenChanged } from "./dom.js";

export class Chooser {
  constructor(label, choose) {
    this.choose = (key) => {
      this.mark(key);
      choose(key);
    };
    this.menu = element("select", {
      "aria-label": "More views",
      onchange: () => this.choose(this.menu.value),
      onkeydown: (event) => event.stopPropagation(), // the arrow keys would also pan the map
    });
    this.title = element("span");
    this.more = element("div", { class: "vg-more" }, this.title, this.menu);
    this.node = element("div", { class: "vg-chooser", role: "group", "aria-label": label });
  }

  offer(choices) {
    whenChanged(this.node, choices, () => {
      const [[, first] = ["", {}], ...others] = Object.entries(choices);
      this.buttons = Object.entries(first).map(([value, title]) =>
        element("button", { type: "button", value, onclick: () => this.choose(value) }, title),
      );
      const options = (views) => Object.entries(views).map(([value, title]) => element("option", { value }, title));
      this.menu.replaceChildren(...others.map(([label, views]) => element("optgroup", { label }, ...options(views))));
      this.node.replaceChildren(...this.buttons, this.menu.length ? this.more : "");
      this.node.hidden = this.buttons.length + this.menu.length < 2;
    });
  }

  mark(key) {
    for (const button of this.buttons) button.ariaPressed = button.value === key;
    this.menu.value = key;
    const [chosen] = this.menu.selectedOptions;
    this.title.textContent = this.more.title = chosen?.text ?? "More";
    this.more.classList.toggle("vg-on", Boolean(chosen));
  }
}
