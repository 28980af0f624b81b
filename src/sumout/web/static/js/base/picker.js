// A box in which a node is found by typing part of its name or title.

import { fill, h } from "./dom.js";
import { state, titleOf } from "./store.js";

const MOST = 40;
let pickers = 0;

export function nodePicker(label, onpick, allowed = () => true) {
  const id = `picker-${++pickers}`;
  const list = h("ul", {
    id,
    role: "listbox",
    hidden: true,
    tabIndex: -1,
    onmousedown: (event) => event.preventDefault(),
  });
  const input = h("input", {
    placeholder: label,
    autocomplete: "off",
    role: "combobox",
    "data-draft": "",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": false,
    oninput: search,
    onclick: search,
    onblur: close,
    onkeydown,
  });
  let found = [];
  let at = 0;

  function search() {
    const text = input.value.trim().toLowerCase();
    const closeness = (label) => (label.toLowerCase() === text ? 0 : label.toLowerCase().startsWith(text) ? 1 : 2);
    const rank = (node) => Math.min(closeness(node.name), closeness(titleOf(node)));
    const fits = (node) => allowed(node) && `${node.name}\n${node.title ?? ""}`.toLowerCase().includes(text);
    found = [...state.nodes.values()]
      .filter(fits)
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MOST);
    const option = (node, i) =>
      h(
        "li",
        { id: `${id}-${i}`, role: "option", onclick: () => pick(node) },
        titleOf(node),
        titleOf(node) !== node.name && h("span.muted", {}, ` ${node.name}`),
      );
    fill(list, found.length ? found.map(option) : h("li.muted", {}, "No node fits"));
    list.hidden = false;
    input.ariaExpanded = "true";
    mark(0);
  }

  function mark(place) {
    if (!found.length) return;
    at = (place + found.length) % found.length;
    [...list.children].forEach((item, i) => (item.ariaSelected = String(i === at)));
    input.setAttribute("aria-activedescendant", `${id}-${at}`);
    list.children[at].scrollIntoView({ block: "nearest" });
  }

  function close() {
    list.hidden = true;
    input.ariaExpanded = "false";
  }

  function reset() {
    input.value = "";
    close();
  }

  function pick(node) {
    reset();
    onpick(node.name);
  }

  function onkeydown(event) {
    if (event.key === "ArrowDown") list.hidden ? search() : mark(at + 1);
    else if (list.hidden) return;
    else if (event.key === "ArrowUp") mark(at - 1);
    else if (event.key === "Enter") found.length && pick(found[at]);
    else if (event.key === "Escape") reset();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return h(".picker", {}, input, list);
}
