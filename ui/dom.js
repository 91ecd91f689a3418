// Builds elements. Text is always added as text, never parsed as markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "text"]);

export function element(tag, properties = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const ICONS = {
  rectangle: "M3 5h14v10H3z",
  polygon: "M10 3l7 5-3 9H5L3 7z",
  undo: "M7 4L3 8l4 4M3 8h9a4 4 0 010 8H8",
  plus: "M10 4v12M4 10h12",
  minus: "M4 10h12",
  fit: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4",
  link: "M8 12l4-4M9 6l1.5-1.5a3.5 3.5 0 015 5L14 11M11 14l-1.5 1.5a3.5 3.5 0 01-5-5L6 9",
  back: "M12 5l-5 5 5 5",
  forward: "M8 5l5 5-5 5",
  play: "M6 4l10 6-10 6z",
  pause: "M7 4v12M13 4v12",
};

export const icon = (name) => element("svg", { viewBox: "0 0 20 20", class: "vg-icon" }, element("path", { d: ICONS[name] }));

export const button = (label, onclick, ...content) =>
  element("button", { type: "button", "aria-label": label, title: label, onclick }, ...content);

/** Runs `render` only when `value` differs from the last one given for this node, and says whether it did. */
export function whenChanged(node, value, render) {
  const text = JSON.stringify(value);
  if (node.shown === text) return false;
  node.shown = text;
  render();
  return true;
}
