// The rule of a gate: the states in which each input is active, and how many must be.

import { dialog } from "../base/dialogs.js";
import { field, h, select } from "../base/dom.js";
import { nameShown, state, titleOf } from "../base/store.js";
import { fetched } from "./fetched.js";

function thresholdText(needed, inputs) {
  if (inputs === 1) return "its input is active";
  if (needed === 1) return "any input is active (OR)";
  return needed === inputs ? "all inputs are active (AND)" : `at least ${needed} of ${inputs} inputs are active`;
}

function input(name, active) {
  const boxes = state.nodes
    .get(name)
    .states.map((label) => h("input", { type: "checkbox", value: label, checked: active.includes(label) }));
  const element = h(
    ".gate-input",
    { role: "group", "aria-label": nameShown(name) },
    h("span", {}, nameShown(name)),
    h(
      ".row",
      {},
      boxes.map((box) => h("label.row", {}, box, box.value)),
    ),
  );
  function read() {
    const states = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!states.length) throw new Error(`Tick a state in which ${nameShown(name)} is active`);
    return [name, states];
  }
  return { element, read };
}

export async function editGate(node) {
  const [{ active, at_least }, apply] = await fetched("definition", node);
  const inputs = state.nodes.get(node.name).parents.map((name) => input(name, active[name]));
  const threshold = select(inputs.map((_, i) => [i + 1, thresholdText(i + 1, inputs.length)]));
  threshold.value = at_least;
  dialog({
    title: `The gate ${titleOf(node)}`,
    body: [
      field(`It is “${node.states[1]}” when`, threshold),
      h("p.muted", {}, "Tick the states in which each input is active. Its inputs are its parents."),
      h(
        ".gate-inputs",
        {},
        inputs.map((each) => each.element),
      ),
    ],
    action: "Apply",
    submit: () =>
      apply({
        op: "set_gate",
        active: Object.fromEntries(inputs.map((each) => each.read())),
        at_least: Number(threshold.value),
      }),
  });
}
