// The form for a finding that is not one value: a set of states, a likelihood, or a range.

import { dialog } from "../base/dialogs.js";
import { field, fill, h, select } from "../base/dom.js";
import { numberIn } from "../base/format.js";
import { state, titleOf } from "../base/store.js";
import { setFinding } from "./findings.js";
import { rangeOf, typedEnd } from "./ranges.js";
import { allowing, isMeasured, isPartial, kindOf, weightsOf } from "./values.js";

/** Each part gives its element, and `read`, which gives the finding's value, or null for none, or throws advice. */
function setPart(node, value) {
  const weights = value === undefined ? [] : weightsOf(node, value);
  const boxes = node.states.map((_, at) => h("input", { type: "checkbox", checked: weights[at] !== 0 }));
  const every = (text, checked) =>
    h("button.link", { onclick: () => boxes.forEach((box) => (box.checked = checked)) }, text);
  const rows = node.states.map((label, at) => h("label.row", {}, boxes[at], h("span.grow", {}, label)));
  function read() {
    const allowed = node.states.filter((_, at) => boxes[at].checked);
    if (!allowed.length) throw new Error("Leave at least one state possible");
    return allowing(node, allowed);
  }
  const advice = h("p.muted", {}, "Tick the states that are still possible. A Shift-click on a bar does the same.");
  return { element: [advice, h(".choices", {}, rows), h(".row", {}, every("All", true), every("None", false))], read };
}

function likelihoodPart(node, value) {
  const given = kindOf(value) === "likelihood" ? node.states.map((label) => value[label]) : [];
  const boxes = node.states.map((label, at) =>
    h("input.number", { value: given[at] ?? 1, inputMode: "decimal", "aria-label": `Likelihood of ${label}` }),
  );
  const rows = node.states.map((label, at) => h("label.row", {}, h("span.grow", {}, label), boxes[at]));
  function read() {
    const weights = node.states.map((label, at) => {
      const advice = `The likelihood of ${label} must be a number, 0 or more`;
      const weight = numberIn(boxes[at].value, advice);
      if (weight < 0) throw new Error(advice);
      return [label, weight];
    });
    if (weights.every(([, weight]) => weight === 0)) throw new Error("Give at least one state a likelihood above 0");
    return Object.fromEntries(weights);
  }
  const advice =
    "How likely is what you saw, under each state? Only the ratios count: 3 against 1 triples the odds. " +
    "These are not the probabilities that the bars will show.";
  return { element: [h("p.muted", {}, advice), h(".choices", {}, rows)], read };
}

function rangePart(node, value) {
  const given = kindOf(value) === "range" ? value.between : [null, null];
  const texts = given.map((end, at) => (end === null ? "" : String(typedEnd(end, at ? -1 : 1)[0])));
  const cuts = node.cuts && [["", "No limit"], ...node.cuts.map((cut) => [cut, String(cut)])];
  const boxes = texts.map((text) =>
    cuts ? select(cuts, { value: text }) : h("input", { value: text, placeholder: "No limit" }),
  );
  const end = ({ value: text }, at) =>
    text === texts[at] ? given[at] : !text.trim() ? null : cuts ? +text : numberIn(text);
  const advice = node.cuts ? "The value lies between these ends of its bins." : "The value lies between these ends.";
  return {
    element: [h("p.muted", {}, advice), h(".pair", {}, field("From", boxes[0]), field("To", boxes[1]))],
    read: () => rangeOf(node, ...boxes.map(end)),
  };
}

export function findingForm(node) {
  const finding = state.findings.get(node.name);
  const value = finding?.set ? undefined : finding?.value;
  const parts = [
    node.discrete && { kind: "set", text: "Possible states", ...setPart(node, value) },
    node.discrete && { kind: "likelihood", text: "Likelihood", ...likelihoodPart(node, value) },
    isMeasured(node) && { kind: "range", text: "Range", ...rangePart(node, value) },
  ].filter(Boolean);
  const tabs = parts.map((part) => h("button", { onclick: () => show(part) }, part.text));
  const content = h(".stack.finding-form");
  let shown;

  function show(part) {
    shown = part;
    tabs.forEach((tab, at) => (tab.ariaPressed = String(parts[at] === part)));
    fill(content, part.element);
  }

  const usual = node.states.length === 2 ? "likelihood" : parts[0].kind; // to rule out one of two is a plain finding
  const wanted = isPartial(value) ? kindOf(value) : usual;
  show(parts.find((part) => part.kind === wanted) ?? parts[0]);
  dialog({
    title: `What is known of ${titleOf(node)}`,
    body: [parts.length > 1 && h(".segments", {}, tabs), content],
    action: "Observe",
    submit: () => void setFinding(node.name, shown.read(), false),
  });
  content.querySelector("input, select").focus();
}
