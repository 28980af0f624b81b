// The first rows of a table, under a head that says how each column is read, and can change that.

import { h } from "../base/dom.js";
import { capital, counted, cutsIn, figure } from "../base/format.js";
import { entry, toggled, without } from "./choices.js";
import { box, listOf } from "./controls.js";
import { variables } from "./uses.js";

export const SHOWN_COLUMNS = 60;

const KINDS = [
  ["discrete", "States"],
  ["continuous", "Number"],
  ["log", "Number, log scale"],
  ["binned", "Bins"],
  ["cuts", "Bins at my cuts"],
  ["pooled", "Codes, pooled"],
  ["date", "Month and weekday"],
  ["text", "Text as typed"],
];

function setKind(choices, { name }, kind) {
  const others = without(choices.get("kinds"), name);
  const isKind = kind && !["text", "ignore"].includes(kind);
  choices.set("kinds", isKind ? { ...others, [name]: kind === "cuts" ? [] : kind } : others);
  for (const option of ["text", "ignore"]) choices.set(option, toggled(choices.get(option), name, kind === option));
}

function cutsBox(choices, column, cuts) {
  const commit = (text) => {
    try {
      setKind(choices, column, cutsIn(text));
    } catch (error) {
      return error.message;
    }
  };
  return box(cuts.join(" "), commit, { placeholder: "Such as 18 65", "aria-label": `Cuts of ${column.name}` });
}

function kindControls(choices, column, place) {
  const { name, header } = column;
  const said =
    ["ignore", "text"].find((option) => choices.get(option)?.includes(name)) ?? entry(choices.get("kinds"), name);
  const told = column.left_out ? "Left out" : KINDS.find(([kind]) => kind === column.kind)?.[1];
  const automatic = [undefined, !said && told ? `${told} (auto)` : "Automatic"];
  const options = [automatic, ...(choices.takes("kinds") ? KINDS : []), ["ignore", "Leave out"]];
  const rename = (text) => {
    const isTaken = choices.columns.some((other) => other !== column && other.name === text);
    return isTaken ? "Another column has this name" : choices.rename(place, text || header);
  };
  return [
    box(name, rename, { className: "column-name", maxLength: 500, "aria-label": `Name of column ${place + 1}` }),
    listOf(options, Array.isArray(said) ? "cuts" : said, (kind) => setKind(choices, column, kind), {
      "aria-label": `Kind of ${name}`,
    }),
    Array.isArray(said) && cutsBox(choices, column, said),
  ];
}

function match(choices, place, variable) {
  const leave = (name, out) => choices.set("ignore", toggled(choices.get("ignore"), name, out));
  const column = choices.columns[place];
  if (variable === null) return leave(column.name, true);
  for (const [at, rival] of choices.columns.entries())
    if (rival !== column && (rival.variable === variable || rival.name === variable)) {
      choices.rename(at, rival.header === variable ? `${variable} (not used)` : rival.header);
      leave(rival.name, true);
    }
  leave(column.name, false);
  choices.rename(place, variable);
  if (choices.takes("hidden")) choices.set("hidden", toggled(choices.get("hidden"), variable, false));
}

const matchControls = (choices, column, place, options) => [
  h("span.column-name.clip", { title: column.header }, column.header),
  listOf(options, column.variable, (variable) => match(choices, place, variable), {
    "aria-label": `Variable of ${column.header}`,
  }),
];

function summary({ kind, states, n_states: count, missing, span, left_out: why }) {
  const listed = `${counted(count, kind === "binned" ? "bin" : "state")}: ${states.join(", ")}`;
  const text = why ? capital(why) : count ? listed : span && `From ${figure(span[0], 6)} to ${figure(span[1], 6)}`;
  return [
    text && h("span.summary", { title: text }, text),
    missing > 0 && h("span.gaps", {}, `${missing.toLocaleString("en")} missing`),
  ];
}

/** The columns whose names hold the `wanted` text, up to a number that is quick to draw. */
export function grid(choices, wanted) {
  const options = choices.use.matches && [[null, "Not used"], ...variables()];
  const shown = [...choices.columns.entries()]
    .filter(([, { name, header }]) => `${name}\n${header}`.toLowerCase().includes(wanted.trim().toLowerCase()))
    .slice(0, SHOWN_COLUMNS);
  const head = ([place, column]) =>
    h(
      column.left_out ? "th.left-out" : "th",
      { scope: "col" },
      h(".stack", {}, (options ? matchControls : kindControls)(choices, column, place, options), summary(column)),
    );
  const cell = ({ cells, gaps, left_out: why }, row) =>
    h(
      `td${why ? ".left-out" : ""}${gaps.includes(row) ? ".gap" : ""}`,
      { title: gaps.includes(row) ? "A missing value" : cells[row] },
      h(".clip", {}, cells[row] || "–"),
    );
  const row = (_, at) =>
    h(
      "tr",
      {},
      shown.map(([, column]) => cell(column, at)),
    );
  return h("table", {}, h("thead", {}, h("tr", {}, shown.map(head))), h("tbody", {}, shown[0]?.[1].cells.map(row)));
}
