// Making elements. Strings only ever become text nodes, so no label can become markup.

export const byId = (id) => document.getElementById(id);

/** `h("button.quiet", {onclick, "aria-label": text}, ...children)`. A property of the element is set as one. */
export function h(spec, properties, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  fill(element, ...children);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value === undefined) continue;
    if (key === "style") for (const [name, text] of Object.entries(value)) element.style.setProperty(name, text);
    else if (key in element) element[key] = value;
    else element.setAttribute(key, value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

/**
 * Fill an element anew. If the keyboard's focus was inside, it goes to the control with the same label, or near it,
 * and a box marked `data-draft` keeps what was typed.
 */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("button, input, select, textarea")];
  const label = (control) => control.getAttribute("aria-label") ?? control.textContent;
  const active = document.activeElement;
  const place = controls().indexOf(active);
  fill(element, ...children);
  if (place < 0) return;
  const now = controls();
  const same = now.find((control) => label(control) === label(active));
  (same ?? now[Math.min(place, now.length - 1)] ?? byId("stage")).focus({ preventScroll: true });
  if (same?.hasAttribute("data-draft") && active.value) {
    same.value = active.value;
    same.dispatchEvent(new Event("input"));
  }
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const ICONS = {
  eye: "M2 12s3.6-7 10-7 10 7 10 7-3.6 7-10 7S2 12 2 12zM9 12a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  pin: "M8 3h8M9.5 3v6L6 14.5h12L14.5 9V3M12 14.5V22",
  warning: "M12 3 2 20h20zM12 10v4M12 17v.1",
  undo: "M8 5 3 10l5 5M3 10h12a5 5 0 0 1 0 10h-4",
  redo: "m16 5 5 5-5 5M21 10H9a5 5 0 0 0 0 10h4",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  close: "m6 6 12 12M18 6 6 18",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  graph: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM11 8l-5 8M13 8l5 8",
  table: "M3 5h18v14H3zM3 10h18M3 14.5h18M9 5v14",
  download: "M12 4v11M7 11l5 5 5-5M4 20h16",
  folder: "M3 5h6l2 3h10v11H3z",
  theme: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 3v18M12 8h7M12 12h9M12 16h7",
  keys: "M2 6h20v12H2zM6 10h.1M10 10h.1M14 10h.1M18 10h.1M7 14h10",
  panel: "M3 4h18v16H3zM15 4v16",
  target: "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M10 12a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  path: "M3 18a2 2 0 1 0 4 0 2 2 0 1 0-4 0M17 6a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 18h2c4 0 2-12 6-12h2",
  check: "m4 13 5 5L20 7",
  pencil: "m4 20 1-5L16 4l4 4L9 19z",
};

export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const iconButton = (name, label, onclick) =>
  h("button.quiet", { onclick, title: label, "aria-label": label }, icon(name));

/** Let a button act on each of several quick clicks. */
export const repeating = (button) => (button.toggleAttribute("data-repeats"), button);

export function field(label, control) {
  control.setAttribute("aria-label", label);
  return h("label.field", {}, h("span", {}, label), control);
}

/** A list to choose from, of [value, text] pairs. */
export const select = (options, properties) =>
  h(
    "select",
    properties,
    options.map(([value, text]) => h("option", { value }, text)),
  );

export const speak = (text) => fill(byId("spoken"), text);
