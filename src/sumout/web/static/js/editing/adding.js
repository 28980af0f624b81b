// The dialog that adds a node of any kind.

import { field, fill, h, refill, select } from "../base/dom.js";
import { nodePicker } from "../base/picker.js";
import { choose, nameShown, state, titleOf } from "../base/store.js";
import { chip, hint } from "../base/widgets.js";
import { edit } from "../files/models.js";
import { centre, reveal } from "../stage/camera.js";
import { editParameters } from "./actions.js";
import { cutsField, parentCutsField } from "./bins.js";
import { FORMS, stateNoun, suitsModel } from "./kinds.js";
import { guardedDialog } from "./unapplied.js";

const nodes = () => [...state.nodes.values()];
const hasStates = (node) => node.discrete;
const isContinuous = (node) => !node.discrete && node.role === "chance";
const isTerm = (node) => !node.discrete;

/** The forms that cannot exist without a parent, and what that must be. */
const NEEDS = { gate: hasStates, binned: isContinuous, weighted_sum: isTerm };

/** A place near `at` where a new card covers no other. */
function freePlace(at, height) {
  const isFree = ([x, y]) =>
    nodes().every(
      (node) =>
        2 * Math.abs(x - node.at[0]) > node.size[0] + 240 || 2 * Math.abs(y - node.at[1]) > node.size[1] + height + 60,
    );
  for (let turn = 0; ; turn++) {
    const place = [at[0] + 5 * turn * Math.cos(turn / 2), at[1] + 5 * turn * Math.sin(turn / 2)].map(Math.round);
    if (isFree(place)) return place;
  }
}

// A part of the dialog is {element, read}, and `read` gives fields of the edit. `confirm` may first object in place.
const part = (control, key) => ({ ...control, read: () => ({ [key]: control.read() }) });

function statesPart(box, noun, advice) {
  function read() {
    const states = box.value.split(",").filter((label) => label.trim());
    if (!states.length) throw new Error(`Name at least one ${noun}`);
    return { states };
  }
  const label = `${noun === "option" ? "Options" : "States"}, with commas between them`;
  return { element: h(".stack", {}, field(label, box), advice && hint(advice)), read };
}

function parentsPart(label, allowed, first = []) {
  const chosen = new Set(first);
  const chips = h(".row.chosen-nodes");
  const toggle = (name) => {
    if (!chosen.delete(name)) chosen.add(name);
    show();
  };
  function show() {
    const one = (name) => chip("", nameShown(name), null, `Leave out ${nameShown(name)}`, () => toggle(name));
    refill(chips, [...chosen].map(one));
  }
  show();
  const picker = nodePicker(label, toggle, (node) => allowed(node) && !chosen.has(node.name));
  return { element: h(".stack", {}, chips, picker), read: () => ({ parents: [...chosen] }) };
}

function binnedParts() {
  const parent = select(
    nodes()
      .filter(isContinuous)
      .map((node) => [node.name, titleOf(node)]),
  );
  const chosen = { element: field("Continuous parent", parent), read: () => ({ parents: [parent.value] }) };
  return [chosen, part(parentCutsField("the parent"), "cuts")];
}

/** The utilities that add up to the total. */
function uncounted() {
  const named = new Set(nodes().flatMap((node) => node.parents));
  return nodes().flatMap((node) => (node.role === "utility" && !named.has(node.name) ? [node.name] : []));
}

async function formulaParts(utility) {
  const { formulaField } = await import("./formula.js");
  return [part(await formulaField(utility ? "" : "Normal(0, 1)", { utility }), "formula")];
}

function partsOf(form, box) {
  const states = (advice) => statesPart(box, stateNoun(form), advice);
  const parts = {
    bins: () => [part(cutsField("Cuts"), "cuts")],
    continuous: () => [],
    noisy_max: () => [states("From absent up to the strongest. Its grid can reverse that.")],
    gate: () => [states("First for too few active inputs, then for enough."), parentsPart("Add an input", hasStates)],
    binned: () => [states(), ...binnedParts()],
    formula: () => formulaParts(false),
    utility: () => [],
    utility_formula: () => formulaParts(true),
    weighted_sum: () => [parentsPart("Add a term", isTerm, uncounted())],
  };
  return parts[form]?.() ?? [states()];
}

export function offerNode(near = centre()) {
  const name = h("input");
  const states = h("input", { value: "no, yes" });
  const offered = Object.keys(FORMS).filter((form) => suitsModel(form) && (!NEEDS[form] || nodes().some(NEEDS[form])));
  const form = select(
    offered.map((each) => [each, FORMS[each][0]]),
    { onchange: () => (parts = show()) },
  );
  const [about, details] = [hint(), h(".kind-fields")];
  const lasting = state.model.dynamic && h("input", { type: "checkbox" });

  let onShow = [];

  async function show() {
    const { value } = form;
    fill(about, FORMS[value][1]);
    const shown = await partsOf(value, states);
    if (form.value !== value) return shown;
    onShow = shown;
    fill(details, ...shown.map((each) => each.element));
    return shown;
  }
  let parts = show();
  let next = null; // the dialog that follows

  async function submit() {
    const added = name.value.trim();
    if (!added) {
      name.focus();
      throw new Error("Give the node a name");
    }
    const shown = await parts;
    for (const { confirm } of shown) if (confirm && !(await confirm())) return false;
    const fields = Object.assign({}, ...shown.map((each) => each.read()));
    const kind = { bins: "discrete", utility_formula: "utility" }[form.value] ?? form.value;
    const at = freePlace(near, fields.states ? 36 + 20 * Math.min(fields.states.length, 24) : 128);
    await edit({ op: "add_node", name: added, kind, ...fields, at, ...(lasting?.checked && { static: true }) });
    state.editing = true;
    choose(added);
    reveal(added);
    if (kind === "gate") next = () => editParameters(state.nodes.get(added));
  }

  guardedDialog({
    title: "Add a node",
    body: [
      field("Name", name),
      h(".stack", {}, field("Kind", form), about),
      details,
      lasting && h("label.row", {}, lasting, "Static: one value for the whole sequence"),
    ],
    action: "Add",
    submit,
    isChanged: () => onShow.some((each) => each.isChanged?.()),
    onclose: () => next?.(),
  });
}
