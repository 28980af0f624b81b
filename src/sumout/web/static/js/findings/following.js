// Carrying the findings over an edit, an undo or a redo.

import { toast } from "../base/dialogs.js";
import { state } from "../base/store.js";
import { findingsText } from "./case.js";
import { currentFindings } from "./findings.js";
import { binOf, fits, renamedIn, statesIn } from "./values.js";

const MOST_SET_ASIDE = 200; // findings, as many as there are steps of undo

/** The findings for `model`, which the server has just made from the one that is shown. `body` is that of an edit. */
export function following({ body, model }) {
  const nodes = new Map(model.nodes.map((node) => [node.name, node]));
  const renames = new Map(!body || body.op.startsWith("rename_") ? renamesIn(nodes) : []);
  const [kept, cleared] = [[], []];
  [...(model.dynamic ? [] : currentFindings())].forEach(([name, finding], place) => {
    const [old, rename] = [state.nodes.get(name), renames.get(name)];
    if (rename?.state) kept.push([name, { ...finding, value: renamedIn(finding.value, ...rename.state) }]);
    else if (rename) kept.push([rename.name, finding]);
    else if (meansTheSame(old, nodes.get(name), finding.value)) kept.push([name, finding]);
    else cleared.push({ name, finding, place, shape: shapeOf(old) });
  });
  const returning = setAside(cleared, nodes);
  for (const { name, finding, place } of body ? [] : returning) {
    if (!kept.some(([other]) => other === name)) kept.splice(place, 0, [name, finding]);
  }
  tell(cleared, model.remarks ?? []);
  for (const [old, { name }] of renames) if (name) renameChosen(old, name);
  return new Map(kept);
}

/** By a node's old name, its new `name`, or its `state` as [old, new]. An undo does not say what it undid. */
function* renamesIn(nodes) {
  if (nodes.size !== state.nodes.size) return;
  const after = [...nodes.values()];
  for (const [at, old] of [...state.nodes.values()].entries()) {
    const node = nodes.get(old.name);
    if (!node) yield [old.name, { name: after[at].name }];
    else if (node.states.length === old.states.length && String(node.cuts) === String(old.cuts)) {
      const changed = old.states.map((label, i) => [label, node.states[i]]).filter(([from, to]) => from !== to);
      if (changed.length === 1) yield [old.name, { state: changed[0] }];
    }
  }
}

/** Keep findings for the undo that brings back their node as it was, and give up those whose node is back. */
function setAside(cleared, nodes) {
  const key = `set aside ${state.model.id}`;
  const aside = JSON.parse(sessionStorage.getItem(key)) ?? [];
  const isBack = ({ name, shape }) => shapeOf(nodes.get(name)) === shape && shapeOf(state.nodes.get(name)) !== shape;
  const still = [...cleared, ...aside.filter((each) => !isBack(each))];
  sessionStorage.setItem(key, JSON.stringify(still.slice(0, MOST_SET_ASIDE)));
  return aside.filter(isBack);
}

const shapeOf = (node) => JSON.stringify(node && [node.role, node.states, node.cuts]);

/** A bin that keeps its name may have other ends. */
function meansTheSame(old, node, value) {
  if (!node || !fits(node, value)) return false;
  const bin = (of, label) => String(binOf(of, of.states.indexOf(label)));
  return !(old.cuts && node.cuts) || statesIn(value).every((label) => bin(old, label) === bin(node, label));
}

function tell(cleared, remarks) {
  const findings = findingsText(cleared.map(({ name, finding }) => [name, finding]));
  const words = [findings && `Cleared ${findings}, which no longer fits the model`, ...remarks].filter(Boolean);
  if (words.length) toast(words.join(". "));
}

function renameChosen(old, name) {
  for (const role of ["target", "other", "cursor"]) if (state[role] === old) state[role] = name;
  state.nodes.get(old).name = name; // for the controls that still hold the old node
}
