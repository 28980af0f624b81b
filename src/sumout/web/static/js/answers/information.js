// What to check next: the findings that would tell most about the target.

import { h } from "../base/dom.js";
import { figureAt, percent } from "../base/format.js";
import { state } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { isEstimate } from "../findings/estimates.js";
import { largest, nodeLink } from "./parts.js";

const FEW_NUMBERS = 12;
const SIGNIFICANT = 2; // standard errors of bits that are an estimate

/** How far the candidate's outcomes could move the target. A continuous candidate lists none. */
function reach({ posteriors }, node, label) {
  const after = Object.values(posteriors).map((posterior) => posterior[label ?? "mean"]);
  if (!after.length) return null;
  const [low, high] = [Math.min(...after), Math.max(...after)];
  if (node.discrete) return `could make “${label}” ${percent(low)} to ${percent(high)}%`;
  const { sd } = state.beliefs.marginals[node.name];
  return `could make the mean ${figureAt(low, sd)} to ${figureAt(high, sd)}`;
}

function bitsText({ bits, stderr }) {
  if (bits === null) return "fixes it";
  return `${bits < 0.0005 ? "<0.001" : bits.toFixed(stderr > 0.005 ? 2 : 3)} bit`;
}

/** Between two numbers that are not jointly normal, the bits take a search among thousands of cases. */
function isSlow(node) {
  const numbers = [...state.nodes.values()].filter((each) => !each.discrete).length;
  const isNormal = numbers === state.nodes.size && !isEstimate(state.beliefs);
  return !node.discrete && !isNormal && numbers > FEW_NUMBERS;
}

export async function answer({ node, label, settled, ask, options, again }) {
  if (settled) return null;
  if (isSlow(node) && !options.patient) {
    const start = h("button", { onclick: () => again({ patient: true }) }, "Rank the findings");
    return h(".row", {}, h("span.hint.grow", {}, "This takes some seconds"), start);
  }
  const found = (await ask("next", { numbers: true })).rows;
  const rows = found.filter((row) => row.bits === null || row.bits > 1e-9 + SIGNIFICANT * (row.stderr ?? 0));
  if (!rows.length) return hint("No further finding would tell anything about it.");
  const line = (row) => [
    [nodeLink(row.candidate), h("small", {}, reach(row, node, label))],
    row.bits === null ? 1 : row.bits / largest(rows, "bits"),
    bitsText(row),
  ];
  return [hint("The findings that would tell most"), ranked(rows.map(line))];
}
