// Turning a node into another kind, by choice or so that it can take a continuous parent.

import { dialog } from "../base/dialogs.js";
import { h } from "../base/dom.js";
import { state, titleOf } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { edit } from "../files/models.js";
import { editBins, parentCutsField } from "./bins.js";
import { fetched } from "./fetched.js";
import { editFormula } from "./formula.js";
import { FORMS, suitsModel } from "./kinds.js";

const OUTCOMES = {
  discrete: "A full CPT with the same probabilities.",
  bins: "The same states, as ranges of a number. You give the cuts next.",
  noisy_max: "Each cause keeps the effect that it has alone. Beliefs may change.",
  gate: "The rule nearest to its CPT, with no uncertainty. Beliefs may change.",
  logistic: "The weights nearest to its CPT. Beliefs may change.",
  continuous: "The same distribution, as an intercept, an sd and weights.",
  formula: "You write it next, starting from one that says the same if there is a short one.",
  decision: "Its states become options, and its probabilities go.",
  utility: "The same values, with a row for each combination of its parents' states.",
  weighted_sum: "Each parent gets the weight 1, and its present values go.",
};

/** One radio button for each [value, name, explanation]. */
function choice(label, options, onchange) {
  const option = ([value, name, about], i) =>
    h(
      "label.kind-option",
      {},
      h("input", { type: "radio", name: "form", value, checked: i === 0, "aria-label": name }),
      h("strong", {}, name),
      h("span.muted", {}, about),
    );
  const element = h(".stack", { role: "radiogroup", "aria-label": label, onchange }, options.map(option));
  return { element, read: () => element.querySelector(":checked").value };
}

export async function changeKind(node) {
  const [{ conversions }, apply] = await fetched("definition", node);
  const mayBeBins = ["discrete", "binned", "logistic"].includes(node.kind) && !node.cuts && node.states.length > 1;
  const forms = Object.keys(OUTCOMES).filter((form) => (form === "bins" ? mayBeBins : conversions.includes(form)));
  const outcome = (form) =>
    node.kind === "decision" && form !== "formula" ? `${FORMS[form][1]} It ceases to be chosen.` : OUTCOMES[form];
  const name = (form) => FORMS[form === "formula" && node.role === "utility" ? "utility_formula" : form][0];
  const offered = forms.filter(suitsModel).map((form) => [form, name(form), outcome(form)]);
  if (!offered.length) throw new Error(`${titleOf(node)} suits no other kind. Add a new node in its place`);
  const chosen = choice("The new kind", offered);
  const hasNumbers = node.discrete && node.parents.some((name) => !state.nodes.get(name).discrete);
  let next = null; // the dialog that follows
  function submit() {
    const kind = chosen.read();
    if (kind === "formula" || kind === "bins") next = kind === "bins" ? editBins : editFormula;
    else return apply({ op: "convert", kind });
  }
  dialog({
    title: `Turn ${titleOf(node)} into`,
    body: [chosen.element, hasNumbers && hint("For a plain CPT, first remove the arcs from its continuous parents.")],
    action: "Change",
    submit,
    onclose: () => next?.(node),
  });
}

export function takeContinuous(parent, child) {
  const [from, to] = [parent, child].map(titleOf);
  const cuts = parentCutsField(from);
  const byBins = `${to} gets a CPT with a row for each range of ${from}. No belief changes yet.`;
  const options = [
    ["binned", "By bins", byBins],
    ["logistic", "As a logistic node", `The log odds of ${to} rise or fall with ${from}. ${OUTCOMES.logistic}`],
  ];
  const chosen = choice("How it takes the parent", options, () => (cuts.element.hidden = chosen.read() !== "binned"));
  const question = [
    h("p.muted", {}, `${from} is a number, and ${to} has states. How should it take the number?`),
    chosen.element,
  ];
  function submit() {
    const kind = chosen.read();
    const arc = { op: "add_arc", parent: parent.name, child: child.name };
    return edit({ ...arc, kind, cuts: kind === "binned" ? cuts.read() : null });
  }
  dialog({
    title: `An arc from ${from} to ${to}`,
    body: [child.kind === "binned" ? h("p.muted", {}, byBins) : question, cuts.element],
    action: "Add the arc",
    submit,
  });
}
