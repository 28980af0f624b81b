// Cuts between bins: of a node's own states, or of a continuous parent of a binned node.

import { dialog } from "../base/dialogs.js";
import { field, fill, h } from "../base/dom.js";
import { counted, cutsIn, numberIn } from "../base/format.js";
import { titleOf } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { fetched } from "./fetched.js";

/** A box for cuts, which shows the bins that they make. `read` gives them, or throws what is wrong. */
export function cutsField(label, cuts = [], whenEmpty = "") {
  const box = h("input", { value: cuts.join("  "), placeholder: "Such as 18 40 65", oninput: show });
  const bins = hint();
  function show() {
    try {
      const found = cutsIn(box.value);
      const ranges = found.map((cut, i) => (i ? `${found[i - 1]} to ${cut}` : `below ${cut}`));
      const all = [...ranges, `${found.at(-1)} and above`];
      fill(bins, found.length ? `${counted(all.length, "bin")}: ${all.join("; ")}` : whenEmpty);
    } catch (error) {
      fill(bins, h("span.fault", {}, error.message));
    }
  }
  show();
  function read() {
    const found = cutsIn(box.value);
    if (!found.length && !whenEmpty) throw new Error("Give at least one cut");
    return found.length ? found : null;
  }
  return { element: h(".stack", {}, field(`${label}, with spaces between them`, box), bins), read };
}

export const parentCutsField = (name) =>
  cutsField(`Cuts of ${name}`, [], "Without any, it is cut once, near its median.");

/** Two boxes for the ends of a range, where an empty one is no limit. */
export function rangeField(ends) {
  const boxes = ends.map((end) => h("input", { value: end ?? "", placeholder: "No limit" }));
  const read = () => boxes.map((box) => (box.value.trim() ? numberIn(box.value) : null));
  return { element: h(".pair", {}, field("Least value", boxes[0]), field("Greatest value", boxes[1])), read };
}

export async function editBins(node) {
  const [{ bounds }, apply] = await fetched("definition", node);
  const cuts = cutsField("Cuts", node.cuts ?? [], node.cuts ? "Without any, the states cease to be bins." : "");
  const range = node.kind !== "logistic" && rangeField(bounds);
  const about = node.cuts
    ? "A cut that moves leaves the probabilities as they are. A new cut halves its bin, and one that goes joins two."
    : `Its ${counted(node.states.length, "state")} need ${counted(node.states.length - 1, "cut")}.`;
  dialog({
    title: `Bins of ${titleOf(node)}`,
    body: [h("p.muted", {}, `${about} A cut belongs to the bin above it.`), cuts.element, range?.element],
    action: "Apply",
    submit: () => apply({ op: "set_cuts", cuts: cuts.read(), bounds: range ? range.read() : null }),
  });
}

export async function editParentBins(node, parent) {
  const [{ by }, apply] = await fetched("definition", node);
  if (!Object.hasOwn(by, parent.name))
    throw new Error(`${titleOf(node)} has a row for each state of ${titleOf(parent)}`);
  const cuts = cutsField("Cuts", by[parent.name]);
  const about = `The CPT of ${titleOf(node)} has a row for each bin. A cut belongs to the bin above it.`;
  dialog({
    title: `Bins of ${titleOf(parent)}`,
    body: [h("p.muted", {}, about), cuts.element],
    action: "Apply",
    submit: () => apply({ op: "set_cuts", parent: parent.name, cuts: cuts.read() }),
  });
}
