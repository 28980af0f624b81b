// A decision's policy: the best option in each situation.

import { h } from "../base/dom.js";
import { counted, percent } from "../base/format.js";
import { nameShown, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { amount, bestText, measure } from "./diagram.js";

function table(node, given, rows) {
  const head = [given.map((name) => h("th", {}, nameShown(name))), h("th", {}, "Best"), h("th.right", {}, "Arises")];
  const line = ({ seen, best, tie, probability, values }) => {
    const worth = node.states.map((option) => `${option} ${amount(values[option])}`).join(" · ");
    return h(
      "tr",
      { className: probability ? "" : "muted" },
      seen.map((label) => h("td", {}, label)),
      h("td", {}, h("strong", {}, best), tie && " (a tie)", h("small", {}, worth)),
      h("td.right.number", {}, `${percent(probability)}%`),
    );
  };
  const body = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows.map(line)));
  return h(".policy", { tabIndex: 0, role: "region", "aria-label": `Situations of ${nameShown(node.name)}` }, body);
}

export async function policy({ node, ask }) {
  if (state.findings.has(node.name)) return hint("This decision has been taken. Click its option again to open it.");
  const { options, given, rows, total } = await ask("policy", { decision: node.name });
  const worth = node.states.map((option) => `${option} ${amount(options.values[option])}`).join(" · ");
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
    !Object.hasOwn(state.beliefs.options, node.name) && hint(`If taken whatever is seen: ${worth}`),
    given.length > 0 && [
      table(node, given, rows),
      total > rows.length && hint(`The likeliest ${rows.length} of ${counted(total, "situation")}.`),
      hint(`Under each choice is every option's ${measure()}, counting only the utilities that it can still affect.`),
    ],
  ];
}
