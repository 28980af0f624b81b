// Editing the structure: nodes, their states and their arcs.

import { dialog, toast } from "../base/dialogs.js";
import { field, h, icon, iconButton, select } from "../base/dom.js";
import { NUMBER_ADVICE, parseNumber } from "../base/format.js";
import { nodePicker } from "../base/picker.js";
import { choose, state, update } from "../base/store.js";
import { edit } from "../files/models.js";
import { centre, reveal } from "../stage/camera.js";
import { editTable } from "./grid.js";

/** A place near `at` where a new card covers no other. */
function freePlace(at, height) {
  const isFree = ([x, y]) =>
    [...state.nodes.values()].every(
      (node) =>
        2 * Math.abs(x - node.at[0]) > node.size[0] + 240 || 2 * Math.abs(y - node.at[1]) > node.size[1] + height + 60,
    );
  for (let turn = 0; ; turn++) {
    const place = [at[0] + 5 * turn * Math.cos(turn / 2), at[1] + 5 * turn * Math.sin(turn / 2)].map(Math.round);
    if (isFree(place)) return place;
  }
}

export function addNode(near = centre()) {
  const name = h("input", { required: true });
  const states = h("input", { value: "no, yes" });
  const listed = field("States, with commas between them", states);
  const kinds = [
    ["discrete", "Discrete: one of several states"],
    ["continuous", "Continuous: a number"],
  ];
  const kind = select(kinds, { onchange: () => (listed.hidden = kind.value === "continuous") });
  async function submit() {
    const labels = listed.hidden ? null : states.value.split(",").filter((label) => label.trim());
    if (labels?.length === 0) throw new Error("Name at least one state");
    const added = name.value.trim();
    if (!added) throw new Error("Give the node a name");
    await edit({
      op: "add_node",
      name: added,
      states: labels,
      at: freePlace(near, labels ? 36 + 20 * Math.min(labels.length, 24) : 128),
    });
    state.editing = true;
    choose(added);
    reveal(added);
  }
  dialog({
    title: "Add a node",
    body: [field("Name", name), field("Kind", kind), listed],
    action: "Add",
    submit,
  });
}

export async function removeNode(name) {
  await edit({ op: "remove_node", node: name });
  toast(`Removed ${name}. Undo brings it back.`);
}

/** The card moves at once, and goes `back` if the server refuses. */
export async function moveNode(node, at, back = node.at) {
  node.at = at;
  update("marks");
  try {
    await edit({ op: "move", node: node.name, at });
  } catch (error) {
    node.at = back;
    update("marks");
    throw error;
  }
}

// An edit draws the panel anew. Text that is being typed in another box meanwhile goes on in that box's successor.
let typing = null;
addEventListener("beforeunload", (event) => {
  if (typing?.box.isConnected && typing.box.value !== typing.sent) event.preventDefault();
});

/** A box whose text is sent, as the edit that `body` makes of it, on Enter or on leaving it. */
function textBox(spec, node, label, value, body) {
  const box = h(spec, { value, "aria-label": label, onblur: send, onfocus: () => (typing = own) });
  const own = { node, label, box, sent: value, replaced: false };
  if (typing?.box === document.activeElement && typing.node.name === node.name && typing.label === label) {
    if (typing.box.value !== typing.sent) box.value = typing.box.value;
    typing.replaced = true;
  }
  async function send() {
    const text = box.value;
    if (own.replaced || text === own.sent) return;
    own.sent = text;
    await edit(() => ({ node: node.name, ...body(text) })).catch((error) => {
      box.ariaInvalid = "true";
      throw error;
    });
  }
  if (spec !== "textarea") box.addEventListener("keydown", (event) => event.key === "Enter" && send());
  return box;
}

function naming(node) {
  const box = (spec, label, value, body) => field(label, textBox(spec, node, label, value ?? "", body));
  return h(
    "section",
    {},
    h(
      "button.primary",
      { onclick: () => editTable(node) },
      icon("table"),
      `${node.editable ? "Edit" : "Show"} the ${node.kind === "discrete" ? "CPT" : "parameters"}`,
    ),
    node.editable && box("input", "Name", node.name, (name) => ({ op: "rename_node", name })),
    box("input", "Title", node.title, (title) => ({ op: "describe_node", title })),
    box("textarea", "Description", node.description, (description) => ({ op: "describe_node", description })),
  );
}

function states(node) {
  const row = (label, i) =>
    h(
      ".row",
      {},
      textBox("input.grow", node, `State ${i + 1}`, label, (name) => ({ op: "rename_state", state: label, name })),
      iconButton("close", `Remove the state ${label}`, () =>
        edit(() => ({ op: "remove_state", node: node.name, state: label })),
      ),
    );
  const name = h("input.grow", {
    placeholder: "A new state",
    "aria-label": "A new state",
    "data-draft": "",
    required: true,
  });
  const cut =
    node.cuts &&
    h("input", { placeholder: "From", "aria-label": "The value from which it holds", size: 5, required: true });
  async function onsubmit(event) {
    event.preventDefault();
    if (cut && Number.isNaN(parseNumber(cut.value))) throw new Error(NUMBER_ADVICE);
    const added = { op: "add_state", name: name.value, cut: cut && parseNumber(cut.value) };
    name.value = "";
    await edit(() => ({ ...added, node: node.name })).catch((error) => {
      name.value = added.name;
      throw error;
    });
  }
  return h(
    "section",
    {},
    h("h3", {}, "States"),
    node.cuts?.length > 0 && h("p.hint", {}, `Bins of a number, cut at ${node.cuts.join(", ")}`),
    node.states.map(row),
    h("form.row", { onsubmit }, name, cut, h("button", { type: "submit" }, "Add")),
  );
}

function arcs(node, title, noun, names, arc) {
  const row = (name) =>
    h(
      ".row",
      {},
      h("span.grow", {}, h("button.link", { onclick: () => choose(name) }, name)),
      iconButton("close", `Remove the ${noun} ${name}`, () => edit({ op: "remove_arc", ...arc(name) })),
    );
  const adding = nodePicker(
    `Add a ${noun}`,
    (name) => edit({ op: "add_arc", ...arc(name) }),
    (other) => other !== node && !names.includes(other.name),
  );
  return h("section", {}, h("h3", {}, title), names.length > 0 && h("", {}, names.map(row)), adding);
}

export function editorSections(node) {
  const children = [...state.nodes.values()]
    .filter((other) => other.parents.includes(node.name))
    .map((other) => other.name);
  return [
    naming(node),
    node.editable && node.discrete && states(node),
    node.editable && arcs(node, "Parents", "parent", node.parents, (parent) => ({ parent, child: node.name })),
    arcs(node, "Children", "child", children, (child) => ({ parent: node.name, child })),
    h("section", {}, h("button.danger", { onclick: () => removeNode(node.name) }, "Remove this node")),
  ];
}
