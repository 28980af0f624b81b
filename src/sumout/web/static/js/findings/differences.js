// A table of beliefs, with a column for each scenario and the variables that differ most first.

import { movement } from "./movement.js";
import { h, icon } from "../base/dom.js";
import { counted, figure } from "../base/format.js";
import { state, titleOf } from "../base/store.js";
import { amount, canDecide } from "../decisions/diagram.js";
import { findingText, findingsText } from "./case.js";
import { momentsText } from "./density.js";
import { beliefText, errorOf, errorText, isRough } from "./estimates.js";

const MOST_STATES = 8; // of one variable, until the rest are asked for

/** The greatest movement between any two answers, which is none where they differ only by the noise of sampling. */
function difference(node, answers) {
  let greatest = 0;
  for (const a of answers)
    for (const b of answers) if (a !== b) greatest = Math.max(greatest, movement(node, a, b).size);
  return greatest;
}

function heading({ name, findings, beliefs, error }) {
  const named = [...findings].filter(([variable]) => error?.details?.includes(variable));
  const conflict = named.length ? `Impossible: ${findingsText(named)}` : "Impossible findings";
  const [words, fault] = [findingsText(findings), error?.kind === "ImpossibleEvidence" ? conflict : error?.message];
  return h(
    "th",
    { scope: "col" },
    name,
    fault ? h("small.fault", {}, fault) : h("small", { title: words }, beliefs ? words || "No findings" : "Working…"),
  );
}

function stateCell({ beliefs }, { name }, label) {
  const p = beliefs?.marginals[name]?.[label];
  if (p === undefined) return h("td.muted", {}, "–");
  const [text, error] = [beliefText(beliefs, name, label), errorOf(beliefs, name, label)];
  const bar = h("span.track", {}, h("span.fill", { style: { width: `${100 * p}%` } }));
  const title = `${figure(p, 6)}${error ? ` ± ${figure(error, 2)}` : ""}`;
  return h(
    "td",
    { title },
    h(".row", {}, h("span.number", {}, isRough(beliefs, name, label) ? `≈${text}` : text), bar),
  );
}

function momentsCell({ beliefs }, node) {
  const moments = beliefs?.marginals[node.name];
  if (!moments) return h("td.muted", {}, "–");
  const rough = errorText(beliefs, node);
  return h("td.number", { title: rough }, `${rough && "≈"}${momentsText(moments)}`);
}

/** Of many states, those whose probabilities differ most, in their own order. */
function statesShown(node, answers, all) {
  if (all || node.states.length <= MOST_STATES) return node.states;
  const spread = (label) => {
    const ps = answers.flatMap(({ marginals }) => marginals[node.name]?.[label] ?? []);
    return Math.max(...ps) - (ps.length > 1 ? Math.min(...ps) : 0);
  };
  const widest = node.states.toSorted((a, b) => spread(b) - spread(a)).slice(0, MOST_STATES - 1);
  return node.states.filter((label) => widest.includes(label));
}

function variableRows({ node, size }, columns, answers, { unfolded, unfold }) {
  const mark = ({ findings }) => {
    const finding = findings.get(node.name);
    if (!finding) return h("td");
    const words = finding.set ? "set" : "observed";
    return h(`td.given.${words}`, { title: findingText(node.name, finding) }, icon(finding.set ? "pin" : "eye"), words);
  };
  const row = (label, cell) => h("tr", {}, h("th", { scope: "row" }, label), columns.map(cell));
  const labels = statesShown(node, answers, unfolded.has(node.name));
  const hidden = node.states.length - labels.length;
  const same = answers.length > 1 && !size && h("span.muted", {}, " no difference");
  return h(
    "tbody",
    {},
    h("tr.variable", {}, h("th", { scope: "rowgroup" }, h("span", {}, titleOf(node)), same), columns.map(mark)),
    node.discrete
      ? labels.map((label) => row(label, (column) => stateCell(column, node, label)))
      : row("mean ± sd", (column) => momentsCell(column, node)),
    hidden > 0 && linkRow(counted(hidden, "more state"), () => unfold(node.name)),
  );
}

const linkRow = (text, onclick) => h("tr", {}, h("th", {}, h("button.link", { onclick }, text)));

function utilityRows(columns) {
  const cell = (beliefs, key) => h("td.number", {}, beliefs ? amount(beliefs[key], beliefs.utility_stderr) : "–");
  const row = (text, key) =>
    h(
      "tr.variable",
      {},
      h("th", { scope: "row" }, text),
      columns.map(({ beliefs }) => cell(beliefs, key)),
    );
  const equivalent = state.deciding.risk_tolerance && row("Certainty equivalent", "certainty_equivalent");
  return canDecide() && h("tbody", {}, row("Expected utility", "expected_utility"), equivalent);
}

/** A variable with a finding differs as a matter of course, so it comes after the others that differ. */
const place = ({ size, isGiven }) => (!size ? 0 : isGiven ? 1 : 2);

/** Of the variables whose name or title has `text`, the `most` that differ most. */
export function differencesTable(columns, { text, most, more, ...folding }) {
  const answers = columns.flatMap(({ beliefs }) => beliefs ?? []);
  const isSought = (node) => `${node.name}\n${titleOf(node)}`.toLowerCase().includes(text.trim().toLowerCase());
  const ranking = [...state.nodes.values()]
    .filter((node) => node.role !== "utility" && isSought(node))
    .map((node) => ({
      node,
      size: difference(node, answers),
      isGiven: columns.some(({ findings, beliefs }) => beliefs && findings.has(node.name)),
    }))
    .sort((a, b) => place(b) - place(a) || b.size - a.size);
  const hidden = ranking.length - most;
  const corner = h("th", { scope: "col" }, "Variable", h("small", {}, "Most different first"));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, corner, columns.map(heading))),
    utilityRows(columns),
    ranking.slice(0, most).map((variable) => variableRows(variable, columns, answers, folding)),
    hidden > 0 && h("tbody", {}, linkRow(counted(hidden, "more variable"), more)),
  );
}
