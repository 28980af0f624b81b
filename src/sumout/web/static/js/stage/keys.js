// The keyboard. Whatever has no key here is a control in the toolbar or the side panel, which Tab reaches.

import { dialog } from "../base/dialogs.js";
import { byId, h, speak } from "../base/dom.js";
import { choose, compare, state, titleOf, update } from "../base/store.js";
import { addNode, editParameters, moveNode, removeNode } from "../editing/actions.js";
import { save } from "../files/controls.js";
import { redo, undo } from "../files/models.js";
import { momentsText } from "../findings/density.js";
import { beliefText } from "../findings/estimates.js";
import { clearFinding, clearFindings, editFinding, toggleFinding } from "../findings/findings.js";
import { centre, fit, pan, reveal, zoomBy } from "./camera.js";
import { FAR, cardOf } from "./cards.js";

const stage = byId("stage");
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const isDynamic = () => Boolean(state.model.dynamic);
const isStatic = () => !isDynamic();
const HELP = [
  ["/", "Find a node"],
  ["← ↑ → ↓", "Go to the next node"],
  ["1 … 9", "Set or clear that state"],
  ["V", "Type a value, or pick a state"],
  ["S", "Rule states out, or give a likelihood or a range", isStatic],
  ["0", "Clear the node's finding"],
  ["C", "Clear all findings", isStatic],
  ["I", "Observe or intervene", isStatic],
  [", .", "The step before, or the next", isDynamic],
  ["Enter", "Make it the target"],
  ["Shift Enter", "Compare it with the target", isStatic],
  ["Esc", "Choose nothing; back to the network"],
  ["N", "Add a node"],
  ["E", "Edit the node and its arcs"],
  ["T", "Edit its CPT or parameters"],
  ["Delete", "Remove it"],
  ["Shift ← ↑ → ↓", "Move it"],
  ["Alt ← ↑ → ↓", "Pan"],
  ["+ −", "Zoom"],
  ["F", "Fit all in view"],
  ["Ctrl Z", "Undo; with Shift, redo"],
  ["Ctrl S", "Save"],
];

export function showKeys() {
  const rows = HELP.filter(([, , applies]) => applies?.() ?? true).map(([keys, what]) => [
    h("span", {}, h("kbd", {}, keys)),
    h("span", {}, what),
  ]);
  const mouse =
    "With the pointer: drag to pan or to move a node, scroll to zoom, double-click to add or edit a node, and drag from " +
    "the ring under a node to draw an arc. Alt-click a bar to intervene, and Shift-click it to rule its state out or in.";
  dialog({ title: "Keys", body: [h(".key-list", {}, rows), h("p.muted", {}, mouse)], dismiss: "Close", broad: true });
}

const ANYWHERE = new Map(
  Object.entries({
    "/": () => document.querySelector("#toolbar input").focus(),
    "?": showKeys,
    i: () => isStatic() && update("marks", { intervening: !state.intervening }),
    c: () => isStatic() && clearFindings(),
    n: () => addNode(),
    f: () => fit(),
    "+": () => zoomBy(1.25),
    "=": () => zoomBy(1.25),
    "-": () => zoomBy(0.8),
  }),
);

const ON_NODE = new Map(
  Object.entries({
    enter: (node, event) => (event.shiftKey ? compare(node.name) : choose(node.name)),
    0: (node) => clearFinding(node.name),
    v: (node) =>
      (cardOf(node.name)?.querySelector("input") ?? inPanel(node, false, ".beliefs :is(input, button)"))?.focus(),
    s: (node) => isStatic() && editFinding(node),
    e: (node) => inPanel(node, true, "input").focus(),
    t: (node) => editParameters(node),
    delete: (node) => removeNode(node.name),
    backspace: (node) => removeNode(node.name),
  }),
);

function inPanel(node, editing, selector) {
  state.editing = editing;
  choose(node.name);
  return byId("panel").querySelector(selector);
}

/** The nearest node in a direction, or without a cursor the one nearest the middle of the view. */
function step(from, [dx, dy]) {
  const [x, y] = from?.at ?? centre();
  const distance = ({ at }) => {
    const [along, aside] = [(at[0] - x) * dx + (at[1] - y) * dy, Math.abs((at[0] - x) * dy - (at[1] - y) * dx)];
    return !from ? Math.hypot(along, aside) : along > aside / 8 ? along + aside : Infinity;
  };
  const next = [...state.nodes.values()].reduce((best, node) => (distance(node) < distance(best) ? node : best));
  if (distance(next) === Infinity) return;
  update("marks", { cursor: next.name });
  reveal(next.name, FAR);
  speak(`${titleOf(next)}. ${inWords(next)}`);
}

function inWords(node) {
  if (node.role !== "chance") return cardOf(node.name)?.querySelector(".beliefs, .expected").innerText ?? "";
  const marginal = state.beliefs?.marginals[node.name];
  if (!node.discrete) return marginal ? momentsText(marginal) : "";
  return node.states
    .map((label, i) => `${i + 1}: ${label} ${marginal ? `${beliefText(state.beliefs, node.name, label)}%` : ""}`)
    .join(", ");
}

function showCursor() {
  stage.focus();
  stage.classList.add("keyed");
}

function stageAction(event, key) {
  const node = state.nodes.get(state.cursor);
  const arrow = ARROWS[event.key];
  if (arrow && event.altKey) return () => pan(-80 * arrow[0], -80 * arrow[1]);
  if (arrow && event.shiftKey && node)
    return () =>
      moveNode(
        node,
        node.at.map((at, axis) => at + 20 * arrow[axis]),
      );
  if (arrow) return () => step(node, arrow);
  if (key === "escape") return () => choose(null);
  if (!node || event.altKey || event.repeat) return null;
  const label = /^[1-9]$/.test(key) ? node.states[key - 1] : undefined;
  if (label !== undefined) return () => toggleFinding(node.name, label);
  return ON_NODE.has(key) && (() => ON_NODE.get(key)(node, event));
}

// Ctrl Z belongs to a box only once something has been typed in it.
let typed = false;
addEventListener("focusin", () => (typed = false));
addEventListener("input", (event) => (typed = event.inputType !== undefined));

function actionOf(event) {
  const key = event.key.toLowerCase();
  const typing = event.target.closest("input, textarea, select");
  if (event.ctrlKey || event.metaKey) {
    if (key === "s") return save;
    return !(typing && typed) && (key === "y" || key === "z") && (key === "y" || event.shiftKey ? redo : undo);
  }
  if (event.target === stage || event.target === document.body) {
    const action = stageAction(event, key);
    return action ? () => (showCursor(), action()) : !event.altKey && ANYWHERE.get(key);
  }
  if (key === "escape") return () => stage.focus();
  return !typing && !event.altKey && ANYWHERE.get(key);
}

addEventListener("keydown", (event) => {
  if (!state.model || !event.key || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
