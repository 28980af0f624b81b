// The dialog in which a node's CPT or other parameters are edited as a grid.

import { field, h, select } from "../base/dom.js";
import { counted } from "../base/format.js";
import { nameShown, state, titleOf } from "../base/store.js";
import { fetched } from "./fetched.js";
import { Sheet } from "./sheet.js";
import { guardedDialog } from "./unapplied.js";

const CPT = { hint: "Each row is a distribution, and must sum to 1.", probabilities: true };

/** For each form: what its rows mean, and whether they are `byTerm`, each for one parent, and not for a combination. */
const GRIDS = {
  discrete: () => CPT,
  binned: () => CPT,
  noisy_max: () => ({
    ...CPT,
    hint: "Each row is the effect of one cause alone, and must sum to 1. The leak stands for causes outside the model.",
    byTerm: true,
  }),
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

/** The choice of a noisy-MAX node's absent state. A row that has no effect goes on having none. */
function absentField(sheet, descending) {
  const ends = [0, sheet.columns.length - 1];
  const options = ends.map((c) => [c, sheet.columns[c]]);
  let absent = ends[+descending];
  function onchange({ target }) {
    sheet.revise((row) => (row[absent] === 1 ? row.toReversed() : row));
    absent = Number(target.value);
  }
  return {
    element: field("When no cause acts, it is", select(options, { value: absent, onchange })),
    read: () => ({ descending: absent > 0 }),
    isChanged: () => absent > 0 !== descending,
  };
}

export async function editTable(node) {
  const [grid, apply] = await fetched("grid", node);
  const layout = node.editable ? GRIDS[node.kind]?.(node, grid) : undefined;
  const say = (text) => opened.say(text);
  const sheet = new Sheet(titled(grid, node, layout ?? {}), { ...layout, editable: Boolean(layout), say });
  const hasDegrees = layout && node.kind === "noisy_max" && grid.columns.length > 1;
  const absent = hasDegrees ? absentField(sheet, (await fetched("definition", node))[0].descending) : null;
  const isChanged = () => sheet.changed || absent?.isChanged();

  async function submit() {
    const wrong = [...sheet.values.keys()].filter((r) => sheet.fault(r));
    if (wrong.length) {
      sheet.focus(wrong[0], 0);
      throw new Error(`Mend ${counted(wrong.length, "marked row")} first`);
    }
    if (isChanged()) await apply({ op: "set_table", values: sheet.values, ...absent?.read() });
  }

  const tool = (text, title, act) => h("button", { title, onclick: () => (say(), act()) }, text);
  const tools = layout?.probabilities && [
    tool("Fill in the rest", "The cells that you did not type in share what is left of 1", () => sheet.complete()),
    tool("Rescale rows to 1", "Each row is divided by its sum", () => sheet.rescale()),
  ];
  const hint = layout ? `${layout.hint} You can paste from a spreadsheet.` : "This table cannot be edited here.";
  const opened = guardedDialog({
    title: `${titleOf(node)}${node.parents.length ? ", given its parents" : ""}`,
    body: [h("p.muted", {}, hint), absent?.element, sheet.element, h(".row.sheet-tools", {}, sheet.pager, tools)],
    action: layout && "Apply",
    dismiss: layout ? "Cancel" : "Close",
    submit,
    broad: true,
    isChanged,
  });
  sheet.focus(0, 0);
}
