// The side panel's editor: a node's names, states and arcs, and the ways to its parameters.

import { field, h, icon, iconButton } from "../base/dom.js";
import { capital, numberIn, parseNumber } from "../base/format.js";
import { nodePicker } from "../base/picker.js";
import { choose, nameShown, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { edit } from "../files/models.js";
import { addArc, editParameters, removeArc, removeNode } from "./actions.js";
import { stateNoun } from "./kinds.js";
import { textBox } from "./typing.js";

const PARAMETERS = {
  discrete: "CPT",
  binned: "CPT",
  gate: "gate",
  logistic: "weights",
  formula: "formula",
  utility: "utility",
};

const bins = () => import("./bins.js");

function naming(node) {
  function box(spec, label, value, body) {
    const [control, note] = textBox(spec, node, label, value ?? "", body);
    return [field(label, control), note];
  }
  return h(
    "section.editor",
    {},
    node.kind !== "decision" &&
      h(
        "button.primary",
        { onclick: () => editParameters(node) },
        icon(["formula", "gate"].includes(node.kind) ? "pencil" : "table"),
        `${node.editable ? "Edit" : "Show"} the ${PARAMETERS[node.kind] ?? "parameters"}`,
      ),
    node.editable && box("input", "Name", node.name, (name) => ({ op: "rename_node", name })),
    box("input", "Title", node.title, (title) => ({ op: "describe_node", title })),
    box("textarea", "Description", node.description, (description) => ({ op: "describe_node", description })),
  );
}

function newState(node, noun) {
  const draft = (spec, label, more) =>
    h(spec, { placeholder: label, "aria-label": label, "data-draft": "", required: true, ...more });
  const name = draft("input.grow", `A new ${noun}`);
  const cut = node.cuts && draft("input", "The value from which it holds", { placeholder: "From", size: 5 });
  async function onsubmit(event) {
    event.preventDefault();
    const typed = [name, cut].filter(Boolean).map((box) => [box, box.value]);
    const added = { op: "add_state", name: name.value, cut: cut && numberIn(cut.value) };
    form.reset();
    await edit(() => ({ ...added, node: node.name })).catch((error) => {
      for (const [box, text] of typed) box.value = text;
      throw error;
    });
  }
  const form = h("form.row", { onsubmit }, name, cut, h("button", { type: "submit" }, "Add"));
  form.addEventListener("keydown", (event) => event.key === "Escape" && form.reset());
  return form;
}

function states(node) {
  const [noun, isGate] = [stateNoun(node.kind), node.kind === "gate"];
  const section = (...parts) => h("section.editor", {}, h("h3", {}, `${capital(noun)}s`), parts);
  if (node.kind === "formula") return section(hint("They follow from the formula."));
  function row(label, i) {
    const rename = (name) => ({ op: "rename_state", state: label, name });
    const [box, note] = textBox("input.grow", node, `${capital(noun)} ${i + 1}`, label, rename);
    const remove = () => edit(() => ({ op: "remove_state", node: node.name, state: label }));
    return [h(".row", {}, box, !isGate && iconButton("close", `Remove the ${noun} ${label}`, remove)), note];
  }
  return section(
    node.cuts &&
      hint(
        node.cuts.length ? `Bins of a number, cut at ${node.cuts.join(", ")}. ` : "One bin of a number. ",
        h("button.link", { onclick: async () => (await bins()).editBins(node) }, "Edit the bins"),
      ),
    isGate && hint("It is in the second when enough of its inputs are active."),
    node.states.map(row),
    !isGate && newState(node, noun),
  );
}

/** `arc` gives the parent and the child for another node's name. */
function arcs(node, noun, names, arc, beside = () => null) {
  const row = (name) =>
    h(
      ".row",
      {},
      h("span.grow", {}, h("button.link", { onclick: () => choose(name) }, nameShown(name))),
      beside(state.nodes.get(name)),
      iconButton("close", `Remove the ${noun} ${nameShown(name)}`, () => removeArc(...arc(name))),
    );
  function mayJoin(other) {
    const [parent, child] = arc(other.name).map((name) => state.nodes.get(name));
    return other !== node && !names.includes(other.name) && (parent?.role !== "utility" || child?.role === "utility");
  }
  return [
    names.length > 0 && h("", {}, names.map(row)),
    nodePicker(`Add a ${noun}`, (name) => addArc(...arc(name)), mayJoin),
  ];
}

function parents(node) {
  const isNumber = (parent) => parent.states.every((label) => !Number.isNaN(parseNumber(label)));
  const cuts = (parent) =>
    node.kind === "binned" &&
    isNumber(parent) &&
    h(
      "button.link",
      {
        onclick: async () => (await bins()).editParentBins(node, parent),
        "aria-label": `Edit the bins of ${nameShown(parent.name)}`,
      },
      "Bins",
    );
  return h(
    "section",
    {},
    h("h3", {}, "Parents"),
    node.kind === "decision" && hint("What is known when it is taken. Earlier knowledge is remembered."),
    arcs(node, "parent", node.parents, (parent) => [parent, node.name], cuts),
  );
}

function children(node) {
  const all = [...state.nodes.values()];
  if (node.role === "utility" && !all.some((other) => other !== node && other.role === "utility")) return null;
  const names = all.filter((other) => other.parents.includes(node.name)).map((other) => other.name);
  return h(
    "section",
    {},
    h("h3", {}, "Children"),
    arcs(node, "child", names, (child) => [node.name, child]),
  );
}

export function editorSections(node) {
  const convert = async () => (await import("./converting.js")).changeKind(node);
  return [
    naming(node),
    node.editable && node.discrete && states(node),
    node.editable && parents(node),
    children(node),
    h(
      "section",
      {},
      node.editable && h("button", { onclick: convert }, "Change its kind"),
      h("button.danger", { onclick: () => removeNode(node.name) }, "Remove this node"),
    ),
  ];
}
