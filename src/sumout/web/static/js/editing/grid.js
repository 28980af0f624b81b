// The dialog in which a node's CPT or other parameters are edited as a grid.

import { dialog } from "../base/dialogs.js";
import { h } from "../base/dom.js";
import { counted } from "../base/format.js";
import { nameShown, state, titleOf } from "../base/store.js";
import { fetched } from "./fetched.js";
import { Sheet } from "./sheet.js";
import { unapplied } from "./unapplied.js";

const CPT = { hint: "Each row is a distribution, and must sum to 1.", probabilities: true };

/** For each form: what its rows mean, and whether they are `byTerm`, each for one parent, and not for a combination. */
const GRIDS = {
  discrete: () => CPT,
  binned: () => CPT,
  noisy_max: () => ({ ...CPT, hint: "Each row is the effect of one cause alone, and must sum to 1.", byTerm: true }),
  continuous: () => ({
    hint: "Each row is a normal distribution, whose mean is the intercept plus each parent times its weight.",
    sdColumn: 1,
  }),
  logistic: (node) => ({
    hint: `The log odds against “${node.states[0]}” are the intercept plus the weights that apply.`,
    byTerm: true,
  }),
  utility: (node, grid) =>
    grid.columns[0] === "weight"
      ? { hint: "The utility is the sum of the terms, each times its weight.", byTerm: true }
      : { hint: node.parents.length ? "What each combination is worth." : "Give it parents to tell outcomes apart." },
};

/** With each parent as its card shows it. */
function titled(grid, node, { byTerm, sdColumn }) {
  if (byTerm) return { ...grid, rows: grid.rows.map(([parent, ...rest]) => [nameShown(parent), ...rest]) };
  const numbers = sdColumn ? node.parents.filter((name) => !state.nodes.get(name)?.discrete) : [];
  function heading(text, c) {
    const name = numbers[c - sdColumn - 1];
    const at = name === undefined ? -1 : text.lastIndexOf(name);
    return at < 0 ? text : text.slice(0, at) + nameShown(name) + text.slice(at + name.length);
  }
  return { ...grid, given: grid.given.map(nameShown), columns: grid.columns.map(heading) };
}

export async function editTable(node) {
  const [grid, apply] = await fetched("grid", node);
  const layout = node.editable ? GRIDS[node.kind]?.(node, grid) : undefined;
  const say = (text) => opened.say(text);
  const sheet = new Sheet(titled(grid, node, layout ?? {}), { ...layout, editable: Boolean(layout), say });

  async function submit() {
    const wrong = [...sheet.values.keys()].filter((r) => sheet.fault(r));
    if (wrong.length) {
      sheet.focus(wrong[0], 0);
      throw new Error(`Mend ${counted(wrong.length, "marked row")} first`);
    }
    if (sheet.changed) await apply({ op: "set_table", values: sheet.values });
  }

  const rescale = layout?.probabilities && h("button", { onclick: () => sheet.rescale() }, "Rescale rows to 1");
  const hint = layout ? `${layout.hint} You can paste from a spreadsheet.` : "This table cannot be edited here.";
  const opened = dialog({
    title: `${titleOf(node)}${node.parents.length ? ", given its parents" : ""}`,
    body: [h("p.muted", {}, hint), sheet.element, h(".row.sheet-tools", {}, sheet.pager, h(".grow"), rescale)],
    action: layout && "Apply",
    dismiss: layout ? "Cancel" : "Close",
    submit,
    broad: true,
    ...unapplied(() => sheet.changed, say),
  });
  sheet.focus(0, 0);
}
