// The side panel: the model at a glance, or the target with its analysis or its editor.

import { analysisView } from "../answers/analysis.js";
import { intervalsView } from "../answers/intervals.js";
import { byId, h, iconButton, refill } from "../base/dom.js";
import { counted } from "../base/format.js";
import { choose, on, state, titleOf, update } from "../base/store.js";
import { joined } from "../base/views.js";
import { faceView } from "../decisions/faces.js";
import { decisionSections } from "../decisions/sections.js";
import { sliceSection, timelineView } from "../dynamic/timeline.js";
import { editorSections } from "../editing/editor.js";
import { KINDS, stateNoun } from "../editing/kinds.js";
import { beliefsView, markFinding } from "../findings/beliefs.js";
import { overview } from "./overview.js";

const panel = byId("panel");
let view = null; // {key, paint, stop}

function heading(node) {
  const tab = (text, editing) =>
    h("button", { "aria-pressed": state.editing === editing, onclick: () => update("choice", { editing }) }, text);
  const facts = [
    node.title && node.name,
    KINDS[node.kind] ?? node.kind,
    node.states.length && counted(node.states.length, stateNoun(node.kind)),
    counted(node.parents.length, "parent"),
  ];
  return [
    h(
      ".row",
      {},
      h(".grow", {}, h("h2", {}, titleOf(node)), h("p.hint", {}, facts.filter(Boolean).join(" · "))),
      iconButton("close", "Choose nothing (Esc)", () => choose(null)),
    ),
    h(".segments", {}, tab("Explain", false), tab("Edit", true)),
  ];
}

function explaining(node) {
  const intervals = intervalsView(node);
  const beliefs = faceView(node) ?? beliefsView(node, { onTrack: intervals?.onTrack });
  const analysis = timelineView(node) ?? analysisView(node);
  const about = analysis.states && h("label.row", {}, h("span.hint", {}, "Explain"), analysis.states);
  function paint() {
    markFinding(beliefs.element, node.name);
    beliefs.paint();
  }
  const description = node.description && h("p.muted", {}, node.description);
  const first = h("section", {}, heading(node), description, beliefs.element, intervals?.element, about);
  return joined(
    { element: first, paint },
    intervals && { ...intervals, element: [] },
    decisionSections(node),
    analysis,
  );
}

// Leaving a box by pressing a button sends an edit. Drawing the panel anew before the release would lose the click.
let pressed = false;
let due = false;
panel.addEventListener("pointerdown", () => (pressed = state.editing));
for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(type, () => {
    pressed = false;
    setTimeout(() => due && render());
  });
}

function render() {
  due = pressed;
  if (due) return;
  const node = state.nodes.get(state.target);
  const key = JSON.stringify([state.model?.id, state.target, state.other, state.editing]);
  view?.stop?.();
  if (!state.model) return (view = null);
  const scroll = view?.key === key ? panel.scrollTop : 0;
  view = {
    key,
    ...(!node
      ? overview()
      : state.editing
        ? { element: [h("section", {}, heading(node)), sliceSection(node), editorSections(node)] }
        : explaining(node)),
  };
  view.paint?.();
  refill(panel, view.element);
  if (node) panel.hidden = false;
  panel.scrollTop = scroll;
}

on("model choice", render);
on("beliefs", () => view?.paint?.());
