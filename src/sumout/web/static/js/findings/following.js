// Carrying the findings over an edit, an undo or a redo.

import { toast } from "../base/dialogs.js";
import { state } from "../base/store.js";
import { findingsText } from "./case.js";
import { currentFindings } from "./findings.js";
import { binOf, fits, renamedIn, statesIn } from "./values.js";

const MOST_SET_ASIDE = 200; // findings, as many as there are steps of undo

/** The findings for `model`, which the server has just made from the one that is shown. */
export function following({ body, model }) {
  const mayRename = !body || body.op.startsWith("rename_");
  const rename = mayRename ? renaming(state.model.nodes, model.nodes) : {};
  const nodes = new Map(model.nodes.map((node) => [node.name, node]));
  const [kept, cleared] = [[], []];
  [...currentFindings()].forEach(([name, finding], place) => {
    const old = state.nodes.get(name);
    if (old === rename.node) {
      const value = rename.state ? renamedIn(finding.value, ...rename.state) : finding.value;
      kept.push([rename.name, { ...finding, value }]);
    } else if (meansTheSame(old, nodes.get(name), finding.value)) kept.push([name, finding]);
    else cleared.push({ name, finding, place, shape: shapeOf(old) });
  });
  const aside = JSON.parse(sessionStorage.getItem(`set aside ${model.id}`)) ?? [];
  const returns = ({ name, shape }) => shapeOf(nodes.get(name)) === shape && shapeOf(state.nodes.get(name)) !== shape;
  for (const { name, finding, place } of body ? [] : aside.filter(returns)) {
    if (!kept.some(([other]) => other === name)) kept.splice(place, 0, [name, finding]);
  }
  const still = [...cleared, ...aside.filter((each) => !returns(each))].slice(0, MOST_SET_ASIDE);
  sessionStorage.setItem(`set aside ${model.id}`, JSON.stringify(still));
  tell(cleared, model.remarks ?? []);
  if (rename.node && !rename.state) renameChosen(rename);
  return new Map(kept);
}

/** The one node, or one state of a node, that has another name now. An undo does not say what it undid. */
function renaming(before, after) {
  const changed = before.length === after.length ? before.flatMap((node, at) => differing(node, after[at])) : [];
  if (changed.length !== 1) return {};
  const [[node, now]] = changed;
  if (node.name !== now.name) return { node, name: now.name };
  const states = node.states.map((label, at) => [label, now.states[at]]).filter(([from, to]) => from !== to);
  const alike = node.states.length === now.states.length && String(node.cuts) === String(now.cuts);
  return alike && states.length === 1 ? { node, name: node.name, state: states[0] } : {};
}

const differing = (node, now) => (node.name === now.name && shapeOf(node) === shapeOf(now) ? [] : [[node, now]]);

const shapeOf = (node) => JSON.stringify(node && [node.role, node.states, node.cuts]);

/** A bin that keeps its name may have other ends. */
function meansTheSame(old, node, value) {
  if (!node || !fits(node, value)) return false;
  const bin = (of, label) => String(binOf(of, of.states.indexOf(label)));
  return !(old.cuts && node.cuts) || statesIn(value).every((label) => bin(old, label) === bin(node, label));
}

function tell(cleared, remarks) {
  const findings = findingsText(cleared.map(({ name, finding }) => [name, finding]));
  const words = [findings && `Cleared ${findings}, which the model no longer has`, ...remarks].filter(Boolean);
  if (words.length) toast(words.join(". "));
}

function renameChosen({ node, name }) {
  for (const role of ["target", "other", "cursor"]) if (state[role] === node.name) state[role] = name;
  node.name = name; // for the controls that still hold the old node
}
