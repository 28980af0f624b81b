// A decision's policy: the best option in each situation.

import { h } from "../base/dom.js";
import { counted, percent } from "../base/format.js";
import { nameShown, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { amount, bestText, measure } from "./diagram.js";

const MOST_COLUMNS = 2; // of observations. More would push the choice out of sight, so they go above it in words

const worths = (node, values) => node.states.map((option) => `${option} ${amount(values[option])}`).join(" · ");

function table(node, given, rows) {
  const isWide = given.length > MOST_COLUMNS;
  const columns = isWide ? [] : given.map((name) => h("th", {}, nameShown(name)));
  const head = [columns, h("th", {}, isWide ? "Situation and best option" : "Best"), h("th.right", {}, "Arises")];
  const situation = (seen) =>
    h(
      "p",
      {},
      seen.map((label, i) => [i > 0 && ", ", h("span.muted", {}, `${nameShown(given[i])} `), label]),
    );
  const line = ({ seen, best, tie, probability, values }) =>
    h(
      "tr",
      { className: probability ? "" : "muted" },
      !isWide && seen.map((label) => h("td", {}, label)),
      h(
        "td",
        {},
        isWide && situation(seen),
        h("strong", {}, best),
        tie && " (a tie)",
        h("small", {}, worths(node, values)),
      ),
      h("td.right.number", {}, `${percent(probability)}%`),
    );
  const body = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows.map(line)));
  return h(".policy", { tabIndex: 0, role: "region", "aria-label": `Situations of ${nameShown(node.name)}` }, body);
}

export async function policy({ node, ask }) {
  if (state.findings.has(node.name)) return hint("This decision has been taken. Click its option again to open it.");
  const { options, given, rows, total } = await ask("policy", { decision: node.name });
  return [
    options.best.length > 0 &&
      h(
        "p.verdict",
        {},
        "Choose ",
        h("strong", {}, bestText(options.best, node)),
        given.length > 0 && ", whatever is seen",
        ".",
      ),
    !Object.hasOwn(state.beliefs.options, node.name) &&
      hint(`If taken whatever is seen: ${worths(node, options.values)}`),
    given.length > 0 && [
      table(node, given, rows),
      total > rows.length && hint(`The likeliest ${rows.length} of ${counted(total, "situation")}.`),
      hint(`Under each choice is every option's ${measure()}, counting only the utilities that it can still affect.`),
    ],
  ];
}
