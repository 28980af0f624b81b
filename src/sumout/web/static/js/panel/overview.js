// The side panel while no node is chosen: the model at a glance.

import { accuracyView } from "../answers/accuracy.js";
import { movedView } from "../answers/moved.js";
import { h } from "../base/dom.js";
import { state } from "../base/store.js";
import { joined } from "../base/views.js";
import { fact, firstSteps, hint } from "../base/widgets.js";
import { strategyView } from "../decisions/strategy.js";
import { logView } from "../dynamic/log.js";
import { scenariosView } from "../findings/scenarios.js";

const STEPS = [
  ["eye", "Enter a finding", "Click a bar, or type a value. A tick marks where each bar stood before."],
  ["target", "Ask why", "Click a node's name to see what moved it, and what to check next."],
  ["path", "Compare two nodes", "Shift-click a second node to see its effect, and whether the two are independent."],
  ["pencil", "Change the model", "Double-click a node to edit it, or an empty place to add one."],
];

function summaryView() {
  const { model } = state;
  const count = (n, noun) => fact(n.toLocaleString("en"), n === 1 ? noun : `${noun}s`);
  const arcs = model.dynamic?.arcs ?? model.nodes.reduce((sum, node) => sum + node.parents.length, 0);
  const element = h(
    "section",
    {},
    h("h2", {}, model.title && model.title !== "unknown" ? model.title : model.name),
    model.description && h("p.muted", {}, model.description),
    h(".facts", {}, count(model.variables, "variable"), count(arcs, "arc"), count(model.parameters, "parameter")),
  );
  return { element };
}

function notesView() {
  const notes = state.model.notices.map((text) => hint(text));
  return notes.length > 0 && { element: h("section", {}, h("h3", {}, "Notes"), notes) };
}

function stepsView() {
  const element = h("section", {}, firstSteps(STEPS));
  return { element, paint: () => (element.hidden = state.findings.size > 0) };
}

export function overview() {
  if (state.model.dynamic) return joined(summaryView(), logView(), notesView());
  return joined(summaryView(), strategyView(), accuracyView(), movedView(), scenariosView(), notesView(), stepsView());
}
