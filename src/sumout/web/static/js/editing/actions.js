// What can be done to a node or an arc, from the stage, the keyboard or the side panel.

import { toast } from "../base/dialogs.js";
import { nameShown, state, titleOf, update } from "../base/store.js";
import { edit } from "../files/models.js";
import { fetched } from "./fetched.js";

export const addNode = async (near) => (await import("./adding.js")).offerNode(near);

export async function removeNode(name) {
  const shown = nameShown(name);
  await edit({ op: "remove_node", node: name });
  toast(`Removed ${shown}. Undo brings it back.`);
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

const writeFormula = async (node, options) => (await import("./formula.js")).editFormula(node, options);

/** An arc that the child cannot take or lose as it stands leads on to the dialog in which it can. */
async function changeArc(op, parent, child) {
  try {
    await edit(() => ({ op, parent: parent.name, child: child.name }));
  } catch (error) {
    const needs = (option) => error.remedies?.some((remedy) => remedy.option === option);
    if (needs("kind")) return (await import("./converting.js")).takeContinuous(parent, child);
    if (needs("formula")) return writeFormula(child, { why: error.message, adding: op === "add_arc" && parent.name });
    throw error;
  }
  if (op === "add_arc" && state.nodes.get(child.name)?.kind === "gate") await sayWhenActive(parent, child);
}

/** The input of a gate counts at once, in states that the server had to choose. */
async function sayWhenActive(input, gate) {
  const [{ active }] = await fetched("definition", gate);
  const states = active[input.name]?.join("” or “"); // the arc may be undone already
  if (states) toast(`${titleOf(input)} is active when it is “${states}”. Edit the gate to change that.`);
}

export const addArc = (parent, child) => changeArc("add_arc", state.nodes.get(parent), state.nodes.get(child));

export const removeArc = (parent, child) => changeArc("remove_arc", state.nodes.get(parent), state.nodes.get(child));

/** Open the editor that suits the node. */
export async function editParameters(node) {
  if (node.kind === "decision") return toast("A decision has options and no parameters. Its policy is worked out.");
  if (node.kind === "gate") return (await import("./gate.js")).editGate(node);
  const form = node.kind === "utility" ? (await fetched("definition", node))[0].form : node.kind;
  return form === "formula" ? writeFormula(node) : (await import("./grid.js")).editTable(node);
}
